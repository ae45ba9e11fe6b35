"""Texts, one a row, as the main components of their words and characters."""

import numpy as np
import pandas as pd
from torch import Tensor

from ofal_sklearn.data.rows import Rows
from ofal_sklearn.encoders.base import Encoder, Rounder, widened
from ofal_sklearn.encoders.columns import TextColumn, as_text, is_free_text
from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.encoders.embedding import EMBEDDING
from ofal_sklearn.opinions.neighbours import nearest_among

KEPT_TEXTS = 1_000


class TextEncoder(Encoder):
    """A list or Series of strings, or a frame with nothing but a column of free text.

    No text can be written from a point, so one is decoded as the nearest real text: its seed, or
    one of a sample that is kept.
    """

    def __init__(self, sample: Rows) -> None:
        self.column = TextColumn(_texts(sample))
        self.shape = (self.column.width,)
        self.texts = as_text(_texts(sample))[:: 1 + len(sample) // KEPT_TEXTS]
        self.points = self._encode(self.texts)

    @staticmethod
    def accepts(rows: Rows) -> bool:
        is_column = isinstance(rows, pd.DataFrame) and rows.shape[1] == 1
        return rows.ndim == 1 or (is_column and is_free_text(rows.iloc[:, 0]))

    @property
    def defaults(self) -> Defaults:
        return EMBEDDING

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on texts. "
                "Pass one text a row."
            )
        return self.column.encode(_texts(rows)).astype(np.float32)

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        points = encoded.numpy(force=True)
        nearest = nearest_among(self.points, points, 1)[:, 0]
        if seeds is None:
            return self.texts[nearest]
        to_seed, to_nearest = (
            np.square(points - others).sum(1)
            for others in (self._encode(seeds), self.points[nearest])
        )
        return like(seeds, np.where(to_nearest < to_seed, self.texts[nearest], _texts(seeds)))

    def neighbours(self, encoded: Tensor, seeds: Rows, is_allowed: np.ndarray) -> Rows:
        """The nearest kept text that ``is_allowed`` for each point and is not its seed, if any."""
        points = encoded.numpy(force=True)
        distances = np.square(self.points).sum(1) - 2 * points @ self.points.T
        is_allowed = is_allowed & (as_text(_texts(seeds))[:, None] != self.texts)
        nearest = np.where(is_allowed, distances, np.inf).argmin(1)
        return like(seeds, np.where(is_allowed.any(1), self.texts[nearest], _texts(seeds)))

    def rounder(self, seeds: Rows, encoded: Tensor) -> Rounder:
        """A walk moves freely among the components; only its end is looked up."""
        return lambda rows, _: rows

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        return widened(self.points.min(0), self.points.max(0), seeds)


def like(rows: Rows, texts: np.ndarray) -> Rows:
    """``texts`` in the container of as many ``rows``."""
    if isinstance(rows, pd.DataFrame):
        return pd.DataFrame(texts, rows.index, rows.columns)
    return pd.Series(texts, rows.index, name=rows.name) if isinstance(rows, pd.Series) else texts


def _texts(rows: Rows) -> pd.Series:
    return pd.Series(np.asarray(rows, dtype=object).ravel(), dtype=object)
