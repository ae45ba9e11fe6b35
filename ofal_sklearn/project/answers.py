"""The part of a project that keeps its rows and their answers, and needs no model."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ofal_sklearn.data.containers import column_names
from ofal_sklearn.data.labels import refuse_collections
from ofal_sklearn.data.rows import as_rows
from ofal_sklearn.files.dataset import Dataset, Schema
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.spelling import CANNOT_TELL, name_classes, tidy
from ofal_sklearn.files.todo import ID, LABEL, Answers, read_answers
from ofal_sklearn.project.database import Database
from ofal_sklearn.project.log import KEPT, PASSED_OVER, Entry, Log
from ofal_sklearn.project.source import Source

logger = logging.getLogger("ofal_sklearn")


class Answering:
    def __init__(self, database: Database, verbose: bool = False) -> None:
        self.path, self.verbose, self._database = database.path, verbose, database
        self._log, self._source = Log(database), Source(database)

    @property
    def dataset(self) -> Dataset:
        """The data as it was read. An error if it has changed since."""
        return self._source.check() or self._source.stored(self._source.find())

    @property
    def generation(self) -> int:
        """Changes whenever the pool does, after which a position may mean another row."""
        return self._database.fact("pool version")

    @property
    def last_entry(self) -> int:
        """The length of the log."""
        return len(self._log.read().entries)

    @property
    def classes(self) -> list[str]:
        """In the order in which they were first named."""
        return list(self._log.read().classes)

    @property
    def labels(self) -> dict[int, str | None]:
        """From each answered row to its class, or to None for "cannot tell"."""
        latest = self._latest().items()
        return {row: None if one.label == CANNOT_TELL else one.label for row, one in latest}

    @property
    def origins(self) -> dict[int, str]:
        """From each answered row to where its answer came from."""
        return {row: entry.origin for row, entry in self._latest().items()}

    @property
    def kept(self) -> set[tuple[int, str]]:
        """The rows given to :meth:`keep`, each with the label that it had then."""
        with self._database.transaction():
            log = self._log.read()
            rows = self._source.positions_of(one.key for one in log.keeps)
            names = ((one.key, log.name_now(one.label, one.number)) for one in log.keeps)
            return {(rows[key], name) for key, name in names if key in rows}

    @property
    def answers(self) -> pd.DataFrame:
        """The ``id`` and ``label`` of each answered row, by position. None is "cannot tell"."""
        labels = pd.Series(self.labels, dtype=object)
        ids = self._source.rows["id"].to_numpy()[list(labels.index)]
        return pd.DataFrame({"id": ids, "label": labels}, dtype=object)

    def answer(
        self, answers: Any, origin: str = "python", generation: int | None = None
    ) -> int | None:
        """Store answers at once, without training. Gives their batch, or None if none was new.

        ``answers`` maps a row's position, or its id as text, to its class or to None for "cannot
        tell". Or it is a data frame of ids and labels, in which an empty label is no answer. They
        are refused unless the project is still in the given :attr:`generation`.
        """
        schema, is_typed = self._source.schema, column_names(answers) is None
        answers = _as_mapping(answers, schema)
        refuse_collections(name for _, name in answers.items())
        with self._database.transaction(write=True):
            self._require_generation(generation)
            keys = [self._source.key_of(row) for row, _ in answers.items()]
            typed = ["" if pd.isna(name) else str(name) for _, name in answers.items()]
            names = name_classes(typed, self.classes, None, schema.keep_case, is_typed)[0]
            labels = {key: name or CANNOT_TELL for key, name in zip(keys, names, strict=True)}
            entries = [self._log.change(key, label, origin) for key, label in labels.items()]
            return self._append(one for one in entries if one.old != one.label)

    def keep(self, rows: Iterable[int], generation: int | None = None) -> int | None:
        """Note that these rows' labels were reviewed. Gives the batch. No training becomes due."""
        with self._database.transaction(write=True):
            self._require_generation(generation)
            log, keys = self._log.read(), map(self._source.key_of, rows)
            return log.append(log.change(key, log.label_of(key), KEPT) for key in keys)

    def undo(self, batch: int | None = None) -> dict[int, str | None]:
        """Take back a batch, by default the last. Gives its rows' labels now, "" for none."""
        with self._database.transaction(write=True):
            self._log.append(entries := self._log.read().undoing(batch))
        self._list_changes(changes := [one for one in entries if one.old != one.label])
        rows, labels = self._source.positions_of(one.key for one in changes), self.labels
        return {row: labels.get(row, "") for row in rows.values()}

    def rename_class(self, old: str, new: str) -> int | None:
        """Rename a class, or merge it into the one called ``new``. Gives the batch."""
        if tidy(new) in ("", CANNOT_TELL):
            raise ValueError(f"{new!r} means no label, and cannot name a class. Choose another.")
        with self._database.transaction(write=True):
            others = [name for name in self.classes if name != old]
            new = name_classes([new], others, None, self._source.schema.keep_case, is_typed=True)[
                0
            ][0]
            return self._log.append(self._log.renaming(old, new))

    def history(self) -> pd.DataFrame:
        """The log, oldest first. An entry without an ``id`` adds, renames or removes a class."""
        table = pd.DataFrame(self._log.read().entries, columns=Entry._fields, dtype=object)
        table["id"] = table["key"].map(self._source.rows["id"])
        return table[["batch", "time", "id", "old", "label", "origin", "file", "undoes"]]

    def _latest(self) -> dict[int, Entry]:
        """The entry of each answered row that is in the data, by position."""
        with self._database.transaction():
            entries = self._log.read().latest
            rows = self._source.positions_of(entries)
            return {rows[key]: entry for key, entry in entries.items() if key in rows}

    def _require_generation(self, generation: int | None) -> None:
        if generation not in (None, self.generation):
            problem = "another command has changed its data meanwhile"
            raise DataFileError(self.path, problem, "Run this one again.")

    def _like(self) -> Schema:
        """The schema with every class, so that later files are brought to their spelling."""
        schema = self._source.schema
        return replace(schema, classes=sorted({*schema.classes, *self._log.read().spellings}))

    def _append(self, entries: Iterable[Entry]) -> int | None:
        drawn = set((self._database.fact("audit") or {}).get("keys", []))
        return self._log.append(
            one._replace(origin="check")
            if one.key in drawn and not one.old and one.origin != "suggestion"
            else one
            for one in entries
        )

    def _read_todo(self, todo: Any, encoding: str | None = None) -> Answers:
        project_id = self._database.fact("id")
        return read_answers(todo, project_id, self._source.rows_with, self._like(), encoding)

    def _count_untaught(self, path: Path) -> int:
        entries = self._log.untaught(self._read_todo(path).lines, str(path.resolve()), redo=False)
        return sum(one.old != one.label or one.origin == PASSED_OVER for one in entries)

    def _answer_from(self, file: Path, read: Answers) -> int | None:
        log = self._log
        with self._database.transaction(write=True):
            batch = self._append(entries := log.read().untaught(read.lines, str(file)))
        for note in read.notes:
            logger.info("%s", note)
        log.read()
        said = {key: log.name_now(label) for key, (label, _) in read.lines.items()}
        if old := [key for key, label in said.items() if label != log.label_of(key)]:
            logger.warning(
                "Passed over, so as not to revert a correction: %s. To change such a row, use "
                "teach --set ID=LABEL.",
                listed(self._source.rows_with(old)["id"][old]),
            )
        self._warn_of_rows_gone([one.key for one in entries])
        return batch

    def _warn_of_rows_gone(self, keys: list[Any]) -> None:
        if n_gone := len(keys) - len(self._source.positions_of(keys)):
            logger.warning("Set aside until the row returns: %s.", counted(n_gone, "answer"))

    def _list_changes(self, entries: Iterable[Entry]) -> None:
        for key, old, label, *_ in (one for one in entries if one.key):
            [(name,)] = self._database.select("SELECT id FROM rows WHERE key = ?", key)
            before, after = (repr(one) if one else "no answer" for one in (old, label))
            logger.info("%s: %s -> %s", name, before, after)


def _as_mapping(answers: Any, schema: Schema) -> Any:
    if (names := column_names(answers)) is None:
        if not hasattr(answers, "items"):
            raise ValueError(
                f"Answers of type {type(answers).__name__} do not name their rows. Pass a mapping "
                "from position or id to label, or a data frame with the columns id and label."
            )
        return answers
    ids, labels = (
        next((name for name in wanted if name in names), None)
        for wanted in ([schema.id_column, ID], [LABEL, schema.label_column])
    )
    if ids is None or labels is None:
        raise ValueError(
            f"The frame's columns are {listed(map(str, names))}, but answers need id and label. "
            "Fill in the frame that query gave, or pass a mapping from position to label."
        )
    frame = as_rows(answers)[[ids, labels]]
    refuse_collections(frame[labels])
    # Beside an empty cell, whole numbers have become floats.
    cells = frame[frame[labels].notna()].convert_dtypes().astype(str).drop_duplicates()
    cells = cells[cells[labels].str.strip() != ""]
    if len(twice := cells[ids][cells[ids].duplicated()]):
        raise ValueError(f"The id {twice.iloc[0]!r} has two labels. Keep one of them.")
    return dict(zip(cells[ids], cells[labels], strict=True))
