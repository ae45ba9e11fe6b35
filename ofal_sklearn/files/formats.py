"""Load the cells of a CSV, Excel or Parquet file as text, before any of them has a meaning."""

import csv
import io
from dataclasses import dataclass, field
from pathlib import Path

import chardet
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from ofal_sklearn.files.dataset import ReadOptions
from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.files.spelling import find_name
from ofal_sklearn.files.spreadsheet_csv import unescape_formulas

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES + PARQUET_SUFFIXES

#: The largest table that is read.
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000

# What spreadsheets save in. Rarer encodings would only win by chance on a short file.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5"),
)
_SEPARATORS = [",", ";", "\t", "|"]
_SNIFFED_CHARACTERS = 30_000


@dataclass
class Grid:
    """The cells of a table file as text without stray spaces; an empty cell is ``""``.

    Attributes
    ----------
    path : Path
    cells : DataFrame
        Indexed by the row numbers that a spreadsheet would show.
    separator : str or None
        A text file's separator.
    notes : list of str
    stored_as_number : DataFrame of bool or None
        In Excel and Parquet files, the cells that were numbers rather than typed text.
    """

    path: Path
    cells: pd.DataFrame
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    stored_as_number: pd.DataFrame | None = None


def load_grid(path: Path, options: ReadOptions) -> Grid:
    """Load every row of a table file. Only Parquet's columns come with their names."""
    suffix = path.suffix.lower()
    try:
        if suffix in WORKBOOK_SUFFIXES:
            grid = _load_workbook(path, options.sheet)
        elif suffix in PARQUET_SUFFIXES:
            grid = _load_parquet(path)
        else:
            grid = _load_text(path, options.encoding)
    except (OSError, CalamineError, pa.ArrowException) as error:
        raise DataFileError(
            path,
            f"cannot be read as a {suffix or 'CSV'} file "
            f"({getattr(error, 'strerror', None) or error})",
            "Check its name, or export it again.",
        ) from error
    cells = grid.cells.set_axis(pd.RangeIndex(1, len(grid.cells) + 1))
    grid.cells = pd.DataFrame({name: _clean(column) for name, column in cells.items()}, cells.index)
    if grid.separator is None:
        grid.stored_as_number = pd.DataFrame({name: _is_number(cells[name]) for name in cells})
    return grid


def _clean(column: pd.Series) -> pd.Series:
    return unescape_formulas(column.astype("str").fillna("").str.strip())


def _is_number(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        return column.map(pd.api.types.is_number)
    return pd.Series(pd.api.types.is_numeric_dtype(column), column.index)


def _check_size(path: Path, n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise DataFileError(
            path,
            f"{n_rows:,} rows of {n_columns:,} columns are over the limit of "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells",
            "Use a part of it, or pass the data to the library as an array.",
        )


def _load_text(path: Path, encoding: str | None) -> Grid:
    content = path.read_bytes()
    detected = (
        encoding
        or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)[
            "encoding"
        ]
    )
    try:
        text = content.decode(detected or "utf-8").removeprefix("\ufeff").replace("\0", "")
    except (UnicodeDecodeError, LookupError) as error:
        raise DataFileError(
            path,
            f"cannot be read as text ({error})",
            "Save it as 'CSV UTF-8', or name its encoding with the encoding option.",
        ) from error
    notes = []
    if not encoding and detected and not detected.lower().startswith(("utf", "ascii")):
        notes.append(
            f"Read the text as {detected}. If letters look wrong, set the encoding option."
        )

    dialect = clevercsv.Detector().detect(text[:_SNIFFED_CHARACTERS], delimiters=_SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","
    lines = io.StringIO(text, newline=None)
    rows: list[list[str]] = []
    try:
        # Strict, or a quote that is never closed would swallow the rows after it.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise DataFileError(
            path,
            f"row {len(rows) + 1} has a misplaced or unclosed quote ({error})",
            'Put quotes around the whole cell, and write a quote inside it as "".',
        ) from error
    width = max(map(len, rows), default=0)
    _check_size(path, len(rows), width)
    for row in rows:
        row.extend([""] * (width - len(row)))
    return Grid(path, pd.DataFrame(rows, dtype=object), separator, notes)


def _load_workbook(path: Path, wanted: str | None) -> Grid:
    with pd.ExcelFile(path, engine="calamine") as book:
        names = book.sheet_names
        candidates = names if wanted is None else [find_name(wanted, names)]
        if None in candidates:
            raise DataFileError(
                path, f"there is no sheet {wanted!r}", f"Choose from {listed(names)}."
            )
        sheets = pd.read_excel(book, candidates, header=None, dtype=object, na_filter=False)
    # The first sheet is often a cover or a list of remarks.
    name, cells = max(sheets.items(), key=lambda sheet: sheet[1].size)
    _check_size(path, *cells.shape)
    note = f"Read {name!r}, the largest of the sheets {listed(names)}. See the sheet option."
    return Grid(path, cells, notes=[note] if len(names) > 1 and wanted is None else [])


def _load_parquet(path: Path) -> Grid:
    with pq.ParquetFile(path) as file:
        _check_size(path, file.metadata.num_rows, file.metadata.num_columns)
        unusable = [
            column.name
            for column in file.schema_arrow
            if pa.types.is_nested(column.type) or "binary" in str(column.type)
        ]
        # Arrow's types keep long integer ids exact in a column that has empty cells.
        cells = file.read().drop_columns(unusable).to_pandas(types_mapper=pd.ArrowDtype)
    index_names = [name for name in cells.index.names if name and name not in cells]
    cells = (cells.reset_index(index_names) if index_names else cells).reset_index(drop=True)
    notes = [f"Left out {listed(unusable)}: lists and bytes are not read."] if unusable else []
    return Grid(path, cells.rename(columns=lambda name: str(name).strip()), notes=notes)
