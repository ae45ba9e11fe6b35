"""The rows that a round reads and the ones that it trains on."""

from dataclasses import dataclass

import numpy as np

from ofal_sklearn.data.encoding.base import Encoding
from ofal_sklearn.data.labels import merge_labels
from ofal_sklearn.data.rows import Rows, join, map_chunks, take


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


def fingerprints(encoding: Encoding, rows: Rows) -> np.ndarray:
    """A number that identifies each row, whatever its container and its place in a pool."""
    weights = np.random.default_rng(0).integers(2**63, size=encoding.width, dtype=np.uint64)

    def of_chunk(chunk: Rows) -> np.ndarray:
        bits = encoding.encode(chunk).flatten(1).numpy().view(np.uint32)
        return np.einsum("nd,d->n", bits, weights, dtype=np.uint64)

    return map_chunks(of_chunk, rows, encoding.width)
