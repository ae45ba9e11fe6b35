"""What the augmenter returns, and how seeds are walked and replaced to fill it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.data.rows import Rows, join, take
from ofal_sklearn.oracle_free.seeds import Guesses
from ofal_sklearn.oracle_free.walk import REACHED, UNFINISHED
from ofal_sklearn.oracle_free.walker import Walker


@dataclass
class Augmentation:
    """New labelled rows: first the seeds, then the rows generated from them, in the same order.

    It unpacks to ``X_new, y_new``. All arrays have one entry for each row of ``X``.

    Attributes
    ----------
    X : array, tensor, DataFrame or sparse matrix
        In the shape, scale and container of the pool.
    y : ndarray
    seed_index : ndarray of int
        The position in the pool of the row itself, or of the seed it came from.
    is_generated : ndarray of bool
    confidence : ndarray
        In the seed's label.
    n_steps : ndarray of int
        Zero for a seed.
    uncertainty_before, uncertainty_after : ndarray
        BALD of the seed, and of this row. For a model with a single pass, the entropy.
    set_aside : DataFrame
        Seeds that were tried and dropped: ``seed_index``, ``label`` and ``reason``.
    shortfall : dict
        For each class that ran short, how many seeds it lacks.
    """

    X: Any
    y: np.ndarray
    seed_index: np.ndarray
    is_generated: np.ndarray
    confidence: np.ndarray
    n_steps: np.ndarray
    uncertainty_before: np.ndarray
    uncertainty_after: np.ndarray
    set_aside: pd.DataFrame
    shortfall: dict[Any, int]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def __repr__(self) -> str:
        return (
            f"Augmentation({np.sum(~self.is_generated)} seeds, {np.sum(self.is_generated)} "
            f"generated, {len(self.set_aside)} set aside, shortfall={self.shortfall})"
        )


def grow(
    walker: Walker | None,
    pool: Rows,
    candidates: Guesses,
    classes: np.ndarray,
    places: np.ndarray,
    max_tries: int,
    keep_unfinished: bool,
    rng: np.random.Generator,
) -> Augmentation:
    """Fill each class's ``places`` from ``candidates``, in their order.

    A seed whose walk fails gives way to the next of its class, up to ``max_tries`` for each place.
    Without a ``walker``, the result holds the seeds alone.
    """
    waiting = candidates[candidates.first_of_each_class(places * max_tries)]
    if walker is None:
        return _seeds_only(pool, waiting[waiting.first_of_each_class(places)], classes, places)
    accepted = [REACHED, UNFINISHED] if keep_unfinished else [REACHED]
    # One fetch for all waves: a Dask pool would be computed again for each.
    candidate_rows = take(pool, waiting.positions)
    waiting_numbers = np.arange(len(waiting))
    report = pd.DataFrame(
        {"outcome": "", "steps": 0, "before": 0.0, "after": 0.0}, index=waiting_numbers
    )
    kept, generated = [waiting_numbers[:0]], [take(candidate_rows, slice(0))]
    open_places = places.copy()
    while (is_up := waiting[waiting_numbers].first_of_each_class(open_places)).any():
        wave, waiting_numbers = waiting_numbers[is_up], waiting_numbers[~is_up]
        walks = walker.walk(take(candidate_rows, wave), waiting.codes[wave], rng)
        report.loc[wave, "outcome"] = walks.outcome
        report.loc[wave, "steps"] = walks.n_steps
        report.loc[wave, "before"] = walks.uncertainty_before
        report.loc[wave, "after"] = walks.uncertainty_after
        good = np.flatnonzero(np.isin(walks.outcome, accepted))
        kept.append(wave[good])
        generated.append(take(walks.rows, good))
        open_places -= np.bincount(waiting.codes[wave[good]], minlength=len(places))

    numbers = np.concatenate(kept)
    seeds, walked = waiting[numbers], report.loc[numbers]
    is_dropped = ~report["outcome"].isin([*accepted, ""]).to_numpy()
    return Augmentation(
        X=join([take(candidate_rows, numbers), *generated]),
        y=np.tile(classes[seeds.codes], 2),
        seed_index=np.tile(seeds.positions, 2),
        is_generated=np.repeat([False, True], len(seeds)),
        confidence=np.tile(seeds.confidence, 2),
        n_steps=np.concatenate([np.zeros(len(seeds), dtype=int), walked["steps"]]),
        uncertainty_before=np.tile(walked["before"], 2),
        uncertainty_after=np.concatenate([walked["before"], walked["after"]]),
        set_aside=_set_aside(
            waiting[is_dropped], classes, report["outcome"].to_numpy()[is_dropped]
        ),
        shortfall=_shortfall(seeds, classes, places),
    )


def _seeds_only(
    pool: Rows, seeds: Guesses, classes: np.ndarray, places: np.ndarray
) -> Augmentation:
    unmeasured = np.full(len(seeds), np.nan)
    return Augmentation(
        X=take(pool, seeds.positions),
        y=classes[seeds.codes],
        seed_index=seeds.positions,
        is_generated=np.zeros(len(seeds), dtype=bool),
        confidence=seeds.confidence,
        n_steps=np.zeros(len(seeds), dtype=int),
        uncertainty_before=unmeasured,
        uncertainty_after=unmeasured,
        set_aside=_set_aside(seeds[:0], classes, np.empty(0, dtype=object)),
        shortfall=_shortfall(seeds, classes, places),
    )


def _set_aside(seeds: Guesses, classes: np.ndarray, reasons: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {"seed_index": seeds.positions, "label": classes[seeds.codes], "reason": reasons}
    )


def _shortfall(seeds: Guesses, classes: np.ndarray, places: np.ndarray) -> dict[Any, int]:
    missing = places - np.bincount(seeds.codes, minlength=len(places))
    return dict(zip(classes[missing > 0].tolist(), missing[missing > 0].tolist(), strict=True))
