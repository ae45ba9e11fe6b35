"""One cluster a class, begun at the labels and refined on the pool by EM."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from ofal_sklearn.opinions.base import Opinion, TrainingSet, floored_log

N_ITERATIONS, POOL_ROWS = 6, 3_000
# Centres have no covariance to learn, and their rows are wide.
CENTRE_ITERATIONS, CENTRE_ROWS = 4, 2_000
# A mixture is too sure of itself, because real classes are not Gaussian.
TEMPERATURE, FLOOR = 1.5, 0.01


@dataclass
class Mixture(Opinion):
    """Gaussians that share one covariance. The pool counts ``pool_weight`` times the labels."""

    pool_weight: float = 1.0
    shrinkage: float = 0.02

    uses_pool = True
    max_labels = 10_000

    def fit(self, data: TrainingSet) -> Self:
        self.centre_ = data.pool[:POOL_ROWS].mean(0)
        X, pool = data.X - self.centre_, data.pool[:POOL_ROWS] - self.centre_
        total, members, shares = pool.T @ pool / len(pool), data.memberships, data.shares
        sphere = np.eye(len(total)) * (np.trace(total) / len(total) + 1e-9)
        sums, counts = members.T @ X, members.sum(0)[:, None] + 0.5
        offsets, borrowed = X - (sums / counts)[data.codes], len(total) / 2
        within = (offsets.T @ offsets + borrowed * total) / (len(X) + borrowed)
        self._set(sums / counts, within + 0.3 * sphere, shares)
        weight = self.pool_weight * len(X) / len(pool)
        for _ in range(N_ITERATIONS):
            guessed = _toward(softmax(self._scores(pool), axis=0), shares)
            pool_sums, sizes = guessed @ pool, guessed.sum(1, keepdims=True) + 1e-9
            within = total - pool_sums.T @ (pool_sums / sizes) / len(pool)
            means = (sums + weight * pool_sums) / (counts + weight * sizes)
            self._set(means, within + self.shrinkage * sphere, shares)
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        return floored_log(softmax(self._scores(X - self.centre_) / TEMPERATURE, axis=0).T, FLOOR)

    def _scores(self, centred: np.ndarray) -> np.ndarray:
        """A row for each class, since NumPy sums along long rows far faster than short ones."""
        return self.coefficients_ @ centred.T + self.intercepts_

    def _set(self, means: np.ndarray, covariance: np.ndarray, shares: np.ndarray) -> None:
        coefficients = np.linalg.solve(covariance, means.T).T
        intercepts = np.log(shares) - (means * coefficients).sum(1) / 2
        self.coefficients_ = coefficients.astype(np.float32)
        self.intercepts_ = intercepts.astype(np.float32)[:, None]


@dataclass
class Centres(Opinion):
    """A direction a class, for features of unit length: soft k-means on the sphere."""

    pool_weight: float = 5.0

    uses_pool = True
    max_labels = 10_000

    def fit(self, data: TrainingSet) -> Self:
        pool, shares = data.pool[:CENTRE_ROWS], data.shares.astype(np.float32)
        sums = (data.memberships.T @ data.X).astype(np.float32)
        centres, weight = normalize(sums), self.pool_weight * len(data) / len(pool)
        for _ in range(CENTRE_ITERATIONS):
            cosines = centres @ pool.T
            guessed = softmax(3 * cosines / (cosines.std() + 1e-6), axis=0)
            for _ in range(3):
                guessed = _toward(guessed, shares)
            centres = normalize(sums + weight * guessed @ pool)
        cosines = centres @ pool.T
        scale = 1.5 / (cosines.std() + 1e-6)
        # A cosine knows nothing of a class's size, and would give a rare one too many rows.
        self.centres_, self.intercepts_ = scale * centres, np.zeros_like(shares)
        for _ in range(10):
            found = softmax(2 * (scale * cosines + self.intercepts_[:, None]), axis=0).mean(1)
            self.intercepts_ += 0.75 * np.log(shares / (found + 1e-9))
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        return X @ self.centres_.T + self.intercepts_


def _toward(guessed: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One step toward these shares, lest a cluster swallow its neighbours. A row is a class."""
    guessed = guessed * (shares / (guessed.mean(1) + 1e-9)).astype(guessed.dtype)[:, None]
    return guessed / guessed.sum(0)
