"""Tables as people have them: numbers, dates, categories, text and empty cells."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from pandas.api import types
from sklearn.preprocessing import FunctionTransformer
from torch import Tensor

from ofal_sklearn.data.encoding.base import Encoding, cast, widened
from ofal_sklearn.data.encoding.columns import CategoryColumn, TextColumn, is_free_text
from ofal_sklearn.data.encoding.scaling import ColumnScaler
from ofal_sklearn.data.rows import Rows


class TableEncoding(Encoding):
    """The scaled numeric columns, in their order, followed by the other columns' encodings."""

    def __init__(self, sample: Rows) -> None:
        self.names = list(sample.columns) if isinstance(sample, pd.DataFrame) else None
        self.n_columns = sample.shape[1]
        self.others: dict[int, CategoryColumn | TextColumn] = {}
        if not _is_matrix(sample):
            for position, (_, column) in enumerate(pd.DataFrame(sample).items()):
                if not _holds_numbers(column):
                    kind = TextColumn if is_free_text(column) else CategoryColumn
                    self.others[position] = kind(column)
        self.numeric = np.setdiff1d(np.arange(self.n_columns), list(self.others)).astype(int)
        numbers = self._numbers(sample)
        self.scaler = ColumnScaler(numbers) if len(self.numeric) else FunctionTransformer()
        self.whole_numbers = ((numbers == np.rint(numbers)) | np.isnan(numbers)).all(0)
        encoded = self._encode(sample)
        self.shape = encoded.shape[1:]
        self.low, self.high = encoded.min(0), encoded.max(0)

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] != (self.n_columns,):
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on a table of "
                f"{self.n_columns} columns. Pass the same columns."
            )
        parts = [self.scaler.transform(self._numbers(rows))]
        parts += [kind.encode(_column(rows, position)) for position, kind in self.others.items()]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        scaled, *blocks = self._split(encoded.numpy(force=True))
        numbers = self.scaler.inverse_transform(scaled)
        if seeds is not None:
            numbers = self._valid_numbers(numbers, scaled, self._numbers(seeds))
        if seeds is None and not self.others and self.names is None:
            return numbers
        if seeds is not None and _is_matrix(seeds):
            matrix = cast(numbers, seeds.dtype) if not self.others else _dense(seeds)
            return type(seeds)(matrix) if sp.issparse(seeds) else matrix
        return self._table(numbers, blocks, seeds)

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        low, high = widened(self.low, self.high, seeds)
        widths = [len(self.numeric), *(kind.width for kind in self.others.values())]
        is_text = [False, *(isinstance(kind, TextColumn) for kind in self.others.values())]
        fixed = torch.from_numpy(np.repeat(is_text, widths)).to(seeds.device)
        return torch.where(fixed, seeds, low), torch.where(fixed, seeds, high)

    def _split(self, encoded: np.ndarray) -> list[np.ndarray]:
        widths = [len(self.numeric), *(kind.width for kind in self.others.values())]
        return np.split(encoded, np.cumsum(widths)[:-1], axis=1)

    def _numbers(self, rows: Rows) -> np.ndarray:
        """The numeric columns in float64, with NaN for an empty cell."""
        if _is_matrix(rows):
            return (_dense(rows)[:, self.numeric] if self.others else _dense(rows)).astype(float)
        frame = pd.DataFrame(rows).iloc[:, self.numeric]
        if all(map(types.is_numeric_dtype, frame.dtypes)):
            return frame.to_numpy(dtype=float, na_value=np.nan)
        return np.column_stack([_as_numbers(column) for _, column in frame.items()])

    def _valid_numbers(
        self, numbers: np.ndarray, scaled: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        numbers = np.where(self.whole_numbers, np.rint(numbers), numbers)
        # Scaling there and back is not exact, least of all for an outlier.
        unmoved = np.abs(scaled - self.scaler.transform(seeds)) < 1e-5
        return np.where(unmoved | np.isnan(seeds), seeds, numbers)

    def _table(self, numbers: np.ndarray, blocks: list[np.ndarray], seeds: Rows | None) -> Rows:
        seed_frame = None if seeds is None else pd.DataFrame(seeds)
        columns = {}
        for position, values in zip(self.numeric, numbers.T, strict=True):
            like = None if seed_frame is None else seed_frame.iloc[:, position]
            columns[position] = pd.Series(values) if like is None else _from_numbers(values, like)
        for (position, kind), block in zip(self.others.items(), blocks, strict=True):
            like = None if seed_frame is None else seed_frame.iloc[:, position]
            columns[position] = kind.decode(block, like)
        table = pd.DataFrame(dict(sorted(columns.items())))
        if isinstance(seeds, pd.DataFrame):
            return table.set_axis(seeds.columns, axis=1).set_axis(seeds.index)
        if seeds is None and self.names is not None:
            return table.set_axis(self.names, axis=1)
        return table.to_numpy(dtype=object)


def _is_matrix(rows: Rows) -> bool:
    return not isinstance(rows, pd.DataFrame) and rows.dtype.kind in "biuf"


def _dense(rows: Rows) -> np.ndarray:
    return rows.toarray() if sp.issparse(rows) else rows


def _column(rows: Rows, position: int) -> pd.Series:
    return pd.DataFrame(_dense(rows)).iloc[:, position]


def _is_time(column: pd.Series) -> bool:
    return column.dtype.kind in "mM"


def _blank_as_nan(column: pd.Series) -> pd.Series:
    cells = column.astype(object)
    return cells.mask(cells.map(lambda cell: isinstance(cell, str) and not cell.strip()))


def _holds_numbers(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r} of X.")
    if types.is_numeric_dtype(column) or _is_time(column):
        return True
    cells = _blank_as_nan(column).dropna()
    unusable = cells[~cells.map(types.is_scalar).astype(bool)]
    if len(unusable):
        raise TypeError(
            f"Each cell of the argument must be a string or a number, but column {column.name!r} "
            f"of X holds {unusable.iloc[0]!r}. Split it into plain columns or drop it."
        )
    return bool(pd.to_numeric(cells, errors="coerce").notna().all())


def _as_numbers(column: pd.Series) -> np.ndarray:
    if _is_time(column):
        since = column if column.dtype.kind == "m" else column - pd.Timestamp(0, tz=column.dt.tz)
        return since.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
    cells = column if types.is_numeric_dtype(column) else _blank_as_nan(column)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    unreadable = cells[~np.isfinite(numbers) & cells.notna().to_numpy()]
    if len(unreadable):
        raise ValueError(
            f"Column {column.name!r} of X holds {unreadable.iloc[0]!r}, but the model reads finite "
            "numbers there. Correct the cell, or empty it."
        )
    return numbers


def _from_numbers(values: np.ndarray, like: pd.Series) -> pd.Series:
    like = like.reset_index(drop=True)
    if _is_time(like):
        moved = like + pd.to_timedelta(np.rint(values - _as_numbers(like)), unit="s")
        return moved.astype(like.dtype)
    if types.is_numeric_dtype(like):
        dtype = np.dtype(
            getattr(like.dtype, "numpy_dtype", getattr(like.dtype, "subtype", like.dtype))
        )
        column = pd.Series(cast(np.nan_to_num(values), dtype)).astype(like.dtype)
        return column.mask(like.isna()) if like.hasnans else column
    # Numbers kept as objects or as text go back the way they came.
    cells = [
        cell if np.isnan(value) else f"{value:.15g}" if isinstance(cell, str) else type(cell)(value)
        for cell, value in zip(like, values.tolist(), strict=True)
    ]
    return pd.Series(cells, dtype=like.dtype)
