"""The cells of a table file, each parsed once, before any column has a meaning."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ofal_sklearn.files.dataset import ColumnType
from ofal_sklearn.files.parsing import EMPTY, NUMBER, parse_cells
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spreadsheet_csv import UNESCAPE

MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 10_000_000

TEXT = pa.large_string()
#: Some cells as text, and their values where the file stores a number (else NaN), if it can.
Piece = tuple[pa.Array, np.ndarray | None]


@dataclass
class Grid:
    """All cells lie in one run, so that a wide table takes no more calls than a narrow one."""

    text: pa.Array
    kinds: np.ndarray
    values: np.ndarray
    at: np.ndarray  # (rows, columns): each cell's place in the run; 0 for an empty one
    rows: np.ndarray  # the row numbers that a spreadsheet would show
    names: list[str] = field(default_factory=list)
    blank_rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    has_types: bool = True  # whether the format tells the number 7 from the text 007
    declared: dict[str, ColumnType] = field(default_factory=dict)  # for whole columns
    nested: list[str] = field(default_factory=list)  # columns of lists or bytes, left out

    def texts(self, at: np.ndarray) -> list[str]:
        return self.text.take(at).to_numpy(zero_copy_only=False).tolist()

    def frame(self, columns: Sequence[int]) -> pd.DataFrame:
        """Some columns as text."""
        at, names = self.at[:, columns], [self.names[column] for column in columns]
        if len(at) < 500:  # one block of Python strings is then quicker than Arrow's columns
            block = self.text.take(at.ravel()).to_numpy(zero_copy_only=False).reshape(at.shape)
            return pd.DataFrame(block, columns=names, dtype=object)
        cells = pa.table([self.text.take(column) for column in at.T], names)
        return cells.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow")).reindex(
            pd.RangeIndex(len(at))
        )


def check_size(reading: Reading, n_rows: int, n_columns: int, limit: int = MAX_CELLS) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > limit:
        raise reading.error(
            f"{n_rows:,} rows of {n_columns:,} columns are over the limit of {MAX_COLUMNS:,} "
            f"columns and {limit:,} cells",
            "Delete any stray cells, or use a part of it.",
        )


def typed_piece(cells: Iterable[Any]) -> Piece:
    """Python's values of any type. A whole float is written without its fraction."""
    cells = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
    text = pa.array([str(cell).encode(errors="replace") for cell in cells], TEXT)
    return text, np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)


def parse_pieces(reading: Reading, pieces: Iterable[Piece]) -> Grid:
    """A grid whose cells, in the order of `pieces`, are one row. The caller reshapes ``at``."""
    parts, unescape = [], (r"^'([\s']*[=+\-@])", r"\1") if reading.options.legacy else UNESCAPE
    for text, stored in chain([(pa.array([""], TEXT), None)], pieces):
        text = pc.utf8_trim_whitespace(text)
        if pc.any(pc.match_substring(text, "'")).as_py():
            text = pc.replace_substring_regex(text, *unescape)
        if stored is None:
            kinds, values = parse_cells(text)
        else:
            kinds, values = np.full(len(text), NUMBER, np.int8), stored.copy()
            is_text = np.isnan(stored)
            kinds[is_text], values[is_text] = parse_cells(text.filter(is_text))
        parts.append((text, kinds, values))
    texts, kinds, values = zip(*parts, strict=True)
    kinds, values = np.concatenate(kinds), np.concatenate(values)
    at = np.arange(len(kinds), dtype=np.int32) * (kinds != EMPTY)
    return Grid(pa.concat_arrays(texts), kinds, values, at[1:], np.empty(0))


def grid_of_rows(reading: Reading, rows: Iterable[Any], split: Callable[[list], Any]) -> Grid:
    """A grid of rows of any length. `split` gives the widths and the piece of a few at a time."""
    rows, widths = iter(rows), list[int]()

    def pieces() -> Iterable[Piece]:
        n_cells = widest = 0
        while batch := list(islice(rows, 1 + 50_000 // max(widest, 1) if widths else 64)):
            lengths, piece = split(batch)
            widths.extend(lengths)
            n_cells, widest = n_cells + sum(lengths), max(widest, *lengths)
            # One very long row must not make a small file fill the memory.
            check_size(reading, len(widths), widest, min(MAX_CELLS, 20 * max(n_cells, 10**6)))
            yield piece

    grid = parse_pieces(reading, pieces())
    is_stored = np.arange(max(widths, default=0)) < np.array(widths)[:, None]
    at = np.zeros(is_stored.shape, np.int32)
    at[is_stored] = grid.at
    is_used = at.any(axis=1)
    grid.at, grid.rows = at[is_used], np.flatnonzero(is_used) + 1
    # A line of bare separators is a row. An empty line is one only in a table of one column.
    grid.blank_rows = np.flatnonzero(~is_used & is_stored[:, 1:2].all(axis=1)) + 1
    return grid
