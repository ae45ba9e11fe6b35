"""Linear maps under which rows of one class lie nearer each other."""

import numpy as np

from ofal_sklearn.opinions.base import TrainingSet


def whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """The map that makes ``covariance`` round, after adding ``shrinkage`` times its mean scale."""
    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances, 0) / (variances.mean() + 1e-12)
    return axes / np.sqrt(variances + shrinkage)


def class_metric(data: TrainingSet, stretch: float = 0.0) -> np.ndarray:
    """Shrinks the directions in which a class varies, as far as the labels can tell.

    With ``stretch``, it then lengthens those in which the classes' means differ.
    """
    X, members = data.X.astype(float), data.memberships
    means = (members.T @ X / (members.sum(0)[:, None] + 1e-9))[data.codes]
    n_rows, n_features = X.shape
    metric = whitening((X - means).T @ (X - means), 0.1 + n_features / n_rows)
    between = (means - X.mean(0)) @ metric
    spread, axes = np.linalg.eigh(between.T @ between / (np.square(between).sum() + 1e-12))
    return metric @ (axes * np.sqrt(1 + stretch * n_features * np.maximum(spread, 0)))
