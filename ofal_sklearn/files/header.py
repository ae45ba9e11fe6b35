"""Find the table in a grid of cells: its header, and the rows that are data."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from ofal_sklearn.files.errors import counted
from ofal_sklearn.files.formats import LOADERS, load_parquet, load_text
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.parsing import DATE, NUMBER, WORD
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import fold

#: The name given to a first column without one, which is how pandas and R save their index.
UNNAMED_INDEX = "(index)"

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|(average|mean)):*", re.IGNORECASE)
_REMARK = re.compile(r"(source|notes?|exported|generated)\b.*[:\d]", re.IGNORECASE)


def load_table(reading: Reading, expected: Iterable[str | None]) -> Grid:
    """Load a table without titles, blank rows and footers. An `expected` name shows the header."""
    reading.expected, suffix = set(map(fold, filter(None, expected))), reading.path.suffix.lower()
    load = load_parquet if reading.path.is_dir() else LOADERS.get(suffix, load_text)
    with reading.loading("Check its name, or export it again."):
        grid = load(reading)
    if not grid.at.any():
        raise reading.error("the file is empty", "Export it again.")
    if not grid.names:
        _split_off_header(reading, grid)
    return grid


def _split_off_header(reading: Reading, grid: Grid) -> None:
    columns = np.flatnonzero(grid.at.any(axis=0))
    grid.at = grid.at[:, columns]
    position, is_named = _find_header(grid, reading.expected)
    header, number = grid.at[position], grid.rows[position]
    # In a list of messages, the first one with a comma would pass for a header below a title.
    is_list = np.median(np.count_nonzero(grid.at[:100], axis=1)) == 1
    is_list |= len(header) < 5 and _is_prose(grid, header)
    if position and is_list and not is_named and grid.rows[position - 1] == number - 1:
        remedy = "Quote cells that hold the separator, or name a column with --label or --text."
        raise reading.error(f"row {number} has more cells than the rows above it", remedy)
    if position:
        reading.notes += [f"Skipped {counted(position, 'row')} above the header in row {number}."]
    if not is_named and (found := _data_in(grid, header)):
        problem = f"row {number} holds {found} where the column names should be"
        raise reading.error(problem, "Add a row above it that names every column.")
    grid.at, grid.rows = grid.at[position + 1 :], grid.rows[position + 1 :]
    skipped = _rows_that_are_not_data(grid, header, reading.options.legacy)
    reading.notes += [f"Skipped row {grid.rows[i]}, which holds {skipped[i]}." for i in skipped]
    blank = np.union1d(grid.blank_rows, grid.rows[[i for i in skipped if i > 0]])
    grid.at, grid.rows = np.delete(grid.at, list(skipped), 0), np.delete(grid.rows, list(skipped))
    grid.blank_rows = blank[(blank > number) & (blank < grid.rows.max(initial=0))]

    used = np.flatnonzero((header > 0) | grid.at.any(axis=0))
    grid.at, grid.names = grid.at[:, used], [" ".join(n.split()) for n in grid.texts(header[used])]
    grid.names[0] = grid.names[0] or UNNAMED_INDEX
    if "" in grid.names:
        # Most often a separator inside a cell has pushed the rest of its row to the right.
        unnamed = grid.names.index("")
        row = grid.at[:, unnamed].astype(bool).argmax()
        place = f"row {grid.rows[row]} has a cell in column {columns[used[unnamed]] + 1}"
        remedy = f"Name that column in row {number}, or quote cells that hold the separator."
        raise reading.error(f"{place}, which has no name", remedy)


def _find_header(grid: Grid, expected: set[str]) -> tuple[int, bool]:
    """The first row that is no title, remark or row of groups, and whether a name showed it."""
    filled = grid.at[:100] > 0
    widths, gaps = filled.sum(axis=1), np.diff(grid.rows[:100]) > 1
    usual = filled.mean(axis=0) > 0.5
    usual[0] = False  # an index column has no name
    for position, width in enumerate(widths):
        if width == 1 and widths.max() > 1 and filled[position, 0]:
            continue
        if not expected.isdisjoint(map(fold, grid.texts(grid.at[position]))):
            return position, True
        stands_apart = position < len(gaps) and gaps[position] and width < widths[position + 1]
        if (not usual.any() or filled[position, usual].mean() > 2 / 3) and not stands_apart:
            return position, False
    return 0, False


def _data_in(grid: Grid, header: np.ndarray) -> str:
    numbers = grid.values[header[_is_number(grid, header)]]
    # Years, wavelengths and 0, 1, 2 do name columns: they rise in even steps.
    steps = np.diff(numbers[np.isfinite(numbers)])
    is_scale = len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.05)
    if 2 * len(numbers) >= len(header) and not is_scale:
        return "numbers"
    # A long name may be a survey's question, unless the cell beside it recurs below, like a label.
    cells = grid.texts(grid.at[:100, :2].ravel())
    recurs = len(header) == 1 or sum(map(cells.count, grid.texts(header[:2]))) > 3
    is_long = any(name.count(" ") > 3 for name in grid.texts(header[:2]))
    return "a sentence" if len(header) < 3 and recurs and is_long else ""


def _is_prose(grid: Grid, at: np.ndarray) -> bool:
    return bool(np.mean([text.count(" ") for text in grid.texts(at)]) > 1.5)


def _rows_that_are_not_data(grid: Grid, header: np.ndarray, legacy: bool) -> dict[int, str]:
    at, again = grid.at, np.arange(len(grid.at))
    for column in range(len(header)):
        is_same = pc.equal(grid.text.take(at[again, column]), grid.text[header[column]])
        if not len(again := again[np.asarray(is_same)]):
            break
    found = dict.fromkeys(again.tolist(), "the header again")
    if len(at) < 2 or len(header) < 2:
        return found
    if not "".join(grid.texts(at[0])).strip("-:"):
        found[0] = "only dashes"
    # In a column of texts to be labelled, a last one without a label looks just like a footnote.
    n_lone = np.count_nonzero(~at[:, 1:].any(axis=1))
    is_prose = not legacy and (_is_prose(grid, at[:100, 0]) or n_lone > max(3, len(at) / 10))
    for row in range(len(at) - 1, 0, -1):
        columns, gap = np.flatnonzero(at[row]), grid.rows[row] - grid.rows[row - 1] - 1
        first, is_number = grid.texts(at[row, columns[:1]])[0], _is_number(grid, at[row, columns])
        marks = "```" if is_prose else ("```", "#", "*")
        is_remark = first.startswith(marks) or (gap and (not is_prose or _REMARK.match(first)))
        if len(columns) > 1 and is_number[1:].all() and _is_totals(grid, row, columns, legacy):
            found[row] = "totals"
        elif columns.tolist() == [0] and not is_number[0] and is_remark:
            found[row] = "a footnote"
        elif len(columns) == 1 and gap >= 100 and not legacy:
            found[row] = "a stray cell"
        else:
            break
    return found


def _is_totals(grid: Grid, row: int, columns: np.ndarray, legacy: bool) -> bool:
    """Whether a row such as ``total,7`` sums up the others; ``average`` may also be a grade."""
    if not (word := _TOTAL.fullmatch(grid.texts(grid.at[row, columns[:1]])[0])):
        return False
    beside = grid.texts(grid.at[:, columns[0]])
    if legacy or beside.count(word[0]) > 1:
        return beside.count(word[0]) == 1
    above = grid.at[[not _TOTAL.fullmatch(cell) for cell in beside]]
    figures, numbers = grid.values[grid.at[row, columns[1:]]], grid.values[above[:, columns[1:]]]
    sums, counts = np.nansum(numbers, axis=0), np.isfinite(numbers).sum(axis=0).clip(1)
    agrees = np.isclose(figures, sums / counts if word[1] else sums, rtol=0.005)
    is_id = len(set(beside)) == len(beside) and (len(beside) > 10 or not word[1])
    has_words = (grid.kinds[above[:, columns[0]]] == WORD).any()
    return bool(is_id or not has_words or (agrees & ((figures % 1 > 0) | (not word[1]))).any())


def _is_number(grid: Grid, at: np.ndarray) -> np.ndarray:
    return (grid.kinds[at] >= NUMBER) & (grid.kinds[at] < DATE)
