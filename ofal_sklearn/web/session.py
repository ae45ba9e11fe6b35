"""What the live page can ask for. Each name in `CALLS` is a method that takes and gives JSON."""

import io
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.pages.rendering import encode_picture
from ofal_sklearn.pages.rows import PICTURE_SIDE, RowViews
from ofal_sklearn.project.project import Project
from ofal_sklearn.web.background import Background, Remote
from ofal_sklearn.web.search import Search
from ofal_sklearn.web.tabs import Tab, Tabs

Json: TypeAlias = dict[str, Any]

CALLS = {
    *("state", "next", "show", "grid", "search", "similar", "check"),
    *("answer", "undo", "rename_class"),
}
ORIGINS = ("page", "suggestion", "check")
PICTURE_SIDES = {"tile": 320, "card": PICTURE_SIDE, "large": 4_096}
GRID_ROWS, FOUND_ROWS, PRELOADED_ROWS = 24, 48, 4


class Session:
    """One run of ``ofal label``. No answer waits for the model."""

    def __init__(self, project: Project, adviser: Remote, trainer: Remote) -> None:
        self.project, self._generation, self._adviser = project, project.generation, adviser
        self._trainer = trainer
        self.views = RowViews(project.dataset)
        self.tabs = Tabs()
        self.background = Background(project, self.tabs, adviser, trainer)
        self.picture = lru_cache(64)(self._picture)
        self._search = Search(self.views)
        self._shuffled = np.random.default_rng(0).permutation(len(self.views.dataset))
        self._read: tuple[int, dict[int, str | None]] = (-1, {})
        self._key_order: list[str] = []
        self._listed: list[str] = []
        self._kept: set[tuple[int, str]] = set()
        self._drawn: list[int] = []

    def call(self, name: str, tab: str, arguments: Json) -> Json:
        """Make one of `CALLS` for a tab. Its result comes with the ``summary`` of the project."""
        result = getattr(self, name)(self.tabs.visit(tab), **arguments)
        if name != "state":
            self.background.wake()
        return result | {"summary": self._summary()}

    def state(self, tab: Tab, after: int | None = None) -> Json:
        """Only the summary. It waits a moment for a queue later than the one of entry ``after``."""
        if after is not None:
            self.background.wait_for_queue(after)
        return {}

    def next(self, tab: Tab, view: str, skip: int | None = None) -> Json:
        """The next row of the ``view`` "label", "review" or "audit"; None if there is none left."""
        if skip is not None:
            tab.skipped = tab.skipped | {self._row(skip)}
        labels = self._labels()
        if view == "audit":
            rows = self.tabs.deal(tab, self._to_check(), 1)
        elif view == "review":
            rows = self.tabs.deal(tab, self._suspects(), 1, unless=tab.skipped)
        else:
            rows = self.tabs.deal(tab, self._candidates(tab), 1, unless=labels)
        return self.show(tab, view, rows[0]) if rows else {"item": None}

    def show(self, tab: Tab, view: str, row: int) -> Json:
        """One given row. An audit's comes without the model's guess, which would sway the check."""
        tab.shown, item = [self._row(row)], self._item(row)
        if view == "label":
            tab.asked = [row]
            item["guesses"] = self.background.guesses.get(row, [])
        elif view == "review":
            item["suspect"] = self._suspects().get(row)
        return {"item": item}

    def answer(
        self,
        tab: Tab,
        rows: list[int],
        label: str,
        origin: str = "page",
        struck: list[int] | None = None,
        then: str | None = None,
    ) -> Json:
        """Log one label for some rows, and only ``then`` give the next row of that view.

        ``before`` has the labels that the rows had, which another command may have given.
        """
        if origin not in ORIGINS or not isinstance(label, str) or not label.strip():
            raise ValueError(f"An answer needs a label, and one of the origins {ORIGINS}.")
        answers = dict.fromkeys(map(self._row, rows), label)
        before = list(map(self._label_of, rows))
        if struck is not None:  # a grid must not overwrite what another command has stored since
            answers = {row: label for row in answers if row not in self._labels()}
        tab.struck += map(self._row, struck or [])
        batch = self.project.answer(answers, origin=origin, generation=self._generation)
        if then == "review":
            kept = self.project.keep(rows, self._generation)
            batch = batch or kept
        return {"batch": batch, "before": before} | (self.next(tab, then) if then else {})

    def undo(self, tab: Tab, batch: int) -> Json:
        self.project.undo(int(batch))
        return {}

    def grid(self, tab: Tab, label: str) -> Json:
        """Rows that the model puts in a class, to confirm together."""
        passed_over = {*self.tabs.held_by_others(tab), *tab.struck, *self._to_check()}
        confidence = self._adviser("predicted_as", label, GRID_ROWS, passed_over)
        rows = self.tabs.deal(tab, confidence, GRID_ROWS, unless=self._labels())
        return {"items": [self._item(row) | {"confidence": confidence[row]} for row in rows]}

    def search(self, tab: Tab, text: str) -> Json:
        """Rows that match, the unanswered first."""
        rows, words = self._search.find(text)
        rows = rows[np.argsort(np.isin(rows, list(self._labels())), kind="stable")]
        return self._found(tab, rows, FOUND_ROWS) | {"nFound": len(rows), "words": words}

    def similar(self, tab: Tab, row: int) -> Json:
        rows = self._adviser("similar", self._row(row), 2 * GRID_ROWS)
        return self._found(tab, rows, GRID_ROWS)

    def check(self, tab: Tab, n: int) -> Json:
        """Draw rows for the audit, and give the first."""
        self._trainer("train")  # an audit speaks for the stored model, so it should be the latest
        self._drawn = self.project.check(int(n)).tolist()
        self.background.diagnosis |= {"audit": self._adviser("audit")}
        return self.next(tab, "audit")

    def rename_class(self, tab: Tab, old: str, new: str) -> Json:
        return {"batch": self.project.rename_class(old, new)}

    def predictions(self) -> bytes:
        """The CSV file of ``ofal predict``, from a model that has seen every answer."""
        self._trainer("train")
        stream = io.StringIO()
        self.project.predict(out=stream, train=False)
        return stream.getvalue().encode("utf-8-sig")

    def _picture(self, row: int, size: str) -> tuple[bytes, str]:
        if not self.views.has_pictures or size not in PICTURE_SIDES:
            raise ValueError("There is no such picture.")
        return encode_picture(self.views.picture(self._row(row), PICTURE_SIDES[size]))

    def _found(self, tab: Tab, rows: Any, n: int) -> Json:
        """The first ``n`` of ``rows`` that are free, and how many are open in other tabs."""
        items = list(map(self._item, self.tabs.deal(tab, map(int, rows), n)))
        n_held = np.isin(rows, list(self.tabs.held_by_others(tab))).sum()
        return {"items": items, "nHeld": int(n_held)}

    def _candidates(self, tab: Tab) -> Iterator[int]:
        """Random rows stand in when answers outrun the queue. Skipped rows come back last."""
        later = {*tab.skipped, *self._to_check()}
        rows = chain(tab.struck, tab.asked, self.background.queue.rows, map(int, self._shuffled))
        yield from (row for row in rows if row not in later)
        skipped, tab.skipped = tab.skipped, set()
        yield from sorted(skipped, key=tab.shown.__contains__)

    def _to_check(self) -> list[int]:
        audit, labels = self.background.diagnosis["audit"], self._labels()
        drawn = dict.fromkeys([*self._drawn, *(audit["pending"] if audit else [])])
        return [row for row in drawn if row not in labels]

    def _suspects(self) -> dict[int, Json]:
        labels = self._labels()
        return {
            one["row"]: one
            for one in self.background.diagnosis["suspects"]
            if labels.get(one["row"]) == one["label"]
            and (one["row"], one["label"]) not in self._kept
        }

    def _labels(self) -> dict[int, str | None]:
        if (entry := self.project.last_entry) != self._read[0]:
            self._kept = self.project.kept
            self._read = entry, self.project.labels
        return self._read[1]

    def _label_of(self, row: int) -> str | None:
        labels = self._labels()
        return (labels[row] or CANNOT_TELL) if row in labels else None

    def _row(self, row: Any) -> int:
        if type(row) is not int or not 0 <= row < len(self._shuffled):
            raise ValueError(f"There is no row {row!r}.")
        return row

    def _item(self, row: int) -> Json:
        item = self.views.view(row) | {"label": self._label_of(row)}
        if self.views.has_pictures:
            item |= {size: f"pictures/{size}/{row}" for size in PICTURE_SIDES}
            item["picture"] = item.pop("card")
        return item

    def _keys_in_order(self, classes: list[str]) -> list[str]:
        """A renamed class keeps its place, and a merged one leaves a gap, so that no key moves."""
        new = [name for name in classes if name not in self._key_order]
        gone = [name for name in self._listed if name not in classes]
        renamed = dict(zip(gone, new, strict=False))
        order = [renamed.get(name, name) for name in self._key_order] + new[len(gone) :]
        while order and order[-1] not in classes:  # as after undoing a mistyped class
            order.pop()
        self._key_order, self._listed = order, classes
        return order

    def _summary(self) -> Json:
        background, labels, classes = self.background, self._labels(), self.project.classes
        counts, to_check = Counter(labels.values()), self._to_check()
        soon = chain(to_check[:2], (row for row in background.queue.rows if row not in labels))
        problem = " ".join(background.problems.values()) or None
        if self.project.generation != self._generation:
            problem = "Another command has changed this project's data. Run ofal label again."
        return background.diagnosis | {
            "entry": self._read[0],
            "queueEntry": background.queue.entry,
            "counts": [[name, counts[name]] for name in classes],
            "keyOrder": self._keys_in_order(classes),
            "nRows": len(self._shuffled),
            "nLabels": len(labels) - counts[None],
            "nToCheck": len(to_check),
            "suspects": len(self._suspects()),
            "preload": [f"pictures/card/{row}" for row in islice(soon, PRELOADED_ROWS)]
            if self.views.has_pictures
            else [],
            "isTraining": background.is_training,
            "problem": problem,
        }
