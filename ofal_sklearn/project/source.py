"""A project's data: where it is, what it held, and the key that each of its rows keeps for good."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import FRAME, Dataset, Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.matching import describe_changes, rows_of
from ofal_sklearn.files.snapshot import (
    from_snapshot,
    read_and_tell,
    read_stamped,
    snapshot_of,
    stamp_of,
    with_lists,
)
from ofal_sklearn.project.database import Database, pack

_LIST = "(SELECT value FROM json_each(?))"
# The bulk of a data set, which is stored apart since predicting its rows needs none of it.
_CONTENT: dict[str, Any] = {"X": [], "y": None, "fingerprints": [], "cells": None}
# An excerpt is worth storing if the table is this many times as long.
_EXCERPT_GAIN = 10


def read_source(
    data: Any, options: dict[str, Any], like: Schema | None = None
) -> tuple[Dataset, dict[str, Any]]:
    """The data set in a file, folder or data frame, and the facts to remember with it."""
    if isinstance(data, str | os.PathLike):
        return read_stamped(data, options, like)
    dataset, plain = read_and_tell(data, options, like), json.dumps(options, default=list)
    return dataset, {"is_frame": True, "stamp": None, "options": json.loads(plain)}


class Source:
    """The fact "source" has the data's place, ``schema``, reading ``options`` and ``stamp``.

    A data frame has no place. The project's copy of it is all there is, so it cannot change.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def facts(self) -> dict[str, Any]:
        return self._database.fact("source")

    @property
    def schema(self) -> Schema:
        return Schema(**self.facts["schema"])

    @property
    def rows(self) -> pd.DataFrame:
        """By key: the data's rows in order, and then those that have left it."""
        return self._database.cached("rows", lambda: self._rows_where("TRUE"))

    def rows_with(self, keys: Any, ids: Any = (), fingerprints: Any = ()) -> pd.DataFrame:
        """Enough of `rows` to hold those with one of these keys, ids or fingerprints."""
        if fingerprints:  # they have no index, since only a to-do file of format 1 names them
            return self.rows
        return self._rows_where(f"key IN {_LIST} OR id IN {_LIST}", *map(json.dumps, (keys, ids)))

    def key_of(self, row: Any) -> int:
        """The key of the row with this id, if it is text, or else at this position."""
        if not isinstance(row, str | int | np.integer):
            raise ValueError(f"{row!r} names no row. Pass a position, or an id as text.")
        column, value = ("id", row) if isinstance(row, str) else ("position", int(row))
        sql = f"SELECT key FROM rows WHERE {column} = ? AND position NOT NULL"
        if len(keys := self._database.select(sql, value)) != 1:
            problem = f"{'several rows have' if keys else 'no row has'} the {column} {value!r}"
            raise DataFileError(self._database.path, problem, "See the ids that predict writes.")
        return keys[0][0]

    def positions_of(self, keys: Iterable[Any]) -> dict[int, int]:
        """By key, for those rows that are in the data."""
        sql = f"SELECT key, position FROM rows WHERE key IN {_LIST}"
        found = self._database.select(sql, json.dumps(list(keys)))
        return {key: row for key, row in found if row is not None}

    def places(self) -> list[Path]:
        """Where the data may be: beside the project, if the two were moved together."""
        folder, facts = self._database.path.resolve().parent, self.facts
        if facts.get("is_frame"):
            return []
        return [(folder / facts["relative"]).resolve(), Path(facts["absolute"])]

    def find(self) -> Path:
        if not self.places():
            return FRAME
        if found := [place for place in self.places() if place.exists()]:
            return found[0]
        raise DataFileError(
            self.facts["absolute"],
            f"the data of {self._database.path} is no longer there",
            "Put it back, or give its new place with --data (in Python, use_data).",
        )

    def check(self, remember: bool = False) -> Dataset | None:
        """Refuse data that has changed. Gives it, if that took reading it again."""
        path, stored = self.find(), self.facts
        if not self.places() or stamp_of(path) == stored["stamp"]:
            return None
        dataset, facts = read_stamped(path, stored["options"], self.schema, is_quiet=True)
        if changes := describe_changes(self.rows, dataset):
            raise DataFileError(
                path,
                f"it has changed since {self._database.path.name} read it ({changes})",
                "Restore it, or accept the change by naming it with --data (in Python, use_data).",
            )
        if remember:
            self.remember(dataset, facts)
        return dataset

    def stored(self, path: Path) -> Dataset:
        """The project's copy of the data, as if read from ``path``."""
        database = self._database

        def listed() -> dict[str, Any]:
            return with_lists(database.get("dataset") | database.get("content"))

        with database.transaction():
            return from_snapshot(database.cached("whole", listed), path)

    def outline(self) -> Dataset:
        """The project's copy without its content, which is the bulk of it."""
        return from_snapshot(self._database.get("dataset") | _CONTENT, self.find())

    def showing(self, rows: Any) -> Dataset:
        """The project's copy, for a page or a to-do file. It may hold only `rows` and a sample."""
        with self._database.transaction():
            if (excerpt := self._database.get("excerpt")) is not None:
                dataset = replace(self.outline(), **excerpt)
                if np.isin([*rows, *dataset.sample], excerpt["cells"].index).all():
                    return dataset
            return self.stored(self.find())

    def keep_excerpt(self, rows: Any) -> None:
        """Store these rows of a long table apart, so that `showing` them need not load it."""
        database = self._database
        with database.transaction():
            if (version := database.fact("content version")) is None:
                return  # a project of format 1 has no copy of its data yet
            dataset = self.stored(Path())
        rows = np.union1d(rows, dataset.sample)
        if dataset.cells is None or len(dataset) < _EXCERPT_GAIN * len(rows):
            return
        packed = pack({"X": dataset.X.loc[rows], "cells": dataset.cells.loc[rows]})
        with database.transaction(write=True):
            if database.fact("content version") == version:
                database.put(excerpt=packed)

    def remember(self, dataset: Dataset, facts: dict[str, Any]) -> None:
        place = {} if facts.get("is_frame") else self._place_of(dataset.path)
        snapshot = snapshot_of(dataset)
        content = pack({name: snapshot.pop(name) for name in _CONTENT})
        packed = {"dataset": pack(snapshot), "content": content, "excerpt": pack(None)}
        with self._database.transaction(write=True):
            self._database.set_facts(source=facts | place | {"schema": asdict(dataset.schema)})
            self._database.put(**packed)
            self._database.renew("whole")

    def store(self, dataset: Dataset, found: np.ndarray, facts: dict[str, Any]) -> np.ndarray:
        """Take ``dataset`` as the data, and give its keys. ``found`` is from ``match_rows``."""
        keys = len(self.rows) + np.cumsum(found < 0)
        keys[found >= 0] = self.rows.index[found[found >= 0]]
        self.put_rows(rows_of(dataset).set_axis(keys))
        self.remember(dataset, facts)
        return keys

    def put_rows(self, rows: pd.DataFrame) -> None:
        values = rows[["position", "id", "fingerprint", "label"]].itertuples(name=None)
        with self._database.transaction(write=True) as connection:
            connection.execute("UPDATE rows SET position = NULL")
            connection.executemany("REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", values)
            self._database.renew("rows")

    def _rows_where(self, condition: str, *values: Any) -> pd.DataFrame:
        sql = f"SELECT * FROM rows WHERE {condition} ORDER BY position NULLS LAST, key"
        names = ["key", "position", "id", "fingerprint", "label"]
        table = pd.DataFrame(self._database.select(sql, *values), columns=names, dtype=object)
        return table.astype({"key": int, "position": float}).set_index("key")

    def _place_of(self, path: Path) -> dict[str, str]:
        relative = absolute = str(path.resolve())
        with suppress(ValueError):  # on another drive
            relative = os.path.relpath(absolute, self._database.path.resolve().parent)
        return {"absolute": absolute, "relative": Path(relative).as_posix()}
