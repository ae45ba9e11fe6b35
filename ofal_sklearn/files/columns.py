"""Give the columns of a table their types, and their cells the values of those types."""

import re
from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from ofal_sklearn.files import parsing as cell
from ofal_sklearn.files.dataset import ColumnType
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import fold, tidy

# Up to this share, words among numbers are slips to be corrected. More of them make the column a
# category, and sooner among a few levels (2, 3, "5 or more") than among measurements.
_SLIPS_AMONG_LEVELS, _SLIPS_AMONG_MEASUREMENTS, _MAX_LEVELS = 0.01, 0.1, 20
# The year 10,000. A larger number, such as 20240301 or a Unix time, is no count of days.
_LAST_DAY = 2_958_466


class Columns:
    """The columns of a grid, by position."""

    def __init__(self, reading: Reading, grid: Grid) -> None:
        self.reading, self.grid, self.kinds = reading, grid, grid.kinds[grid.at]
        self.counts = np.stack([(self.kinds == k).sum(0) for k in range(cell.WORD + 1)], 1).tolist()
        self.distinct = cache(self._distinct)

    def _distinct(self, column: int) -> tuple[list[str], np.ndarray]:
        """The different cells, and which of them each row has."""
        encoded = self.grid.text.take(self.grid.at[:, column]).dictionary_encode()
        cells = encoded.dictionary.to_numpy(zero_copy_only=False).tolist()
        return cells, np.asarray(encoded.indices)

    def apparent_type(self, column: int) -> ColumnType:
        """The type that most cells have, taking any words for categories."""
        counts = self.counts[column]
        n_numbers, (n_dates, n_times, n_words) = sum(counts[cell.NUMBER : -3]), counts[-3:]
        n_values = n_numbers + n_dates + n_times
        if n_words >= n_values:
            return "text"
        if n_words > max(1, _SLIPS_AMONG_LEVELS * n_values) and (
            n_words > _SLIPS_AMONG_MEASUREMENTS * n_values
            or len(self.distinct(column)[0]) <= _MAX_LEVELS
        ):
            return "text"
        return "time" if 2 * n_times >= n_values else "date" if n_dates >= n_numbers else "number"

    def convert(self, types: Mapping[int, ColumnType], keep_case: bool) -> pd.DataFrame:
        """The columns of `types` as features, named by position."""
        amounts = [column for column in types if "text" not in types[column]]
        values = self.grid.values[self.grid.at[:, amounts]]
        marks = set().union(*(self._marks(c) for c in amounts if types[c] == "number"))
        if decimal := self.reading.options.decimal or (len(marks) == 1 and min(marks)):
            self.reading.found["decimal"] = decimal
        for column, numbers in zip(amounts, values.T, strict=True):
            counts, kind = self.counts[column], types[column]
            if counts[cell.MAYBE_POINT] or counts[cell.MAYBE_COMMA]:
                self._settle_thousands(column, numbers, marks)
            if kind == "date" and counts[cell.DATE]:
                self._read_dates(column, numbers)
            if kind != "time" and counts[cell.TIME]:
                numbers[self.kinds[:, column] == cell.TIME] = np.nan
            if kind != "number" and not self.reading.options.legacy:
                numbers[np.abs(numbers) > _LAST_DAY] = np.nan
        is_wrong = ~np.isfinite(values) & (self.kinds[:, amounts] > cell.NO_VALUE)
        for at, row in np.argwhere(is_wrong.T)[:1]:
            expected = "finite number" if np.isinf(values[row, at]) else types[amounts[at]]
            other = "" if self.reading.like else ", or name the column with --text or --show"
            remedy = f"Correct or empty the cell{other}."
            raise self.error(row, amounts[at], f"is not a {expected}", remedy)

        texts = [column for column in types if "text" in types[column]]
        words = np.empty((len(values), len(texts)), dtype=object)
        for at, column in enumerate(texts):
            (cells, codes), is_free = self.distinct(column), types[column] == "free text"
            spelled = map(tidy if is_free or keep_case else fold, cells)
            empty = "" if is_free else np.nan
            words[:, at] = np.array([text or empty for text in spelled], dtype=object)[codes]
        parts = [pd.DataFrame(values, None, amounts), pd.DataFrame(words, None, texts, object)]
        return pd.concat([part for part in parts if part.size], axis=1)[list(types)]

    def error(self, row: int, column: int, problem: str, remedy: str) -> DataFileError:
        text = self.grid.texts(self.grid.at[[row], column])[0][:60]
        place = f"row {self.grid.rows[row]}, column {self.grid.names[column]!r}: {text!r}"
        return self.reading.error(f"{place} {problem}", remedy)

    def _marks(self, column: int) -> set[str]:
        counts = self.counts[column]
        return {mark for mark, kind in ((".", cell.POINT), (",", cell.COMMA)) if counts[kind]}

    def _settle_thousands(self, column: int, numbers: np.ndarray, table_marks: set[str]) -> None:
        """Decide whether 1,234 is about one or about a thousand, from the cells around it."""
        reading, marks = self.reading, self._marks(column) or table_marks
        decimal = reading.options.decimal or (min(marks) if len(marks) == 1 else None)
        if decimal is None:
            # Semicolons suggest decimal commas, unless the first file had them too.
            is_plain, decimal = reading.found.get("separator") != ";", reading.remembered("decimal")
            if decimal == "." and not is_plain and reading.remembered("separator") != ";":
                decimal = None
            if decimal is None and is_plain and not self.counts[column][cell.MAYBE_COMMA]:
                decimal = "."
            reading.found["decimal"] = decimal
        kinds = self.kinds[:, column]
        if decimal is None:
            row = np.isin(kinds, (cell.MAYBE_POINT, cell.MAYBE_COMMA)).argmax()
            problem = "may have a decimal mark or a thousands mark"
            raise self.error(int(row), column, problem, "Pass --decimal . or --decimal ,")
        if self.counts[column][grouped := cell.MAYBE_COMMA if decimal == "." else cell.MAYBE_POINT]:
            numbers[kinds == grouped] = (numbers[kinds == grouped] * 1000).round(6)

    def _read_dates(self, column: int, numbers: np.ndarray) -> None:
        rows = np.flatnonzero(self.kinds[:, column] == cell.DATE)
        # pandas is slow on all but ISO dates, and days repeat where moments do not.
        dates, codes, clock = cell.split_off_clock(self.grid.text.take(self.grid.at[rows, column]))
        parts = {i: m for i, date in enumerate(dates) if (m := re.match(cell.YEAR_LAST, date))}
        day_first = self.reading.options.day_first
        if day_first is None and any(int(m[1]) > 12 or m[2] == "." for m in parts.values()):
            day_first = True
        elif day_first is None:
            is_month_first = any(int(m[3]) > 12 for m in parts.values())
            day_first = False if is_month_first else self.reading.remembered("day_first")
        if day_first is not None:
            self.reading.found["day_first"] = day_first
        for code, m in parts.items():
            if day_first is None and int(m[1]) != int(m[3]):
                remedy = "Write dates like 2024-01-31, or pass --day-first or --month-first."
                problem = "may start with the day or the month"
                raise self.error(rows[(codes == code).argmax()], column, problem, remedy)
            # pandas would apply dayfirst to 2024-03-01 too, and swaps where the other order fails.
            day, month = map(int, (m[1], m[3]) if day_first else (m[3], m[1]))
            dates[code] = f"{month}/{day}/{m.string[m.start(4) :]}" if month <= 12 else ""
        moments = pd.to_datetime(dates, format="mixed", utc=True, errors="coerce").tz_localize(None)
        numbers[rows] = cell.days_of(moments.to_numpy()[codes] + clock)
