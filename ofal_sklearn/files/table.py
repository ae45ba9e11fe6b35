"""Read a table as a data set: which column is the label, which the id, and which are features."""

import difflib
import re
from pathlib import Path

import pandas as pd

from ofal_sklearn.files.columns import convert_columns
from ofal_sklearn.files.dataset import ColumnType, Dataset, ReadOptions, Schema
from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.files.fingerprints import fingerprint_table
from ofal_sklearn.files.formats import Grid
from ofal_sklearn.files.header import UNNAMED_INDEX, load_table
from ofal_sklearn.files.spelling import classes_in, find_name, name_classes

_LABEL_NAMES = ("label", "labels", "class", "target")
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|key|index|row|no\.?|nr\.?|#|file([ _]?name)?|unnamed: 0)"
    rf"|.*[a-z](Id|ID)|{re.escape(UNNAMED_INDEX)}"
)
# From this many rows, text that never repeats is a name or a remark rather than a category.
_MIN_ROWS_TO_SPOT_NAMES = 30


def read_table(path: Path, options: ReadOptions, like: Schema | None) -> Dataset:
    """Read a CSV, TSV, Excel or Parquet file. `read_dataset` describes the arguments."""
    named = [options.label, options.id_column, "label", *(like.columns if like else ())]
    grid = load_table(path, options, expected=[name for name in named if name])
    cells, notes = grid.cells, list(grid.notes)

    label_column = _find_label(grid, options, like)
    if like is None:
        id_column, X, types = _choose_features(grid, options, label_column)
    else:
        id_column, X, types = _match_features(grid, options, like)
    shown = cells.drop(columns=[name for name in (label_column, id_column) if name])

    known = like.classes if like else []
    unlabelled = options.unlabelled or (like.unlabelled if like else None)
    labels = cells[label_column] if label_column else [""] * len(cells)
    y, merges = name_classes(labels, known, unlabelled)
    classes = classes_in(y, known)

    if label_column:
        notes.append(f"Labels: the column {label_column!r}.")
    elif like is None:
        notes.append("No column is called 'label'. If one holds labels, set the label option.")
    if "-1" in classes and "-1" not in known:
        notes.append("'-1' is read as a class. If it means no label, set the unlabelled option.")
    if id_column:
        notes.append(f"Ids: the column {id_column!r}, which is not a feature.")
    for column_type, title in (("number", "Numbers"), ("date", "Dates"), ("text", "Categories")):
        if names := [name for name in types if types[name] == column_type]:
            notes.append(f"{title}: {listed(names)}.")
    if unused := [name for name in shown if not find_name(name, types)]:
        notes.append(f"Not used: {listed(unused)}.")

    return Dataset(
        path=path,
        X=X,
        y=y,
        ids=list(cells[id_column]) if id_column else [str(i + 1) for i in range(len(cells))],
        fingerprints=fingerprint_table(X),
        schema=Schema("table", classes, types, label_column, id_column, unlabelled=unlabelled),
        notes=notes + merges,
        cells=shown.reset_index(drop=True),
    )


def _require_column(grid: Grid, wanted: str) -> str:
    names = list(grid.cells.columns)
    if found := find_name(wanted, names):
        return found
    close = difflib.get_close_matches(wanted, names, n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from {listed(names)}."
    raise DataFileError(grid.path, f"there is no column {wanted!r}", remedy)


def _find_label(grid: Grid, options: ReadOptions, like: Schema | None) -> str | None:
    if options.label is not None:
        return _require_column(grid, options.label)
    candidates = [like.label_column or "label"] if like else _LABEL_NAMES
    taken = [*options.ignore, *options.text, *(like.columns if like else ())]
    matches = (find_name(name, grid.cells) for name in candidates if not find_name(name, taken))
    return next(filter(None, matches), None)


def _choose_features(
    grid: Grid, options: ReadOptions, label_column: str | None
) -> tuple[str | None, pd.DataFrame, dict[str, ColumnType]]:
    cells = grid.cells
    id_column = _require_column(grid, options.id_column) if options.id_column else None
    ignored = {_require_column(grid, name) for name in options.ignore}
    as_text = {_require_column(grid, name) for name in options.text}
    names = [name for name in cells if name not in {label_column, id_column, *ignored}]

    id_like = [name for name in names if name not in as_text and _is_id(cells[name])]
    wanted: dict[str, ColumnType | None] = {
        name: "text" if name in as_text else None
        for name in names
        if name not in id_like and (cells[name] != "").any()
    }
    X, types = convert_columns(grid, wanted, options)
    never_repeating = [
        name
        for name in types
        if types[name] == "text"
        and name not in as_text
        and len(X) >= _MIN_ROWS_TO_SPOT_NAMES
        and cells[name].is_unique
    ]
    types = {name: types[name] for name in types if name not in never_repeating}
    if not types:
        raise DataFileError(
            grid.path,
            f"no column among {listed(cells.columns)} can be a feature",
            "Add columns of numbers or categories that describe each row, or name a column of "
            "free text in the text option.",
        )
    id_column = id_column or find_name("id", id_like) or next(iter(id_like + never_repeating), None)
    return id_column, X[list(types)], types


def _is_id(column: pd.Series) -> bool:
    if column.name.casefold() == "id":
        return True
    # A store_id that repeats describes its rows; it does not name them.
    return bool(_ID_NAME.fullmatch(column.name)) and column.is_unique


def _match_features(
    grid: Grid, options: ReadOptions, like: Schema
) -> tuple[str | None, pd.DataFrame, dict[str, ColumnType]]:
    columns = list(grid.cells.columns)
    found = {name: find_name(name, columns) or "" for name in like.columns}
    if missing := [name for name in found if not found[name]]:
        raise DataFileError(
            grid.path,
            f"the header lacks {listed(missing)}, which the first table had",
            "Add or rename columns to match it.",
        )
    X, _ = convert_columns(grid, {found[name]: like.columns[name] for name in found}, options)
    X = X[list(found.values())].set_axis(list(found), axis=1)
    if options.id_column:
        return _require_column(grid, options.id_column), X, like.columns
    spare = [name for name in columns if name not in found.values()]
    id_like = (name for name in spare if _is_id(grid.cells[name]))
    return find_name(like.id_column or "id", spare) or next(id_like, None), X, like.columns
