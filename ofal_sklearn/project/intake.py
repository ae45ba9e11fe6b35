"""Taking data into a project: when it begins, and after the data has moved or changed."""

import copy
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted
from ofal_sklearn.files.matching import describe_changes, match_rows
from ofal_sklearn.files.outputs import FORCE
from ofal_sklearn.files.snapshot import read_stamped, stamp_of
from ofal_sklearn.project.database import pack
from ofal_sklearn.project.log import Entry
from ofal_sklearn.project.model import Model
from ofal_sklearn.project.source import features_of

logger = logging.getLogger("ofal_sklearn")


def _natural(name: str) -> list[Any]:
    """Sorts 2 before 10."""
    return [
        (len(part), part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))
    ]


def prepare(dataset: Dataset, settings: Any, embedder: Any, verbose: bool) -> dict[str, Any]:
    """The slow part of beginning, which needs no project yet."""
    fitted = embedder and copy.copy(embedder).fit(features_of(dataset))
    features = fitted and features_of(dataset, fitted, verbose)
    return {"settings": pack(settings), "embedder": pack(fitted), "features": pack(features)}


def begin(
    model: Model, dataset: Dataset, facts: Any, setup: str, prepared: Callable[[], Any], force: bool
) -> None:
    """Start over, unless the fit with this ``setup`` is under way.

    Rows that the project has seen keep their keys, so that its to-do files stay good.
    """
    database, source, log = model.database, model.source, model.log
    rows, generation = source.rows, model.generation
    is_under_way = database.fact("trained") is None and database.fact("setup") == setup
    if is_under_way and not force and not describe_changes(rows, dataset):
        return source.remember(dataset, facts)
    found = match_rows(rows, dataset, follow_edits=False)
    is_same_file = generation and source.facts["stamp"] == facts["stamp"]
    if is_same_file and source.facts["options"].get("sheet") == facts["options"].get("sheet"):
        found = np.arange(len(dataset)) if rows["position"].count() == len(dataset) else found

    def refuse_losing_answers() -> None:
        held = set(zip(rows.index[found[found >= 0]], dataset.y[found >= 0], strict=True))
        lost = [one for one in log.read().latest.values() if (one.key, one.label) not in held]
        if lost and not force:
            problem = f"it holds {counted(len(lost), 'answer')} that {dataset.path} does not"
            raise DataFileError(database.path, problem, FORCE)

    refuse_losing_answers()
    packed = prepared()
    with database.transaction(write=True):
        model.require_generation(generation)
        refuse_losing_answers()  # again, since embedding takes a while
        keys, classes = (
            source.store(dataset, found, facts),
            sorted(dataset.schema.classes, key=_natural),
        )
        labels = dict.fromkeys(log.latest) | dict(zip(keys.tolist(), dataset.y, strict=True))
        entries = [Entry(None, one, None, "data") for one in log.classes if one not in classes]
        entries += [Entry(None, None, one, "data") for one in classes if one not in log.classes]
        changed = [key for key, label in labels.items() if label != log.label_of(key)]
        log.append(entries + [log.change(key, labels[key], "data") for key in changed])
        model.start_over(**packed)
        database.set_facts(setup=setup)
    return None


def accept(model: Model, data: Path, options: dict[str, Any], verbose: bool) -> None:
    """Take ``data`` in place of the project's. A label that was edited in it is an answer."""
    database, source, log = model.database, model.source, model.log
    is_in_place = not options and data.exists() and data.resolve() == source.places()[0]
    if is_in_place and stamp_of(data) == source.facts["stamp"]:
        return None
    rows, generation, options = source.rows, model.generation, source.facts["options"] | options
    dataset, facts = read_stamped(data, options, source.like(log))
    if not (changes := describe_changes(rows, dataset)):
        return source.remember(dataset, facts)
    if options.pop("legacy", False):
        dataset, facts = read_stamped(data, options, source.like(log))
    found = match_rows(rows, dataset)
    if not rows["fingerprint"].isin(dataset.fingerprints).any():
        problem = f"none of its rows is in {database.path.name}"
        raise DataFileError(data, problem, "Begin a project with fit.")
    logger.info("The data has changed: %s.", changes)
    is_same_pool = rows["fingerprint"][rows["position"].notna()].tolist() == dataset.fingerprints
    is_same_pool = is_same_pool and (found == np.arange(len(found))).all()
    embedder = None if is_same_pool else database.get("embedder")
    features = pack(embedder and features_of(dataset, embedder, verbose))
    were = np.array([*rows["label"], None], dtype=object)[found]  # -1 is the None
    # Format 1 did not keep what the cell of a row that had left said.
    were = np.where((found >= 0) & (rows["id"].to_numpy()[found] == ""), dataset.y, were)
    with database.transaction(write=True):
        model.require_generation(generation)
        keys, entries = source.store(dataset, found, facts), []
        log.read()
        for row in np.flatnonzero(were != dataset.y):
            key, label = int(keys[row]), log.name_now(dataset.y[row])
            # Emptying a cell takes back what the cell said, and no other answer.
            if label is not None or log.label_of(key) == log.name_now(were[row]):
                entries.append(log.change(key, label, "data"))
        log.append(entries)
        had_audit = not is_same_pool and database.fact("audit")
        if not is_same_pool:
            model.start_over(features=features)
    edited = keys[(found >= 0) & (rows["fingerprint"].to_numpy()[found] != dataset.fingerprints)]
    if n_edited := len(log.read().latest.keys() & edited.tolist()):
        logger.warning("Kept by id, though the row was edited: %s.", counted(n_edited, "answer"))
    if had_audit:
        logger.warning("The audit was of the earlier rows, and has ended. Its answers stay.")
    if n_aside := len(log.latest) - len(model.labels()):
        logger.warning("Set aside until the row returns: %s.", counted(n_aside, "answer"))
    return None
