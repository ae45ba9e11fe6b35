"""The append-only log of answers. Labels and classes are what its entries add up to."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.project.database import Database

PASSED_OVER = "passed over"  # the origin of a line that was noted, and changed nothing
KEPT = "kept"  # the origin of a label that was reviewed, and left as it was


class Entry(NamedTuple):
    """The row ``key`` went from ``old`` to ``label``. None is no answer, and "?" cannot tell.

    Without a key, a class was added, renamed or removed. An answer from a to-do file has the
    ``file`` and the ``query`` that wrote it. ``undoes`` is a batch that was taken back.
    """

    key: int | None
    old: str | None
    label: str | None
    origin: str
    file: str | None = None
    query: str | None = None
    undoes: int | None = None
    number: int = 0
    batch: int = 0
    time: str = ""


class Log:
    """Call `read` for the state of now; call the rest inside one writing transaction with it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._begin()

    def _begin(self) -> None:
        self.entries: list[Entry] = []
        self.latest: dict[int, Entry] = {}  # of each answered row, in the order first answered
        self.classes: list[str] = []
        self.renames: list[Entry] = []
        self.undone: set[int | None] = set()
        self._keeps: list[Entry] = []

    def read(self) -> "Log":
        """Take in the entries that any process has added."""
        sql = f"SELECT {', '.join(Entry._fields[:7])}, entry, batch, time FROM log WHERE entry >= ?"
        with self._database.transaction():
            new = [Entry(*one) for one in self._database.select(sql, len(self.entries))]
            if self.entries and (not new or new.pop(0) != self.entries[-1]):
                self._begin()  # another file has taken this one's place
                return self.read()
            self.entries += new
            for entry in new:
                self._apply(entry)
            if any(entry.key is None or entry.undoes for entry in new):
                self._list_classes()
        return self

    @property
    def spellings(self) -> list[str]:
        """The classes, and the names that they have had."""
        return [*self.classes, *(str(entry.old) for entry in self.renames)]

    @property
    def keeps(self) -> list[Entry]:
        return [one for one in self._keeps if one.batch not in self.undone]

    def label_of(self, key: int) -> str | None:
        return self.latest[key].label if key in self.latest else None

    def name_now(self, name: Any, since: int = 0) -> Any:
        """What a class is called after the renames ``since`` an entry.

        A file does not tell its age, so with no entry a name that is in use stays as it is.
        """
        for entry in self.renames if since or name not in self.classes else ():
            name = entry.label if name == entry.old and entry.number > since else name
        return name

    def needs_training(self, since: int) -> bool:
        """Whether a model that was trained up to the entry ``since`` is out of date.

        Checks wait for the next training, so that the audit speaks for the model in use. So does
        whatever becomes of them meanwhile: a correction, a renaming or an undo.
        """
        changes = (one for one in self.entries[since:] if one.key and one.old != one.label)
        firsts = {one.key: one for one in reversed(list(changes))}
        return any(one.origin != "check" or one.old for one in firsts.values())

    def change(self, key: int, label: str | None, origin: str, *source: Any) -> Entry:
        return Entry(key, self.label_of(key), label, origin, *source)

    def append(self, entries: Iterable[Entry]) -> int | None:
        """Add one batch, with an entry for each class that it brings. Gives its number."""
        entries = list(entries)
        if not entries:
            return None
        known = {None, CANNOT_TELL, *self.classes, *(one.label for one in entries if not one.key)}
        new = {one.label: one.origin for one in entries if not (one.label in known or one.undoes)}
        entries = [Entry(None, None, name, origin) for name, origin in new.items()] + entries
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._database.transaction(write=True) as connection:
            last = connection.execute("SELECT batch FROM log ORDER BY entry DESC").fetchone()
            batch = last[0] + 1 if last else 1
            values = ((batch, time, *entry[:7]) for entry in entries)
            connection.executemany(f"INSERT INTO log VALUES (NULL{', ?' * 9})", values)
        return batch

    def untaught(
        self, lines: Mapping[int, tuple[str, str]], file: str, redo: bool = True
    ) -> list[Entry]:
        """The entries for those lines, each a row's label and query, that were never taught.

        An old line would revert a later correction. But where this very file said something else
        when it was last taught, the user has typed the earlier label again. With ``redo``, a line
        that was undone is new again, unless its row has been answered since.
        """
        changes = self._standing_changes()
        answered_at = {one.key: one.number for one in changes}
        wiped_at = {one.key: one.number for one in changes if one.label is None}  # as by --force
        taught, last_here, first_query = set(), {}, dict[Any, str | None]()
        for one in (one for one in self.entries if one.number > wiped_at.get(one.key, 0)):
            first_query.setdefault(one.key, one.query)
            is_undone = one.batch in self.undone and one.number > answered_at.get(one.key, 0)
            if one.query is not None and not (redo and is_undone):
                taught.add((one.key, self.name_now(one.label), one.query))
                if one.file == file:
                    last_here[one.key, one.query] = self.name_now(one.label)
        entries = []
        for key, (typed, query) in lines.items():
            label, earlier = self.name_now(typed), last_here.get((key, query))
            if earlier == label or (earlier is None and (key, label, query) in taught):
                continue
            entry = self.change(key, label, "file", file, query)
            # Format 1 had no queries and no log, so its line may be older than the row's answer.
            if (
                not (query or earlier)
                and first_query.get(key) != ""
                and entry.old not in (None, label)
            ):
                entry = entry._replace(old=label, origin=PASSED_OVER)
            entries.append(entry)
        return entries

    def renaming(self, old: str, new: str) -> list[Entry]:
        if old not in self.classes:
            raise ValueError(f"There is no class {old!r}. Choose from {listed(self.classes)}.")
        keys = [None, *(key for key, entry in self.latest.items() if entry.label == old)]
        return [Entry(key, old, new, "rename") for key in keys if old != new]

    def undoing(self, batch: int | None) -> list[Entry]:
        """The entries that take back a batch, by default the last. Later answers stay."""
        changes = self._standing_changes()
        # What the project began with, or had when it was converted, is no batch of the user's.
        own = (
            one
            for one in changes
            if one.origin != "format 1" and (one.batch, one.origin) != (1, "data")
        )
        batch = batch or max((one.batch for one in own), default=None)
        changes = [one for one in changes + self.keeps if one.batch == batch]
        if not changes:
            raise DataFileError(self._database.path, "there is nothing to undo", "See its history.")
        entries = []
        for one in changes:
            old, label = (self.name_now(name, one.number) for name in (one.old, one.label))
            now = self.label_of(one.key) if one.key else label
            entries.append(Entry(one.key, now, old if now == label else now, "undo", undoes=batch))
        return entries

    def _standing_changes(self) -> list[Entry]:
        standing = (one for one in self.entries if not (one.undoes or one.batch in self.undone))
        return [one for one in standing if one.old != one.label]

    def _apply(self, entry: Entry) -> None:
        self.undone.add(entry.undoes)
        if entry.origin == KEPT and entry.old == entry.label:
            self._keeps.append(entry)
        if entry.key is None or entry.old == entry.label:
            return
        if entry.label is None:
            del self.latest[entry.key]
        else:
            self.latest[entry.key] = entry

    def _list_classes(self) -> None:
        names: list[str | None] = []
        self.renames = []
        for entry in (one for one in self._standing_changes() if one.key is None):
            place = names.index(entry.old) if entry.old in names else len(names)
            is_new = entry.label is not None and entry.label not in names
            names[place : place + 1] = [entry.label] * is_new
            self.renames += [entry] * (entry.origin == "rename")
        names += [entry.label for entry in self.latest.values()]
        self.classes = [name for name in dict.fromkeys(names) if name and name != CANNOT_TELL]
