"""Kernel ridge regression on the classes: on plain distances, or on distances learnt first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ofal_sklearn.opinions.base import Opinion, TrainingSet
from ofal_sklearn.opinions.metric import class_metric
from ofal_sklearn.opinions.neighbours import squared_distances

# Added to a kernel, so that far from every label the classes' shares remain.
OFFSET = 0.3


def solve_ridge(gram: np.ndarray, data: TrainingSet, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients that give logits, and the leave-one-out logits in closed form."""
    inverse = np.linalg.inv(gram + np.diag(ridge / data.weights))
    # Fitted values run from about 0 to 1. This height makes a clear winner about 92% likely.
    targets = data.one_hot * (2.5 + np.log(data.n_classes))
    coefficients = inverse @ targets
    return coefficients, targets - coefficients / np.diag(inverse)[:, None]


@dataclass
class CosineKernel(Opinion):
    """The kernel ``exp(cosine - 1)``, for features of unit length."""

    ridge: float = 0.1

    max_labels = 3_000

    def fit(self, data: TrainingSet) -> Self:
        self.fit_held_out(data)
        return self

    def fit_held_out(self, data: TrainingSet) -> np.ndarray:
        self.rows_ = data.X
        coefficients, held_out = solve_ridge(self._kernel(data.X), data, self.ridge)
        # The kernel is nearly linear, so its fitted values differ by about half as much.
        self.coefficients_ = 2 * coefficients.astype(np.float32)
        return 2 * held_out

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X) @ self.coefficients_

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        return np.exp(X @ self.rows_.T - 1)


@dataclass
class Kernel(Opinion):
    """The kernel ``exp(-distance)``, in a metric that is learnt from the labels in each fold."""

    stretch: float = 0.0
    sharpness: float = 1.5
    ridge: float = 0.08

    def fit(self, data: TrainingSet) -> Self:
        metric = class_metric(data, self.stretch)
        rows = data.X @ metric
        usual = np.sqrt(squared_distances(rows, rows)).mean()
        self.metric_ = metric * self.sharpness / (usual + 1e-6)
        self.rows_ = data.X @ self.metric_
        self.coefficients_ = solve_ridge(self._kernel(data.X), data, self.ridge)[0]
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X) @ self.coefficients_

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        return np.exp(-np.sqrt(squared_distances(X @ self.metric_, self.rows_))) + OFFSET
