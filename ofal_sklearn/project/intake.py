"""The part of a project that takes data in: when it begins, and after the data has changed."""

import copy
import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

import ofal_sklearn
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted
from ofal_sklearn.files.matching import describe_changes, match_rows
from ofal_sklearn.files.outputs import FORCE, refuse_needed
from ofal_sklearn.files.predictions import refuse_amounts
from ofal_sklearn.files.snapshot import stamp_of
from ofal_sklearn.project.answers import logger
from ofal_sklearn.project.database import Database, is_database, pack
from ofal_sklearn.project.format_1 import ConvertedDatabase
from ofal_sklearn.project.log import Entry
from ofal_sklearn.project.model import Modelling, features_of
from ofal_sklearn.project.source import read_source
from ofal_sklearn.storage import read_format_1_project

PathLike: TypeAlias = str | os.PathLike[str]


class Intake(Modelling):
    @classmethod
    def fit(
        cls,
        data: Any,
        path: PathLike,
        label: str | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        embedder: Any = None,
        overwrite: bool = False,
        train: bool = True,
        verbose: bool = False,
        **read_options: Any,
    ) -> Self:
        """Read partly labelled data, and train on it. If interrupted, the same call goes on.

        Parameters
        ----------
        data : path or data frame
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
        dataset, facts = read_source(data, {"label": label, **read_options})
        refuse_needed(path, dataset.path)
        refuse_amounts(dataset)
        embedder = embedder(dataset) if callable(embedder) else embedder
        if embedder is None and dataset.schema.kind == "images":
            embedder = ofal_sklearn.ImageEmbedder()
        can_embed = dataset.schema.free_text or getattr(dataset.X, "ndim", 0) != 2
        if embedder is not None and not can_embed:
            problem = "it holds no images or text to embed"
            raise DataFileError(dataset.path, problem, "Leave that out.")
        if train:
            ofal_sklearn.OFALActiveLearner(**settings)  # a bad setting must not cost the old model

        @cache
        def prepared() -> dict[str, Any]:
            fitted = embedder and copy.copy(embedder).fit(features_of(dataset))
            rows = fitted and features_of(dataset, fitted, verbose)
            return {"settings": pack(settings), "embedder": pack(fitted), "features": pack(rows)}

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
        project._begin(dataset, facts, repr((settings, embedder)), prepared, overwrite)
        if train:
            project.train()
        return project

    @classmethod
    def open(cls, path: PathLike, *, verbose: bool = False, **code: Any) -> Self:
        """Open a project file. ``code`` is as for :func:`load`."""
        project = cls(_database_at(Path(path).expanduser().absolute(), code), verbose)
        if project.generation is None:
            raise DataFileError(path, "its fit stopped before it stored anything", "Fit it again.")
        return project

    def use_data(self, data: Any, **read_options: Any) -> None:
        """Accept that the project's data has moved to ``data``, a path or a frame, or was edited.

        Answers follow their rows, by id or else by content. Those whose row is gone are set aside
        until it returns. The next call that needs a model trains.
        """
        source, log = self._source, self._log
        if isinstance(data, str | os.PathLike) and not read_options:
            path = Path(data).expanduser()
            is_in_place = path.exists() and path.resolve() in source.places()[:1]
            if is_in_place and stamp_of(path) == source.facts["stamp"]:
                return
        generation, rows = self.generation, source.rows
        options = source.facts["options"] | read_options
        dataset, facts = read_source(data, options, self._like())
        if not (changes := describe_changes(rows, dataset)):
            with self._database.transaction(write=True):
                self._require_generation(generation)
                source.remember(dataset, facts)
            return
        if options.pop("legacy", False):
            dataset, facts = read_source(data, options, self._like())
        found = match_rows(rows, dataset)
        if (found < 0).all():
            problem = f"none of its rows is in {self.path.name}"
            raise DataFileError(dataset.path, problem, "Begin a project with fit.")
        logger.info("The data has changed: %s.", changes)
        before = rows.reset_index().reindex(found)  # NaN for a new row
        is_edited = (before["fingerprint"] != dataset.fingerprints) & (found >= 0)
        is_same_pool = np.array_equal(found, rows["position"].dropna()) and not is_edited.any()
        embedder = None if is_same_pool else self.embedder
        features = pack(embedder and features_of(dataset, embedder, self.verbose))
        # Format 1 kept neither the id nor the label cell of a row that had left.
        were = np.where(before["id"] == "", dataset.y, np.where(found < 0, None, before["label"]))
        with self._database.transaction(write=True):
            self._require_generation(generation)
            keys, entries = source.store(dataset, found, facts), []
            log.read()
            for row in np.flatnonzero(were != dataset.y):
                key, label = int(keys[row]), log.name_now(dataset.y[row])
                # Emptying a cell takes back what the cell said, and no other answer.
                if label is not None or log.label_of(key) == log.name_now(were[row]):
                    entries.append(log.change(key, label, "data"))
            log.append(entries)
            if not is_same_pool:
                if self._database.fact("audit"):
                    logger.warning("The audit was of the earlier rows, and ends. Its answers stay.")
                self._start_over(features=features)
        self._list_changes(one for one in entries if one.old not in (None, one.label))
        if n_edited := len(log.read().latest.keys() & keys[is_edited].tolist()):
            logger.warning(
                "Kept by id, though the row was edited: %s.", counted(n_edited, "answer")
            )
        self._warn_of_rows_gone(list(log.latest))

    def _begin(
        self, dataset: Dataset, facts: Any, setup: str, prepared: Callable[[], Any], force: bool
    ) -> None:
        """Start over, unless the fit with this ``setup`` is under way.

        Rows that the project has seen keep their keys, so that its to-do files stay good.
        """
        database, source, log = self._database, self._source, self._log
        generation, rows = self.generation, source.rows
        is_under_way = database.fact("trained") is None and database.fact("setup") == setup
        if is_under_way and not force and not describe_changes(rows, dataset):
            source.remember(dataset, facts)
            return
        found = match_rows(rows, dataset) if len(rows) else np.full(len(dataset), -1)
        is_same_file = generation and facts["stamp"] and source.facts["stamp"] == facts["stamp"]
        if is_same_file and source.facts["options"].get("sheet") == facts["options"].get("sheet"):
            found = np.arange(len(dataset)) if rows["position"].count() == len(dataset) else found

        def refuse_losing_answers() -> None:
            held = set(zip(rows.index[found[found >= 0]], dataset.y[found >= 0], strict=True))
            lost = [one for one in log.read().latest.values() if (one.key, one.label) not in held]
            if lost and not force:
                problem = f"it holds {counted(len(lost), 'answer')} that {dataset.path} does not"
                raise DataFileError(self.path, problem, FORCE)

        refuse_losing_answers()
        packed, classes = prepared(), sorted(dataset.schema.classes, key=_natural)
        with database.transaction(write=True):
            self._require_generation(generation)
            refuse_losing_answers()  # again, since embedding takes a while
            keys = source.store(dataset, found, facts)
            labels = dict.fromkeys(log.latest) | dict(zip(keys.tolist(), dataset.y, strict=True))
            entries = [Entry(None, one, None, "data") for one in log.classes if one not in classes]
            entries += [Entry(None, None, one, "data") for one in classes if one not in log.classes]
            changed = [key for key, label in labels.items() if label != log.label_of(key)]
            log.append(entries + [log.change(key, labels[key], "data") for key in changed])
            self._start_over(**packed)
            database.set_facts(setup=setup)


def _natural(name: str) -> str:
    """Sorts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _database_at(path: Path, code: dict[str, Any]) -> Database:
    if is_database(path):
        return Database(path, code)
    if (old := read_format_1_project(path, **code)) is not None:
        return ConvertedDatabase(path, code, old)
    problem = f"it holds a saved {type(ofal_sklearn.load(path, **code)).__name__}, not a project"
    raise DataFileError(path, problem, "Read it with load in Python, or begin a project with fit.")
