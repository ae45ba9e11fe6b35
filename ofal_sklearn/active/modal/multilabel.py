"""The score that each of modAL's multi-label strategies ranks rows by."""

from typing import Any

import numpy as np

from ofal_sklearn.active.modal.needs import estimator_of
from ofal_sklearn.active.modal.selection import best_first
from ofal_sklearn.data.rows import Rows, as_rows, dense


def SVM_binary_minimum(  # noqa: N802 - modAL's name
    classifier: Any, X_pool: Any, random_tie_break: bool = False, n_instances: int = 1
) -> np.ndarray:
    """The rows nearest to the boundary of any one label. modAL's tie-break picks the farthest."""
    return best_first(-least_distance(classifier, as_rows(X_pool)), n_instances, random_tie_break)


def least_distance(classifier: Any, rows: Rows) -> np.ndarray:
    """The distance to the nearest boundary among a one-against-rest model's machines."""
    distances = np.abs(estimator_of(classifier).decision_function(rows))
    return distances.reshape(len(distances), -1).min(1)  # two classes have one boundary


def label_proba(classifier: Any, rows: Rows) -> np.ndarray:
    """The probability of each label, of shape ``(n_rows, n_labels)``."""
    proba = classifier.predict_proba(rows)
    if not isinstance(proba, list):
        return proba
    # Forests, neighbours and MultiOutputClassifier give a matrix for each label, with a single
    # column where the label has had one value so far.
    classes = classifier.estimator.classes_
    return np.column_stack([one @ (seen == 1) for one, seen in zip(proba, classes, strict=True)])


def label_scores(classifier: Any, rows: Rows) -> np.ndarray:
    """Half of each label's probability, negated where the label is not predicted."""
    return label_proba(classifier, rows) * (dense(classifier.predict(rows)) - 0.5)


def hinge_loss(classifier: Any, rows: Rows) -> np.ndarray:
    """The loss of the predictions, if the likeliest label were the only true one."""
    signs, proba = _signs(classifier, rows), label_proba(classifier, rows)
    truth = 2 * np.eye(signs.shape[1])[proba.argmax(1)] - 1
    return np.maximum(1 - truth * signs, 0).sum(1)


def mean_hinge_loss(classifier: Any, rows: Rows) -> np.ndarray:
    """The loss of the predictions, averaged over each label being the only true one."""
    signs = _signs(classifier, rows)
    return np.maximum(1 - signs @ (2 * np.eye(signs.shape[1]) - 1), 0).mean(1)


def _signs(classifier: Any, rows: Rows) -> np.ndarray:
    return 2 * dense(classifier.predict(rows)) - 1
