"""Turn the cells of typed columns into features: numbers, counts of days, categories and text."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ofal_sklearn.files import parsing as cell
from ofal_sklearn.files.columns import Columns
from ofal_sklearn.files.dataset import ColumnType
from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.spelling import MISSING, as_number, codes_alike, fold, tidy

# The year 10,000. A larger number, such as 20240301 or a Unix time, is no count of days.
_LAST_DAY = 2_958_466
# A spreadsheet makes 1.23E+12 of a barcode and Oct-14 of 10-14, which cannot be undone.
_AT_RISK = re.compile(r"\d{12,}|\d+[-/.e]\d+", re.I)
_GARBLED = re.compile(
    rf"\d([.,]\d+)?e\+\d+|\d+[-. ]+{cell.MONTH}|{cell.MONTH}[- ]\d+|{cell.ANY_DATE}", re.I
)
_ORDINARY_TEXT = r"[A-Za-z][!-~]*(?: [!-~]+)*"  # which `tidy` leaves as it is


def features_of(columns: Columns, types: Mapping[str, ColumnType]) -> pd.DataFrame:
    """The columns that `types` names, as float64 and object."""
    amounts = {name: kind for name, kind in types.items() if "text" not in kind}
    texts = [name for name in types if name not in amounts]
    values = _amounts(columns, {columns.require(name): amounts[name] for name in amounts})
    columns.reading.found["categories"] = dict(columns.reading.remembered("categories") or {})
    words = np.empty((len(values), len(texts)), dtype=object)
    for at, name in enumerate(texts):
        words[:, at] = (_categories if types[name] == "text" else _free_text)(columns, name)
    parts = [pd.DataFrame(values, None, list(amounts)), pd.DataFrame(words, None, texts, object)]
    return pd.concat([part for part in parts if part.size], axis=1)[list(types)]


def _free_text(columns: Columns, name: str) -> np.ndarray:
    text = columns.grid.text.take(columns.grid.at[:, columns.require(name)])
    cells, is_odd = text.to_numpy(zero_copy_only=False), ~cell.matches(text, _ORDINARY_TEXT)
    cells[is_odd] = list(map(tidy, cells[is_odd]))
    return cells


def _categories(columns: Columns, name: str) -> np.ndarray:
    cells, rows = columns.distinct(columns.require(name))
    spelled = list(map(tidy if columns.reading.found["keep_case"] else fold, cells.tolist()))
    original = _as_before(columns, name, spelled)
    return np.array([original.get(text, text) or np.nan for text in spelled], dtype=object)[rows]


def _as_before(columns: Columns, name: str, cells: list[str]) -> dict[str, str]:
    """The earlier category of each that another program has rewritten: 01067 for 1067."""
    reading, column = columns.reading, columns.require(name)
    categories = reading.found["categories"]
    if not (known := set(categories.get(name, ()))):
        categories[name] = sorted(set(cells))
        return {}
    alike, original = codes_alike(cells, categories[name]), {}
    is_at_risk = any(map(_AT_RISK.fullmatch, known)) and not any(map(_GARBLED.fullmatch, known))
    for at, text in enumerate(cells):
        if text in known:
            continue
        found = [""] if "" in known and text.casefold() in MISSING else alike.get(text, [])
        if len(found) == 1:
            original[text] = found[0]
        elif found or (is_at_risk and _GARBLED.fullmatch(text)):
            problem = f"may be any of {listed(found)}" if found else "seems to be a garbled code"
            remedy = "Export it again, or open it in the spreadsheet with that column as text."
            row = int(np.argmax(columns.distinct(column)[1] == at))
            raise columns.error(row, column, problem, remedy)
    if original:
        changes = f"{listed(original, 3)} as {listed(original.values(), 3)}"
        reading.notes.append(f"In {name!r}, read {changes}, as in the first table.")
    unsure = [text for text in alike if text in known and len(alike[text]) > 1]
    if unsure and all(as_number(text) == text for text in cells):
        reading.warnings.append(f"In {name!r}, {listed(unsure)} may have lost zeros on saving.")
    now = {original.get(text, text) for text in cells}
    if len(now - {""}) > 1 and now & known <= {""}:
        reading.warnings.append(
            f"No category of {name!r} was in the first table: {listed(cells, 3)}."
        )
    categories[name] = sorted(known | now)
    return original


def _amounts(columns: Columns, types: dict[int, ColumnType]) -> np.ndarray:
    reading, positions = columns.reading, list(types)
    values = columns.grid.values[columns.grid.at[:, positions]]
    marks = set().union(*(columns.marks(c) for c in types if types[c] == "number"))
    if decimal := reading.options.decimal or (len(marks) == 1 and min(marks)):
        reading.found["decimal"] = decimal
    for (column, kind), numbers in zip(types.items(), values.T, strict=True):
        counts = columns.counts[column]
        if counts[cell.MAYBE_POINT] or counts[cell.MAYBE_COMMA]:
            _settle_thousands(columns, column, numbers, columns.marks(column) or marks)
        if kind == "date" and counts[cell.DATE]:
            _read_dates(columns, column, numbers)
        if kind != "time" and counts[cell.TIME]:
            numbers[columns.kinds[:, column] == cell.TIME] = np.nan
        if kind != "number" and not reading.options.legacy:
            numbers[np.abs(numbers) > _LAST_DAY] = np.nan
    is_wrong = ~np.isfinite(values) & (columns.kinds[:, positions] > cell.NO_VALUE)
    if is_wrong.any():
        at, row = np.argwhere(is_wrong.T)[0]
        expected = "finite number" if np.isinf(values[row, at]) else types[positions[at]]
        other = "" if reading.like else ", or name the column with --text or --show"
        remedy = f"Correct or empty the cell{other}."
        raise columns.error(row, positions[at], f"is not a {expected}", remedy)
    return values


def _settle_thousands(columns: Columns, column: int, numbers: np.ndarray, marks: set[str]) -> None:
    """Decide whether 1,234 is about one or about a thousand, from the `marks` around it."""
    reading, counts, kinds = columns.reading, columns.counts[column], columns.kinds[:, column]
    decimal = reading.options.decimal or (min(marks) if len(marks) == 1 else None)
    if decimal is None:
        # Semicolons suggest decimal commas, unless the first file had them too.
        is_plain, decimal = reading.found.get("separator") != ";", reading.remembered("decimal")
        if decimal == "." and not is_plain and reading.remembered("separator") != ";":
            decimal = None
        if decimal is None and is_plain and not counts[cell.MAYBE_COMMA]:
            decimal = "."
        reading.found["decimal"] = decimal
    if decimal is None:
        row = np.isin(kinds, (cell.MAYBE_POINT, cell.MAYBE_COMMA)).argmax()
        problem = "may have a decimal mark or a thousands mark"
        raise columns.error(int(row), column, problem, "Pass --decimal . or --decimal ,")
    if counts[grouped := cell.MAYBE_COMMA if decimal == "." else cell.MAYBE_POINT]:
        numbers[kinds == grouped] = (numbers[kinds == grouped] * 1000).round(6)


def _read_dates(columns: Columns, column: int, numbers: np.ndarray) -> None:
    reading, grid = columns.reading, columns.grid
    rows = np.flatnonzero(columns.kinds[:, column] == cell.DATE)
    # pandas is slow on all but ISO dates, and days repeat where moments do not.
    dates, codes, clock = cell.split_off_clock(grid.text.take(grid.at[rows, column]))
    parts = {i: m for i, date in enumerate(dates) if (m := re.match(cell.YEAR_LAST, date))}
    day_first = reading.options.day_first
    if day_first is None and any(int(m[1]) > 12 or m[2] == "." for m in parts.values()):
        day_first = True
    elif day_first is None:
        is_month_first = any(int(m[3]) > 12 for m in parts.values())
        day_first = False if is_month_first else reading.remembered("day_first")
    if day_first is not None:
        reading.found["day_first"] = day_first
    for code, m in parts.items():
        if day_first is None and int(m[1]) != int(m[3]):
            remedy = "Write dates like 2024-01-31, or pass --day-first or --month-first."
            problem = "may start with the day or the month"
            raise columns.error(rows[(codes == code).argmax()], column, problem, remedy)
        # pandas would apply dayfirst to 2024-03-01 too, and swaps where the other order fails.
        day, month = map(int, (m[1], m[3]) if day_first else (m[3], m[1]))
        dates[code] = f"{month}/{day}/{m.string[m.start(4) :]}" if month <= 12 else ""
    moments = pd.to_datetime(dates, format="mixed", utc=True, errors="coerce").tz_localize(None)
    numbers[rows] = cell.days_of(moments.to_numpy()[codes] + clock)
