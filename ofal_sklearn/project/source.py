"""A project's data: where it is, what it held, and the key that each of its rows keeps for good."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import Dataset, Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.matching import describe_changes, rows_of
from ofal_sklearn.files.snapshot import read_stamped, snapshot_of, stamp_of
from ofal_sklearn.project.database import Database, pack


class Source:
    """The fact "source" has the data's place, ``schema``, reading ``options`` and ``stamp``."""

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

        def read() -> pd.DataFrame:
            found = self._database.select("SELECT * FROM rows ORDER BY position NULLS LAST, key")
            names = ["key", "position", "id", "fingerprint", "label"]
            table = pd.DataFrame(found, columns=names, dtype=object)
            return table.astype({"key": int, "position": float}).set_index("key")

        return self._database.cached("rows", read)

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
        sql = "SELECT key, position FROM rows WHERE key IN (SELECT value FROM json_each(?))"
        found = self._database.select(sql, json.dumps(list(keys)))
        return {key: row for key, row in found if row is not None}

    def places(self) -> list[Path]:
        """Where the data may be: beside the project, if the two were moved together."""
        folder, facts = self._database.path.resolve().parent, self.facts
        return [(folder / facts["relative"]).resolve(), Path(facts["absolute"])]

    def find(self) -> Path:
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
        if stamp_of(path) == stored["stamp"]:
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

    def remember(self, dataset: Dataset, facts: dict[str, Any]) -> None:
        relative = absolute = str(dataset.path.resolve())
        with suppress(ValueError):  # on another drive
            relative = os.path.relpath(absolute, self._database.path.resolve().parent)
        place = {"absolute": absolute, "relative": Path(relative).as_posix()}
        packed = pack(snapshot_of(dataset))
        with self._database.transaction(write=True):
            self._database.set_facts(source=facts | place | {"schema": asdict(dataset.schema)})
            self._database.put(dataset=packed)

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
