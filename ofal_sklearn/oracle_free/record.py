"""What the estimator said of each labelled row before it was taught that row's label."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ofal_sklearn.oracle_free.predictor import in_columns


@dataclass(frozen=True)
class Record:
    """A warm network knows its labels by heart, so this is the only fair test of it.

    Attributes
    ----------
    keys : ndarray of shape (n_rows,)
        The fingerprint of each labelled row that the estimator has met, in that order.
    proba : ndarray of shape (n_rows, n_classes)
        NaN for the first rows, which no model came before.
    classes : ndarray of shape (n_classes,)
    """

    keys: np.ndarray
    proba: np.ndarray
    classes: np.ndarray

    @classmethod
    def empty(cls, classes: np.ndarray) -> "Record":
        return cls(np.empty(0, np.uint64), np.empty((0, len(classes))), classes)

    def lacks(self, keys: np.ndarray) -> np.ndarray:
        """The positions of the keys that are new."""
        return np.flatnonzero(~np.isin(keys, self.keys))

    def including(
        self, keys: np.ndarray, proba: np.ndarray | None, classes: np.ndarray
    ) -> "Record":
        """With the new ones among these rows. None is no prediction."""
        proba = np.full((len(keys), len(classes)), np.nan) if proba is None else proba
        joined = np.concatenate([self.keys, keys])
        firsts = np.sort(np.unique(joined, return_index=True)[1])
        before = in_columns(self.proba, self.classes, classes)
        return Record(joined[firsts], np.vstack([before, proba])[firsts], classes)

    def of(self, keys: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The probabilities for these rows, with NaN where there are none."""
        proba = in_columns(self.proba, self.classes, classes)
        proba = np.vstack([proba, np.full(len(classes), np.nan)])
        return proba[pd.Index(self.keys).get_indexer(keys)]
