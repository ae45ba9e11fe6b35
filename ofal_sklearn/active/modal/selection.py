"""Choosing rows from their scores."""

from typing import Any

import numpy as np
from modAL.utils.selection import multi_argmax, shuffled_argmax


def best_first(scores: np.ndarray, n_instances: int, random_tie_break: bool = False) -> np.ndarray:
    """The positions of the highest scores. Ties go to the earlier row, or to chance."""
    order = np.arange(len(scores))
    if random_tie_break:
        np.random.shuffle(order)  # noqa: NPY002 - as in modAL; a learner's query seeds it
    return order[np.argsort(-scores[order], kind="stable")[:n_instances]]


def multi_argmin(values: np.ndarray, n_instances: int = 1) -> Any:
    """``multi_argmax`` of the negated values."""
    return multi_argmax(-values, n_instances)


def shuffled_argmin(values: np.ndarray, n_instances: int = 1) -> Any:
    """``shuffled_argmax`` of the negated values."""
    return shuffled_argmax(-values, n_instances)
