"""Ranked batch-mode sampling (Cardoso et al., 2017), for any container and in linear time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from modAL.uncertainty import classifier_uncertainty
from sklearn.metrics import pairwise_distances, pairwise_distances_chunked

from ofal_sklearn.data.containers import is_sparse
from ofal_sklearn.data.rows import Rows, as_rows, count, join, take

# The most central row of a pool is found from its distances to at most this many others.
MAX_REFERENCE_ROWS = 2_000


def uncertainty_batch_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 20,
    metric: str | Callable[..., float] = "euclidean",
    n_jobs: int | None = None,
    **uncertainty_measure_kwargs: Any,
) -> np.ndarray:
    """Uncertain rows that are far from the labelled rows and from each other, best first."""
    rows = as_rows(X)
    uncertainty = classifier_uncertainty(classifier, rows, **uncertainty_measure_kwargs)
    return ranked_batch(classifier, rows, uncertainty, n_instances, metric, n_jobs)


def ranked_batch(
    classifier: Any,
    unlabeled: Any,
    uncertainty_scores: np.ndarray,
    n_instances: int,
    metric: str | Callable[..., float],
    n_jobs: int | None,
) -> np.ndarray:
    """Pick, one by one, the row with the highest ``a * d / (1 + d) + (1 - a) * uncertainty``.

    ``d`` is the distance to the nearest row that is labelled or picked, and ``a`` the share of all
    rows that are neither. With no labelled row, the first pick is the most central one.
    """
    parts = [take(as_rows(unlabeled), slice(None))]
    if classifier.X_training is not None:
        parts.append(as_rows(classifier.X_training))
    points, n_pool = _points(classifier, join(parts)), count(parts[0])
    pool, labelled = points[:n_pool], points[n_pool:]

    def distances(others: Rows, reduce: Callable[..., np.ndarray]) -> np.ndarray:
        chunks = pairwise_distances_chunked(
            pool, others, reduce_func=lambda d, _: reduce(d, axis=1), metric=metric, n_jobs=n_jobs
        )
        return np.concatenate(list(chunks))

    picked: list[int] = []
    if not count(labelled):
        picked = [int(distances(pool[:: 1 + n_pool // MAX_REFERENCE_ROWS], np.mean).argmin())]
    nearest = distances(pool[picked] if picked else labelled, np.min)
    while len(picked) < min(n_instances, n_pool):
        share = (n_pool - len(picked)) / count(points)
        scores = share * nearest / (1 + nearest) + (1 - share) * uncertainty_scores
        scores[picked] = -np.inf
        picked.append(int(scores.argmax()))
        nearest = np.minimum(nearest, pairwise_distances(pool, pool[picked[-1:]], metric)[:, 0])
    return np.array(picked)


def _points(classifier: Any, rows: Rows) -> Rows:
    """A matrix to measure distances in: the rows themselves where they are plain numbers."""
    points = rows
    if classifier.on_transformed or not _is_numeric(rows):
        points = as_rows(classifier.transform_without_estimating(rows))
    if not _is_numeric(points):
        if not hasattr(classifier, "embed"):
            raise ValueError(
                "Ranked batch sampling measures distances, but the rows hold text or empty cells. "
                "Make the estimator a pipeline that turns them into numbers."
            )
        points = classifier.embed(rows)
    return points if is_sparse(points) else np.asarray(points, float).reshape(count(points), -1)


def _is_numeric(rows: Rows) -> bool:
    if is_sparse(rows):
        return True
    dtypes = rows.dtypes if isinstance(rows, pd.DataFrame) else [rows.dtype]
    return all(dtype.kind in "biuf" for dtype in dtypes) and not np.any(pd.isna(rows))
