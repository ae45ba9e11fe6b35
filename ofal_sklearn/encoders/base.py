"""What every encoder offers, and the helpers that they share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ofal_sklearn.data.rows import Rows, chunk_slices, count, take
from ofal_sklearn.encoders.defaults import Defaults

Rounder = Callable[[Tensor, Tensor], Tensor]
"""From encoded rows, and the number of each one's seed, to the same rows made valid."""


class Encoder(ABC):
    """A fitted, two-way map between the user's rows and scaled float32 tensors.

    Attributes
    ----------
    shape : tuple of int
        Of one encoded row: ``(features,)`` or ``(channels, height, width)``.
    """

    shape: tuple[int, ...]

    @abstractmethod
    def __init__(self, sample: Rows) -> None:
        """Fit on a sample of the rows, with no label."""

    @staticmethod
    @abstractmethod
    def accepts(rows: Rows) -> bool:
        """Whether the rows are of this kind."""

    @property
    @abstractmethod
    def defaults(self) -> Defaults:
        """The network, perturbation, opinions and schedule that suit this kind."""

    def informed_by(self, family_weights: Mapping[str, float]) -> Self:
        """An encoder whose defaults suit the families of features that earned these weights."""
        return self

    @property
    def width(self) -> int:
        """The number of values in one encoded row."""
        return math.prod(self.shape)

    def encode(self, rows: Rows) -> Tensor:
        """Rows as a tensor of shape ``(n, *shape)``."""
        chunks = chunk_slices(rows, self.width)
        if len(chunks) == 1:
            return torch.from_numpy(self._encode(take(rows, chunks[0]))).contiguous()
        encoded = torch.empty((count(rows), *self.shape), dtype=torch.float32)
        for chunk in chunks:
            encoded[chunk] = torch.from_numpy(self._encode(take(rows, chunk)))
        return encoded

    @abstractmethod
    def _encode(self, rows: Rows) -> np.ndarray:
        """One chunk of rows as a new float32 array."""

    @abstractmethod
    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        """Valid rows in the user's units.

        With ``seeds``, one for each encoded row, the result has their container and dtypes and
        keeps what the encoding cannot express, such as free text and empty cells.
        """

    def rounder(self, seeds: Rows, encoded: Tensor) -> Rounder:
        """What decoding and encoding again does to rows made from ``seeds``, at less cost."""

        def round_trip(rows: Tensor, numbers: Tensor) -> Tensor:
            valid = self.decode(rows, take(seeds, numbers.numpy(force=True)))
            return self.encode(valid).to(rows.device)

        return round_trip

    @abstractmethod
    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and highest values that rows made from these encoded seeds may take."""


def fingerprints(encoded: np.ndarray) -> np.ndarray:
    """A number that identifies each encoded row."""
    bits = encoded.reshape(len(encoded), math.prod(encoded.shape[1:])).view(np.uint32)
    weights = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64)
    return np.einsum("nd,d->n", bits, weights, dtype=np.uint64)


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """``values`` in ``dtype``, rounded and clipped where a plain cast would cut or wrap them."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind in "iu":
        return np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    return values.astype(dtype)


def widened(
    low: np.ndarray | float, high: np.ndarray | float, seeds: Tensor
) -> tuple[Tensor, Tensor]:
    """A range of values, stretched for each seed that lies outside it."""
    return seeds.clamp(max=seeds.new_tensor(low)), seeds.clamp(min=seeds.new_tensor(high))
