"""Tables as people have them: numbers, dates, categories, text and empty cells."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from pandas.api import types
from sklearn.preprocessing import FunctionTransformer
from torch import Tensor

from ofal_sklearn.data.rows import Rows, dense
from ofal_sklearn.encoders.base import Encoder, cast, widened
from ofal_sklearn.encoders.columns import CategoryColumn, TextColumn, is_free_text
from ofal_sklearn.encoders.numbers import as_numbers, from_numbers, holds_numbers, is_typed
from ofal_sklearn.encoders.scaling import ColumnScaler

MAX_CODES = 64


class TableEncoder(Encoder):
    """The scaled numeric columns, in their order, followed by the other columns' encodings."""

    def __init__(self, sample: Rows) -> None:
        self.names = list(sample.columns) if isinstance(sample, pd.DataFrame) else None
        self.n_columns = sample.shape[1]
        self.others: dict[int, CategoryColumn | TextColumn] = {}
        # Where numbers were only a guess from some cells, later text is no mistake, just unknown.
        self.guessed: list[int] = []
        if not _is_matrix(sample):
            for position, (_, column) in enumerate(pd.DataFrame(sample).items()):
                if not holds_numbers(column):
                    kind = TextColumn if is_free_text(column) else CategoryColumn
                    self.others[position] = kind(column)
                elif not is_typed(column) or column.isna().all():
                    self.guessed.append(position)
        self.numeric = np.setdiff1d(np.arange(self.n_columns), list(self.others)).astype(int)
        numbers = self._numbers(sample)
        self.scaler = ColumnScaler(numbers) if len(self.numeric) else FunctionTransformer()
        self.whole_numbers = ((numbers == np.rint(numbers)) | np.isnan(numbers)).all(0)
        self.codes = {
            int(at): seen
            for at in np.flatnonzero(self.whole_numbers)
            if _are_codes(seen := np.unique(numbers[~np.isnan(numbers[:, at]), at]))
        }
        encoded = self._encode(sample)
        self.shape = encoded.shape[1:]
        self.low, self.high = encoded.min(0), encoded.max(0)

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] != (self.n_columns,):
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on a table of "
                f"{self.n_columns} columns. Pass the same columns."
            )
        names = list(rows.columns) if isinstance(rows, pd.DataFrame) else None
        if names and self.names and names != self.names and set(names) == set(self.names):
            raise ValueError(f"X has its columns in another order than {self.names}. Reorder them.")
        parts = [self.scaler.transform(self._numbers(rows))]
        parts += [kind.encode(_column(rows, position)) for position, kind in self.others.items()]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        scaled, *blocks = np.split(encoded.numpy(force=True), np.cumsum(self._widths)[:-1], axis=1)
        numbers = self.scaler.inverse_transform(scaled)
        if seeds is not None:
            numbers = self._valid_numbers(numbers, scaled, self._numbers(seeds))
        if seeds is None and not self.others and self.names is None:
            return numbers
        if isinstance(seeds, pd.DataFrame) and not self.others and seeds.dtypes.nunique() == 1:
            # One block instead of a column at a time, which matters at every step of a walk.
            dtype = seeds.dtypes.iloc[0]
            if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
                return pd.DataFrame(cast(numbers, dtype), seeds.index, seeds.columns)
        if seeds is not None and _is_matrix(seeds):
            matrix = cast(numbers, seeds.dtype) if not self.others else dense(seeds)
            return type(seeds)(matrix) if sp.issparse(seeds) else matrix
        return self._table(numbers, blocks, seeds)

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        low, high = widened(self.low, self.high, seeds)
        is_text = [False, *(isinstance(kind, TextColumn) for kind in self.others.values())]
        fixed = torch.from_numpy(np.repeat(is_text, self._widths)).to(seeds.device)
        return torch.where(fixed, seeds, low), torch.where(fixed, seeds, high)

    @property
    def _widths(self) -> list[int]:
        return [len(self.numeric), *(kind.width for kind in self.others.values())]

    def _numbers(self, rows: Rows) -> np.ndarray:
        """The numeric columns in float64, with NaN for an empty cell."""
        if _is_matrix(rows):
            return (dense(rows)[:, self.numeric] if self.others else dense(rows)).astype(float)
        frame = pd.DataFrame(rows).iloc[:, self.numeric]
        if all(map(types.is_numeric_dtype, frame.dtypes)):
            return frame.to_numpy(dtype=float, na_value=np.nan)
        columns = zip(self.numeric, frame.items(), strict=True)
        return np.column_stack(
            [as_numbers(cells, at not in self.guessed) for at, (_, cells) in columns]
        )

    def _valid_numbers(
        self, numbers: np.ndarray, scaled: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        numbers = np.where(self.whole_numbers, np.rint(numbers), numbers)
        for at, seen in self.codes.items():
            numbers[:, at] = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, numbers[:, at])]
        # Scaling there and back is not exact, least of all for an outlier.
        unmoved = np.abs(scaled - self.scaler.transform(seeds)) < 1e-5
        return np.where(unmoved | np.isnan(seeds), seeds, numbers)

    def _table(self, numbers: np.ndarray, blocks: list[np.ndarray], seeds: Rows | None) -> Rows:
        seed_frame = None if seeds is None else pd.DataFrame(seeds)
        columns = {}
        for position, values in zip(self.numeric, numbers.T, strict=True):
            like = None if seed_frame is None else seed_frame.iloc[:, position]
            columns[position] = pd.Series(values) if like is None else from_numbers(values, like)
        for (position, kind), block in zip(self.others.items(), blocks, strict=True):
            like = None if seed_frame is None else seed_frame.iloc[:, position]
            columns[position] = kind.decode(block, like)
        table = pd.DataFrame(dict(sorted(columns.items())))
        if isinstance(seeds, pd.DataFrame):
            return table.set_axis(seeds.columns, axis=1).set_axis(seeds.index)
        if seeds is None and self.names is not None:
            return table.set_axis(self.names, axis=1)
        return table.to_numpy(dtype=object)


def _are_codes(seen: np.ndarray) -> bool:
    """Whether a column's few whole numbers have gaps, in which a value may mean nothing."""
    return 0 < len(seen) <= MAX_CODES and np.ptp(seen) >= len(seen)


def _is_matrix(rows: Rows) -> bool:
    return not isinstance(rows, pd.DataFrame) and rows.dtype.kind in "biuf"


def _column(rows: Rows, position: int) -> pd.Series:
    return pd.DataFrame(dense(rows)).iloc[:, position]
