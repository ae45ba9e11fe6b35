"""The whole job, from a folder or a table to labels. Each command is one method here."""

import logging
import os
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np
import pandas as pd

import ofal_sklearn
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.outputs import FORCE, check_output, check_todo_output, refuse_needed
from ofal_sklearn.files.predictions import (
    answered_rows,
    by_class,
    prediction_table,
    refuse_amounts,
    scored,
)
from ofal_sklearn.files.snapshot import read_stamped
from ofal_sklearn.files.spreadsheet_csv import write_csv
from ofal_sklearn.files.todo import todo_table
from ofal_sklearn.project import intake
from ofal_sklearn.project.answers import Answering
from ofal_sklearn.project.database import Database, is_database
from ofal_sklearn.project.source import features_of
from ofal_sklearn.storage import is_project, read_format_1_project

PathLike: TypeAlias = str | os.PathLike[str]
logger = logging.getLogger("ofal_sklearn")


class Project(Answering):
    """A labelling job in one file. Begin with :meth:`fit`, and come back with :meth:`open`.

    Any number of threads and processes may share the file, and every method has stored its changes
    when it returns. What it read and did goes to the logger ``"ofal_sklearn"``. A row is named by
    its position in the data. ``verbose`` shows progress bars.
    """

    @classmethod
    def fit(
        cls,
        data: PathLike,
        path: PathLike,
        label: str | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        embedder: Any = None,
        overwrite: bool = False,
        train: bool = True,
        verbose: bool = False,
        **read_options: Any,
    ) -> "Project":
        """Read partly labelled data, and train on it. If interrupted, the same call goes on.

        Parameters
        ----------
        data : path
            A table, a folder of images or texts, or an ``.npz`` file. It may have no label yet.
        path : path
            The project file.
        label : str, optional
            The column of labels. By default one called label, class or target.
        settings : dict, optional
            Arguments of :class:`OFALActiveLearner`. ``random_state`` is 0 unless given.
        embedder : ImageEmbedder or TextEmbedder, optional
            Or a function that chooses one, given the data set. Photos get the default one.
        overwrite : bool, default=False
            Start anew even if ``path`` holds answers that are not in ``data``, or is no project.
        train : bool, default=True
            False leaves the training to the first call that needs a model.
        verbose : bool, default=False
        **read_options
            The options of ``ofal fit`` for reading data, such as ``id_column`` and ``ignore``.
        """
        path, settings = Path(path).expanduser().absolute(), {"random_state": 0, **(settings or {})}
        if not path.resolve().parent.is_dir():
            raise DataFileError(path, "its folder does not exist", "Create it, or choose another.")
        dataset, facts = read_stamped(data, {"label": label, **read_options})
        refuse_needed(path, dataset.path)
        refuse_amounts(dataset)
        embedder = embedder(dataset) if callable(embedder) else embedder
        if embedder is None and dataset.schema.kind == "images":
            embedder = ofal_sklearn.ImageEmbedder()
        if embedder is not None and not (
            dataset.schema.free_text or getattr(dataset.X, "ndim", 0) != 2
        ):
            raise DataFileError(data, "it holds no images or text to embed", "Leave that out.")
        if train:
            ofal_sklearn.OFALActiveLearner(**settings)  # a bad setting must not cost the old model
        prepared = cache(lambda: intake.prepare(dataset, settings, embedder, verbose))
        if not (path.exists() and path.stat().st_size):
            prepared()  # first, so that an interruption leaves no empty project
            Database.create(path)
        try:
            project = cls(_database_at(path, {}), verbose)
            project._log.read()
        except DataFileError as error:
            if not overwrite:
                raise DataFileError(path, error.problem, FORCE) from error
            Database.create(path)
            project = cls(Database(path, {}), verbose)
        intake.begin(
            project._model, dataset, facts, repr((settings, embedder)), prepared, overwrite
        )
        if train:
            project.train()
        return project

    @classmethod
    def open(cls, path: PathLike, *, verbose: bool = False, **code: Any) -> "Project":
        """Open a project file. ``code`` is as for :func:`load`."""
        project = cls(_database_at(Path(path).expanduser().absolute(), code), verbose)
        if project.generation is None:
            raise DataFileError(path, "its fit stopped before it stored anything", "Fit it again.")
        return project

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

        dataset, project_id, out = self.dataset, self._database.fact("id"), self._destination(out)
        if isinstance(out, Path):
            check_todo_output(out, self._count_untaught, overwrite)
        self.train()
        rows = self.check(n) if check else self._model.query(n)
        query = zlib.crc32(os.fsencode(f"{self.last_entry} {isinstance(out, Path) and out.name}"))
        with self._database.transaction():
            todo = todo_table(
                dataset, rows, project_id, map(self._source.key_of, rows), f"{query:x}"
            )
        if out is not None:
            write_csv(todo, out)
        if isinstance(out, Path):
            page = out.with_suffix(".html")
            write_labelling_page(page, dataset, todo, project_id, self.classes, csv_name=out.name)
        return todo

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
        if accept is not None and (data is not None or self.audit is None):
            problem = "it has no audit of these rows, and only the project's own can have one"
            raise DataFileError(self.path, problem, "Use query --check N, and teach the answers.")
        if score and data is None:
            raise ValueError("Scoring takes a file of labelled rows that the project has not seen.")
        dataset = (
            self.dataset if data is None else self._source.read_alike(data, read_options, self._log)
        )
        if isinstance(out := self._destination(out, dataset.path), Path):
            check_output(out, self._count_untaught)
        if train:
            self.train()
        results, answers = self._trained(), self.labels
        classes = results.classes
        if data is None:
            given, proba = np.full(len(dataset), None), results.proba
        else:
            given, learner = (
                np.array(list(map(self._log.name_now, dataset.y)), object),
                self.learner,
            )
            rows = features_of(dataset, self._database.get("embedder"), self.verbose)
            proba, has_ids = learner.predict_proba(rows), bool(self._source.schema.id_column)
            classes = [self._log.name_now(name) for name in learner.classes_]
            answers = answered_rows(dataset, self._source.rows, answers, has_ids)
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
            table = scored(table, truth, list(answers), dataset)
        if probabilities:
            table = table.join(proba.astype(float).round(4).add_prefix("p(").add_suffix(")"))
        if out is not None:
            write_csv(dataset.with_blank_rows(table), out)
        return table

    def report(self, out: PathLike | TextIO, *, compare: bool = False) -> None:
        """Write one offline HTML page on the model. ``compare`` adds a slow :func:`compare`."""
        from ofal_sklearn.pages.report import compare_on, write_report

        dataset = self.dataset
        if isinstance(out := self._destination(out), Path):
            check_output(out, self._count_untaught)
        self.train()
        results = self._trained() if compare else self.results
        assert results is not None
        write_report(
            out,
            dataset,
            labels=self.labels,
            proba=results.proba,
            classes=results.classes,
            facts=results.facts,
            audit=self.audit,
            audit_is_current=self.audit_is_current,
            project_name=str(self.path).removeprefix(f"{Path.cwd()}{os.sep}"),
            comparison=compare_on(self.learner, self.verbose) if compare else None,
        )

    def use_data(self, data: PathLike, **read_options: Any) -> None:
        """Accept that the project's data has moved to ``data``, or has been edited.

        Answers follow their rows, by id or else by content. Those whose row is gone are set aside
        until it returns. The next call that needs a model trains.
        """
        intake.accept(self._model, Path(data).expanduser(), read_options, self.verbose)

    def copy_to(self, path: PathLike) -> None:
        """Write a copy of the project file, which is whole even while others change the project."""
        path = self._destination(path)
        if path.is_file() and is_project(path):
            theirs = Project.open(path, **self._database.code)._log.read().entries
            if theirs != self._log.read().entries[: len(theirs)]:
                raise DataFileError(
                    path, "it holds answers that would be lost", "Choose another name."
                )
        self._database.copy_to(path)

    def _destination(self, out: Any, *needed: Path) -> Any:
        if isinstance(out, str | os.PathLike):
            out = Path(out).expanduser()
            refuse_needed(out, self.path, *needed, *self._source.places())
        return out


def _database_at(path: Path, code: dict[str, Any]) -> Database:
    if is_database(path):
        return Database(path, code)
    if (old := read_format_1_project(path, **code)) is None:
        problem = (
            f"it holds a saved {type(ofal_sklearn.load(path, **code)).__name__}, not a project"
        )
        raise DataFileError(
            path, problem, "Read it with load in Python, or begin a project with fit."
        )
    from ofal_sklearn.project.format_1 import ConvertedDatabase

    return ConvertedDatabase(path, code, old)
