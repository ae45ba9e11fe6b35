"""Columns that are read as numbers, whatever their dtype, and written back in it."""

import numpy as np
import pandas as pd
from pandas.api import types

from ofal_sklearn.encoders.base import cast

# A column of text is numbers with a few notes in it, such as "unknown", from this share up.
MIN_READABLE = 0.95


def holds_numbers(column: pd.Series) -> bool:
    """Whether to read ``column`` as amounts. Codes with a leading zero are not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {column.name!r} of X.")
    if is_typed(column):
        return True
    cells = column.astype(object).dropna()
    unusable = cells[~cells.map(types.is_scalar).astype(bool)]
    if len(unusable):
        raise TypeError(
            f"Each cell of the argument must be a string or a number, but column {column.name!r} "
            f"of X holds {unusable.iloc[0]!r}. Split it into plain columns or drop it."
        )
    text = cells.map(str).astype(str).str.strip()
    is_readable = np.isfinite(as_numbers(cells))[(text != "").to_numpy(dtype=bool)]
    return is_readable.sum() >= MIN_READABLE * len(is_readable) and not text.str.match(r"0\d").any()


def is_typed(column: pd.Series) -> bool:
    """Whether the dtype itself says numbers, dates or durations."""
    return types.is_numeric_dtype(column) or column.dtype.kind in "bmM"


def as_numbers(column: pd.Series, is_strict: bool = False) -> np.ndarray:
    """The cells as float64, with NaN where empty; also where unreadable, unless ``is_strict``."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind == "M":
        return as_numbers(pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"))
    if is_typed(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    cells = column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    unreadable = [cell for cell in cells[~np.isfinite(numbers)].dropna() if str(cell).strip()]
    if unreadable and is_strict:
        raise ValueError(
            f"Column {column.name!r} of X holds {unreadable[0]!r}, but the model reads finite "
            "numbers there. Correct the cell, or empty it."
        )
    return np.where(np.isfinite(numbers), numbers, np.nan)


def from_numbers(values: np.ndarray, like: pd.Series) -> pd.Series:
    """``values`` in the dtype of ``like``, whose empty and unchanged cells stay as they are."""
    like = like.reset_index(drop=True)
    if like.dtype.kind in "mM":
        shift = pd.to_timedelta(np.nan_to_num(np.rint(values - as_numbers(like))), unit="s")
        return (like + shift).astype(like.dtype)
    if is_typed(like):
        dtype = getattr(like.dtype, "numpy_dtype", getattr(like.dtype, "subtype", like.dtype))
        column = pd.Series(cast(np.nan_to_num(values), np.dtype(dtype))).astype(like.dtype)
        return column.mask(like.isna()) if like.hasnans else column
    is_kept = np.isnan(values) | (values == as_numbers(like))
    cells = [
        cell if keep else f"{value:.15g}" if isinstance(cell, str) else type(cell)(value)
        for cell, value, keep in zip(like, values.tolist(), is_kept, strict=True)
    ]
    return pd.Series(cells, dtype=like.dtype)
