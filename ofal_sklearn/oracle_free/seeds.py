"""Choosing the rows that walks start from."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ofal_sklearn.data.labels import rank_in_class
from ofal_sklearn.data.rows import Rows, affordable, take
from ofal_sklearn.models.any_estimator import measure_draws

ROWS_PER_BLOCK = 5_000
# confidence="auto" stops looking for a class that the model hardly ever predicts.
MAX_AUTO_BLOCKS = 12
CONFIDENT_PART = 1 / 3


@dataclass
class Guesses:
    """Labels that a model gave to rows of a pool. ``codes`` count along its classes."""

    positions: np.ndarray
    codes: np.ndarray
    confidence: np.ndarray

    @classmethod
    def from_proba(cls, positions: np.ndarray, proba: np.ndarray) -> "Guesses":
        """The likeliest class of each row whose probabilities are finite."""
        return cls(positions, proba.argmax(1), proba.max(1))[np.isfinite(proba).all(1)]

    @classmethod
    def joined(cls, parts: "list[Guesses]") -> "Guesses":
        """All of ``parts``, which may be none."""
        empty = cls(np.empty(0, dtype=int), np.empty(0, dtype=int), np.empty(0))
        columns = ([getattr(part, f.name) for part in [empty, *parts]] for f in fields(cls))
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, which: Any) -> "Guesses":
        return Guesses(self.positions[which], self.codes[which], self.confidence[which])

    def __len__(self) -> int:
        return len(self.positions)

    def first_of_each_class(self, how_many: np.ndarray) -> np.ndarray:
        """A mask of the first ``how_many[code]`` guesses of each class."""
        return rank_in_class(self.codes) < how_many[self.codes]

    def most_confident(self, how_many: np.ndarray) -> "Guesses":
        """The ``how_many[code]`` surest guesses of each class."""
        ranked = self[np.argsort(-self.confidence, kind="stable")]
        return ranked[ranked.first_of_each_class(how_many)]

    def shuffled(self, rng: np.random.Generator) -> "Guesses":
        return self[rng.permutation(len(self))]


def find_seeds(
    estimator: Any,
    pool: Rows,
    free: np.ndarray,
    confidence: float | str,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> Guesses:
    """Confident rows among the ``free`` ones, in random order.

    The pool is read in random blocks until each class has ``wanted[code]`` of them, which picks
    as scoring all of it would, at a cost that does not grow with the pool.
    """
    shuffled, size = rng.permutation(free), affordable(pool, ROWS_PER_BLOCK)
    end = min(len(free), MAX_AUTO_BLOCKS * ROWS_PER_BLOCK) if confidence == "auto" else len(free)
    seen = seeds = Guesses.joined([])
    for start in range(0, end, size):
        block = np.sort(shuffled[start : start + size])
        proba = measure_draws(estimator, take(pool, block), lambda draws: draws.mean(0))
        seen = Guesses.joined([seen, Guesses.from_proba(block, proba)])
        if confidence == "auto":
            class_sizes = np.bincount(seen.codes, minlength=len(wanted))
            seeds = seen.most_confident(np.ceil(CONFIDENT_PART * class_sizes))
        else:
            seeds = seen = seen[seen.confidence >= float(confidence)]
        if (np.bincount(seeds.codes, minlength=len(wanted)) >= wanted).all():
            break
    if confidence != "auto":
        return seeds.shuffled(rng)
    # In a small pool the confident part may not fill every place; the next surest rows stand by.
    next_surest = seen.most_confident(wanted)
    reserve = next_surest[~np.isin(next_surest.positions, seeds.positions)]
    return Guesses.joined([seeds.shuffled(rng), reserve])
