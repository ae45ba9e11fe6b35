"""How a page shows a row: as a picture, as text to read, or as cells, the telling ones first."""

from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ofal_sklearn.data.images import open_image
from ofal_sklearn.files.dataset import Dataset

#: So many cells fit on a laptop's screen, in the file's order. A wider row has a few picked out.
N_FITTING, N_TELLING = 16, 12
#: The most cells of one row that a page shows. It says how many it leaves out.
MAX_CELLS = 500
PICTURE_SIDE = 960

# A column of this many words a cell, or any cell of this many characters, is set as running text.
_PROSE_WORDS, _PROSE_LENGTH = 4, 80


class RowViews:
    """The rows of one data set, ready for a page."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.has_pictures = dataset.schema.kind == "images" or getattr(dataset.X, "ndim", 1) > 2
        if self.has_pictures:
            return
        self._sample_cells = self.cells(dataset.sample)
        self._sample_numbers = self._numbers(dataset.sample)
        free_text = dataset.schema.free_text
        self._is_prose = np.array(
            [name in free_text or _is_prose(cells) for name, cells in self._sample_cells.items()],
            dtype=bool,
        )
        self._frequencies: dict[int, pd.Series] = {}

    def view(self, row: int) -> dict[str, Any]:
        """The row as plain JSON, without its picture.

        ``texts`` are pairs of a column's name and running text. ``cells`` are triples of a name, a
        cell, and for a number the share of the column's other values below it. The first
        ``nTelling`` of them are the least usual for their columns.
        """
        view = {"row": int(row), "id": self.dataset.ids[row], "texts": [], "cells": []}
        if self.has_pictures:
            return view | {"nTelling": 0, "nHidden": 0}
        names = [str(name) for name in self._sample_cells.columns]
        cells = self.cells([row]).to_numpy(object)[0]
        is_text = self._is_prose | np.array([len(cell) > _PROSE_LENGTH for cell in cells])
        rank, rarity = self._place(row, cells, is_text)
        order = np.flatnonzero(~is_text)
        n_telling = N_TELLING if len(order) > N_FITTING else 0
        by_rarity = order[np.argsort(rarity[order], kind="stable")]
        order = np.r_[by_rarity[:n_telling], np.sort(by_rarity[n_telling:MAX_CELLS])]
        return view | {
            "texts": [[names[at], cells[at]] for at in np.flatnonzero(is_text)],
            "cells": [
                [names[at], cells[at], None if np.isnan(rank[at]) else round(rank[at], 2)]
                for at in order
            ],
            "nTelling": n_telling,
            "nHidden": len(by_rarity) - len(order),
        }

    def picture(self, row: int, side: int = PICTURE_SIDE) -> Image.Image:
        """The row's picture, shrunk to fit ``side``."""
        value_range: Any = self.dataset.schema.value_range
        picture = open_image(self.dataset.X[row], value_range, side)
        picture.thumbnail((side, side))
        return picture

    def cells(self, rows: Any) -> pd.DataFrame:
        """The cells of some rows of a table or an array, as text."""
        if self.dataset.cells is not None:
            return self.dataset.cells.loc[rows]
        return pd.DataFrame(self.dataset.X[rows].astype(str), dtype=object).add_prefix("x")

    def _numbers(self, rows: Any) -> np.ndarray:
        """The values behind `cells`, with NaN where they are no numbers."""
        if self.dataset.cells is None:
            return np.asarray(self.dataset.X[rows], dtype=float)
        numbers = self.dataset.X.loc[rows].select_dtypes("number")
        return numbers.reindex(columns=self.dataset.cells.columns).to_numpy(float, na_value=np.nan)

    def _place(self, row: int, cells: np.ndarray, is_text: np.ndarray) -> tuple[Any, Any]:
        """Each number's rank in its column, and about the share of rows with a cell as unusual."""
        values, sample = self._numbers([row])[0], self._sample_numbers
        below, above = (sample < values).sum(0), (sample > values).sum(0)
        rank = np.where(np.isnan(values), np.nan, below / np.maximum(below + above, 1))
        beyond = np.maximum(below, above) / np.maximum(np.isfinite(sample).sum(0), 1)
        # A value that many rows share, as a zero often is, is not unusual for being the lowest.
        rarity = 2 * (1 - beyond) + (sample == values).mean(0)
        for at in np.flatnonzero(np.isnan(values) & ~is_text).tolist():
            rarity[at] = self._category_rarity(at, cells[at]) if cells[at] else np.inf
        return rank, rarity

    def _category_rarity(self, column: int, cell: str) -> float:
        if column not in self._frequencies:
            self._frequencies[column] = self._sample_cells.iloc[:, column].value_counts()
        counts = self._frequencies[column]
        return counts[counts <= counts.get(cell, 1)].sum() / counts.sum()


def _is_prose(column: pd.Series) -> bool:
    cells = [cell for cell in column.iloc[:100].tolist() if cell]
    return sum(cell.count(" ") + 1 for cell in cells) >= _PROSE_WORDS * len(cells) > 0
