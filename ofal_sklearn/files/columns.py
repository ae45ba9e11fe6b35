"""Give the columns of a table their types: numbers, dates or text."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ofal_sklearn.files.dataset import ColumnType, ReadOptions
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.formats import Grid
from ofal_sklearn.files.numbers import Numbers, parse_numbers
from ofal_sklearn.files.spelling import fold

# Among numbers and dates these mean "no value". In a column of text, "NA" is Namibia.
_NO_VALUE = (
    r"(?i)|-+|\?|\.|n/?a|n\.a\.|-?nan|nat|null|none|missing|unknown|<na>"
    r"|#(?:n/a|div/0!|value!|ref!|num!|name\?|null!)"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = r"(\d{1,2})([./-])(\d{1,2})[./-](?:\d{4}|\d{2})"
_DATE = (
    rf"(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|{_YEAR_LAST}"
    rf"|\d{{1,2}}[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d{{1,2}},? \d{{4}})(?:[ T]\d.*)?"
)
# Counting from the spreadsheets' day zero, a date that lost its format keeps its value.
_DAY_ZERO = pd.Timestamp("1899-12-30", tz="UTC")
# Up to this share, words among numbers are slips to be corrected. More of them make the column a
# category, and sooner among a few levels (2, 3, "5 or more") than among measurements.
_SLIPS_AMONG_LEVELS = 0.01
_SLIPS_AMONG_MEASUREMENTS = 0.1
_MAX_LEVELS = 20


def convert_columns(
    grid: Grid, wanted: Mapping[str, ColumnType | None], options: ReadOptions
) -> tuple[pd.DataFrame, dict[str, ColumnType]]:
    """Convert columns of text to features.

    Parameters
    ----------
    grid : Grid
    wanted : mapping
        The columns to convert, each with its type, or None to infer it.
    options : ReadOptions

    Returns
    -------
    X : DataFrame
    types : dict
        The type of each column.
    """
    cells = grid.cells
    stored = {} if grid.stored_as_number is None else grid.stored_as_number
    numbers = {
        name: parse_numbers(cells[name], stored.get(name))
        for name in wanted
        if wanted[name] != "text"
    }
    types = {name: wanted[name] or _infer_type(cells[name], numbers[name]) for name in wanted}
    table_marks = frozenset().union(
        *(numbers[name].decimal_marks for name in types if types[name] == "number")
    )
    X = {}
    for name, column_type in types.items():
        if column_type == "text":
            folded = {cell: fold(cell) or np.nan for cell in cells[name].unique()}
            X[name] = cells[name].map(folded).astype(object)
            continue
        values = _settle_ambiguous(grid, name, numbers[name], table_marks, options.decimal)
        if column_type == "date":
            values = _parse_dates(grid, name, options.day_first).fillna(values)
        _refuse_unreadable(grid, name, values, column_type, is_inferred=wanted[name] is None)
        X[name] = values
    return pd.DataFrame(X).reset_index(drop=True), types


def _infer_type(cells: pd.Series, numbers: Numbers) -> ColumnType:
    n_numbers = numbers.values.notna().sum()
    others = cells[numbers.values.isna()]
    others = others[~others.str.fullmatch(_NO_VALUE)]
    n_dates = others.str.fullmatch(_DATE).sum()
    n_words = len(others) - n_dates
    n_values = n_numbers + n_dates
    share = _SLIPS_AMONG_LEVELS if cells.nunique() <= _MAX_LEVELS else _SLIPS_AMONG_MEASUREMENTS
    if n_words > max(1, share * n_values) or n_words >= n_values:
        return "text"
    return "date" if n_dates >= n_numbers else "number"


def _settle_ambiguous(
    grid: Grid, name: str, numbers: Numbers, table_marks: frozenset[str], decimal: str | None
) -> pd.Series:
    """Decide whether 1,234 is about one or about a thousand, from the cells around it."""
    marks = numbers.ambiguous_mark
    evidence = numbers.decimal_marks or table_marks
    if marks.empty:
        return numbers.values
    if decimal is None and len(evidence) == 1:
        (decimal,) = evidence
    if decimal is None and grid.separator != ";" and (marks == ".").all():
        decimal = "."
    if decimal is None:
        row = marks.index[0]
        raise DataFileError(
            grid.path,
            f"{_place(grid, row, name)} may have a decimal mark or a thousands mark",
            "Set the decimal option to '.' or ','.",
        )
    values = numbers.values.copy()
    thousands = marks.index[marks != decimal]
    values[thousands] = (values[thousands] * 1000).round(6)
    return values


def _parse_dates(grid: Grid, name: str, day_first: bool | None) -> pd.Series:
    cells = grid.cells[name]
    dates = cells[cells.str.fullmatch(_DATE)]
    parts = dates.str.extract(f"^{_YEAR_LAST}").dropna()
    first, mark, second = parts[0].astype(int), parts[1], parts[2].astype(int)
    if day_first is None:
        day_first = bool((first > 12).any() or (mark == ".").any())
        if not day_first and (second <= 12).all() and (first != second).any():
            raise DataFileError(
                grid.path,
                f"{_place(grid, (first != second).idxmax(), name)} may start with the day or "
                "the month",
                "Write dates like 2024-01-31, or set the day_first option.",
            )
    # pandas would apply dayfirst to 2024-03-01 too, and swaps where the other order fails.
    day, month = (first, second) if day_first else (second, first)
    valid = parts.index[month <= 12]
    rest = dates[valid].str.replace(r"^\d+[./-]\d+[./-]", "", regex=True)
    month_first = month[valid].astype("str") + "/" + day[valid].astype("str") + "/" + rest
    dates = pd.concat([dates.drop(parts.index), month_first])
    moments = pd.to_datetime(dates, format="mixed", utc=True, errors="coerce")
    days = (moments.dt.as_unit("ms") - _DAY_ZERO.as_unit("ms")) / pd.Timedelta(days=1).as_unit("ms")
    return days.reindex(cells.index)


def _refuse_unreadable(
    grid: Grid, name: str, values: pd.Series, column_type: ColumnType, is_inferred: bool
) -> None:
    suspects = grid.cells[name][~np.isfinite(values)]
    unreadable = suspects[~suspects.str.fullmatch(_NO_VALUE)]
    if not unreadable.empty:
        row = unreadable.index[0]
        expected = "finite number" if np.isinf(values[row]) else column_type
        alternative = ", or name the column in the text option" if is_inferred else ""
        raise DataFileError(
            grid.path,
            f"{_place(grid, row, name)} is not a {expected}",
            f"Correct or empty the cell{alternative}.",
        )


def _place(grid: Grid, row: int, name: str) -> str:
    return f"row {row}, column {name!r}: {grid.cells.at[row, name][:60]!r}"
