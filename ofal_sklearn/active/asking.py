"""Calling any query strategy, and making its answer positional and best first.

modAL 0.4.1 strategies return indices, and 0.4.2 ones ``(indices, scores)``; neither is sorted.
"""

import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Number
from typing import Any, NamedTuple

import modAL.batch
import modAL.multilabel
import numpy as np
import pandas as pd

from ofal_sklearn.active.modal.batch import uncertainty_batch_sampling
from ofal_sklearn.active.modal.measures import RANKED_BY, REPORTED, is_low_first
from ofal_sklearn.active.modal.needs import UNCHECKED, check_suits
from ofal_sklearn.active.modal.selection import best_first
from ofal_sklearn.active.ranking import NO_ROWS, model_of, top_rows
from ofal_sklearn.data.checks import check_count
from ofal_sklearn.data.containers import column_names, is_dask, is_other_frame
from ofal_sklearn.data.rows import (
    Rows,
    as_rows,
    count,
    in_column_order,
    in_container_of,
    map_chunks,
    read_rows,
    sample_positions,
    take,
)

# A strategy that needs all its rows at once gets at most this many values, drawn at random.
MAX_VALUES_IN_MEMORY = 2**27

Strategy = Callable[..., Any]

_GLOBAL_GENERATOR = threading.RLock()


class Picks(NamedTuple):
    """Positions, best first, and their scores where the strategy gives any."""

    indices: np.ndarray
    scores: np.ndarray | None = None


def read_pool(X_pool: Any) -> Rows:
    """The rows of a pool that the caller holds. They may be any objects, for a pipeline to read."""
    if isinstance(X_pool, Number):
        raise ValueError(
            f"query({X_pool}) takes {X_pool} for the pool. Write query(n_instances={X_pool})."
        )
    rows = as_rows(X_pool)
    refuse_used_up(count(rows))
    return read_rows(rows, "X_pool") if rows.ndim > 1 else rows


def as_taught(learner: Any, X: Any) -> Any:
    """Any library's frame in pandas, with its columns in the order that ``learner`` knows."""
    if not (isinstance(X, pd.DataFrame) or is_other_frame(X)):
        return X
    fitted = getattr(getattr(learner, "estimator", None), "feature_names_in_", None)
    names = column_names(learner.X_training) if fitted is None else fitted
    return in_column_order(names, as_rows(X))


def refuse_used_up(n_free: int) -> None:
    """Raise if there is nothing left to ask about."""
    if n_free == 0:
        raise ValueError("The pool is used up: no row is left to ask about. Add rows, or stop.")


def check_strategy(strategy: Strategy, learner: Any) -> None:
    """Raise if ``strategy`` is known to need another kind of learner."""
    check_suits(_unwrapped(strategy)[0], learner)


def named_arguments(
    strategy: Strategy, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """A query's arguments by name, with the strategy's own ``n_instances`` if none was given."""
    parameters = inspect.signature(strategy).parameters
    named = dict(zip(list(parameters)[2:], args, strict=False)) | kwargs
    wanted = named.pop("n_instances", getattr(parameters.get("n_instances"), "default", None))
    if wanted is None or wanted is inspect.Parameter.empty:
        return named
    check_count("n_instances", wanted)
    return named | {"n_instances": wanted}


def ask(
    strategy: Strategy,
    learner: Any,
    X_pool: Any,
    kwargs: dict[str, Any],
    exclude: np.ndarray = NO_ROWS,
    *,
    with_scores: bool = False,
) -> Picks:
    """The rows of ``X_pool`` that ``strategy`` picks, none of them in ``exclude``."""
    function, preset = _unwrapped(strategy)
    rows, kwargs = as_taught(learner, as_rows(X_pool)), preset | kwargs
    n_free = count(rows) - len(exclude)
    refuse_used_up(n_free)
    if kwargs.get("n_instances") is not None:
        kwargs["n_instances"] = min(kwargs["n_instances"], n_free)
    measure = REPORTED.get(function)

    if function in RANKED_BY:
        picks, measure = _by_measure(function, learner, rows, exclude, **kwargs)
    elif "exclude" in inspect.signature(function).parameters:
        picks = Picks(np.asarray(function(learner, rows, exclude=exclude, **kwargs), dtype=int))
    else:
        picks = _by_call(function, learner, X_pool, rows, exclude, kwargs)
    if with_scores and measure is not None:
        return Picks(picks.indices, np.ravel(measure(learner, take(rows, picks.indices))))
    return picks


def query_result(picks: Picks, rows: Any, return_metrics: bool) -> tuple[Any, ...]:
    """What ``query`` returns, in modAL's form."""
    if not return_metrics:
        return picks.indices, rows
    if picks.scores is None:
        warnings.warn("This query has no scores, so its metrics are None.", stacklevel=4)
    return picks.indices, rows, picks.scores


def read_picks(result: Any, n_rows: int) -> Picks:
    """What a strategy returned, in the order given: positions, or those and their scores."""
    scores: Any = None
    if isinstance(result, tuple) and len(result) == 2:
        first, second = result
        is_two_indices = (
            np.ndim(first) == 0 and np.ndim(second) == 0 and np.asarray(second).dtype.kind in "iu"
        )
        if not is_two_indices:
            result, scores = first, second
    indices = np.asarray(result).ravel()
    is_valid = indices.dtype.kind in "iu" and ((indices >= 0) & (indices < n_rows)).all()
    if len(indices) and not is_valid:
        raise ValueError(
            f"query_strategy returned {indices[:5].tolist()}, which are not positions among "
            f"{n_rows} rows. Return whole numbers, or a pair of those and their scores."
        )
    # Before 0.4, the second part was the rows themselves.
    scores = np.atleast_1d(scores) if np.shape(scores) == np.shape(result) else np.empty(0)
    is_scored = scores.shape == indices.shape and scores.dtype.kind in "biuf"
    return Picks(indices.astype(int), scores.astype(float) if is_scored else None)


def _unwrapped(strategy: Strategy) -> tuple[Strategy, dict[str, Any]]:
    """The function to call, and the arguments that a ``partial`` has set."""
    function, preset = strategy, {}
    if isinstance(strategy, partial) and not strategy.args:
        function, preset = strategy.func, strategy.keywords
    function = UNCHECKED.get(function, function)
    # modAL's own fails on frames, and goes over all labelled rows for every pick.
    is_batch = function is modAL.batch.uncertainty_batch_sampling
    return (uncertainty_batch_sampling if is_batch else function), preset


def _by_measure(
    function: Strategy,
    learner: Any,
    rows: Rows,
    exclude: np.ndarray,
    n_instances: int = 1,
    random_tie_break: bool | None = None,
    **options: Any,
) -> tuple[Picks, Callable[[Any, Rows], np.ndarray]]:
    """What one of modAL's ranking strategies picks, found chunk by chunk; and its measure."""
    measure, sign = RANKED_BY[function]
    measure = partial(measure, **options)
    # A learner would take its pool along to each Dask worker.
    score = partial(_signed, measure, sign, model_of(learner) if is_dask(rows) else learner)
    if random_tie_break is None:
        random_tie_break = function is modAL.multilabel.max_score  # its default
    if not random_tie_break:
        return Picks(top_rows(score, rows, n_instances, exclude)), measure
    free = np.delete(np.arange(count(rows)), exclude)
    free = np.random.default_rng(learner.query_seed).permutation(free)
    return Picks(free[best_first(map_chunks(score, rows)[free], n_instances)]), measure


def _signed(measure: Callable[..., np.ndarray], sign: int, model: Any, rows: Rows) -> np.ndarray:
    # An acquisition function is NaN at a point that is known exactly, which comes last.
    return np.fmax(sign * np.ravel(measure(model, rows)).astype(float), np.finfo(float).min)


def _by_call(
    function: Strategy,
    learner: Any,
    X_pool: Any,
    rows: Rows,
    exclude: np.ndarray,
    kwargs: dict[str, Any],
) -> Picks:
    """What any other strategy picks when it is offered the free rows, in the caller's container."""
    offered, positions = X_pool, np.delete(np.arange(count(rows)), exclude)
    if len(exclude):
        values_a_row = max(1, int(rows.size) // count(rows))
        size = max(kwargs.get("n_instances") or 1, MAX_VALUES_IN_MEMORY // values_a_row)
        positions = sample_positions(positions, size, np.random.default_rng(learner.query_seed))
        offered = in_container_of(X_pool, take(rows, positions))
    with _numpy_seeded(learner.query_seed):
        indices, scores = read_picks(function(learner, offered, **kwargs), len(positions))
    indices = positions[indices]
    if scores is None or len(indices) < 2:
        return Picks(indices, scores)
    sign = -1 if is_low_first(learner, take(rows, indices), scores) else 1
    order = best_first(sign * scores, len(scores))
    return Picks(indices[order], scores[order])


@contextmanager
def _numpy_seeded(seed: int) -> Iterator[None]:
    """modAL's tie-breaks, and many users' strategies, draw from NumPy's global generator."""
    with _GLOBAL_GENERATOR:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
