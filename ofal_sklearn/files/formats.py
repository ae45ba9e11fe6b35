"""Load the cells of a CSV file, a workbook, JSON Lines, Parquet or a data frame."""

import csv
import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ofal_sklearn.files import grid as grids
from ofal_sklearn.files.dataset import ColumnType
from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.grid import TEXT, Grid, Piece
from ofal_sklearn.files.parsing import days_of
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import find_name

MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_SHEET_CELLS = 15_000_000  # from A1 to the last row and column that hold a value
MAX_WORKBOOK_MEMORY = 1_600_000_000
PARQUET = (".parquet", ".pq")


def load_text(reading: Reading) -> Grid:
    content = reading.decode(reading.path.read_bytes()).encode(errors="replace")
    csv.field_size_limit(max(csv.field_size_limit(), grids.MAX_CELL_LENGTH))
    separator = reading.found["separator"] = _find_separator(reading, content)
    lines = content.splitlines()
    has_tabs = separator == "\t" and not reading.options.legacy
    is_plain = b'"' not in content or (has_tabs and _quotes_are_text(lines))
    is_plain &= max(map(len, lines), default=0) <= grids.MAX_CELL_LENGTH

    def split(batch: list) -> tuple[list[int], Piece]:
        cells = pa.array(batch, TEXT if is_plain else pa.list_(TEXT))
        cells = pc.split_pattern(cells, separator) if is_plain else cells
        return np.diff(cells.offsets).tolist(), (cells.flatten(), None)

    # Strict, or a quote that is never closed would swallow the rows after it.
    rows = lines if is_plain else _csv_rows(reading, content, separator, strict=True)
    return replace(grids.grid_of_rows(reading, rows, split), has_types=False)


def _csv_rows(reading: Reading, content: bytes, mark: str, strict: bool) -> Iterator[list[str]]:
    lines, number = io.TextIOWrapper(io.BytesIO(content), "utf-8"), 0
    try:
        for row in csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=strict):
            number += 1
            yield row
    except csv.Error as error:
        if strict:
            raise reading.error(
                f"row {number + 1} has a misplaced or unclosed quote, or a cell of over "
                f"{grids.MAX_CELL_LENGTH:,} characters ({error})",
                'Put quotes around the whole cell, and write a quote inside it as "".',
            ) from error


def _find_separator(reading: Reading, content: bytes) -> str:
    def fit(mark: str) -> tuple[bool, int]:
        """Whether it brings out a known column name, and how many rows it splits alike."""
        sample = list(islice(filter(None, _csv_rows(reading, content, mark, strict=False)), 30))
        split = [row for row in sample if len(row) > 1]
        is_named = any(cell.strip().casefold() in reading.expected for cell in chain(*split[:8]))
        n_alike = max(Counter(map(len, split)).values(), default=0)
        return is_named, n_alike if 3 * n_alike > len(sample) else 0

    # In a tie the comma loses, since cells hold it more often.
    others = [mark for mark in "\t;|" if mark.encode() in content and any(fit(mark))]
    return max([*others, ","], key=fit) if others else ","


def _quotes_are_text(lines: list[bytes]) -> bool:
    """Whether each line is a whole row of tabs, though some cell is not quoted as CSV asks."""
    misquoted = re.compile(rb'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))')
    is_even = len({line.count(b"\t") for line in lines if line}) == 1
    return is_even and any(map(misquoted.search, lines))


def load_workbook(reading: Reading) -> Grid:
    path, wanted, legacy = reading.path, reading.options.sheet, reading.options.legacy
    if zipfile.is_zipfile(path) and not legacy:
        check_unpacked_size(reading, MAX_WORKBOOK_BYTES)
    sheet = wanted or reading.remembered("sheet") or ""
    arguments = json.dumps([str(path), sheet, legacy, MAX_SHEET_CELLS, MAX_WORKBOOK_MEMORY])
    script = Path(__file__).with_name("sheets.py")
    done = subprocess.run([sys.executable, "-P", script, arguments], capture_output=True)
    if done.returncode < 0 or re.search(b"MemoryError|memory alloc|Cell limit", done.stderr):
        limits = f"{MAX_SHEET_CELLS:,} cells, or {MAX_WORKBOOK_MEMORY:,} bytes"
        remedy = "Delete any stray cells, see --sheet, or save it as CSV."
        raise reading.error(f"it reaches too far: over {limits}", remedy)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip().rpartition(": ")[2])
    names, name, rows = pickle.loads(done.stdout)
    if wanted and not find_name(wanted, [name]):
        raise reading.error(f"there is no sheet {wanted!r}", f"Choose from {listed(names)}.")
    if len(names) > 1 and not wanted:
        reading.notes.append(f"Read {name!r}, of the sheets {listed(names)}. See --sheet.")
    reading.found["sheet"] = name
    if legacy:  # format 1 holds a time after every date
        rows = [[f"{cell} 00:00:00" if type(cell) is date else cell for cell in r] for r in rows]
    return grids.grid_of_rows(
        reading, rows, lambda batch: (list(map(len, batch)), grids.typed_piece(chain(*batch)))
    )


def check_unpacked_size(reading: Reading, limit: int) -> None:
    with zipfile.ZipFile(reading.path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limit:
        problem = f"it unpacks to {size:,} bytes, over the limit of {limit:,}"
        raise reading.error(problem, "Use a part of it, or save it in another format.")


def load_json(reading: Reading) -> Grid:
    text, records = reading.decode(reading.path.read_bytes()), dict[int, dict]()
    is_array = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_array else io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                objects = json.loads(line) if is_array else [json.loads(line)]
                records |= {number + i: dict(_flat(one)) for i, one in enumerate(objects)}
        except (ValueError, AttributeError, RecursionError) as error:
            problem = f"line {number} is not a JSON object ({error})"
            raise reading.error(problem, 'Write {"text": ..., "label": ...} on each.') from error
    is_one = len(records) == 1 and not is_array
    if is_one and all(isinstance(value, dict | list) for value in json.loads(text).values()):
        remedy = 'Write an object for each row, as to_json(orient="records") does in pandas.'
        raise reading.error("it holds one object of objects or lists, not rows", remedy)
    grids.check_size(reading, len(records), len(set().union(*records.values())), 50 * len(text))
    grid = load_frame(reading, pd.DataFrame(list(records.values()), dtype=object))
    grid.rows = np.array(list(records))
    return grid


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:  # labelling tools write a single label as a list
            is_single = isinstance(value, list) and len(value) < 2
            yield prefix + key, next(iter(value), None) if is_single else value


def load_parquet(reading: Reading) -> Grid:
    import pyarrow.dataset as ds  # slow to import, and most commands need none

    # Arrow would also open a folder's notes, and take the columns from its first part alone.
    listing = ds.dataset(reading.path, pa.schema([]), "parquet").files
    files = [file for file in listing if file.lower().endswith(PARQUET)]
    parts = ds.dataset(files, format="parquet")
    schemas = [part.physical_schema for part in parts.get_fragments()]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    # A folder zip=007 holds a column too. Left to itself, Arrow would make that 7.
    folders = (name for file in files for name in Path(file).relative_to(reading.path).parts[:-1])
    keys = dict.fromkeys(unquote(name.partition("=")[0]) for name in folders if "=" in name)
    untyped = [key for key in keys if key not in schema.names]
    by_folder = pa.schema(dict.fromkeys(untyped, pa.string()))
    grids.check_size(reading, parts.count_rows(), len(schema) + len(untyped))
    table = ds.dataset(
        files,
        pa.unify_schemas([schema, by_folder]),
        partitioning=ds.partitioning(by_folder, flavor="hive"),
        partition_base_dir=str(reading.path),
    ).to_table()
    table.validate(full=True)
    grid = load_frame(reading, table)
    grid.declared = {name: kind for name, kind in grid.declared.items() if name not in untyped}
    return grid


def load_frame(reading: Reading, frame: Any) -> Grid:
    """Load a pandas frame, or any that Arrow takes. Its columns keep their types."""
    if not isinstance(frame, pd.DataFrame):
        table = pa.table(frame)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        # Arrow's types keep long integer ids exact in a column that has empty cells.
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    index_names = [name for name in frame.index.names if name and name not in frame]
    frame = frame.reset_index(index_names) if index_names else frame
    names = [str(name).strip().encode(errors="replace").decode() for name in frame.columns]
    columns = [_typed(column, reading.options.legacy) for _, column in frame.items()]
    usable = [(name, *column) for name, column in zip(names, columns, strict=True) if column]
    grid = grids.parse_pieces(reading, (piece for _, piece, _ in usable))
    grid.at, grid.rows = grid.at.reshape(len(usable), len(frame)).T, np.arange(len(frame)) + 1
    grid.names = [name for name, _, _ in usable]
    grid.declared = {name: kind for name, _, kind in usable if kind}
    grid.nested = [name for name, column in zip(names, columns, strict=True) if not column]
    return grid


def _typed(column: pd.Series, legacy: bool) -> tuple[Piece, ColumnType | None] | None:
    """A column's cells and the type that it declares, or None for lists and bytes."""
    if isinstance(column.dtype, pd.CategoricalDtype):  # Arrow cannot write intervals as text
        column = column.cat.rename_categories(str)
    if column.dtype == object or isinstance(column.dtype, pd.SparseDtype | pd.PeriodDtype):
        cells = np.where(column.notna(), np.asarray(column, object), "").tolist()
        kinds = set(map(type, cells))
        is_nested = kinds & {list, tuple, dict, bytes, np.ndarray}
        return None if is_nested else (grids.typed_piece(cells), "text" if kinds == {str} else None)
    array = pa.chunked_array(pa.array(column, from_pandas=True)).combine_chunks()
    is_, kind = pa.types, array.type
    if is_.is_dictionary(kind):
        return (array.dictionary.cast(TEXT).take(array.indices).fill_null(""), None), "text"
    if is_.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind):
        return None
    is_number = is_.is_integer(kind) or is_.is_floating(kind) or is_.is_decimal(kind)
    if is_.is_temporal(kind) or is_.is_boolean(kind) or (legacy and is_number):
        # pandas 2 writes other units than nanoseconds as a count of ticks.
        column = column.astype("timedelta64[ns]") if is_.is_duration(kind) else column
        text = pa.array(column.astype(str).where(column.notna(), "").tolist(), TEXT)
    else:
        text = array.cast(pa.float64() if kind == pa.float16() else kind).cast(TEXT).fill_null("")
    if is_number:
        return (text, np.asarray(array.cast(pa.float64(), safe=False))), "number"
    if is_.is_timestamp(kind) or is_.is_date(kind):
        return (text, days_of(np.asarray(array.cast(pa.timestamp("ms"), safe=False)))), "date"
    if is_.is_temporal(kind):
        ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        per_day = np.timedelta64(1, "D") / np.timedelta64(1, kind.unit)
        return (text, np.asarray(ticks, float) / per_day), "time"
    return (text, None), "text"


LOADERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), load_text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), load_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), load_json),
    **dict.fromkeys(PARQUET, load_parquet),
}
