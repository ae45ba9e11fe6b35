"""Logistic regression, with all its folds fitted at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from ofal_sklearn.opinions.base import N_FOLDS, Opinion, TrainingSet

N_ITERATIONS = 100
# The value of the constant feature: the larger it is, the less the intercept is penalised.
INTERCEPT = 2.0


@dataclass
class Linear(Opinion):
    """Multinomial, with scikit-learn's penalty ``C``, by Nesterov's accelerated gradient."""

    C: float = 0.7

    def fit(self, data: TrainingSet) -> Self:
        self.fit_held_out(data)
        return self

    def fit_held_out(self, data: TrainingSet) -> np.ndarray:
        self.centre_ = data.X.mean(0)
        X, folds = self._design(data.X), data.folds(N_FOLDS)
        # Axes: rows, models (one a fold, then the one on all rows), classes.
        shape = (len(X), N_FOLDS + 1, data.n_classes)
        is_used = folds[:, None] != np.arange(N_FOLDS + 1)
        weights = (is_used * data.weights[:, None])[:, :, None].astype(np.float32)
        targets = data.one_hot[:, None].astype(np.float32)
        curvature = np.linalg.norm(X * np.sqrt(weights[:, -1]), 2) ** 2 / 2 + 1 / self.C
        coefficients = ahead = np.zeros((X.shape[1], shape[1] * shape[2]), np.float32)
        for step in range(N_ITERATIONS):
            errors = weights * (softmax((X @ ahead).reshape(shape), axis=2) - targets)
            stepped = ahead - (X.T @ errors.reshape(len(X), -1) + ahead / self.C) / curvature
            coefficients, ahead = stepped, stepped + step / (step + 3) * (stepped - coefficients)
        self.coefficients_ = coefficients[:, -data.n_classes :].copy()
        return (X @ coefficients).reshape(shape)[np.arange(len(X)), folds]

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self._design(X) @ self.coefficients_

    def _design(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X - self.centre_, np.full(len(X), INTERCEPT)]).astype(np.float32)
