"""The whole job, from a folder or a table to labels. Each command is one method here."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pandas as pd

from ofal_sklearn.active.ofal_learner import OFALActiveLearner
from ofal_sklearn.encoders.image_embedder import ImageEmbedder
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted
from ofal_sklearn.files.reader import read_dataset
from ofal_sklearn.files.spreadsheet_csv import write_csv
from ofal_sklearn.files.todo import todo_table
from ofal_sklearn.pages.labelling_page import write_labelling_page
from ofal_sklearn.pages.report import write_report
from ofal_sklearn.pages.report_rows import has_pictures
from ofal_sklearn.project.answers import (
    check_no_answers_at,
    check_todo_file,
    read_given,
    refuse_amounts,
)
from ofal_sklearn.project.file import Stamp, locked, log, refuse_overwriting, stamp_of
from ofal_sklearn.project.predictions import features_of, predict_rows
from ofal_sklearn.project.source import Source
from ofal_sklearn.project.work import Work
from ofal_sklearn.storage import load, save

PathLike: TypeAlias = str | os.PathLike[str]


class Project:
    """A labelling job in one file. Begin with :meth:`fit`, and come back with :meth:`open`.

    Every method reads the file again if another process has changed it, finishes any training that
    was interrupted, and has saved its changes when it returns. What it read and did goes to the
    logger ``"ofal_sklearn"``.

    Attributes
    ----------
    path : Path
    verbose : bool
        Show progress bars.
    """

    def __init__(self, path: Path, work: Work, verbose: bool = False) -> None:
        self.path, self.verbose, self._work = path, verbose, work
        self._stamp: Stamp | None = None
        self._code: dict[str, Any] = {}

    @classmethod
    def fit(
        cls,
        data: PathLike,
        path: PathLike,
        label: str | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        embedder: ImageEmbedder | None = None,
        overwrite: bool = False,
        verbose: bool = False,
        **read_options: Any,
    ) -> "Project":
        """Read partly labelled data, train on it, and save after every round.

        If the same call was interrupted, it goes on from its last round.

        Parameters
        ----------
        data : path
            A table, a folder of images or an ``.npz`` file. It may have no label yet.
        path : path
            The project file.
        label : str, optional
            The column of labels. By default one called label, class or target.
        settings : dict, optional
            Arguments of :class:`OFALActiveLearner`. ``random_state`` is 0 unless given.
        embedder : ImageEmbedder, optional
            Turns images into features. A folder gets the default one; an array gets none.
        overwrite : bool, default=False
            Start anew even if ``path`` holds answers that are not in ``data``, or is no project.
        verbose : bool, default=False
        **read_options
            ``id_column``, ``ignore``, ``text``, ``unlabelled``, ``sheet``, ``encoding``,
            ``decimal`` and ``day_first``, as in the options of ``ofal fit``.
        """
        path, options = Path(path).expanduser().absolute(), {"label": label, **read_options}
        settings = {"random_state": 0, **(settings or {})}
        dataset = _read(data, options)
        refuse_overwriting(path, dataset.path)
        refuse_amounts(dataset)
        if embedder is None and dataset.schema.kind == "images":
            embedder = ImageEmbedder()
        if embedder is not None and not has_pictures(dataset):
            raise DataFileError(data, "it holds no images to embed", "Leave out that setting.")
        with locked(path):
            project = None if overwrite else cls._resumable(path, dataset, settings, embedder)
            if project is None:
                embedder = copy.copy(embedder).fit(dataset.X) if embedder else None
                rows = features_of(dataset, embedder, verbose)
                source = Source.of(dataset, options, path)
                project = cls(path, Work.begun(source, rows, settings, embedder))
                project._save()
            project.verbose = verbose
            project._train()
        return project

    @classmethod
    def open(cls, path: PathLike, *, verbose: bool = False, **code: Any) -> "Project":
        """Open a project file. ``code`` is as for :func:`load`."""
        project = load(path, **code)
        if not isinstance(project, cls):
            raise DataFileError(
                path,
                f"it holds a saved {type(project).__name__}, not a project",
                "Read it with load in Python, or begin a project with fit.",
            )
        project.verbose = verbose
        return project

    @property
    def learner(self) -> OFALActiveLearner:
        """The learner, as last read. Its pool has the data's rows, or the images' features."""
        return self._work.learner

    @property
    def answers(self) -> pd.DataFrame:
        """The ``id`` and ``label`` of each answered row, by position. None is "cannot tell"."""
        answers, ids = self.learner.answers_, self._work.source.ids
        columns = {"id": [ids[row] for row in answers], "label": list(answers.values())}
        return pd.DataFrame(columns, index=list(answers), dtype=object)

    def predict(
        self,
        data: PathLike | None = None,
        out: PathLike | TextIO | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Label every row of ``data``, or of the project's own, and write a CSV file to ``out``.

        The table has the rows' ids in their order, ``label``, ``confidence``, and ``source``, which
        is "user" or "model". ``read_options`` are as for :meth:`fit`.
        """
        self._catch_up()
        self._require_model()
        dataset = self._own_data() if data is None else self._read_alike(data, read_options)
        table = predict_rows(self._work, dataset, data is None, self.verbose)
        if out is not None:
            out = self._destination(out, dataset)
            if isinstance(out, Path):
                check_no_answers_at(out, self._work)
            write_csv(table, out)
        return table

    def query(
        self, n: int = 20, out: PathLike | TextIO | None = None, *, overwrite: bool = False
    ) -> pd.DataFrame:
        """The ``n`` rows most worth labelling, best first, indexed by position.

        They are written to ``out`` as a CSV file with an empty ``label`` column, and beside it as
        a page for labelling them. An ``out`` with answers that were never taught is kept, unless
        ``overwrite``.
        """
        with self._changing():
            work, dataset = self._work, self._own_data()
            if isinstance(out, str | os.PathLike):
                out = self._destination(out, dataset)
                check_todo_file(Path(out), work, overwrite)
            self._train()
            rows = work.learner.query(n_instances=n)[0]
        table = todo_table(dataset, rows, work.id).set_axis(rows)
        if out is not None:
            write_csv(table, out)
        if isinstance(out, Path):
            page = out.with_suffix(".html")
            write_labelling_page(page, dataset, table, work.id, work.classes, csv_name=out.name)
        return table

    def teach(
        self, answers: PathLike | Mapping[int, str | None], *, encoding: str | None = None
    ) -> int:
        """Store answers, then retrain. Gives the number that were new or changed.

        ``answers`` is a to-do file, whole or half filled, or a mapping from a row's position to its
        class or to None for "cannot tell". ``encoding`` is the file's, if it is not detected.
        """
        with self._changing():
            self._own_data()
            new = self._work.store(read_given(answers, self._work, encoding))
            if new:
                self._save()
            log.info("Stored %s.", counted(len(new), "new answer"))
            self._train()
        return len(new)

    def report(self, out: PathLike | TextIO, *, compare: bool = False) -> None:
        """Write one offline HTML page on the model. ``compare`` adds a slow :func:`compare`."""
        self._catch_up()
        if compare:
            self._require_model()
        work, dataset = self._work, self._own_data()
        out = self._destination(out, dataset)
        write_report(out, dataset, work.learner, work.batches, compare, self.verbose)

    def use_data(self, data: PathLike, **read_options: Any) -> None:
        """Accept that the project's data has moved to ``data``, or has been edited.

        Answers follow their rows, by content. Those whose row is gone or edited are set aside until
        it returns. After any edit, the next call trains anew.
        """
        with self._changing():
            work, options = self._work, self._work.source.options | read_options
            dataset = self._read_alike(data, options)
            source = Source.of(dataset, options | {"like": dataset.schema}, self.path)
            if (work.source.rows_of(dataset) < 0).all():
                raise DataFileError(
                    data, f"none of its rows is in {self.path.name}", "Begin a project with fit."
                )
            if (source.fingerprints, source.labels) == (
                work.source.fingerprints,
                work.source.labels,
            ):
                work.source = source
            else:
                log.info("The data has changed: %s.", work.source.changes_in(dataset))
                work.move_to(source, dataset, features_of(dataset, work.embedder, self.verbose))
                if work.set_aside:
                    log.warning(
                        "Set aside, because the row is gone or edited: %s.",
                        counted(len(work.set_aside), "answer"),
                    )
            self._save()

    @classmethod
    def _resumable(
        cls, path: Path, dataset: Dataset, settings: dict[str, Any], embedder: Any
    ) -> "Project | None":
        """The unfinished fit at ``path``; None if the file there may be replaced."""
        remedy = "Choose another name, or replace it with --force (in Python, overwrite=True)."
        if not path.exists() or path.stat().st_size == 0:
            return None
        try:
            project = cls.open(path)
        except DataFileError as error:
            raise DataFileError(path, error.problem, remedy) from error
        work = project._work
        is_same = repr((work.settings, work.embedder)) == repr((settings, embedder))
        if work.owed in ("fit", "rest of fit") and is_same and not work.source.changes_in(dataset):
            work.source = Source.of(dataset, work.source.options, path)
            return project
        if n_answers := work.n_answers_beyond(dataset):
            problem = f"it holds {counted(n_answers, 'answer')} that {dataset.path} does not"
            raise DataFileError(path, problem, remedy)
        return None

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with locked(self.path):
            self._refresh()
            try:
                yield
            except BaseException:
                self._stamp = None  # what is in memory may be ahead of the file
                raise

    def _refresh(self) -> None:
        if stamp_of(self.path.stat()) != self._stamp:
            fresh = self.open(self.path, **self._code)
            self._work, self._stamp = fresh._work, fresh._stamp

    def _catch_up(self) -> None:
        self._refresh()
        if self._work.owed != "nothing":
            with self._changing():
                self._train()

    def _train(self) -> None:
        if self._work.owed == "nothing":
            return
        if self._work.owed == "rest of fit":
            log.info("Going on after round %d.", len(self.learner.history_) - 1)
        self.learner.verbose = self.verbose
        self._work.train(after_round=self._save)
        self._save()

    def _save(self) -> None:
        save(self, self.path)
        self._stamp = stamp_of(self.path.stat())

    def _require_model(self) -> None:
        if not self.learner.is_trained:
            raise DataFileError(
                self.path,
                "there is no model yet, which takes labels of two classes",
                "Use query and teach first.",
            )

    def _own_data(self) -> Dataset:
        source = self._work.source
        dataset = read_dataset(source.find(self.path), **source.options)
        if changes := source.changes_in(dataset):
            raise DataFileError(
                dataset.path,
                f"it has changed since {self.path.name} read it ({changes})",
                "Restore it, or accept the change by naming it with --data (in Python, use_data).",
            )
        return dataset

    def _read_alike(self, data: PathLike, options: dict[str, Any]) -> Dataset:
        source = self._work.source
        if Path(data).expanduser().resolve() == Path(source.absolute):
            options = source.options | options
        return _read(data, options | {"like": replace(source.schema, classes=self._work.classes)})

    def _destination(self, out: Any, dataset: Dataset) -> Any:
        if isinstance(out, str | os.PathLike):
            out = Path(out).expanduser()
            refuse_overwriting(out, self.path, dataset.path, Path(self._work.source.absolute))
        return out

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"path": Path(self.path.name), "_stamp": None, "_code": {}}

    def _loaded_from(self, path: Path, status: os.stat_result, code: dict[str, Any]) -> None:
        self.path, self.verbose = path.absolute(), False
        self._stamp, self._code = stamp_of(status), code


def _read(data: PathLike, options: dict[str, Any]) -> Dataset:
    dataset = read_dataset(data, **options)
    for note in dataset.notes:
        log.info("%s", note)
    for name, reason in dataset.skipped.items():
        log.info("  %s: %s", name, reason)
    return dataset
