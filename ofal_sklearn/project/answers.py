"""The half of a project that takes answers in, and says where the job stands."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.spelling import CANNOT_TELL, name_classes, tidy
from ofal_sklearn.files.todo import no_answers_in, read_answers
from ofal_sklearn.project.database import Database
from ofal_sklearn.project.log import Entry
from ofal_sklearn.project.model import Model, Results

if TYPE_CHECKING:
    from ofal_sklearn import Audit, OFALActiveLearner

logger = logging.getLogger("ofal_sklearn")


class Answering:
    def __init__(self, database: Database, verbose: bool = False) -> None:
        self.path, self.verbose, self._database = database.path, verbose, database
        self._model = Model(database)
        self._log, self._source = self._model.log, self._model.source

    @property
    def dataset(self) -> Dataset:
        """The data as it was read. An error if it has changed since."""
        return self._source.dataset()

    @property
    def features(self) -> Any:
        """The learner's pool: the data's rows, or their embeddings."""
        return self._source.features()

    @property
    def generation(self) -> int:
        """Changes whenever the pool does, after which a position may mean another row."""
        return self._model.generation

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
        return self._model.labels()

    @property
    def origins(self) -> dict[int, str]:
        """From each answered row to where its answer came from."""
        return {row: entry.origin for row, entry in self._model.latest().items()}

    @property
    def answers(self) -> pd.DataFrame:
        """The ``id`` and ``label`` of each answered row, by position. None is "cannot tell"."""
        labels = pd.Series(self.labels, dtype=object)
        ids = self._source.rows["id"].to_numpy()[list(labels.index)]
        return pd.DataFrame({"id": ids, "label": labels}, dtype=object)

    @property
    def learner(self) -> "OFALActiveLearner":
        """The stored learner, told of every answer. Getting it trains nothing."""
        return self._model.learner()

    @property
    def is_due(self) -> bool:
        """Whether the log is ahead of the model. Answers to checks do not count."""
        return self._model.is_due

    @property
    def results(self) -> Results | None:
        """The ``proba``, ``classes``, ``queue`` and ``facts`` that the last training stored."""
        return self._model.results()

    @property
    def audit(self) -> "Audit | None":
        """The audit that ``query(check=True)`` began, with the answers so far."""
        return self._model.audit()

    @property
    def audit_is_current(self) -> bool:
        """Whether there is an audit, and the model has not been trained since it began."""
        audit = self._database.fact("audit")
        return audit is not None and audit["entry"] == self._database.fact("trained")

    def teach(self, answers: Any, *, encoding: str | None = None, origin: str = "python") -> int:
        """Store answers, then retrain. Gives the number that were new or changed.

        ``answers`` is a to-do file, whole or half filled, or a mapping as for :meth:`answer`. No
        line of a file is taught twice. ``encoding`` is the file's, if it is not detected.
        """
        self._source.check(remember=True)
        is_file = isinstance(answers, str | os.PathLike)
        batch = (
            self._teach_file(Path(answers), encoding) if is_file else self.answer(answers, origin)
        )
        new = [
            one for one in self._log.read().entries if one.batch == batch and one.old != one.label
        ]
        if added := [one.label for one in new if not one.key]:
            logger.info("New classes: %s.", listed(added))
        self._list_changes(one for one in new if one.old)
        n_new = sum(one.key is not None for one in new)
        logger.info("Stored %s.", counted(n_new, "new answer"))
        self.train()
        return n_new

    def answer(
        self, answers: Mapping[Any, Any], origin: str = "python", generation: int | None = None
    ) -> int | None:
        """Store answers at once, without training. Gives their batch, or None if none was new.

        ``answers`` maps a row's position, or its id as text, to its class or to None for "cannot
        tell". They are refused unless the project is still in the given :attr:`generation`.
        """
        with self._database.transaction(write=True):
            self._model.require_generation(generation)
            keys = [self._source.key_of(row) for row, _ in answers.items()]
            names = self._respell(name for _, name in answers.items())
            labels = {key: name or CANNOT_TELL for key, name in zip(keys, names, strict=True)}
            entries = [self._log.change(key, label, origin) for key, label in labels.items()]
            return self._append(one for one in entries if one.old != one.label)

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
            new = name_classes([new], others, None, self._source.schema.keep_case)[0][0]
            return self._log.append(self._log.renaming(old, new))

    def history(self) -> pd.DataFrame:
        """The log, oldest first. An entry without an ``id`` adds, renames or removes a class."""
        table = pd.DataFrame(self._log.read().entries, columns=Entry._fields, dtype=object)
        table["id"] = table["key"].map(self._source.rows["id"])
        return table[["batch", "time", "id", "old", "label", "origin", "file", "undoes"]]

    def train(self) -> None:
        """Do any training that is due. Others can store answers meanwhile."""
        if self.is_due:
            self._model.train(self.dataset, self.verbose)

    def check(self, n: int, go_on: bool = False) -> np.ndarray:
        """``n`` rows for the audit, which begins anew after training unless told to ``go_on``."""
        return self._model.check(n, self._trained(), go_on)

    def _trained(self) -> Results:
        if (results := self.results) is None or results.proba is None:
            problem = "there is no model yet, which takes labels of two classes"
            raise DataFileError(self.path, problem, "Use query and teach first.")
        return results

    def _respell(self, typed: Iterable[Any]) -> np.ndarray:
        cells = ["" if pd.isna(name) else str(name) for name in typed]
        return name_classes(cells, self.classes, None, self._source.schema.keep_case)[0]

    def _append(self, entries: Iterable[Entry]) -> int | None:
        drawn = set((self._database.fact("audit") or {}).get("keys", []))
        return self._log.append(
            one._replace(origin="check")
            if one.key in drawn and not one.old and one.origin != "suggestion"
            else one
            for one in entries
        )

    def _read_todo(self, path: Path, encoding: str | None = None) -> Any:
        like = replace(self._source.schema, classes=self._log.read().spellings)
        return read_answers(path, self._database.fact("id"), self._source.rows, like, encoding)

    def _count_untaught(self, path: Path) -> int:
        entries = self._log.untaught(self._read_todo(path).lines, str(path.resolve()))
        return sum(one.old != one.label for one in entries)

    def _teach_file(self, path: Path, encoding: str | None) -> int | None:
        read = self._read_todo(path := path.expanduser(), encoding)
        if not read.lines:
            raise no_answers_in(path)
        with self._database.transaction(write=True):
            entries = self._log.read().untaught(read.lines, str(path.resolve()))
            batch = self._append(entries)
        for note in read.notes:
            logger.info("%s", note)
        rows, log = self._source.rows, self._log.read()
        if old := [
            key for key, line in read.lines.items() if log.name_now(line[0]) != log.label_of(key)
        ]:
            logger.warning(
                "Taught before and corrected since, so passed over: %s. To change such a row, use "
                "teach --set ID=LABEL.",
                listed(rows["id"][old]),
            )
        if n_gone := rows["position"][[one.key for one in entries]].isna().sum():
            logger.warning("Set aside until the row returns: %s.", counted(n_gone, "answer"))
        return batch

    def _list_changes(self, entries: Iterable[Entry]) -> None:
        for key, old, label, *_ in (one for one in entries if one.key):
            [(name,)] = self._database.select("SELECT id FROM rows WHERE key = ?", key)
            before, after = (repr(one) if one else "no answer" for one in (old, label))
            logger.info("%s: %s -> %s", name, before, after)
