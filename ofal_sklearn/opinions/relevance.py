"""A Gaussian process that learns how much each column matters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ofal_sklearn.opinions.base import Opinion, TrainingSet
from ofal_sklearn.opinions.kernel import OFFSET, solve_ridge
from ofal_sklearn.opinions.neighbours import squared_distances

SHARPNESS, RIDGE = 1.5, 0.1
N_STEPS, STEP_SIZE = 15, 0.25
# Of the prior on the logarithm of a column's weight.
PRIOR_VARIANCE = 2.0
# Each step inverts a matrix, so the weights are learnt on a sample of the labels.
RELEVANCE_ROWS = 200


@dataclass
class RelevanceKernel(Opinion):
    """An RBF kernel whose column weights climb the marginal likelihood, anew in each fold."""

    def fit(self, data: TrainingSet) -> Self:
        X = data.X.astype(float)
        unit = np.sqrt(SHARPNESS / (2 * X.var(0).sum() + 1e-9))
        sample = np.random.default_rng(data.seed).permutation(len(X))[:RELEVANCE_ROWS]
        self.scales_ = unit * _relevance(unit * X[sample], data.one_hot[sample])
        self.rows_ = X * self.scales_
        self.coefficients_ = solve_ridge(self._kernel(X), data, RIDGE)[0]
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X) @ self.coefficients_

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        return np.exp(-squared_distances(X * self.scales_, self.rows_)) + OFFSET


def _relevance(X: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """A scale for each column, from RMSprop steps on the logarithms of their squares."""
    targets, n_outputs = one_hot - one_hot.mean(0), max(1, one_hot.shape[1] - 1)
    log_weights, mean_square = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for step in range(1, N_STEPS + 1):
        rows = X * np.exp(log_weights / 2)
        gram = np.exp(-squared_distances(rows, rows))
        inverse = np.linalg.inv(gram + RIDGE * np.eye(len(X)))
        solved = inverse @ targets
        amplitude = np.sum(solved * targets) / len(X) / n_outputs + 1e-9
        pull = (solved @ solved.T / amplitude - n_outputs * inverse) * gram
        gradient = ((pull @ rows) * rows).sum(0) - pull.sum(1) @ np.square(rows)
        gradient -= log_weights / PRIOR_VARIANCE
        mean_square = 0.8 * mean_square + 0.2 * np.square(gradient)
        log_weights += STEP_SIZE * gradient / np.sqrt(mean_square / (1 - 0.8**step) + 0.1)
    return np.exp(log_weights / 2)
