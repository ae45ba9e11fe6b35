"""Read a table as a data set: which column is the label, which the id, and which are features."""

import re

import numpy as np
import pandas as pd

from ofal_sklearn.files.columns import Columns
from ofal_sklearn.files.dataset import ColumnType, Dataset, Schema
from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.fingerprints import fingerprint_table
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.header import UNNAMED_INDEX, load_table
from ofal_sklearn.files.parsing import EMPTY, NO_VALUE
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import find_name, fold
from ofal_sklearn.files.values import features_of

#: The position of the id column, and the features by name.
_Roles = tuple[int | None, dict[str, ColumnType]]

_LABEL_NAMES = ("label", "labels", "class", "target")
_TITLES = {"number": "Numbers", "date": "Dates", "time": "Times", "text": "Categories"}
_TITLES["free text"] = "Free text"
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|key|index|row|no\.?|nr\.?|#|file([ _]?name)?|unnamed: 0)"
    rf"|.*[a-z](Id|ID)|{re.escape(UNNAMED_INDEX)}"
)


def read_table(reading: Reading, grid: Grid | None = None) -> Dataset:
    """Read the table at the reading's path, or one that is loaded already."""
    options, like = reading.options, reading.like
    expected = [options.label, options.id_column, "label", *options.text]
    grid = grid or load_table(reading, [*expected, *(like.columns if like else ())])
    columns, names = Columns(reading, grid), grid.names
    label = _find_label(columns)
    y = reading.read_labels([""] * len(grid.at) if label is None else grid.texts(grid.at[:, label]))
    hidden = set(map(columns.find if like else columns.require, reading.ignored()))
    id_, types = _match(columns, like, hidden) if like else _choose(columns, label, hidden, y)
    X = features_of(columns, types)
    reading.found["columns"] = types

    reading.name_roles("column", *(None if at is None else names[at] for at in (label, id_)))
    used = {label, id_, *map(columns.find, types)}
    unused = [name for column, name in enumerate(names) if column not in used]
    lists = {_TITLES[kind]: [name for name in types if types[name] == kind] for kind in _TITLES}
    lists |= {"Not used": unused, "Lists and bytes, which are not read": grid.nested}
    reading.notes += [f"{title}: {listed(found)}." for title, found in lists.items() if found]

    blank = grid.blank_rows[:0] if options.legacy else grid.blank_rows
    numbers = np.arange(1, len(y) + 1) + np.searchsorted(blank, grid.rows)
    ids = list(map(str, numbers.tolist())) if id_ is None else grid.texts(grid.at[:, id_])
    gaps = (np.arange(1, len(blank) + 1) + np.searchsorted(grid.rows, blank)).tolist()
    cells = grid.frame(sorted(set(range(len(names))) - {label, id_, *hidden}))
    return reading.dataset(X, y, ids, fingerprint_table(X), cells=cells, blank_rows=gaps)


def _find_label(columns: Columns) -> int | None:
    options, like = columns.reading.options, columns.reading.like
    taken = [*columns.reading.ignored(), *options.show, *options.feature, *options.text]
    taken += like.columns if like else ()
    usual = [like.label_column or "label"] if like else _LABEL_NAMES
    for name in [options.label] if options.label else usual:
        if find_name(name, columns.grid.nested) and not find_name(name, taken):
            problem = f"the column {name!r} holds several labels a row, or bytes"
            raise columns.reading.error(problem, "Keep one class for each row.")
        if options.label or (columns.find(name) is not None and not find_name(name, taken)):
            return columns.require(name)
    return None


def _choose(columns: Columns, label: int | None, hidden: set[int | None], y: np.ndarray) -> _Roles:
    """The id and the features of a first table."""
    options, names = columns.reading.options, columns.names
    id_ = columns.require(options.id_column) if options.id_column else None
    if id_ is not None and id_ in hidden:
        raise columns.reading.error(f"the id {names[id_]!r} is also ignored", "Choose one.")
    as_text, forced, only_shown = (
        set(map(columns.require, named)) for named in (options.text, options.feature, options.show)
    )
    free = [c for c in range(len(names)) if c != label and c != id_ and c not in hidden]
    id_like = [c for c in free if c not in as_text | forced and _is_id(columns, c)]
    filled = {c for c in free if columns.counts[c][EMPTY] < len(y)}
    usable = sorted(filled - only_shown - set(id_like))
    types = {c: columns.guess_type(c, c in as_text, c in forced) for c in usable}
    guessed = {c: kind for c, kind in types.items() if c not in as_text and c not in forced}
    if copies := [c for c in _copies_of_label(columns, types, pd.notna(y)) if c in guessed]:
        columns.reading.warnings.append(
            f"Left out {listed(names[c] for c in copies)}: filled where there is a label, "
            "and hardly anywhere else. To train on it all the same, pass --feature."
        )
    types = {column: types[column] for column in types if column not in copies}
    naming = [c for c in types if guessed.get(c) == "text" and columns.is_naming(c)]
    if len(naming) == len(types):  # surnames or addresses are then what is to be classified
        types, naming = dict.fromkeys(naming, "free text"), []
    if not types:
        problem = f"no column among {listed(names)} can be a feature"
        raise columns.reading.error(problem, "Add one that describes each row, or see --feature.")
    candidates = sorted(id_like, key=lambda column: fold(names[column]) != "id") + naming
    id_ = next(iter(candidates), None) if id_ is None else id_
    return id_, {names[column]: types[column] for column in types if column not in naming}


def _match(columns: Columns, like: Schema, hidden: set[int | None]) -> _Roles:
    """The id and the features of a table that must be like the first."""
    options = columns.reading.options
    if missing := [name for name in like.columns if columns.find(name) is None]:
        problem = f"the header lacks {listed(missing)}, which the first table had"
        raise columns.reading.error(problem, "Add or rename columns to match it.")
    if options.id_column:
        return columns.require(options.id_column), like.columns
    id_ = columns.find(like.id_column) if like.id_column else None
    if id_ is None and not options.legacy:
        spare = set(range(len(columns.names))) - {*hidden, *map(columns.find, like.columns)}
        id_ = next((column for column in sorted(spare) if _is_id(columns, column)), None)
    return id_, like.columns


def _is_id(columns: Columns, column: int) -> bool:
    """Whether it is named like an id. A store_id that keeps repeating is a feature."""
    name = columns.names[column]
    if name.casefold() == "id" or not _ID_NAME.fullmatch(name):
        return name.casefold() == "id"
    is_varied = len(columns.distinct(column)[0]) >= 0.75 * len(columns.kinds)
    return is_varied and columns.words_per_cell(column) < 4


def _copies_of_label(columns: Columns, types: dict[int, ColumnType], has: np.ndarray) -> list[int]:
    """Columns that are filled only beside a label. A model would lean on them."""
    positions = list(types)
    is_empty = columns.kinds[:, positions] <= NO_VALUE
    rest = ~has & ~is_empty.all(axis=1)  # rows that hold nothing but an id tell nothing
    if (n_rest := rest.sum()) < 3 or has.sum() < 2:
        return []
    empty_with, empty_without = is_empty[has].mean(axis=0), is_empty[rest].mean(axis=0)
    # Either no unlabelled row is filled, which is not chance, or few are.
    is_copy = (empty_without == 1) & (empty_with**n_rest < 1e-3)
    is_copy |= (empty_without >= 0.75) & (empty_with <= 0.1) & (has.sum() >= 5)
    if n_rest >= 10:  # one placeholder, such as 0, may stand for the empty cell
        values = columns.grid.values[columns.grid.at[:, positions]]
        for at in (at for at, column in enumerate(positions) if types[column] != "number"):
            values[:, at] = columns.distinct(positions[at])[1]
        is_usual = values == values[rest.argmax()]
        most = min(0.6, 1e-3 ** (1 / n_rest))
        is_copy |= is_usual[rest].all(axis=0) & (is_usual[has].mean(axis=0) <= most)
    return [column for column, found in zip(positions, is_copy, strict=True) if found]
