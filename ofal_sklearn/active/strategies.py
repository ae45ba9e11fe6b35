"""Query strategies, as plain modAL functions: ``strategy(classifier, X, n_instances) -> indices``.

Each returns positions in ``X``, best first, and at most as many as there are rows. ``classifier``
is a learner or a fitted model. Rows at the positions in ``exclude`` are never chosen. modAL's own
three are repeated here for convenience.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from modAL.uncertainty import (
    classifier_margin,
    entropy_sampling,
    margin_sampling,
    uncertainty_sampling,
)
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from ofal_sklearn import uncertainty
from ofal_sklearn.active.ranking import NO_ROWS, model_of, top_rows
from ofal_sklearn.data.rows import Rows, affordable, as_rows, count, join, sample_positions, take
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.models.any_estimator import is_fitted, scorer_of
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.oracle_free.features import plain_features
from ofal_sklearn.oracle_free.walk import doubt
from ofal_sklearn.runtime import draw_seed

__all__ = [
    "bald_sampling",
    "diverse_margin_sampling",
    "entropy_sampling",
    "first_batch_sampling",
    "margin_sampling",
    "probability_band_sampling",
    "uncertainty_sampling",
    "uniform_sampling",
    "variation_ratio_sampling",
]

SHORTLIST_FACTOR = 50
CLUSTERED_ROWS = 6_000
MAX_KNOWN_ROWS = 100


def uniform_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 1,
    random_state: Any = None,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """Rows at random: the baseline that a strategy has to beat."""
    free = np.delete(np.arange(count(as_rows(X))), exclude)
    rng = np.random.default_rng(_seed(classifier, random_state))
    return rng.choice(free, min(n_instances, len(free)), replace=False)


def bald_sampling(
    classifier: Any, X: Any, n_instances: int = 1, exclude: np.ndarray = NO_ROWS
) -> np.ndarray:
    """The rows on which dropout passes, or a forest's trees, disagree most.

    A model with a single pass cannot disagree with itself, so its entropy is used.
    """
    return _by_draws(doubt, classifier, X, n_instances, exclude)


def variation_ratio_sampling(
    classifier: Any, X: Any, n_instances: int = 1, exclude: np.ndarray = NO_ROWS
) -> np.ndarray:
    """The rows whose likeliest class has the least probability, averaged over the draws."""
    return _by_draws(uncertainty.variation_ratio, classifier, X, n_instances, exclude)


def diverse_margin_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 1,
    random_state: Any = None,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """Close calls that differ from each other.

    It shortlists 50 rows for each one asked for (at most a fifth of the pool) by margin, clusters
    their features, and takes the row nearest each centre. A single row is the closest call.
    """
    model, rows = model_of(classifier), as_rows(X)
    if not _can_predict(model):
        return first_batch_sampling(classifier, X, n_instances, random_state, exclude)
    size = min(SHORTLIST_FACTOR * n_instances, count(rows) // 5, affordable(rows, CLUSTERED_ROWS))
    size = 1 if n_instances == 1 else max(size, n_instances)
    shortlist = top_rows(lambda chunk: -classifier_margin(model, chunk), rows, size, exclude)
    if len(shortlist) <= n_instances:
        return shortlist
    features = _features(model, take(rows, shortlist))
    picked, _ = _typical_rows(features, n_instances, _seed(classifier, random_state))
    return _filled(shortlist[np.sort(picked)], shortlist, n_instances)


def probability_band_sampling(
    classifier: Any,
    X: Any,
    n_instances: int | None = None,
    low: float = 0.47,
    high: float = 0.53,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """Every row, and possibly none, with a probability from ``low`` to ``high``.

    That is the second class's probability where there are two, and the likeliest's otherwise.
    Rows nearest the middle of the band come first, and ``n_instances`` caps their number.
    """
    if not 0 <= low <= high <= 1:
        raise ValueError(f"low={low!r} and high={high!r} are no band. Pass 0 <= low <= high <= 1.")
    model = model_of(classifier)

    def closeness(rows: Rows) -> np.ndarray:
        proba = model.predict_proba(rows)
        chance = proba[:, 1] if proba.shape[1] == 2 else proba.max(1)
        is_inside = (low <= chance) & (chance <= high)
        return np.where(is_inside, -np.abs(chance - (low + high) / 2), -np.inf)

    return top_rows(closeness, as_rows(X), n_instances, exclude)


def first_batch_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 1,
    random_state: Any = None,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """Typical rows from all over the pool, chosen with no label and no model.

    It clusters a sample and takes the row nearest each centre, largest cluster first. Clusters that
    hold a row that the learner already has are passed over.
    """
    rows, seed = as_rows(X), _seed(classifier, random_state)
    rng = np.random.default_rng(seed)
    size = max(n_instances, affordable(rows, CLUSTERED_ROWS))
    positions = sample_positions(np.delete(np.arange(count(rows)), exclude), size, rng)
    if len(positions) <= n_instances or rows.ndim < 2:
        return rng.permutation(positions)[:n_instances]
    sample = take(rows, positions)
    if getattr(classifier, "X_training", None) is not None:
        sample = join([sample, take(as_rows(classifier.X_training), slice(-MAX_KNOWN_ROWS, None))])
    n_known = count(sample) - len(positions)
    picked, clusters = _typical_rows(_features(None, sample), n_instances + n_known, seed)
    picked = picked[~np.isin(clusters[picked], clusters[len(positions) :])]
    picked = picked[np.argsort(-np.bincount(clusters)[clusters[picked]], kind="stable")]
    return _filled(positions[picked], rng.permutation(positions), n_instances)


def _by_draws(
    measure: Callable[[np.ndarray], np.ndarray],
    classifier: Any,
    X: Any,
    n_instances: int,
    exclude: np.ndarray,
) -> np.ndarray:
    model, rows = model_of(classifier), as_rows(X)
    if not _can_predict(model):
        return first_batch_sampling(classifier, X, n_instances, exclude=exclude)
    score, width = scorer_of(model, rows, measure)
    return top_rows(score, rows, n_instances, exclude, width)


def _can_predict(model: Any) -> bool:
    return getattr(model, "classes_", None) is not None and is_fitted(model)


def _seed(classifier: Any, random_state: Any) -> int:
    """``random_state``, or else the learner's seed, which changes only with a new answer."""
    if random_state is None:
        random_state = getattr(classifier, "query_seed", getattr(classifier, "random_state", None))
    return draw_seed(random_state)


def _features(model: Any, rows: Rows) -> np.ndarray:
    if isinstance(model, MCDropoutClassifier):
        return torch.nn.functional.normalize(torch.from_numpy(model.hidden_features(rows))).numpy()
    if isinstance(model, Pipeline) and len(model) > 1:
        return _features(model[-1], as_rows(model[:-1].transform(rows)))
    return plain_features(fit_encoder(rows).encode(rows)).numpy()


def _typical_rows(
    features: np.ndarray, n_clusters: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The row nearest each cluster's centre, and the cluster of every row."""
    with warnings.catch_warnings():
        # Duplicate rows give fewer clusters than asked for; the callers fill the gap.
        warnings.simplefilter("ignore", ConvergenceWarning)
        kmeans = KMeans(n_clusters, n_init=1, max_iter=30, random_state=seed).fit(features)
    offsets = np.linalg.norm(features - kmeans.cluster_centers_[kmeans.labels_], axis=1)
    nearest_first = np.argsort(offsets.round(5), kind="stable")
    _, firsts = np.unique(kmeans.labels_[nearest_first], return_index=True)
    return nearest_first[firsts], kmeans.labels_


def _filled(picked: np.ndarray, reserve: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([picked, reserve[~np.isin(reserve, picked)]])[:size]
