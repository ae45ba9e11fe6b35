"""A bounded sample of a network's training rows, so that it can learn more without forgetting."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ofal_sklearn.data.labels import merge_labels, rank_in_class
from ofal_sklearn.encoders.base import fingerprints

MAX_ROWS = 2_000
MAX_VALUES = 2**21


@dataclass(frozen=True)
class Replay:
    """Encoded rows and their labels."""

    rows: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def including(self, encoded: Tensor, labels: np.ndarray, seed: int) -> "Replay":
        """A sample of the old and the new rows, with as many of each class as there is room for."""
        labels = merge_labels(self.labels, labels)
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        classes, codes = np.unique(labels[shuffled], return_inverse=True)
        room = max(len(classes), min(MAX_ROWS, MAX_VALUES // encoded[0].numel()))
        kept = np.sort(shuffled[np.argsort(rank_in_class(codes), kind="stable")[:room]])
        new_rows = encoded[kept[kept >= len(self)] - len(self)].numpy(force=True)
        return Replay(np.concatenate([self.rows[kept[kept < len(self)]], new_rows]), labels[kept])

    def without(self, encoded: Tensor) -> "Replay":
        """Less these rows, which are about to be trained on under their present labels."""
        is_kept = ~np.isin(fingerprints(self.rows), fingerprints(encoded.numpy(force=True)))
        return Replay(self.rows[is_kept], self.labels[is_kept])
