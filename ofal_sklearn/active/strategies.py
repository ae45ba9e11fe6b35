"""Query strategies, as plain modAL functions: ``strategy(classifier, X, n_instances) -> indices``.

Each returns positions in ``X``, best first, and at most as many as there are rows. ``classifier``
is a learner or a fitted model. Rows at the positions in ``exclude`` are never chosen. modAL's own
three are repeated here for convenience.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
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
from ofal_sklearn.active.information import batch_bald_picks, epig, variance_picks
from ofal_sklearn.active.ranking import NO_ROWS, model_of, top_rows
from ofal_sklearn.data.rows import (
    Rows,
    affordable,
    as_rows,
    count,
    join,
    map_chunks,
    sample_positions,
    take,
)
from ofal_sklearn.encoders.choose import plain_features
from ofal_sklearn.models.any_estimator import draws_of, is_fitted, scorer_of
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.opinions.features import unit_length
from ofal_sklearn.oracle_free.predictor import Predictor
from ofal_sklearn.oracle_free.walk import uncertainty_of
from ofal_sklearn.runtime import draw_seed
from ofal_sklearn.threads import one_blas_thread

__all__ = [
    "bald_sampling",
    "batch_bald_sampling",
    "diverse_margin_sampling",
    "entropy_sampling",
    "epig_sampling",
    "first_batch_sampling",
    "margin_sampling",
    "probability_band_sampling",
    "uncertainty_sampling",
    "uniform_sampling",
    "variance_reduction_sampling",
    "variation_ratio_sampling",
]

SHORTLIST_FACTOR = 50
CLUSTERED_ROWS = 6_000
MAX_KNOWN_ROWS = 100
# Variance reduction scores a sample of the pool, and then chooses among its closest calls.
SCORED_ROWS, CLOSE_CALLS, CONDITIONING_ROWS = 3_000, 500, 500
SCREENED_ROWS = 30_000
UNCERTAINTY_POWER = 4
# Joint scores need more passes than one row's: each can tell at most their logarithm.
JOINT_PASSES = 64
# Rows times classes in BatchBALD's shortlist, and among EPIG's targets.
SHORTLIST_VALUES, TARGET_VALUES = 5_000, 1_000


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
    return _by_draws(uncertainty_of, classifier, X, n_instances, exclude)


def variation_ratio_sampling(
    classifier: Any, X: Any, n_instances: int = 1, exclude: np.ndarray = NO_ROWS
) -> np.ndarray:
    """The rows whose likeliest class has the least probability, averaged over the draws."""
    return _by_draws(uncertainty.variation_ratio, classifier, X, n_instances, exclude)


def variance_reduction_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 1,
    random_state: Any = None,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """The close calls whose labels would settle the most other close calls.

    Among the 500 smallest margins in a sample of the pool, it picks one row after another by the
    drop in a Gaussian process's variance, in which a row counts as ``(1 - margin) ** 4``. So it
    passes over outliers, near twins, and rows like those that are labelled already.
    """
    model, rows = model_of(classifier), as_rows(X)
    if not _can_predict(model):
        return first_batch_sampling(classifier, X, n_instances, random_state, exclude)
    rng = np.random.default_rng(_seed(classifier, random_state))
    # A network that predicts nearly alone is quick and good, so its close calls are few among many.
    is_quick = isinstance(model, Predictor) and model.blend is not None and model.weight > 0.85
    scorer, size = (model.estimator, SCREENED_ROWS) if is_quick else (model, SCORED_ROWS)
    positions = _sample(rows, exclude, max(n_instances, affordable(rows, size)), rng)
    sample = take(rows, positions)
    margins = map_chunks(partial(classifier_margin, scorer), sample)
    order = np.argsort(margins, kind="stable")
    close = order[:CLOSE_CALLS]
    features = _features(model, _with_known(classifier, take(sample, close), CONDITIONING_ROWS))
    candidates, known = np.split(features, [len(close)])
    picks = variance_picks(
        candidates, (1 - margins[close]) ** UNCERTAINTY_POWER, known, n_instances
    )
    return positions[_filled(close[picks], order, n_instances)]


def batch_bald_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 1,
    random_state: Any = None,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """BatchBALD: rows on which the passes disagree, each in another way than the rows before.

    It chooses among the rows of highest BALD. It needs dropout or a forest.
    """
    model, rows = _sampled_model(classifier), as_rows(X)
    if not _can_predict(model):
        return first_batch_sampling(classifier, X, n_instances, random_state, exclude)
    draw = _joint_draws(model, rows, "batch_bald_sampling")
    size = max(2 * n_instances, SHORTLIST_VALUES // len(model.classes_))
    shortlist = bald_sampling(model, rows, size, exclude)
    rng = np.random.default_rng(_seed(classifier, random_state))
    return shortlist[batch_bald_picks(draw(take(rows, shortlist)), n_instances, rng)]


def epig_sampling(
    classifier: Any,
    X: Any,
    n_instances: int = 1,
    random_state: Any = None,
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """EPIG: the rows whose labels would tell most about the labels of typical rows of the pool.

    Unlike BALD, it passes over outliers. It scores a sample of 3,000 rows, and needs dropout or a
    forest.
    """
    model, rows = _sampled_model(classifier), as_rows(X)
    if not _can_predict(model):
        return first_batch_sampling(classifier, X, n_instances, random_state, exclude)
    draw, n_classes = _joint_draws(model, rows, "epig_sampling"), len(model.classes_)
    rng = np.random.default_rng(_seed(classifier, random_state))
    targets = draw(take(rows, _sample(rows, NO_ROWS, max(20, TARGET_VALUES // n_classes), rng)))
    positions = _sample(rows, exclude, max(n_instances, affordable(rows, SCORED_ROWS)), rng)
    width = targets[0].size * n_classes
    best = top_rows(
        lambda chunk: epig(targets, draw(chunk)), take(rows, positions), n_instances, width=width
    )
    return positions[best]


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
    positions = _sample(rows, exclude, size, rng)
    is_text = rows.ndim < 2 and isinstance(np.asarray(take(rows, positions[:1]))[0], str)
    if len(positions) <= n_instances or (rows.ndim < 2 and not is_text):
        return rng.permutation(positions)[:n_instances]
    sample = _with_known(classifier, take(rows, positions), MAX_KNOWN_ROWS)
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
    model, rows = _sampled_model(classifier), as_rows(X)
    if not _can_predict(model):
        return first_batch_sampling(classifier, X, n_instances, exclude=exclude)
    score, width = scorer_of(model, rows, measure)
    return top_rows(score, rows, n_instances, exclude, width)


def _sampled_model(classifier: Any) -> Any:
    """The model to take draws from: the opinions have none."""
    model = model_of(classifier)
    return model.estimator if isinstance(model, Predictor) else model


def _joint_draws(model: Any, rows: Rows, name: str) -> Callable[[Rows], np.ndarray]:
    example = take(rows, slice(1))
    draw = draws_of(model, example, JOINT_PASSES)
    if len(draw(example)) < 2:
        raise ValueError(
            f"{name} needs a model with several passes, such as a dropout network or a forest, "
            f"not {type(model).__name__}. Use variance_reduction_sampling."
        )
    return draw


def _sample(rows: Rows, exclude: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return sample_positions(np.delete(np.arange(count(rows)), exclude), size, rng)


def _with_known(classifier: Any, rows: Rows, most: int) -> Rows:
    """``rows``, and under them the last of those that a learner was taught."""
    if getattr(classifier, "X_training", None) is None:
        return rows
    return join([rows, take(as_rows(classifier.X_training), slice(-most, None))])


def _can_predict(model: Any) -> bool:
    if isinstance(model, Predictor):
        return True
    return getattr(model, "classes_", None) is not None and is_fitted(model)


def _seed(classifier: Any, random_state: Any) -> int:
    """``random_state``, or else the learner's seed, which changes only with a new answer."""
    if random_state is None:
        random_state = getattr(classifier, "query_seed", getattr(classifier, "random_state", None))
    return draw_seed(random_state)


def _features(model: Any, rows: Rows) -> np.ndarray:
    if isinstance(model, Predictor):
        return model.embed(rows)
    if isinstance(model, MCDropoutClassifier):
        return unit_length(model.hidden_features(rows))
    if isinstance(model, Pipeline) and len(model) > 1:
        return _features(model[-1], as_rows(model[:-1].transform(rows)))
    return plain_features(rows)


@one_blas_thread()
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
