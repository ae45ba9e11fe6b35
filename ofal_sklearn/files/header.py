"""Find the table in a grid of cells: its header, and the rows that are data."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import ReadOptions
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.formats import PARQUET_SUFFIXES, Grid, load_grid
from ofal_sklearn.files.numbers import parse_numbers
from ofal_sklearn.files.spelling import fold

#: The name given to a first column without one, which is how pandas and R save their index.
UNNAMED_INDEX = "(index)"

_SAMPLED_ROWS = 100
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|average|mean", re.IGNORECASE)


def load_table(path: Path, options: ReadOptions, expected: Collection[str]) -> Grid:
    """Load a table file as named columns, without titles, blank rows, totals and footers.

    Parameters
    ----------
    path : Path
    options : ReadOptions
    expected : collection of str
        Column names that mark a row as the header.

    Returns
    -------
    Grid
    """
    grid = load_grid(path, options)
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        grid = _split_off_header(grid, {fold(name) for name in expected})
    if grid.cells.empty:
        raise DataFileError(path, "there is no row of data", "Add rows below the column names.")
    return grid


def _split_off_header(grid: Grid, expected: set[str]) -> Grid:
    filled = grid.cells != ""
    cells = grid.cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        raise DataFileError(grid.path, "the file is empty", "Export it again.")

    position = _find_header(cells.head(_SAMPLED_ROWS), expected)
    header, body = cells.iloc[position], cells.iloc[position + 1 :]
    notes = list(grid.notes)
    if position:
        notes.append(f"Skipped {counted(position, 'row')} above the header in row {header.name}.")
    _refuse_numbers_as_names(grid.path, header, expected)

    not_data = _rows_that_are_not_data(header, body)
    notes += [f"Skipped row {row}, which holds {what}." for row, what in not_data.items()]
    body = body.drop(index=list(not_data))
    body = body.loc[:, (header != "") | (body != "").any(axis=0)]
    names = _column_names(grid.path, header, body)
    stored = grid.stored_as_number
    if stored is not None:
        stored = stored.loc[body.index, body.columns].set_axis(names, axis=1)
    return replace(grid, cells=body.set_axis(names, axis=1), notes=notes, stored_as_number=stored)


def _find_header(sample: pd.DataFrame, expected: set[str]) -> int:
    """Return the position of the first row that is not a title, a remark or a row of groups."""
    filled = (sample != "").to_numpy()
    widths = filled.sum(axis=1)
    usually_filled = filled.mean(axis=0) > 0.5
    usually_filled[0] = False  # an index column has no name

    for position, row in enumerate(sample.to_numpy()):
        if widths[position] == 1 and widths.max() > 1 and row[0]:
            continue
        if expected.intersection(map(fold, row)):
            return position
        covers_table = not usually_filled.any() or filled[position, usually_filled].mean() > 2 / 3
        stands_apart = (
            position + 1 < len(sample)
            and sample.index[position + 1] > sample.index[position] + 1
            and widths[position] < widths[position + 1]
        )
        if covers_table and not stands_apart:
            return position
    return 0


def _refuse_numbers_as_names(path: Path, header: pd.Series, expected: set[str]) -> None:
    numbers = parse_numbers(header).values
    numbers = numbers[np.isfinite(numbers)]
    # Years, wavelengths and 0, 1, 2 do name columns: they rise in even steps.
    steps = np.diff(numbers)
    is_scale = len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05)
    is_named = expected.intersection(map(fold, header))
    if 2 * len(numbers) >= len(header) and not is_scale and not is_named:
        raise DataFileError(
            path,
            f"row {header.name} holds numbers where the column names should be",
            "Add a row above it that names every column.",
        )


def _rows_that_are_not_data(header: pd.Series, body: pd.DataFrame) -> dict[int, str]:
    alike = body[body.iloc[:, -1] == header.iloc[-1]]
    found = dict.fromkeys(alike.index[(alike == header).all(axis=1)], "the header again")
    if len(body) < 2 or len(header) < 2:
        return found
    if not "".join(body.iloc[0]).strip("-:"):
        found[body.index[0]] = "only dashes"

    for position in range(len(body) - 1, 0, -1):
        row = body.iloc[position]
        words = row[row != ""]
        follows_gap = body.index[position - 1] < row.name - 1
        is_number = parse_numbers(words).values.notna()
        if len(words) > 1 and _TOTAL.fullmatch(words.iloc[0].rstrip(":")):
            is_category = (body[words.index[0]] == words.iloc[0]).sum() > 1
            if is_category or not is_number.iloc[1:].all():
                break
            found[row.name] = "totals"
        elif len(words) == 1 and row.iloc[0] and not is_number.any():
            if not follows_gap and not row.iloc[0].startswith(("#", "*", "```")):
                break
            found[row.name] = "a footnote"
        else:
            break
    return found


def _column_names(path: Path, header: pd.Series, body: pd.DataFrame) -> list[str]:
    names = []
    for column, name in header[body.columns].items():
        if not name and column == body.columns[0]:
            name = UNNAMED_INDEX
        elif not name:
            # Most often a separator inside a cell has pushed the rest of its row to the right.
            row = (body[column] != "").idxmax()
            raise DataFileError(
                path,
                f"row {row} has {body.at[row, column]!r} in column {column + 1}, which has no name",
                f"Name that column in row {header.name}, or quote cells that hold the separator.",
            )
        names.append(" ".join(name.split()))
    index = pd.Index(names)
    if index.has_duplicates:
        raise DataFileError(
            path,
            f"row {header.name} repeats the column name {listed(index[index.duplicated()])}",
            "Give every column its own name.",
        )
    return names
