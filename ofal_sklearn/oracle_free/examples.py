"""The rows that a round reads, and the ones that it trains on."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ofal_sklearn.data.labels import merge_labels
from ofal_sklearn.data.rows import Rows, affordable, join, sample_positions, take
from ofal_sklearn.oracle_free.augmentation import Augmentation


@dataclass
class Examples:
    """Rows, in the user's form, with a label each."""

    rows: Rows
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, positions: np.ndarray | slice) -> "Examples":
        return Examples(take(self.rows, positions), self.labels[positions])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(join([self.rows, other.rows]), merge_labels(self.labels, other.labels))


@dataclass
class Pairs:
    """Seeds and what was generated from them, pair by pair; without the walk, seeds alone."""

    seeds: Examples
    generated: Examples

    @classmethod
    def empty(cls, like: Examples) -> "Pairs":
        return cls(like[:0], like[:0])

    @classmethod
    def of(cls, augmentation: Augmentation) -> "Pairs":
        examples = Examples(*augmentation)
        is_generated = augmentation.is_generated
        return cls(examples[np.flatnonzero(~is_generated)], examples[np.flatnonzero(is_generated)])

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.seeds + other.seeds, self.generated + other.generated)

    def __getitem__(self, positions: np.ndarray) -> "Pairs":
        generated = self.generated[positions[positions < len(self.generated)]]
        return Pairs(self.seeds[positions], generated)


@dataclass
class TrainingData:
    """The user's labels, perhaps weighted, and a pool of which the rows at ``free`` have none."""

    labelled: Examples
    pool: Rows | None
    free: np.ndarray
    weights: np.ndarray | None = None

    def unlabelled(self, size: int, rng: np.random.Generator, width: int = 0) -> Rows:
        """At most ``size`` of the free rows, and fewer where they would take too much memory."""
        if not len(self.free):
            return take(self.labelled.rows, slice(0))
        return take(self.pool, sample_positions(self.free, affordable(self.pool, size, width), rng))

    def some_labelled(self, size: int, rng: np.random.Generator, width: int = 0) -> np.ndarray:
        """Positions among the labels, bounded in the same way."""
        size = affordable(self.labelled.rows, size, width)
        return sample_positions(np.arange(len(self.labelled)), size, rng)

    def sample(self, size: int, rng: np.random.Generator) -> Rows:
        """Labelled and unlabelled rows alike, for what needs no label."""
        labelled = take(self.labelled.rows, self.some_labelled(size, rng))
        return join([labelled, self.unlabelled(size, rng)])


@dataclass
class Targets:
    """Rows, encoded too, with class probabilities, and perhaps how often to show each."""

    rows: Rows
    encoded: Tensor
    proba: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.proba)

    def __getitem__(self, at: np.ndarray | slice) -> "Targets":
        weights = None if self.weights is None else self.weights[at]
        return Targets(take(self.rows, at), self.encoded[at], self.proba[at], weights)

    @property
    def codes(self) -> np.ndarray:
        """The number of each row's likeliest class."""
        return self.proba.argmax(1)
