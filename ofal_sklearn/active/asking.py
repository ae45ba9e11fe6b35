"""Calling any query strategy, and making its answer positional and best first.

modAL 0.4.1 strategies return indices, and 0.4.2 ones ``(indices, scores)``; neither is sorted.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
from modAL import batch, disagreement, uncertainty

from ofal_sklearn.active.ranking import NO_ROWS, model_of, top_rows
from ofal_sklearn.data.checks import check_count
from ofal_sklearn.data.rows import (
    Rows,
    as_rows,
    count,
    in_container_of,
    read_rows,
    sample_positions,
    take,
)

# A strategy that needs all its rows at once gets at most this many values, drawn at random.
MAX_VALUES_IN_MEMORY = 2**27

ROW_SCORES: dict[Callable[..., Any], Callable[[Any, Rows], np.ndarray]] = {
    uncertainty.uncertainty_sampling: uncertainty.classifier_uncertainty,
    uncertainty.margin_sampling: lambda model, rows: -uncertainty.classifier_margin(model, rows),
    uncertainty.entropy_sampling: uncertainty.classifier_entropy,
    disagreement.vote_entropy_sampling: disagreement.vote_entropy,
    disagreement.consensus_entropy_sampling: disagreement.consensus_entropy,
    disagreement.max_disagreement_sampling: disagreement.KL_max_disagreement,
}

_GLOBAL_GENERATOR = threading.RLock()


def read_pool(X_pool: Any) -> Rows:
    """The rows of a pool that the caller holds. They may be texts, for a pipeline to read."""
    if isinstance(X_pool, Number):
        raise ValueError(
            f"query({X_pool}) takes {X_pool} for the pool. Write query(n_instances={X_pool})."
        )
    rows = as_rows(X_pool)
    refuse_used_up(count(rows))
    return read_rows(rows, "X_pool") if rows.ndim > 1 else rows


def refuse_used_up(n_free: int) -> None:
    """Raise if there is nothing left to ask about."""
    if n_free == 0:
        raise ValueError("The pool is used up: no row is left to ask about. Add rows, or stop.")


def named_arguments(
    strategy: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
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
    strategy: Callable[..., Any],
    learner: Any,
    X_pool: Any,
    kwargs: dict[str, Any],
    exclude: np.ndarray = NO_ROWS,
) -> np.ndarray:
    """The positions in ``X_pool`` that ``strategy`` picks, none of them in ``exclude``."""
    rows = as_rows(X_pool)
    n_free = count(rows) - len(exclude)
    refuse_used_up(n_free)
    if "n_instances" in kwargs:
        kwargs = kwargs | {"n_instances": min(kwargs["n_instances"], n_free)}
    if "exclude" in inspect.signature(strategy).parameters:
        return np.asarray(strategy(learner, rows, exclude=exclude, **kwargs), dtype=int)
    function = strategy.func if isinstance(strategy, partial) else strategy
    score = partial(ROW_SCORES[function], model_of(learner)) if function in ROW_SCORES else None
    if score and function is strategy and set(kwargs) == {"n_instances"}:
        return top_rows(score, rows, kwargs["n_instances"], exclude)

    offered, positions = X_pool, np.delete(np.arange(count(rows)), exclude)
    if len(exclude):
        size = max(kwargs.get("n_instances", 1), MAX_VALUES_IN_MEMORY // _stored_values(rows))
        positions = sample_positions(positions, size, np.random.default_rng(learner.query_seed))
        offered = in_container_of(X_pool, take(rows, positions))
    with _numpy_seeded(learner.query_seed):
        result = strategy(learner, offered, **kwargs)
    is_ordered = function is batch.uncertainty_batch_sampling
    picked = positions[_indices(result, len(positions), is_ordered)]
    return picked[np.argsort(-score(take(rows, picked)), kind="stable")] if score else picked


def _stored_values(rows: Rows) -> int:
    return max(1, int(rows.size) // count(rows))


def _indices(result: Any, n_rows: int, is_ordered: bool) -> np.ndarray:
    scores = None
    if isinstance(result, tuple) and len(result) == 2:
        first, second = result
        is_two_indices = (
            np.ndim(first) == 0 and np.asarray(second).dtype.kind in "iu" and np.ndim(second) == 0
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
    if scores is not None and not is_ordered and np.shape(scores) == indices.shape:
        indices = indices[np.argsort(-np.asarray(scores, dtype=float), kind="stable")]
    return indices.astype(int)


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
