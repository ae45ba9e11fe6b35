"""Telling when a round has done harm, without any label beyond the training ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ofal_sklearn.oracle_free.examples import Targets
from ofal_sklearn.oracle_free.predictor import raw_proba

CHECKED_ROWS = 500
MAX_LABELS_LOST = 0.2
MAX_POOL_MOVED = 0.5


@dataclass
class Diagnostics:
    """How an estimator does on the user's labels, and how it divides up other rows."""

    is_finite: bool
    label_accuracy: float
    class_shares: np.ndarray

    @classmethod
    def of(
        cls, estimator: Any, labelled: Targets, others: Targets, classes: np.ndarray
    ) -> "Diagnostics":
        labelled, others = (one[:: 1 + len(one) // CHECKED_ROWS] for one in (labelled, others))
        on_labels, on_others = (
            raw_proba(estimator, one.rows, one.encoded, classes)[0] for one in (labelled, others)
        )
        return cls(
            bool(np.isfinite(on_labels).all() and np.isfinite(on_others).all()),
            float(np.mean(on_labels.argmax(1) == labelled.codes)),
            np.bincount(on_others.argmax(1), minlength=len(classes)) / len(on_others),
        )


def find_harm(before: Diagnostics, after: Diagnostics) -> str:
    """Why the round between the two must be undone, or "" if it may stand."""
    if not after.is_finite:
        return "diverged: the predictions are not finite"
    if after.label_accuracy < before.label_accuracy - MAX_LABELS_LOST - 1e-9:
        return (
            f"collapsed: accuracy on the labelled rows fell from {before.label_accuracy:.0%} "
            f"to {after.label_accuracy:.0%}"
        )
    gained = after.class_shares.max() - before.class_shares.max()
    if gained > MAX_POOL_MOVED and after.label_accuracy <= before.label_accuracy:
        return f"collapsed: one class took {after.class_shares.max():.0%} of the pool"
    return ""
