"""The whole job, from a folder or a table to labels. Each command is one method here."""

import logging
import os
import zlib
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ofal_sklearn.data.containers import column_names
from ofal_sklearn.files.dataset import FRAME, Dataset
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.outputs import check_output, check_todo_output, refuse_needed
from ofal_sklearn.files.predictions import answered_rows, by_class, prediction_table, scored
from ofal_sklearn.files.snapshot import read_and_tell
from ofal_sklearn.files.spreadsheet_csv import write_csv
from ofal_sklearn.files.todo import ROW_KEY, no_answers_in, todo_table
from ofal_sklearn.project.answers import logger
from ofal_sklearn.project.intake import Intake, PathLike
from ofal_sklearn.project.model import features_of
from ofal_sklearn.storage import is_project


class Project(Intake):
    """A labelling job in one file. Begin with :meth:`fit`, and come back with :meth:`open`.

    Any number of threads and processes may share the file, and every method has stored its changes
    when it returns. What it read and did goes to the logger ``"ofal_sklearn"``. A row is named by
    its position in the data. ``verbose`` shows progress bars.
    """

    def query(
        self,
        n: int = 20,
        out: PathLike | TextIO | None = None,
        *,
        check: bool = False,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """The ``n`` rows most worth labelling, best first, or with ``check`` rows for the audit.

        They are indexed by position, and written to ``out`` as a CSV file with an empty ``label``
        column, and beside it as a page for labelling them. An ``out`` with answers that were never
        taught is kept, unless ``overwrite``.
        """
        from ofal_sklearn.pages.labelling_page import write_labelling_page

        generation, out = self.generation, self._destination(out)
        saved_again = self._source.check()
        self.train()
        if isinstance(out, Path):  # only now, since the file may have been saved during training
            check_todo_output(out, self._count_untaught, overwrite)
        rows = self.check(n) if check else self._rows_to_ask(n)
        query = zlib.crc32(os.fsencode(f"{self.last_entry} {isinstance(out, Path) and out.name}"))
        with self._database.transaction():
            self._require_generation(generation)
            dataset = saved_again or self._source.showing(rows)
            project_id, keys = self._database.fact("id"), map(self._source.key_of, rows)
            todo = todo_table(dataset, rows, project_id, keys, f"{query:x}")
        if out is not None:
            write_csv(todo, out)
        if isinstance(out, Path):
            page = out.with_suffix(".html")
            write_labelling_page(page, dataset, todo, project_id, self.classes, csv_name=out.name)
        return todo

    def teach(
        self,
        answers: Any,
        *,
        encoding: str | None = None,
        origin: str = "python",
        allow_empty: bool = True,
    ) -> int:
        """Store answers, then retrain. Gives the number that were new or changed.

        ``answers`` is a to-do file or the frame that :meth:`query` gave, whole or half filled; or
        as for :meth:`answer`. No line of a to-do is taught twice. ``encoding`` is the file's, if it
        is not detected. A file with no label gives a warning, or without ``allow_empty`` an error.
        """
        path = Path(answers).expanduser() if isinstance(answers, str | os.PathLike) else None
        if path and not (read := self._read_todo(path, encoding)).lines:
            if not allow_empty:
                raise no_answers_in(path)
            logger.warning("%s", no_answers_in(path))
        self._source.check(remember=True)
        if path:
            batch = self._answer_from(path.resolve(), read)
        elif ROW_KEY in (column_names(answers) or ()):
            batch = self._answer_from(FRAME, self._read_todo(answers))
        else:
            batch = self.answer(answers, origin)
        entries = self._log.read().entries
        new = [one for one in entries if one.batch == batch and one.old != one.label]
        if added := [one.label for one in new if not one.key]:
            logger.info("New classes: %s.", listed(added))
        self._list_changes(one for one in new if one.old)
        logger.info("Stored %s.", counted(len(new) - len(added), "new answer"))
        self.train()
        return len(new) - len(added)

    def predict(
        self,
        data: Any = None,
        out: PathLike | TextIO | None = None,
        *,
        accept: float | None = None,
        probabilities: bool = False,
        score: bool = False,
        train: bool = True,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Label every row of ``data``, a path or a data frame, or else of the project's own.

        The table, also written to ``out`` as CSV, has the rows' ids in their order, ``label``,
        ``confidence``, and ``source``, which is "user" or "model".

        Parameters
        ----------
        accept : float, optional
            Add ``status``: "accept" for the most rows that the audit shows to be, together, this
            right, and "review" for the rest. The labels are then those of the audited model.
        probabilities : bool, default=False
            Add the model's probability of each class, as ``p(class)``.
        score : bool, default=False
            Test the model on the labels in ``data``, which become ``true_label``. The result is
            in the table's ``attrs["score"]``.
        train : bool, default=True
            First do any training that is due.
        **read_options
            As for :meth:`fit`.
        """
        if accept is not None and data is not None:
            raise ValueError("An audit can accept only the project's own rows. Name no other data.")
        if accept is not None and self.audit is None:
            problem = "it has no audit yet"
            raise DataFileError(self.path, problem, "Use query --check N, and teach the answers.")
        if score and data is None:
            raise ValueError("Scoring takes a file of labelled rows that the project has not seen.")
        generation = self.generation
        if data is None:
            dataset = self._source.check() or self._source.outline()
        else:
            dataset = self._read_alike(data, read_options)
        if train:
            self.train()
        out = self._free_destination(out, dataset.path)
        results, answers = self._trained(), self.labels
        given, proba, classes = np.full(len(dataset), None), results.proba, results.classes
        if data is not None:
            given, learner = (
                np.array(list(map(self._log.name_now, dataset.y)), object),
                self.learner,
            )
            rows = features_of(dataset, self.embedder, self.verbose)
            proba, has_ids = learner.predict_proba(rows), bool(self._source.schema.id_column)
            classes = [self._log.name_now(name) for name in learner.classes_]
            answers = answered_rows(dataset, self._source.rows, answers, has_ids)
        self._require_generation(generation)
        truth, proba = given.copy(), by_class(proba, classes)
        given[list(answers)] = list(answers.values())
        labels, confidence = proba.columns[proba.to_numpy().argmax(1)], proba.to_numpy().max(1)
        if accept is not None and (audit := self.audit):
            labels, confidence, promise = audit.labels, audit.confidence, audit.promise(accept)
        given = np.full(len(given), None) if score else given
        table = prediction_table(dataset, given, labels, confidence)
        if accept is not None:
            table["status"] = np.where(promise.mask | pd.notna(given), "accept", "review")
            logger.log(logging.INFO if promise.mask.any() else logging.WARNING, "%s", promise.text)
            if not self.audit_is_current:
                logger.warning("These are the labels of the audited model, not of the latest.")
        if score:
            # The model has not seen checks that wait for training, nor "cannot tell".
            taught = dict.fromkeys(results.facts["labelled"].tolist())
            taught = answered_rows(dataset, self._source.rows, taught, has_ids)
            table = scored(table, truth, list(taught), dataset)
        if probabilities:
            table = table.join(proba.astype(float).round(4).add_prefix("p(").add_suffix(")"))
        if out is not None:
            write_csv(dataset.with_blank_rows(table), out)
        return table

    def report(self, out: PathLike | TextIO, *, compare: bool = False) -> None:
        """Write one offline HTML page on the model. ``compare`` adds a slow :func:`compare`."""
        from ofal_sklearn.pages.report import compare_on, write_report
        from ofal_sklearn.pages.report_facts import rows_shown

        saved_again, out = self._source.check(), self._free_destination(out)
        self.train()
        results = self._trained() if compare else self.results
        assert results is not None
        dataset = saved_again or self._source.showing(rows_shown(results.facts))
        comparison = compare_on(self.learner, self.verbose) if compare else None
        write_report(
            self._free_destination(out),  # again, after what may have been minutes
            dataset,
            labels=self.labels,
            proba=results.proba,
            classes=results.classes,
            facts=results.facts,
            audit=self.audit,
            audit_is_current=self.audit_is_current,
            project_name=str(self.path).removeprefix(f"{Path.cwd()}{os.sep}"),
            comparison=comparison,
        )

    def copy_to(self, path: PathLike) -> None:
        """Write a copy of the project file, which is whole even while others change the project."""
        path = self._destination(path)
        if path.is_file() and is_project(path):
            theirs = Project.open(path, **self._database.code)._log.read().entries
            if theirs != self._log.read().entries[: len(theirs)]:
                problem = "it holds answers that would be lost"
                raise DataFileError(path, problem, "Choose another name.")
        self._database.copy_to(path)

    def _destination(self, out: Any, *needed: Path) -> Any:
        if isinstance(out, str | os.PathLike):
            out = Path(out).expanduser()
            refuse_needed(out, self.path, *needed, *self._source.places())
        return out

    def _free_destination(self, out: Any, *needed: Path) -> Any:
        if isinstance(out := self._destination(out, *needed), Path):
            check_output(out, self._count_untaught)
        return out

    def _read_alike(self, data: Any, options: dict[str, Any]) -> Dataset:
        """Read other data with the columns, types and options of the project's."""
        is_path = isinstance(data, str | os.PathLike)
        if is_path and Path(data).expanduser().resolve() in self._source.places():
            options = self._source.facts["options"] | options
        return read_and_tell(data, options, self._like())
