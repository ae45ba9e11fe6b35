"""The rows that a round reads and the ones that it trains on."""

from dataclasses import dataclass

import numpy as np

from ofal_sklearn.data.labels import merge_labels
from ofal_sklearn.data.rows import Rows, join, take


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
class Material:
    """The user's labels, and a pool of which the rows at ``free`` have none."""

    labelled: Examples
    pool: Rows | None
    free: np.ndarray


@dataclass
class Targets:
    """Class probabilities for some rows, and how often to show each, relative to the others."""

    proba: np.ndarray
    emphasis: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Targets":
        return Targets(self.proba[which], self.emphasis[which])


@dataclass
class Lesson:
    """What one round trains on. Seeds are among the ``pseudo`` rows."""

    labelled: Examples
    pseudo: Examples
    generated: Examples
    pseudo_targets: Targets | None = None
