"""Telling when a round has done harm, without any label beyond the training ones."""

from dataclasses import dataclass

import numpy as np

from ofal_sklearn.data.rows import Rows
from ofal_sklearn.oracle_free.examples import Examples
from ofal_sklearn.oracle_free.students import Student

MAX_LABELS_LOST = 0.2
MAX_POOL_MOVED = 0.5


@dataclass
class Vitals:
    """How a model does on the user's labels, and how it divides up the pool."""

    is_finite: bool
    label_accuracy: float
    class_shares: np.ndarray

    @classmethod
    def of(cls, student: Student, labelled: Examples, pool_sample: Rows) -> "Vitals":
        on_labels, on_pool = (
            student.look(rows, student.encoding.encode(rows))[0].numpy(force=True)
            for rows in (labelled.rows, pool_sample)
        )
        return cls(
            bool(np.isfinite(on_labels).all() and np.isfinite(on_pool).all()),
            float(np.mean(student.classes[on_labels.argmax(1)] == labelled.labels)),
            np.bincount(on_pool.argmax(1), minlength=len(student.classes)) / len(on_pool),
        )


def find_harm(before: Vitals, after: Vitals) -> str:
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
