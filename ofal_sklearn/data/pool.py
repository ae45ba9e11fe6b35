"""A pool that never shrinks, and the record of what the user has said about its rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.data.labels import read_labels, refuse_collections
from ofal_sklearn.data.rows import Rows, append, count


@dataclass(frozen=True)
class Pool:
    """Rows whose positions never change. Every change gives a new pool.

    Attributes
    ----------
    answers : dict
        From position to the user's label, or to None for "cannot tell", in the order first given.
    """

    rows: Rows
    answers: dict[int, Any] = field(default_factory=dict)

    @property
    def labelled(self) -> np.ndarray:
        """The positions of the rows that have a label."""
        return np.array([at for at, label in self.answers.items() if label is not None], dtype=int)

    @property
    def labels(self) -> np.ndarray:
        """The labels of the ``labelled`` rows."""
        labels = [label for label in self.answers.values() if label is not None]
        return read_labels(labels, len(labels), "answers")

    @property
    def asked(self) -> np.ndarray:
        """The positions of the rows with any answer, "cannot tell" included."""
        return np.fromiter(self.answers, dtype=int)

    @property
    def free(self) -> np.ndarray:
        """The positions of the rows with no answer."""
        return np.delete(np.arange(count(self.rows)), self.asked)

    def answered(self, indices: Any, answers: Any) -> "Pool":
        """With these answers, which replace earlier ones. None, NaN and "" mean "cannot tell"."""
        positions = self._positions(indices)
        given = np.atleast_1d(np.asarray(_plain(answers), object))
        given = given[:, 0] if given.shape[1:] == (1,) else given
        if given.shape != positions.shape:
            raise ValueError(
                f"There are {len(positions)} indices but answers has shape {given.shape}. Pass one "
                "answer for each index, and leave out the indices that you have not answered."
            )
        refuse_collections(given)
        is_label = np.array([not pd.isna(answer) and answer != "" for answer in given], dtype=bool)
        cleaned = np.full(len(given), None, dtype=object)
        cleaned[is_label] = read_labels(given[is_label], is_label.sum(), "answers").tolist()
        new: dict[int, Any] = {}
        for position, label in zip(positions.tolist(), cleaned, strict=True):
            if new.setdefault(position, label) != label:
                raise ValueError(
                    f"Index {position} has two answers, {new[position]!r} and {label!r}. Keep one."
                )
        pool = replace(self, answers=self.answers | new)
        pool.labels  # noqa: B018 - refuses text beside numbers
        return pool

    def without(self, indices: Any) -> "Pool":
        """With no answer on these rows."""
        withdrawn = set(self._positions(indices).tolist())
        return replace(
            self, answers={at: a for at, a in self.answers.items() if at not in withdrawn}
        )

    def corrects(self, earlier: "Pool") -> bool:
        """Whether a label of the ``earlier`` pool has been changed or withdrawn."""
        return any(self.answers.get(at) != earlier.answers[at] for at in earlier.labelled.tolist())

    def extended(self, rows: Rows) -> "Pool":
        """With more rows at the end."""
        return replace(self, rows=append(self.rows, rows))

    def _positions(self, indices: Any) -> np.ndarray:
        positions = np.atleast_1d(_plain(indices))
        if positions.ndim != 1 or (positions.dtype.kind not in "iu" and len(positions)):
            raise ValueError(
                f"indices has dtype {positions.dtype} and shape {positions.shape}. Pass the "
                "whole-number positions that query returned."
            )
        outside = positions[(positions < 0) | (positions >= count(self.rows))]
        if len(outside):
            raise ValueError(
                f"Index {outside[0]} is outside the pool. Pass positions from 0 to "
                f"{count(self.rows) - 1}."
            )
        return positions.astype(int)


def _plain(values: Any) -> Any:
    """An array, Series or tensor, on whichever device, as Python's own values."""
    return values.tolist() if hasattr(values, "tolist") else values
