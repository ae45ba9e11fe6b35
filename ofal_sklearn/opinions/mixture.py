"""One cluster a class, begun at the labels and refined on the pool by EM."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from ofal_sklearn.opinions.base import Opinion, TrainingSet, floored_log

N_ITERATIONS = 6
POOL_ROWS = 3_000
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
        self.centre_ = data.pool[:POOL_ROWS].mean(0, dtype=float)
        X, pool = data.X - self.centre_, data.pool[:POOL_ROWS] - self.centre_
        total, members, shares = pool.T @ pool / len(pool), data.memberships, data.shares
        sphere = np.eye(len(total)) * (np.trace(total) / len(total) + 1e-9)
        sums, counts = members.T @ X, members.sum(0)[:, None] + 0.5
        offsets, borrowed = X - (sums / counts)[data.codes], len(total) / 2
        within = (offsets.T @ offsets + borrowed * total) / (len(X) + borrowed)
        self._set(sums / counts, within + 0.3 * sphere, shares)
        weight = self.pool_weight * len(X) / len(pool)
        for _ in range(N_ITERATIONS):
            guessed = _toward(softmax(pool @ self.coefficients_ + self.intercepts_, axis=1), shares)
            pool_sums, sizes = guessed.T @ pool, guessed.sum(0)[:, None] + 1e-9
            within = total - pool_sums.T @ (pool_sums / sizes) / len(pool)
            means = (sums + weight * pool_sums) / (counts + weight * sizes)
            self._set(means, within + self.shrinkage * sphere, shares)
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        scores = (X - self.centre_) @ self.coefficients_ + self.intercepts_
        return floored_log(softmax(scores / TEMPERATURE, axis=1), FLOOR)

    def _set(self, means: np.ndarray, covariance: np.ndarray, shares: np.ndarray) -> None:
        self.coefficients_ = np.linalg.solve(covariance, means.T)
        self.intercepts_ = np.log(shares) - (means.T * self.coefficients_).sum(0) / 2


@dataclass
class Centres(Opinion):
    """A direction a class, for features of unit length: soft k-means on the sphere."""

    pool_weight: float = 5.0

    uses_pool = True
    max_labels = 10_000

    def fit(self, data: TrainingSet) -> Self:
        pool, shares = data.pool[:POOL_ROWS], data.shares.astype(np.float32)
        sums = (data.memberships.T @ data.X).astype(np.float32)
        centres, weight = normalize(sums), self.pool_weight * len(data) / len(pool)
        for _ in range(N_ITERATIONS):
            cosines = pool @ centres.T
            guessed = softmax(3 * cosines / (cosines.std() + 1e-6), axis=1)
            for _ in range(3):
                guessed = _toward(guessed, shares)
            centres = normalize(sums + weight * guessed.T @ pool)
        self.centres_ = 1.5 * centres / ((pool @ centres.T).std() + 1e-6)
        # A cosine knows nothing of a class's size, and would give a rare one too many rows.
        scores, self.intercepts_ = pool @ self.centres_.T, np.zeros_like(shares)
        for _ in range(10):
            found = softmax(2 * (scores + self.intercepts_), axis=1).mean(0)
            self.intercepts_ += 0.75 * np.log(shares / (found + 1e-9))
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        return X @ self.centres_.T + self.intercepts_


def _toward(guessed: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One step toward these shares, lest a cluster swallow its neighbours."""
    guessed = guessed * (shares / (guessed.mean(0) + 1e-9))
    return guessed / guessed.sum(1, keepdims=True)
