"""A data set as plain values, which can be stored and spare the next command the reading."""

import hashlib
import json
import logging
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import Dataset, Schema
from ofal_sklearn.files.reader import read_dataset

logger = logging.getLogger("ofal_sklearn")

# What the commands may write into a folder of data, and no reader takes from it.
_OUTPUTS = (".ofal", ".ofal-journal", ".csv", ".html")
# Long lists of text, which load several times faster as Arrow's columns than as JSON.
_TEXT_LISTS = ("ids", "fingerprints")


def stamp_of(path: Path) -> str:
    """Text that changes when the file or folder does, and is far quicker than reading it."""
    if not path.is_dir():
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest, visited = hashlib.sha256(), set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name for name in subfolders if os.path.realpath(f"{folder}/{name}") not in visited
        )
        digest.update(os.fsencode(os.path.relpath(folder, path)))
        for name in sorted(names):
            is_output = name.startswith(".") or name.endswith(_OUTPUTS)
            if not is_output and os.path.exists(file_name := f"{folder}/{name}"):
                status = os.stat(file_name)
                digest.update(os.fsencode(f"{name}/{status.st_size}/{status.st_mtime_ns}"))
    return digest.hexdigest()


def read_and_tell(data: Any, options: dict[str, Any], like: Schema | None = None) -> Dataset:
    """Read data, and log what the user should know of it."""
    dataset = read_dataset(data, **options, like=like)
    for note in dataset.notes:
        logger.info("%s", note)
    for name, reason in dataset.skipped.items():
        logger.info("  %s: %s", name, reason)
    for warning in dataset.warnings:
        logger.warning("%s", warning)
    return dataset


def read_stamped(
    data: Any, options: dict[str, Any], like: Schema | None = None, is_quiet: bool = False
) -> tuple[Dataset, dict[str, Any]]:
    """The data set, and as JSON its `options` and the `stamp` of what was read."""
    path = Path(data).expanduser()
    # A file is hashed afterwards, so that one which cannot be read is refused at once.
    stamp, written = stamp_of(path) if path.is_dir() else None, path.is_file() and path.stat()
    dataset = (
        read_dataset(data, **options, like=like) if is_quiet else read_and_tell(data, options, like)
    )
    if written:
        stamp = stamp_of(path)
        stamp = stamp if path.stat().st_mtime_ns == written.st_mtime_ns else None
    return dataset, {"stamp": stamp, "options": json.loads(json.dumps(options, default=list))}


def snapshot_of(dataset: Dataset) -> dict[str, Any]:
    """What was read, with no path that would change if the data moved."""
    values = {one.name: getattr(dataset, one.name) for one in fields(dataset) if one.name != "path"}
    if dataset.schema.kind == "images":
        values["X"] = [file.relative_to(dataset.path.absolute()).as_posix() for file in dataset.X]
    values |= {name: pd.array(values[name], "string[pyarrow]") for name in _TEXT_LISTS}
    return values | {"schema": asdict(dataset.schema)}


def with_lists(values: dict[str, Any]) -> dict[str, Any]:
    """A snapshot whose ids and fingerprints are Python's lists again."""
    return values | {name: np.asarray(values[name], object).tolist() for name in _TEXT_LISTS}


def from_snapshot(values: dict[str, Any], path: Path) -> Dataset:
    """The data set again, as if read from `path`."""
    schema = Schema(**values["schema"])
    X = [path / name for name in values["X"]] if schema.kind == "images" else values["X"]
    values = values | {"path": path, "X": X, "schema": schema}
    return Dataset(**values)
