"""The columns of a table, by name or position, and the one guess at each one's type."""

import difflib
import re
from collections import Counter
from functools import cache

import numpy as np
import pyarrow as pa

from ofal_sklearn.files import parsing as cell
from ofal_sklearn.files.dataset import ColumnType
from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import fold

# Up to this share, words among numbers are slips to be corrected. More of them make the column a
# category, and sooner among a few levels (2, 3, "5 or more") than among measurements.
_SLIPS_AMONG_LEVELS, _SLIPS_AMONG_MEASUREMENTS, _MAX_LEVELS = 0.01, 0.1, 20
_SAMPLED_ROWS = 50_000
_TEXT_NAME = re.compile(r"(?i)(.*[ _.-])?(text|message|title|query|comment|description|review)s?")
_PERSON_NAME = re.compile(r"(?i)(full|first|last|user)?[ _]?name|who|person|customer|author")
# Chinese, Japanese and Thai have no spaces, so a few of their characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f]{4}|[\u3040-\u9fff]{2}|[^\W\d_]{2}[^\s\u0e00-\u9fff]*")
_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d_]{1,5}|°[CF]?)")


class Columns:
    """The named columns of a grid, with the `kinds` of their cells and the `counts` of each."""

    def __init__(self, reading: Reading, grid: Grid) -> None:
        if not grid.at.size:
            raise reading.error("there is no row of data", "Add rows below the column names.")
        if repeated := [name for name, count in Counter(grid.names).items() if count > 1]:
            problem = f"the header repeats the column name {listed(repeated)}"
            raise reading.error(problem, "Give every column its own name.")
        self.reading, self.grid, self.names = reading, grid, grid.names
        self.kinds = grid.kinds[grid.at]
        self.counts = np.stack([(self.kinds == k).sum(0) for k in range(cell.WORD + 1)], 1).tolist()
        self.distinct = cache(self._distinct)
        self._exact = {name: column for column, name in enumerate(grid.names)}
        self._folded = {fold(name): self._exact[name] for name in reversed(grid.names)}

    def find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._folded.get(fold(name))

    def require(self, name: str) -> int:
        if (column := self.find(name)) is not None:
            return column
        remedy = f"Choose from {listed(self.names)}."
        if close := difflib.get_close_matches(name, self.names, n=1):
            remedy = f"Did you mean {close[0]!r}?"
        raise self.reading.error(f"there is no column {name!r}", remedy)

    def error(self, row: int, column: int, problem: str, remedy: str) -> DataFileError:
        text = self.grid.texts(self.grid.at[[row], column])[0][:60]
        place = f"row {self.grid.rows[row]}, column {self.names[column]!r}: {text!r}"
        return self.reading.error(f"{place} {problem}", remedy)

    def guess_type(self, column: int, is_text: bool, is_feature: bool) -> ColumnType:
        """A column's type in a first file. The user may have called it text, or a feature."""
        counts, declared = self.counts[column], self.grid.declared.get(self.names[column])
        n_numbers, (n_dates, n_times, n_words) = sum(counts[cell.NUMBER : -3]), counts[-3:]
        n_values = n_numbers + n_dates + n_times
        if declared not in (None, "text") and not is_text:
            return declared
        if is_text or n_words >= n_values or not self._are_slips(column, n_words, n_values):
            return "free text" if self._is_free_text(column, is_text, is_feature) else "text"
        if 2 * n_times >= n_values:
            return "time"
        if n_dates >= n_numbers:
            return "date"
        if not is_feature and self._holds_codes(column):
            warning = f"{self.names[column]!r} is stored as text. For amounts, see --feature."
            self.reading.warnings.append(warning)
            return "text"
        return "number"

    def marks(self, column: int) -> set[str]:
        """The decimal marks that its cells show."""
        counts = self.counts[column]
        return {mark for mark, kind in ((".", cell.POINT), (",", cell.COMMA)) if counts[kind]}

    def is_naming(self, column: int) -> bool:
        """Whether its cells hardly ever repeat, so that they cannot be categories."""
        return len(self.kinds) >= 30 and len(self.distinct(column)[0]) >= 0.9 * len(self.kinds)

    def words_per_cell(self, column: int) -> float:
        cells = self._sample(column)[0]
        sample = [text[:200] for text in cells[:: 1 + len(cells) // 200].tolist() if text]
        return sum(len(_WORD.findall(text)) for text in sample) / max(1, len(sample))

    def _distinct(self, column: int) -> tuple[pa.Array, np.ndarray]:
        """The different cells, and which of them each row has."""
        encoded = self.grid.text.take(self.grid.at[:, column]).dictionary_encode()
        return encoded.dictionary, np.asarray(encoded.indices)

    def _sample(self, column: int) -> tuple[pa.Array, int]:
        """The different cells in rows from all over, and how many of those rows are filled."""
        at = self.grid.at[:: 1 + len(self.kinds) // _SAMPLED_ROWS, column]
        is_all = len(at) == len(self.kinds)
        cells = self.distinct(column)[0] if is_all else self.grid.text.take(at).unique()
        return cells, int(np.count_nonzero(at))

    def _are_slips(self, column: int, n_words: int, n_values: int) -> bool:
        if n_words <= max(1, _SLIPS_AMONG_LEVELS * n_values):
            return True
        is_measured = len(self.distinct(column)[0]) > _MAX_LEVELS
        return is_measured and n_words <= _SLIPS_AMONG_MEASUREMENTS * n_values

    def _is_free_text(self, column: int, is_text: bool, is_feature: bool) -> bool:
        name, (cells, n_filled) = self.names[column], self._sample(column)
        sample = filter(None, cells[:100].tolist())
        units = {match and match[1] for match in map(_UNIT.fullmatch, sample)}
        if len(cells) > 20 and len(units) == 1 and None not in units and not is_text:
            remedy = "Move the unit to the column's name, or name the column with --text."
            raise self.error(int(self.kinds[:, column].argmax()), column, "has a unit", remedy)
        n_words = self.words_per_cell(column)
        is_varied = 2 * len(cells) > n_filled
        if n_words >= 3:
            return is_varied or len(cells) > (64 if n_words < 6 else 10)
        is_named = is_text or is_feature or bool(_TEXT_NAME.fullmatch(name))
        is_phrase = n_words >= 1.5 and len(cells) > 20 and not _PERSON_NAME.fullmatch(name)
        return is_varied and (is_phrase or (n_words >= 1 and len(cells) > 8 and is_named))

    def _holds_codes(self, column: int) -> bool:
        """Whether a file with types stores these numbers as text on purpose."""
        if self.counts[column][cell.PADDED]:
            return self.grid.has_types
        if self.names[column] not in self.grid.declared:
            return False
        # Many programs put quotes around every value in JSON.
        return not ("json" in self.reading.path.suffix.lower() and self.is_naming(column))
