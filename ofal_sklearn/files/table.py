"""Read a table as a data set: which column is the label, which the id, and which are features."""

import difflib
import re
from collections import Counter

import numpy as np
import pandas as pd

from ofal_sklearn.files.columns import Columns
from ofal_sklearn.files.dataset import ColumnType, Dataset
from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.fingerprints import fingerprint_table
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.header import UNNAMED_INDEX, find_table
from ofal_sklearn.files.parsing import EMPTY, NO_VALUE, PADDED
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import find_name, fold

_LABEL_NAMES = ("label", "labels", "class", "target")
_TITLES = {"number": "Numbers", "date": "Dates", "time": "Times", "text": "Categories"}
_TITLES["free text"] = "Free text"
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|key|index|row|no\.?|nr\.?|#|file([ _]?name)?|unnamed: 0)"
    rf"|.*[a-z](Id|ID)|{re.escape(UNNAMED_INDEX)}"
)
_TEXT_NAME = re.compile(r"(?i)(.*[ _.-])?(text|message|title|query|comment|description|review)s?")
_PERSON_NAME = re.compile(r"(?i)(full|first|last|user)?[ _]?name|who|person|customer|author")
# Chinese, Japanese and Thai have no spaces, so a few of their characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f]{4}|[\u3040-\u9fff]{2}|[^\W\d_]{2}[^\s\u0e00-\u9fff]*")
_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d_]{1,5}|°[CF]?)")


def read_table(reading: Reading, grid: Grid | None = None) -> Dataset:
    """Read the table at the reading's path, or one that is loaded already."""
    options, like = reading.options, reading.like
    expected = [options.label, options.id_column, "label", *options.text]
    expected += like.columns if like else ()
    table = _Table(reading, grid or find_table(reading, list(filter(None, expected))))
    grid, names, label = table.grid, table.grid.names, table.find_label()
    y = reading.read_labels([""] * len(grid.at) if label is None else grid.texts(grid.at[:, label]))
    hidden = set(map(table.find if like else table.require, reading.ignored()))
    id_, types = table.match(hidden) if like else table.choose(label, hidden, pd.notna(y))
    features = like.columns if like else {names[column]: types[column] for column in types}
    X = table.convert(types, bool(reading.found["keep_case"])).set_axis(features, axis=1)
    shown = [column for column in range(len(names)) if column not in (label, id_, *hidden)]

    reading.name_roles("column", *(None if at is None else names[at] for at in (label, id_)))
    unused = [n for c, n in enumerate(names) if c not in types and c not in (label, id_)]
    lists = {_TITLES[kind]: [n for n in features if features[n] == kind] for kind in _TITLES}
    lists |= {"Not used": unused, "Lists and bytes, which are not read": grid.nested}
    reading.notes += [f"{title}: {listed(found)}." for title, found in lists.items() if found]

    blank = grid.blank_rows[:0] if options.legacy else grid.blank_rows
    numbers = np.arange(1, len(y) + 1) + np.searchsorted(blank, grid.rows)
    reading.found["columns"] = features
    ids = list(map(str, numbers.tolist())) if id_ is None else grid.texts(grid.at[:, id_])
    gaps = (np.arange(1, len(blank) + 1) + np.searchsorted(grid.rows, blank)).tolist()
    hashes = fingerprint_table(X)
    return reading.dataset(X, y, ids, hashes, cells=grid.frame(shown), blank_rows=gaps)


class _Table(Columns):
    """The columns by name, and the role of each."""

    def __init__(self, reading: Reading, grid: Grid) -> None:
        if not grid.at.size:
            raise reading.error("there is no row of data", "Add rows below the column names.")
        if repeated := [name for name, count in Counter(grid.names).items() if count > 1]:
            problem = f"the header repeats the column name {listed(repeated)}"
            raise reading.error(problem, "Give every column its own name.")
        super().__init__(reading, grid)
        self.names, self.options, self.like = grid.names, reading.options, reading.like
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

    def find_label(self) -> int | None:
        options, like = self.options, self.like
        taken = [*self.reading.ignored(), *options.show, *options.feature, *options.text]
        taken += like.columns if like else ()
        usual = [like.label_column or "label"] if like else _LABEL_NAMES
        for name in [options.label] if options.label else usual:
            if find_name(name, self.grid.nested) and not find_name(name, taken):
                problem = f"the column {name!r} holds several labels a row, or bytes"
                raise self.reading.error(problem, "Keep one class for each row.")
            if options.label or (self.find(name) is not None and not find_name(name, taken)):
                return self.require(name)
        return None

    def choose(
        self, label: int | None, hidden: set[int | None], has_label: np.ndarray
    ) -> tuple[int | None, dict[int, ColumnType]]:
        """The id and the features of a first table."""
        options, names = self.options, self.names
        id_ = self.require(options.id_column) if options.id_column else None
        if id_ is not None and id_ in hidden:
            raise self.reading.error(f"the id {names[id_]!r} is also ignored", "Choose one.")
        as_text, forced, only_shown = (
            set(map(self.require, named)) for named in (options.text, options.feature, options.show)
        )
        free = [c for c in range(len(names)) if c != label and c != id_ and c not in hidden]
        id_like = [c for c in free if c not in as_text | forced and self._is_id(c)]
        filled = {c for c in free if self.counts[c][EMPTY] < len(has_label)}
        usable = sorted(filled - only_shown - set(id_like))
        types = {c: self._type_of(c, c in as_text, c in forced) for c in usable}
        guessed = {c: kind for c, kind in types.items() if c not in as_text and c not in forced}
        if copies := [c for c in self._copies_of_label(types, has_label) if c in guessed]:
            self.reading.warnings.append(
                f"Left out {listed(names[c] for c in copies)}: filled where there is a label, "
                "and hardly anywhere else. To train on it all the same, pass --feature."
            )
        types = {column: types[column] for column in types if column not in copies}
        naming = [c for c in types if guessed.get(c) == "text" and self._is_naming(c)]
        if len(naming) == len(types):  # surnames or addresses are then what is to be classified
            types, naming = dict.fromkeys(naming, "free text"), []
        if not types:
            problem = f"no column among {listed(names)} can be a feature"
            raise self.reading.error(problem, "Add one that describes each row, or see --feature.")
        candidates = sorted(id_like, key=lambda column: fold(names[column]) != "id") + naming
        types = {column: types[column] for column in types if column not in naming}
        return next(iter(candidates), None) if id_ is None else id_, types

    def match(self, hidden: set[int | None]) -> tuple[int | None, dict[int, ColumnType]]:
        """The id and the features of a table that must be like the first."""
        assert self.like is not None
        if missing := [name for name in self.like.columns if self.find(name) is None]:
            problem = f"the header lacks {listed(missing)}, which the first table had"
            raise self.reading.error(problem, "Add or rename columns to match it.")
        types = {self.require(name): kind for name, kind in self.like.columns.items()}
        if self.options.id_column:
            return self.require(self.options.id_column), types
        id_ = self.find(self.like.id_column) if self.like.id_column else None
        if id_ is None and not self.options.legacy:
            spare = (c for c in range(len(self.names)) if c not in types and c not in hidden)
            id_ = next(filter(self._is_id, spare), None)
        return id_, types

    def _is_id(self, column: int) -> bool:
        """Whether it is named like an id. A store_id that keeps repeating is a feature."""
        name = self.names[column]
        if name.casefold() == "id" or not _ID_NAME.fullmatch(name):
            return name.casefold() == "id"
        return len(self.distinct(column)[0]) >= 0.75 * len(self.kinds) and self._words(column) < 4

    def _type_of(self, column: int, is_text: bool, is_feature: bool) -> ColumnType:
        """A column's type in a first file. The user may have called it text, or a feature."""
        name = self.names[column]
        declared = self.grid.declared.get(name)
        if declared not in (None, "text") and not is_text:
            return declared
        kind = "text" if is_text else self.apparent_type(column)
        if kind == "number" and not is_feature and self._holds_codes(column):
            self.reading.warnings.append(f"{name!r} is stored as text. For amounts, see --feature.")
            return "text"
        if kind != "text":
            return kind
        cells = self.distinct(column)[0]
        units = {match and match[1] for match in map(_UNIT.fullmatch, filter(None, cells[:100]))}
        if len(cells) > 20 and len(units) == 1 and None not in units and not is_text:
            remedy = "Move the unit to the column's name, or name the column with --text."
            raise self.error(int(self.kinds[:, column].argmax()), column, "has a unit", remedy)
        n_words = self._words(column)
        is_varied = 2 * len(cells) > len(self.kinds) - self.counts[column][EMPTY]
        if n_words >= 3:
            is_free = is_varied or len(cells) > (64 if n_words < 6 else 10)
        else:
            is_named = is_text or is_feature or _TEXT_NAME.fullmatch(name)
            is_phrase = n_words >= 1.5 and len(cells) > 20 and not _PERSON_NAME.fullmatch(name)
            is_word = n_words >= 1 and len(cells) > 8 and bool(is_named)
            is_free = is_varied and (is_phrase or is_word)
        return "free text" if is_free else "text"

    def _holds_codes(self, column: int) -> bool:
        """Whether a file with types stores these numbers as text on purpose."""
        is_declared = self.names[column] in self.grid.declared
        if self.counts[column][PADDED]:
            return is_declared or "sheet" in self.reading.found
        # Many programs put quotes around every value in JSON.
        return is_declared and not ("json" in self.reading.path.suffix and self._is_naming(column))

    def _is_naming(self, column: int) -> bool:
        """Whether its cells hardly ever repeat, so that they cannot be categories."""
        return len(self.kinds) >= 30 and len(self.distinct(column)[0]) >= 0.9 * len(self.kinds)

    def _words(self, column: int) -> float:
        cells = self.distinct(column)[0]
        sample = [text[:200] for text in cells[:: 1 + len(cells) // 200] if text]
        return sum(len(_WORD.findall(text)) for text in sample) / max(1, len(sample))

    def _copies_of_label(self, types: dict[int, ColumnType], has: np.ndarray) -> list[int]:
        """Columns that are filled only beside a label. A model would lean on them."""
        positions = list(types)
        is_empty = self.kinds[:, positions] <= NO_VALUE
        rest = ~has & ~is_empty.all(axis=1)  # rows that hold nothing but an id tell nothing
        if (n_rest := rest.sum()) < 3 or has.sum() < 2:
            return []
        empty_with, empty_without = is_empty[has].mean(axis=0), is_empty[rest].mean(axis=0)
        # Either no unlabelled row is filled, which is not chance, or few are.
        is_copy = (empty_without == 1) & (empty_with**n_rest < 1e-3)
        is_copy |= (empty_without >= 0.75) & (empty_with <= 0.1) & (has.sum() >= 5)
        if n_rest >= 10:  # one placeholder, such as 0, may stand for the empty cell
            values = self.grid.values[self.grid.at[:, positions]]
            for at in (at for at, column in enumerate(positions) if types[column] != "number"):
                values[:, at] = self.distinct(positions[at])[1]
            is_usual = values == values[rest.argmax()]
            most = min(0.6, 1e-3 ** (1 / n_rest))
            is_copy |= is_usual[rest].all(axis=0) & (is_usual[has].mean(axis=0) <= most)
        return [column for column, found in zip(positions, is_copy, strict=True) if found]
