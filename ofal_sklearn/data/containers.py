"""The containers that users pass: telling them apart, and going to and from pandas.

Nothing here imports torch or SciPy. An object can only be theirs once the user has imported them.
"""

import sys
from typing import Any

import narwhals.stable.v1 as nw
import pandas as pd
import pyarrow as pa


def is_tensor(X: Any) -> bool:
    """Whether ``X`` is a torch tensor."""
    return "torch" in sys.modules and isinstance(X, sys.modules["torch"].Tensor)


def is_sparse(X: Any) -> bool:
    """Whether ``X`` is a SciPy sparse matrix or array."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_dask(X: Any) -> bool:
    """Whether ``X`` is computed lazily, perhaps on other machines."""
    return hasattr(X, "__dask_graph__")


def is_other_frame(X: Any) -> bool:
    """Whether ``X`` is a frame or a column of Polars, Arrow or another library than pandas."""
    if isinstance(X, pd.DataFrame | pd.Series) or is_dask(X):
        return False
    return isinstance(_adapted(X), nw.DataFrame | nw.LazyFrame | nw.Series)


def column_names(X: Any) -> list[Any] | None:
    """The columns of any library's frame; None for anything else."""
    frame = _adapted(X) if is_other_frame(X) else X
    return list(frame.columns) if isinstance(frame, pd.DataFrame | nw.DataFrame) else None


def to_pandas(X: Any) -> pd.DataFrame | pd.Series:
    """Another library's frame or column in pandas, with its names and types."""
    adapted = _adapted(X)
    if isinstance(adapted, nw.LazyFrame):
        raise ValueError("A lazy frame has no rows yet. Pass the result of its collect().")
    if isinstance(adapted, nw.Series):
        return to_pandas(adapted.to_frame()).iloc[:, 0]
    # pandas would hold these as Python objects, which pass for categories.
    plain: dict[Any, Any] = {nw.Date: nw.Datetime("ms"), nw.Decimal: nw.Float64}
    casts = [
        nw.col(name).cast(plain[type(dtype)])
        for name, dtype in adapted.schema.items()
        if type(dtype) in plain
    ]
    return (adapted.with_columns(casts) if casts else adapted).to_pandas()


def from_pandas(rows: pd.DataFrame | pd.Series, original: Any) -> Any:
    """``rows`` in the library of ``original``, and in its column types where the values fit."""
    like = _adapted(original)
    if nw.get_level(like) != "full":
        return rows  # Narwhals can read this library's frames, but not make them.
    if isinstance(like, nw.Series):
        frame = from_pandas(rows.to_frame("column"), like.alias("column").to_frame().to_native())
        return nw.from_native(frame)["column"].alias(like.name).to_native()
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    for field in like.head(0).to_arrow().schema:
        at = table.schema.get_field_index(field.name)
        if at >= 0 and _fits(rows.iloc[:, at], field.type):
            table = table.set_column(at, field, table[at].cast(field.type, safe=False))
    return nw.from_arrow(table, native_namespace=nw.get_native_namespace(like)).to_native()


def _adapted(X: Any) -> Any:
    X = pa.table(X) if isinstance(X, pa.RecordBatch) else X
    return nw.from_native(X, pass_through=True, allow_series=True)


def _fits(column: pd.Series, kind: pa.DataType) -> bool:
    """Whether ``column`` can go back to the type that it had before the trip through pandas."""
    if pa.types.is_dictionary(kind):
        return column.dtype == "category"
    if pa.types.is_integer(kind):
        # Whole numbers beside an empty cell are floats in pandas.
        return column.dtype.kind == "f" and bool((column.dropna() % 1 == 0).all())
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return (
        is_text or pa.types.is_date(kind) or pa.types.is_decimal(kind) or bool(column.isna().all())
    )
