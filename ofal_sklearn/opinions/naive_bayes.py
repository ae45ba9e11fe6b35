"""Naive Bayes, which needs the fewest labels where many columns each tell a little."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from ofal_sklearn.opinions.base import Opinion, TrainingSet, floored_log

# Student's t in place of a Gaussian, so that one odd cell cannot rule a class out.
DEGREES_OF_FREEDOM = 4
# How many rows' worth each class borrows from all labels, for its mean and for its variance.
MEAN_PRIOR, VARIANCE_PRIOR = 0.5, 2.0
# Columns are not independent: this many count in full, and more by their square root.
INDEPENDENT_COLUMNS = 4
FLOOR = 0.01


@dataclass
class NaiveBayes(Opinion):
    """One location and one scale for each class and column."""

    max_labels = 10_000

    def fit(self, data: TrainingSet) -> Self:
        X, members = data.X.astype(float), data.memberships
        counts, overall = members.sum(0)[:, None], 0.7 * X.var(0) + 0.01
        self.means_ = (members.T @ X + MEAN_PRIOR * X.mean(0)) / (counts + MEAN_PRIOR)
        squares = members.T @ np.square(X - self.means_[data.codes])
        self.variances_ = (squares + VARIANCE_PRIOR * overall) / (counts + VARIANCE_PRIOR)
        self.shares_ = data.shares
        return self

    def logits(self, X: np.ndarray) -> np.ndarray:
        means, scales = (
            a.astype(np.float32) for a in (self.means_, DEGREES_OF_FREEDOM * self.variances_)
        )
        misfit = [np.log1p(np.square(X - m) / s).sum(1) for m, s in zip(means, scales, strict=True)]
        fit = -((DEGREES_OF_FREEDOM + 1) * np.column_stack(misfit) + np.log(scales).sum(1)) / 2
        fit /= max(1, X.shape[1] / INDEPENDENT_COLUMNS) ** 0.5
        return floored_log(softmax(fit + np.log(self.shares_), axis=1), FLOOR)
