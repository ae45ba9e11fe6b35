"""How data is stored: scalars, times, sparse matrices and the containers of pandas and Arrow."""

import datetime as dt
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import tz

from ofal_sklearn.data.containers import is_other_frame, is_sparse
from ofal_sklearn.storage.codec import Codec, of_type


def _scalar_fields(scalar: Any) -> list[Any]:
    if scalar.dtype.kind in "mM":
        return [int(scalar.view(np.int64)), scalar.dtype.str]
    is_plain = scalar.dtype.kind in "biufU" and scalar.dtype != np.longdouble
    return [scalar.item() if is_plain else np.array(scalar), scalar.dtype.str]


def _sparse_fields(matrix: Any) -> list[Any]:
    rows, is_array = matrix.tocsr(), type(matrix).__name__.endswith("array")
    return [rows.data, rows.indices, rows.indptr, rows.shape, matrix.format, is_array]


def _sparse(data: Any, indices: Any, indptr: Any, shape: Any, layout: str, is_array: bool) -> Any:
    import scipy.sparse as sp

    rows = (sp.csr_array if is_array else sp.csr_matrix)((data, indices, indptr), shape=shape)
    rows.check_format(full_check=True)  # SciPy's compiled code trusts the indices
    return rows.asformat(layout)


def _stream(table: pa.Table) -> np.ndarray:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _table(stream: np.ndarray) -> pa.Table:
    table = pa.ipc.open_stream(stream.tobytes()).read_all()
    table.validate(full=True)  # Arrow's compiled code trusts the offsets
    return table


def _other_frame_fields(native: Any) -> list[Any]:
    rows = nw.from_native(native, eager_only=True, allow_series=True)
    frame = rows.to_frame() if isinstance(rows, nw.Series) else rows
    return [_stream(frame.to_arrow()), frame.implementation.value, frame is not rows]


def _other_frame(stream: np.ndarray, library: Any, is_column: bool) -> Any:
    frame = nw.from_arrow(_table(stream), backend=library)
    return (frame[:, 0] if is_column else frame).to_native()


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(cells: Any, index: pd.Index | None = None, name: Any = None) -> pd.Series:
    return pd.Series(cells, index, dtype=cells.dtype, name=name, copy=False)


def _frame_fields(frame: pd.DataFrame) -> list[Any]:
    dtypes = set(frame.dtypes)
    is_one_block = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
    cells = frame.to_numpy() if is_one_block else [_cells(column) for _, column in frame.items()]
    return [cells, frame.index, frame.columns]


def _frame(cells: Any, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    if isinstance(cells, np.ndarray):
        return pd.DataFrame(cells, index, columns, dtype=cells.dtype, copy=False)
    frame = pd.DataFrame(dict(enumerate(map(_series, cells))), index=pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


def _zone_fields(zone: Any) -> list[Any]:
    """A zone's name or offset. The library is kept, since pandas tells their zones apart."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    if isinstance(zone, tz.tzlocal) or not (name or zone.utcoffset(None) is not None):
        return [None, isinstance(zone, tz.tzlocal)]
    return [name or zone.utcoffset(None), type(zone).__module__.startswith("dateutil.")]


def _zone(known_by: Any, is_dateutil: bool) -> Any:
    if not isinstance(known_by, str):
        return tz.tzlocal() if known_by is None and is_dateutil else dt.timezone(known_by)
    zone = ZoneInfo(known_by)  # unlike dateutil, it opens nothing outside the zone database
    return tz.gettz(known_by) if is_dateutil else zone


def _in_zone(utc: Any, zone: Any) -> Any:
    return utc if zone is None else utc.tz_localize("UTC").tz_convert(zone)


def _clock(tag: str, cls: Any) -> Codec:
    return of_type(
        tag,
        cls,
        lambda clock: [clock.replace(tzinfo=None).isoformat(), clock.tzinfo, clock.fold],
        lambda text, zone, fold: cls.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    )


def _steps(part: Any) -> list[Any]:
    return [part.start, part.stop, part.step]


# The first that accepts a value stores it, so subclasses come before their bases.
VALUE_CODECS = [
    of_type("scalar", np.generic, _scalar_fields, lambda item, dtype: np.array(item, dtype)[()]),
    of_type("masked", np.ma.MaskedArray, lambda array: [array.data, array.mask]),
    Codec(
        "cells",
        lambda value: type(value) is np.ndarray and value.dtype.kind in "OT",
        lambda array: [array.ravel().tolist(), array.shape],
        lambda cells, shape: np.fromiter(cells, dtype=object).reshape(shape),
    ),
    of_type("path", PurePath, lambda path: [str(path)], Path),
    of_type("frame", pd.DataFrame, _frame_fields, _frame),
    of_type("series", pd.Series, lambda one: [_cells(one), one.index, one.name], _series),
    of_type(
        "range_index",
        pd.RangeIndex,
        lambda index: [*_steps(index), index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    of_type(
        "multi_index",
        pd.MultiIndex,
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    of_type(
        "index",
        pd.Index,
        lambda index: [_cells(index), index.name],
        lambda cells, name: pd.Index(cells, dtype=cells.dtype, name=name, tupleize_cols=False),
    ),
    of_type(
        "categorical",
        pd.Categorical,
        lambda column: [column.codes, column.categories, column.ordered],
        pd.Categorical.from_codes,
    ),
    of_type(
        "times",
        pd.arrays.DatetimeArray,
        lambda times: [times.to_numpy(f"datetime64[{times.unit}]"), times.tz],
        lambda utc, zone: _in_zone(pd.array(utc), zone),
    ),
    Codec(
        "arrow",
        lambda value: type(value) is pd.arrays.ArrowExtensionArray,  # not pandas' own text
        lambda column: [_stream(pa.table({"cells": column}))],
        lambda stream: pd.arrays.ArrowExtensionArray(_table(stream)["cells"]),
    ),
    of_type(
        "pandas_array", pd.api.extensions.ExtensionArray, lambda a: [a.tolist(), a.dtype], pd.array
    ),
    of_type("sparse_dtype", pd.SparseDtype, lambda dtype: [dtype.subtype, dtype.fill_value]),
    of_type("interval_dtype", pd.IntervalDtype, lambda dtype: [dtype.subtype, dtype.closed]),
    of_type("times_dtype", pd.DatetimeTZDtype, lambda dtype: [dtype.unit, dtype.tz]),
    of_type("category_dtype", pd.CategoricalDtype, lambda dtype: [dtype.categories, dtype.ordered]),
    of_type("text_dtype", pd.StringDtype, lambda dtype: [dtype.storage, dtype.na_value]),
    of_type(
        "dtype",
        np.dtype | pd.api.extensions.ExtensionDtype,
        lambda dtype: [dtype.str if isinstance(dtype, np.dtype) else dtype.name],
        pd.api.types.pandas_dtype,
    ),
    of_type("missing", type(pd.NA), lambda _: [], lambda: pd.NA),
    of_type("missing_time", type(pd.NaT), lambda _: [], lambda: pd.NaT),
    of_type("period", pd.Period, lambda period: [str(period), period.freqstr]),
    of_type("interval", pd.Interval, lambda span: [span.left, span.right, span.closed]),
    of_type("zone", dt.tzinfo, _zone_fields, _zone),
    of_type(
        "timestamp",
        pd.Timestamp,
        lambda stamp: [stamp.asm8, stamp.tz],
        lambda utc, zone: _in_zone(pd.Timestamp(utc), zone),
    ),
    _clock("datetime", dt.datetime),
    _clock("time", dt.time),
    of_type("date", dt.date, lambda day: [day.year, day.month, day.day]),
    of_type("duration", pd.Timedelta, lambda span: [span.asm8]),
    of_type("timedelta", dt.timedelta, lambda span: [span.days, span.seconds, span.microseconds]),
    of_type("decimal", Decimal, lambda number: [str(number)]),
    of_type("bytes", bytes, lambda content: [content.hex()], bytes.fromhex),
    of_type("slice", slice, _steps),
    of_type("range", range, _steps),
    Codec(
        "scalar_type",
        lambda value: isinstance(value, type) and value in np.sctypeDict.values(),
        lambda cls: [np.dtype(cls).str],
        lambda text: np.dtype(text).type,
    ),
    Codec("sparse", is_sparse, _sparse_fields, _sparse, True),
    Codec("other_frame", is_other_frame, _other_frame_fields, _other_frame, True),
]
