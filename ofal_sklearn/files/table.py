"""Read a table as a data set: which column is the label, which the id, and which are features."""

import difflib
from collections import Counter

import numpy as np
import pandas as pd

from ofal_sklearn.files import roles
from ofal_sklearn.files.columns import Columns
from ofal_sklearn.files.dataset import ColumnType, Dataset
from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.fingerprints import fingerprint_table
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.header import find_table
from ofal_sklearn.files.parsing import EMPTY
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import find_name, fold

_LABEL_NAMES = ("label", "labels", "class", "target")
_TITLES = {"number": "Numbers", "date": "Dates", "time": "Times", "text": "Categories"}
_TITLES["free text"] = "Free text"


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
    X = table.columns.convert(types, bool(reading.found["keep_case"])).set_axis(features, axis=1)
    shown = [column for column in range(len(names)) if column not in (label, id_, *hidden)]

    if label is not None:
        reading.notes.append(f"Labels: the column {names[label]!r}.")
    elif like is None:
        reading.notes.append("No column is called 'label'. If one holds labels, see --label.")
    if id_ is not None:
        reading.notes.append(f"Ids: the column {names[id_]!r}, which is not a feature.")
    unused = [n for c, n in enumerate(names) if c not in types and c not in (label, id_)]
    lists = {_TITLES[kind]: [n for n in features if features[n] == kind] for kind in _TITLES}
    lists |= {"Not used": unused, "Lists and bytes, which are not read": grid.nested}
    reading.notes += [f"{title}: {listed(found)}." for title, found in lists.items() if found]

    blank = grid.blank_rows[:0] if options.legacy else grid.blank_rows
    numbers = np.arange(1, len(y) + 1) + np.searchsorted(blank, grid.rows)
    reading.found["columns"] = features
    for field, column in (("label_column", label), ("id_column", id_)):
        reading.found[field] = None if column is None else names[column]
    ids = list(map(str, numbers.tolist())) if id_ is None else grid.texts(grid.at[:, id_])
    gaps = (np.arange(1, len(blank) + 1) + np.searchsorted(grid.rows, blank)).tolist()
    hashes = fingerprint_table(X)
    return reading.dataset(X, y, ids, hashes, cells=grid.frame(shown), blank_rows=gaps)


class _Table:
    def __init__(self, reading: Reading, grid: Grid) -> None:
        if not grid.at.size:
            raise reading.error("there is no row of data", "Add rows below the column names.")
        if repeated := [name for name, count in Counter(grid.names).items() if count > 1]:
            problem = f"the header repeats the column name {listed(repeated)}"
            raise reading.error(problem, "Give every column its own name.")
        self.reading, self.options, self.like = reading, reading.options, reading.like
        self.grid, self.columns = grid, Columns(reading, grid)
        self._exact = {name: column for column, name in enumerate(grid.names)}
        self._folded = {fold(name): self._exact[name] for name in reversed(grid.names)}

    def find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._folded.get(fold(name))

    def require(self, name: str) -> int:
        if (column := self.find(name)) is not None:
            return column
        remedy = f"Choose from {listed(self.grid.names)}."
        if close := difflib.get_close_matches(name, self.grid.names, n=1):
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
        options, columns, names = self.options, self.columns, self.grid.names
        id_ = self.require(options.id_column) if options.id_column else None
        if id_ is not None and id_ in hidden:
            raise self.reading.error(f"the id {names[id_]!r} is also ignored", "Choose one.")
        as_text, forced, only_shown = (
            set(map(self.require, named)) for named in (options.text, options.feature, options.show)
        )
        free = [c for c in range(len(names)) if c != label and c != id_ and c not in hidden]
        id_like = [c for c in free if c not in as_text | forced and roles.is_id(columns, c)]
        types = {
            c: roles.type_of(columns, c, c in as_text, c in forced)
            for c in free
            if c not in id_like
            and c not in only_shown
            and columns.counts[c][EMPTY] < len(has_label)
        }
        guessed = {c: kind for c, kind in types.items() if c not in as_text and c not in forced}
        if copies := roles.copies_of_label(columns, guessed, has_label):
            self.reading.warnings.append(
                f"Left out {listed(names[c] for c in copies)}: filled where there is a label, "
                "and hardly anywhere else. To train on it all the same, pass --feature."
            )
        types = {column: types[column] for column in types if column not in copies}
        naming = [c for c in types if guessed.get(c) == "text" and roles.is_naming(columns, c)]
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
            spare = (c for c in range(len(self.grid.names)) if c not in types and c not in hidden)
            id_ = next((column for column in spare if roles.is_id(self.columns, column)), None)
        return id_, types
