"""How data is stored: scalars, arrays, sparse matrices and pandas' containers."""

import datetime
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from ofal_sklearn.storage.graph import Codec, Node, Packer, Unpacker


def _as_text(
    kind: str, cls: type, parse: Callable[[str], Any], write: Callable[[Any], str] = str
) -> Codec:
    return Codec(
        kind,
        lambda value: isinstance(value, cls),
        lambda value, _: {"text": write(value)},
        lambda node, _: parse(node["text"]),
    )


def _by_fields(
    kind: str, cls: Any, fields: Callable[[Any], list[Any]], build: Callable[..., Any]
) -> Codec:
    return Codec(
        kind,
        lambda value: isinstance(value, cls),
        lambda value, packer: {"fields": packer.pack(fields(value))},
        lambda node, unpacker: build(*unpacker.unpack(node["fields"])),
    )


def _pack_array(array: np.ndarray, packer: Packer) -> Node:
    if array.dtype.kind in "OT":
        return {"shape": list(array.shape), "cells": packer.pack(array.ravel().tolist())}
    packer.contents.arrays.append(array)
    return {"number": len(packer.contents.arrays) - 1}


def _unpack_array(node: Node, unpacker: Unpacker) -> np.ndarray:
    if "number" in node:
        return unpacker.contents.arrays[node["number"]]
    return np.fromiter(unpacker.unpack(node["cells"]), dtype=object).reshape(node["shape"])


def _scalar_fields(scalar: np.generic) -> list[Any]:
    is_plain = scalar.dtype.kind in "biufU" and scalar.dtype != np.longdouble
    return [scalar.item() if is_plain else np.array(scalar), scalar.dtype.str]


def _sparse_fields(matrix: Any) -> list[Any]:
    rows = matrix.tocsr()
    is_array = isinstance(matrix, sp.sparray)
    return [rows.data, rows.indices, rows.indptr, rows.shape, matrix.format, is_array]


def _sparse(data: Any, indices: Any, indptr: Any, shape: Any, layout: str, is_array: bool) -> Any:
    rows = (sp.csr_array if is_array else sp.csr_matrix)((data, indices, indptr), shape=shape)
    rows.check_format(full_check=True)  # SciPy's compiled code trusts the indices
    return rows.asformat(layout)


def _arrow_fields(column: Any) -> list[Any]:
    """Arrow's own stream, because pandas cannot read back the name of every Arrow type."""
    table, sink = pa.table({"cells": column}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return [np.frombuffer(sink.getvalue(), np.uint8)]


def _arrow(stream: np.ndarray) -> Any:
    table = pa.ipc.open_stream(stream.tobytes()).read_all()
    table.validate(full=True)  # Arrow's compiled code trusts the offsets
    return pd.arrays.ArrowExtensionArray(table["cells"])


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(cells: Any, index: pd.Index | None = None, name: Any = None) -> pd.Series:
    return pd.Series(cells, index, dtype=cells.dtype, name=name)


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


# The first that accepts a value stores it, so subclasses come before their bases.
VALUE_CODECS = [
    Codec(
        "array", lambda value: type(value) in (np.ndarray, np.memmap), _pack_array, _unpack_array
    ),
    _by_fields("scalar", np.generic, _scalar_fields, lambda item, dtype: np.array(item, dtype)[()]),
    _by_fields("sparse", sp.sparray | sp.spmatrix, _sparse_fields, _sparse),
    _by_fields("frame", pd.DataFrame, _frame_fields, _frame),
    _by_fields("series", pd.Series, lambda one: [_cells(one), one.index, one.name], _series),
    _by_fields(
        "range_index",
        pd.RangeIndex,
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    _by_fields(
        "multi_index",
        pd.MultiIndex,
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    _by_fields(
        "index",
        pd.Index,
        lambda index: [_cells(index), index.name],
        lambda cells, name: pd.Index(cells, dtype=cells.dtype, name=name),
    ),
    _by_fields(
        "categorical",
        pd.Categorical,
        lambda column: [column.codes, column.categories, column.ordered],
        pd.Categorical.from_codes,
    ),
    replace(
        _by_fields("arrow", pd.arrays.ArrowExtensionArray, _arrow_fields, _arrow),
        accepts=lambda value: type(value) is pd.arrays.ArrowExtensionArray,  # not pandas' text
    ),
    _by_fields(
        "pandas_array",
        pd.api.extensions.ExtensionArray,
        lambda column: [list(column), str(column.dtype)],
        pd.array,
    ),
    _by_fields("missing", type(pd.NA), lambda _: [], lambda: pd.NA),
    _by_fields("missing_time", type(pd.NaT), lambda _: [], lambda: pd.NaT),
    _by_fields("period", pd.Period, lambda period: [str(period), period.freqstr], pd.Period),
    _by_fields("interval", pd.Interval, lambda at: [at.left, at.right, at.closed], pd.Interval),
    _by_fields("slice", slice, lambda part: [part.start, part.stop, part.step], slice),
    _by_fields("range", range, lambda part: [part.start, part.stop, part.step], range),
    _as_text("timestamp", pd.Timestamp, pd.Timestamp),
    _as_text("datetime", datetime.datetime, datetime.datetime.fromisoformat),
    _as_text("date", datetime.date, datetime.date.fromisoformat),
    _as_text("time", datetime.time, datetime.time.fromisoformat),
    _as_text("duration", datetime.timedelta, pd.Timedelta, lambda span: str(pd.Timedelta(span))),
    _as_text("decimal", Decimal, Decimal),
    _as_text("bytes", bytes, bytes.fromhex, bytes.hex),
    _as_text("path", PurePath, Path),
    _as_text("dtype", np.dtype, np.dtype, lambda dtype: dtype.str),
    Codec(
        "scalar_type",
        lambda value: isinstance(value, type) and value in np.sctypeDict.values(),
        lambda value, _: {"text": np.dtype(value).str},
        lambda node, _: np.dtype(node["text"]).type,
    ),
]
