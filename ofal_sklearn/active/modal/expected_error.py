"""Expected error reduction (Roy and McCallum, 2001)."""

from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.base import clone

from ofal_sklearn.active.modal.selection import best_first
from ofal_sklearn.data.checks import check_choice, check_range
from ofal_sklearn.data.labels import merge_labels, read_labels
from ofal_sklearn.data.rows import align_columns, as_rows, count, join, take

LOSSES = {"binary": lambda proba: 1 - proba.max(1), "log": lambda proba: entropy(proba, axis=1)}


def expected_error_reduction(
    learner: Any,
    X: Any,
    loss: str = "binary",
    p_subsample: float = 1.0,
    n_instances: int = 1,
    random_tie_break: bool = False,
) -> np.ndarray:
    """The rows whose label would leave the least expected ``loss`` on the rest of the pool.

    It refits the estimator for each row and class, so it suits small pools and quick models.
    ``p_subsample`` is the share of the rows that are tried.
    """
    check_choice("loss", loss, LOSSES)
    check_range("p_subsample", p_subsample, 0, 1)
    rows = as_rows(X)
    positions = np.arange(count(rows))
    if learner.X_training is None or len(positions) == 1:
        return positions[:n_instances]
    known = as_rows(learner.X_training)
    rows, labels = align_columns(known, rows), read_labels(learner.y_training, count(known))
    proba, classes = learner.predict_proba(rows), learner.classes_

    def expected_loss(position: int) -> float:
        with_row = join([known, take(rows, positions[[position]])])
        total = 0.0
        for column, chance in enumerate(proba[position]):
            model = clone(learner.estimator).fit(with_row, merge_labels(labels, classes[[column]]))
            total += chance * np.delete(LOSSES[loss](model.predict_proba(rows)), position).sum()
        return total

    n_tried = max(n_instances, round(p_subsample * len(positions)))
    tried = np.sort(np.random.default_rng(learner.query_seed).permutation(positions)[:n_tried])
    losses = np.array([expected_loss(position) for position in tried])
    return tried[best_first(-losses, n_instances, random_tie_break)]
