"""Reading ``X``: one way to check, slice, join and scan every container that users pass.

Rows stay in the user's container and dtype, so a memory map or a Dask array is never copied whole.
Frames of other libraries become pandas frames, and :func:`in_container_of` turns them back.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ofal_sklearn.data import limits
from ofal_sklearn.data.containers import (
    from_pandas,
    is_dask,
    is_other_frame,
    is_sparse,
    is_tensor,
    to_pandas,
)
from ofal_sklearn.data.mapped import append_mapped, is_mapped

Rows: TypeAlias = Any
"""A NumPy array or memory map, a DataFrame, a CSR matrix or a Dask array.

Texts are one-dimensional: an array of objects, or a Series.
"""


def read_rows(X: Any, name: str = "X") -> Rows:
    """Check that ``X`` is a table, a stack of images or texts, and return it as :data:`Rows`."""
    rows = as_rows(X)
    if _holds_texts(rows):
        return rows
    if is_dask(rows) or isinstance(rows, pd.DataFrame):
        if 0 in rows.shape or rows.ndim < 2:
            raise ValueError(f"{name} has shape {rows.shape}. Pass at least one row and column.")
    else:
        from sklearn.utils import check_array

        rows = check_array(
            rows,
            dtype=None,
            accept_sparse="csr",
            ensure_all_finite=False,
            allow_nd=True,
            input_name=name,
        )
    _check_size(rows, name)
    # Scanning a Dask array would cost a pass over the cluster; its blocks are checked when used.
    if not is_dask(rows):
        refuse_infinity(rows, name)
    return rows


def as_rows(X: Any) -> Rows:
    """``X`` in a container that :func:`take` can slice, with its contents unchecked."""
    if X is None:
        raise ValueError("X is None. Pass an array, a DataFrame or a sparse matrix of rows.")
    if isinstance(X, str):
        raise ValueError("X is a single text. Pass a list of texts: [text].")
    if is_tensor(X):
        # NumPy has no bfloat16.
        return (X.float() if str(X.dtype) == "torch.bfloat16" else X).numpy(force=True)
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        empty: Any = np.nan if X.dtype.kind in "biuf" else None
        return np.where(X.mask, empty, X.data)
    if isinstance(X, np.ndarray):
        return X.astype(object) if X.dtype.kind in "UST" else np.asarray(X)
    if is_sparse(X):
        return X.tocsr()
    if is_dask(X) and hasattr(X, "to_dask_array"):
        raise ValueError("X is a Dask DataFrame. Pass X.to_dask_array(), or X.compute().")
    if is_dask(X):
        return X.compute_chunk_sizes() if math.isnan(X.shape[0]) else X
    if isinstance(X, pd.DataFrame | pd.Series):
        return X
    if is_other_frame(X):
        return to_pandas(X)
    if isinstance(X, list | tuple) and any(isinstance(row, str) for row in X):
        # NumPy would pad every text to the length of the longest.
        return np.fromiter(X, dtype=object, count=len(X))
    array = np.asarray(X)
    # A list that mixes text and numbers would otherwise turn wholly into text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def _holds_texts(rows: Rows) -> bool:
    if rows.ndim != 1 or is_dask(rows) or rows.dtype.kind not in "OU" or not len(rows):
        return False
    cells = np.asarray(rows, dtype=object)
    is_text = np.array([isinstance(cell, str) for cell in cells])
    other = np.flatnonzero(~is_text & ~pd.isna(cells))
    if len(other) and is_text.any():
        raise ValueError(
            f"X mixes texts with {cells[other[0]]!r}, in row {other[0]}. Pass texts only; keep a "
            "single row of a table as X[[i]], not X[i]."
        )
    return not len(other)


def is_empty(X: Any, y: Any) -> bool:
    """Whether there is neither a row nor a label."""
    return count(as_rows(X)) == 0 and y is not None and len(y) == 0


def in_container_of(original: Any, rows: Rows) -> Any:
    """``rows`` as the tensor, sparse format or other library's frame that ``original`` was."""
    if is_tensor(original):
        return original.new_tensor(rows)
    if is_other_frame(original) and isinstance(rows, pd.DataFrame | pd.Series):
        return from_pandas(rows, original)
    if is_sparse(original):
        return rows.asformat(original.format)
    return rows


def count(rows: Rows) -> int:
    """The number of rows; ``len`` refuses sparse matrices."""
    return int(rows.shape[0])


def take(rows: Rows, positions: np.ndarray | slice) -> Rows:
    """The rows at ``positions``, in memory."""
    if isinstance(rows, pd.DataFrame | pd.Series):
        return rows.iloc[positions]
    return rows[positions].compute() if is_dask(rows) else rows[positions]


def join(parts: Sequence[Rows]) -> Rows:
    """Several sets of rows, one under the other, in the container of the first."""
    first = parts[0]
    parts = [first, *(align_columns(first, part) for part in parts[1:])]
    if isinstance(first, pd.Series):
        return pd.concat([first, *(pd.Series(part) for part in parts[1:])]).rename(first.name)
    if isinstance(first, pd.DataFrame):
        frames = [pd.DataFrame(dense(part), columns=first.columns) for part in parts]
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    if is_sparse(first):
        from scipy.sparse import vstack

        return vstack([type(first)(part) for part in parts], format="csr")
    return np.concatenate([dense(part) for part in parts])


def append(pool: Rows, more: Rows) -> Rows:
    """``more`` under ``pool``. A Dask array stays lazy, and a memory map on the disk."""
    more = align_columns(pool, more)
    is_array = isinstance(pool, np.ndarray) or is_dask(pool)
    if is_array and isinstance(more, np.ndarray) and more.dtype.kind in "iuf":
        with np.errstate(invalid="ignore", over="ignore"):
            alike = more.astype(pool.dtype)
        # A few float64 rows should not multiply the size of a pool of bytes.
        more = alike if np.array_equal(alike, more) else more
    if is_mapped(pool):
        return append_mapped(pool, np.asarray(dense(more)))
    return np.concatenate([pool, np.asarray(more)]) if is_dask(pool) else join([pool, more])


def align_columns(known: Rows, new: Rows) -> Rows:
    """``new``, with its columns in the order of ``known``. Other columns or shapes are refused."""
    new = in_column_order(getattr(known, "columns", None), new)
    _check_same_columns(known, new)
    return new


def in_column_order(names: Any, rows: Rows) -> Rows:
    """``rows`` with its columns in the order of ``names``, if it has just those, each once."""
    if names is None or not isinstance(rows, pd.DataFrame) or list(rows.columns) == list(names):
        return rows
    is_reordered = rows.shape[1] == len(names) == len(set(names) & set(rows.columns))
    return rows[list(names)] if is_reordered else rows


def _check_same_columns(known: Rows, new: Rows) -> None:
    """Refuse rows whose shape or column names differ from those seen before."""
    if known.shape[1:] != new.shape[1:]:
        raise ValueError(
            f"X has rows of shape {new.shape[1:]}, but earlier rows had shape {known.shape[1:]}. "
            "Pass rows of the same shape; keep a single row as X[[i]], not X[i]."
        )
    both_named = isinstance(known, pd.DataFrame) and isinstance(new, pd.DataFrame)
    if both_named and not known.columns.equals(new.columns):
        raise ValueError(
            f"X has the columns {list(new.columns)}, but earlier rows had {list(known.columns)}. "
            "Pass the same columns."
        )


def sample_positions(positions: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``size`` of ``positions``, in rising order so that a disk is read front to back."""
    if len(positions) <= size:
        return positions
    return np.sort(rng.choice(positions, size, replace=False))


def sample_rows(rows: Rows, size: int, rng: np.random.Generator, width: int = 0) -> Rows:
    """A working set: at most ``size`` rows, and fewer where they would take too much memory."""
    return take(rows, sample_positions(np.arange(count(rows)), affordable(rows, size, width), rng))


def affordable(rows: Rows, size: int, width: int = 0) -> int:
    """``size``, or as many rows as a working set has room for at ``width`` values each."""
    return max(1, min(size, limits.WORKING_SET_VALUES // max(width, _values_per_row(rows))))


def chunk_slices(rows: Rows, width: int = 0) -> list[slice]:
    """Slices that cover ``rows`` in pieces of bounded memory, also at ``width`` values a row."""
    size = max(1, min(16_384, limits.CHUNK_VALUES // max(width, _values_per_row(rows))))
    return [slice(start, start + size) for start in range(0, count(rows), size)]


def map_blocks(function: Callable[[Rows, int], Any], rows: Rows) -> list[Any]:
    """``function(block, first_position)`` of each block: on the workers for a Dask array."""
    if not is_dask(rows):
        return [function(rows, 0)]
    import dask

    whole_rows = rows.rechunk(dict.fromkeys(range(1, rows.ndim), -1))
    starts = np.cumsum([0, *whole_rows.chunks[0]])
    # As a node of its own, the model travels once a worker instead of once a block.
    shipped = dask.delayed([function], traverse=False)
    tasks = [
        dask.delayed(_apply_to_block)(shipped, block, int(start))
        for block, start, size in zip(
            whole_rows.to_delayed().ravel(), starts, whole_rows.chunks[0], strict=False
        )
        if size
    ]
    return list(dask.compute(*tasks))


def _apply_to_block(shipped: list[Callable[[Rows, int], Any]], block: Rows, start: int) -> Any:
    refuse_infinity(block, "X", start)
    return shipped[0](block, start)


def map_chunks(
    function: Callable[[Rows], np.ndarray], rows: Rows, width: int = 0, axis: int = 0
) -> np.ndarray:
    """``function`` of all rows, computed chunk by chunk and joined along ``axis``."""

    def of_block(block: Rows, _start: int) -> list[np.ndarray]:
        return [function(take(block, chunk)) for chunk in chunk_slices(block, width)]

    return np.concatenate([part for parts in map_blocks(of_block, rows) for part in parts], axis)


def refuse_infinity(rows: Rows, name: str, first_row: int = 0) -> None:
    """Raise at the first infinite cell, or the first empty pixel, and say where it is."""
    if rows.ndim < 2 or (not isinstance(rows, pd.DataFrame) and rows.dtype.kind not in "fO"):
        return
    for chunk in chunk_slices(rows):
        where = _invalid_cells(take(rows, chunk))
        if len(where[0]):
            row, *cell = (int(axis[0]) for axis in where)
            place = f"row {first_row + chunk.start + row}"
            if rows.ndim > 2:
                raise ValueError(
                    f"{name} has NaN or infinity in {place}, pixel {tuple(cell)}. "
                    "Replace it with a finite value or drop the image."
                )
            column = rows.columns[cell[0]] if isinstance(rows, pd.DataFrame) else cell[0]
            raise ValueError(
                f"{name} has infinity in {place}, column {column!r}. "
                "Replace it with a finite value, or with NaN for an empty cell."
            )


def _invalid_cells(chunk: Rows) -> tuple[np.ndarray, ...]:
    if is_sparse(chunk):
        cells = chunk.tocoo()
        return cells.row[np.isinf(cells.data)], cells.col[np.isinf(cells.data)]
    if not isinstance(chunk, pd.DataFrame) and chunk.dtype != object:
        invalid = ~np.isfinite(chunk) if chunk.ndim > 2 else np.isinf(chunk)
    else:
        frame, invalid = pd.DataFrame(chunk), np.zeros(chunk.shape, dtype=bool)
        is_float = np.array([dtype.kind == "f" for dtype in frame.dtypes])
        is_object = (frame.dtypes == np.dtype(object)).to_numpy(dtype=bool)
        invalid[:, is_float] = np.isinf(frame.iloc[:, is_float].astype(float).to_numpy())
        invalid[:, is_object] = frame.iloc[:, is_object].isin([np.inf, -np.inf])
    return np.nonzero(invalid) if invalid.any() else (np.empty(0),)


def _check_size(rows: Rows, name: str) -> None:
    width = math.prod(rows.shape[1:])
    if rows.ndim > 4 or width == 0:
        raise ValueError(
            f"{name} has shape {rows.shape}. Pass (n, features), (n, h, w), (n, c, h, w) or "
            "(n, h, w, c)."
        )
    if rows.ndim > 2:
        limit, remedy = limits.MAX_IMAGE_VALUES, "Shrink the images, or use ImageEmbedder."
        if rows.dtype.kind not in "biuf":
            raise ValueError(f"{name} holds images of dtype {rows.dtype}. Pass real numbers.")
    else:
        limit = limits.MAX_SPARSE_COLUMNS if is_sparse(rows) else limits.MAX_DENSE_COLUMNS
        remedy = "Select columns or reduce them first, with TruncatedSVD for instance."
    if width > limit:
        raise ValueError(f"{name} has {width:,} values a row; the limit is {limit:,}. {remedy}")


def _values_per_row(rows: Rows) -> int:
    if is_sparse(rows):
        # Wide sparse rows are encoded as a few hundred components, whatever their width.
        return max(1, min(rows.shape[1], limits.WIDE_SPARSE_COLUMNS), rows.nnz // (count(rows) + 1))
    return max(1, math.prod(rows.shape[1:]))


def dense(rows: Rows) -> Rows:
    """A sparse matrix as an array; anything else as it is."""
    return rows.toarray() if is_sparse(rows) else rows
