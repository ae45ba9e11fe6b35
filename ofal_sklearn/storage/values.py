"""How data is taken apart for a file: scalars, times, sparse matrices, frames and their parts."""

import datetime as dt
from collections.abc import Callable, Hashable
from decimal import Decimal
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import tz
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from ofal_sklearn.data.containers import is_other_frame, is_sparse


class Codec(NamedTuple):
    """``build(*split(value))`` is like ``value``. The fields may be anything that can be saved."""

    tag: str
    accepts: Callable[[Any], Any]
    split: Callable[[Any], list[Any]]
    build: Callable[..., Any]
    is_data: bool = False  # it needs no code of the user's, so saving can try to build it


class Needed(NamedTuple):
    """A field that is the user's code. ``load`` asks for one argument for each ``key``."""

    code: Any
    key: Hashable
    also_supplies: Hashable = None
    name: str = ""  # by default, that of the attribute


def of_type(tag: str, cls: Any, fields: Any, build: Any = None) -> Codec:
    """The codec of a class. ``fields`` is a function, or the names of attributes."""
    split = (
        fields if callable(fields) else lambda value: [getattr(value, n) for n in fields.split()]
    )
    return Codec(tag, lambda value: isinstance(value, cls), split, build or cls, True)


def name_of(code: Any) -> str:
    """The full name of a class or function, or else of the object's class."""
    code = code if hasattr(code, "__qualname__") else type(code)
    return f"{getattr(code, '__module__', '')}.{code.__qualname__}"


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


def _table_fields(table: pa.Table) -> list[Any]:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    return [np.frombuffer(sink.getvalue(), np.uint8)]


def _table(stream: np.ndarray) -> pa.Table:
    table = pa.ipc.open_stream(pa.py_buffer(stream)).read_all()
    table.validate(full=True)  # Arrow's compiled code trusts the offsets
    return table


def _other_frame_fields(native: Any) -> list[Any]:
    rows = nw.from_native(native, eager_only=True, allow_series=True)
    frame = rows.to_frame() if isinstance(rows, nw.Series) else rows
    return [frame.to_arrow(), nw.get_native_namespace(frame).__name__, frame is not rows]


def _other_frame(table: pa.Table, library: str, is_column: bool) -> Any:
    if library not in ("polars", "pyarrow", "modin.pandas", "cudf"):
        raise ValueError(f"{library} is no known library of frames")
    frame = nw.from_arrow(table, native_namespace=import_module(library))
    return (frame[frame.columns[0]] if is_column else frame).to_native()


def _cells(column: pd.Series | pd.Index) -> Any:
    if isinstance(column, pd.RangeIndex):
        return range(column.start, column.stop, column.step)
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(cells: Any, index: pd.Index | None = None, name: Any = None) -> pd.Series:
    return pd.Series(cells, index, dtype=cells.dtype, name=name, copy=False)


def _index(cells: Any, name: Any) -> pd.Index:
    return pd.Index(cells, getattr(cells, "dtype", None), name=name, tupleize_cols=False)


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
    known_by = "" if isinstance(zone, tz.tzlocal) else name or zone.utcoffset(None)
    return [known_by, type(zone).__module__.partition(".")[0]]


def _zone(known_by: Any, library: str) -> Any:
    if known_by == "":
        return tz.tzlocal()
    if not isinstance(known_by, str):
        is_dateutil = library == "dateutil" and known_by
        return tz.tzoffset(None, known_by) if is_dateutil else dt.timezone(known_by)
    zone = ZoneInfo(known_by)  # unlike the others, it opens nothing outside the zone database
    if library == "pytz":  # what a name means to pandas 2
        return pd.DatetimeTZDtype(tz=known_by).tz
    return tz.gettz(known_by) if library == "dateutil" else zone


def _datetime(text: str, zone: Any) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment if zone is None else moment.astimezone(zone)


def _in_zone(utc: np.datetime64 | np.ndarray, zone: Any) -> Any:
    times = pd.array(utc) if utc.ndim else pd.Timestamp(utc)
    return times if zone is None else times.tz_localize("UTC").tz_convert(zone)


_CLOCK = "hour minute second microsecond tzinfo fold"

# The first that accepts a value stores it, so subclasses come before their bases.
VALUE_CODECS = [
    of_type("scalar", np.generic, _scalar_fields, lambda item, dtype: np.array(item, dtype)[()]),
    of_type("masked", np.ma.MaskedArray, "data mask"),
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
        "multi_index",
        pd.MultiIndex,
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    of_type("index", pd.Index, lambda index: [_cells(index), index.name], _index),
    of_type("categorical", pd.Categorical, "codes categories ordered", pd.Categorical.from_codes),
    of_type("times", pd.arrays.DatetimeArray, lambda t: [t.to_numpy(t.dtype.base), t.tz], _in_zone),
    of_type("arrow_table", pa.Table, _table_fields, _table),
    Codec(
        "arrow_cells",
        lambda value: type(value) is pd.arrays.ArrowExtensionArray,  # not pandas' own text
        lambda column: [pa.table({"cells": column})],
        lambda table: pd.arrays.ArrowExtensionArray(table["cells"]),
    ),
    Codec(
        "arrow_texts",  # as they lie in memory: no Python string is made, to save or to load
        lambda value: isinstance(value, pd.arrays.ArrowStringArray),
        lambda column: [pa.table({"cells": column}), column.dtype],
        lambda table, dtype: dtype.__from_arrow__(table["cells"]),
    ),
    of_type("pandas_array", ExtensionArray, lambda cells: [cells.tolist(), cells.dtype], pd.array),
    of_type("category_dtype", pd.CategoricalDtype, "categories ordered"),
    of_type("interval_dtype", pd.IntervalDtype, "subtype closed"),
    of_type("sparse_dtype", pd.SparseDtype, "subtype fill_value"),
    of_type("text_dtype", pd.StringDtype, lambda t: [t.storage] + [np.nan] * (t.name == "str")),
    of_type("times_dtype", pd.DatetimeTZDtype, "unit tz"),
    of_type("pandas_dtype", ExtensionDtype, "name", pd.api.types.pandas_dtype),
    of_type("dtype", np.dtype, "str"),
    of_type("missing", type(pd.NA), "", lambda: pd.NA),
    of_type("missing_time", type(pd.NaT), "", lambda: pd.NaT),
    of_type("period", pd.Period, lambda period: [str(period), period.freqstr]),
    of_type("interval", pd.Interval, "left right closed"),
    of_type("zone", dt.tzinfo, _zone_fields, _zone),
    of_type("timestamp", pd.Timestamp, "asm8 tz", _in_zone),
    of_type("datetime", dt.datetime, lambda at: [at.isoformat(), at.tzinfo], _datetime),
    of_type("date", dt.date, "year month day"),
    of_type("time", dt.time, _CLOCK, lambda *clock: dt.time(*clock[:-1], fold=clock[-1])),
    of_type("duration", pd.Timedelta, "asm8"),
    of_type("timedelta", dt.timedelta, "days seconds microseconds"),
    of_type("decimal", Decimal, lambda number: [str(number)]),
    of_type("bytes", bytes, lambda content: [content.hex()], bytes.fromhex),
    of_type("slice", slice, "start stop step"),
    of_type("range", range, "start stop step"),
    Codec(
        "scalar_type",
        lambda value: isinstance(value, type) and value in np.sctypeDict.values(),
        lambda cls: [np.dtype(cls).str],
        lambda text: np.dtype(text).type,
    ),
    Codec("sparse", is_sparse, _sparse_fields, _sparse, True),
    Codec("other_frame", is_other_frame, _other_frame_fields, _other_frame, True),
]
