"""Cross-validation when most rows have no label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from ofal_sklearn.data.checks import check_count
from ofal_sklearn.data.labels import read_partial_labels
from ofal_sklearn.data.rows import as_rows, count
from ofal_sklearn.runtime import draw_seed


class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows, with every unlabelled row in each training fold.

    An ordinary splitter would score the unlabelled marker as if it were a class.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=False
    random_state : int, RandomState or None
        Used only with ``shuffle``.
    unlabelled : default=-1
        Marks a row of ``y`` without a label. None and NaN always do.
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        random_state: Any = None,
        unlabelled: Any = -1,
    ) -> None:
        check_count("n_splits", n_splits, 2)
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabelled = unlabelled

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of each fold's training rows and test rows."""
        n_rows = count(as_rows(X))
        is_labelled, labels = read_partial_labels(y, n_rows, self.unlabelled)
        if len(labels) < self.n_splits:
            raise ValueError(
                f"y has {len(labels)} labels, too few for n_splits={self.n_splits}. "
                "Label more rows, or use fewer splits."
            )
        codes = np.unique(labels, return_inverse=True)[1]
        order = np.arange(len(codes))
        if self.shuffle:
            order = np.random.default_rng(draw_seed(self.random_state)).permutation(order)
        # Dealt out like cards, class by class: this also works for classes smaller than n_splits.
        dealt = np.flatnonzero(is_labelled)[order[np.argsort(codes[order], kind="stable")]]
        for fold in range(self.n_splits):
            test = np.sort(dealt[fold :: self.n_splits])
            yield np.delete(np.arange(n_rows), test), test
