"""Where a project's data is, what it held, and how to tell its rows again after a change."""

import os
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ofal_sklearn.files.dataset import Dataset, Schema
from ofal_sklearn.files.errors import DataFileError, counted


@dataclass(frozen=True, eq=False)
class Source:
    """The data as the project read it. ``options`` are the arguments of ``read_dataset``."""

    absolute: str
    relative: str | None
    options: dict[str, Any]
    schema: Schema
    ids: list[str]
    fingerprints: list[str]
    labels: list[str | None]

    @classmethod
    def of(cls, dataset: Dataset, options: dict[str, Any], project: Path) -> "Source":
        absolute, relative = dataset.path.resolve(), None
        with suppress(ValueError):  # on another drive
            relative = Path(os.path.relpath(absolute, project.resolve().parent)).as_posix()
        return cls(
            str(absolute),
            relative,
            options,
            dataset.schema,
            dataset.ids,
            dataset.fingerprints,
            dataset.y.tolist(),
        )

    def find(self, project: Path) -> Path:
        """The data's path: beside the project, if the two were moved together."""
        places = [Path(self.absolute)]
        if self.relative is not None:
            places.insert(0, (project.resolve().parent / self.relative).resolve())
        for place in places:
            if place.exists():
                return place
        raise DataFileError(
            self.absolute,
            f"the data of {project} is no longer there",
            "Put it back, or give its new place with --data (in Python, use_data).",
        )

    def changes_in(self, dataset: Dataset) -> str:
        """How ``dataset`` differs, as a phrase; "" if it does not."""
        if dataset.fingerprints == self.fingerprints and dataset.y.tolist() == self.labels:
            return "" if dataset.ids == self.ids else "the rows have other ids"
        old_rows = self.rows_of(dataset)
        kept = np.flatnonzero(old_rows >= 0)
        relabelled = sum(dataset.y[row] != self.labels[old_rows[row]] for row in kept)
        counts = {
            "new or edited": len(dataset) - len(kept),
            "gone or edited": len(self.ids) - len(kept),
            "with another label": relabelled,
        }
        found = [f"{counted(number, 'row')} {what}" for what, number in counts.items() if number]
        return ", ".join(found) or "the rows are in another order"

    def rows_of(self, dataset: Dataset, same_id: bool = False) -> np.ndarray:
        """For each row of ``dataset``, the position of the row here with equal content, or -1.

        Among equal rows the id decides, and then, unless ``same_id``, the order.
        """
        found = np.full(len(dataset), -1)
        _pair(
            list(zip(self.fingerprints, self.ids, strict=True)),
            list(zip(dataset.fingerprints, dataset.ids, strict=True)),
            found,
        )
        if not same_id:
            _pair(self.fingerprints, dataset.fingerprints, found)
        return found


def _pair(old_keys: Sequence[Any], new_keys: Sequence[Any], found: np.ndarray) -> None:
    waiting: dict[Any, deque[int]] = defaultdict(deque)
    for row in np.setdiff1d(np.arange(len(old_keys)), found).tolist():
        waiting[old_keys[row]].append(row)
    for row in np.flatnonzero(found < 0).tolist():
        if waiting.get(new_keys[row]):
            found[row] = waiting[new_keys[row]].popleft()
