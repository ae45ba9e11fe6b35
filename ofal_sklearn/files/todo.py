"""The to-do file: rows go out to be labelled in a spreadsheet, and the answers come back."""

import glob
import os
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ofal_sklearn.files.dataset import FRAME, Dataset, ReadOptions, Schema
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.formats import load_frame
from ofal_sklearn.files.grid import Grid
from ofal_sklearn.files.header import load_table
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import CANNOT_TELL, find_name, fold, name_classes, tidy

ID, LABEL, ROW_KEY, PROJECT = "id", "label", "ofal_row", "ofal_project"
OWN_COLUMNS = (ID, LABEL, ROW_KEY, PROJECT)

_MAX_CONTEXT_COLUMNS = 200
_FILLERS, _FILLERS_OR_CLASSES = {"nan", "NaN", "<NA>", "#N/A"}, {"NA", "NULL"}
# Keys start with a word, so that no spreadsheet reformats them as a number or a date. The row's
# key is followed by its checksum and by that of the id. Format 1 had a position and a fingerprint.
_ROW_KEY = re.compile(r"row-([1-9][0-9]{0,17})-([0-9a-f]+)(?:-([0-9a-f]+))?")
# What a spreadsheet makes of an id that it takes for a long number or a date.
_REFORMATTED = re.compile(
    r"[\d\W]*(e\+|[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?[\d\W]*"
)


@dataclass(frozen=True)
class Answers:
    """What a to-do file says."""

    lines: dict[int, tuple[str, str]]  # by a row's key: its class or "?", and the query that asked
    notes: list[str]  # on how the file was read


def todo_table(
    dataset: Dataset,
    rows: Iterable[int],
    project_id: str,
    keys: Iterable[int] | None = None,
    query: str = "0",
) -> pd.DataFrame:
    """Lay out the to-do file for the positions `rows`, as a table of text indexed by them.

    Its columns are ``id``, an empty ``label``, up to 200 of the row's own cells, and
    ``ofal_row`` and ``ofal_project``, which tie each answer to its row, project and query.
    The project knows the rows by their `keys`, by default their numbers from 1. `project_id` and
    `query` are letters and digits; `query` tells apart files that ask about the same rows.
    """
    rows = [int(row) for row in rows]
    table = {ID: [dataset.ids[row] for row in rows], LABEL: [""] * len(rows)}
    for name, cells in _context(dataset, rows).items():
        while fold(name) in OWN_COLUMNS or name in table:
            name += " (data)"
        table[name] = list(cells)
    keys = [row + 1 for row in rows] if keys is None else keys
    table[ROW_KEY] = [
        f"row-{key}-{_checksum(str(key))}-{_checksum(name)}"
        for key, name in zip(keys, table[ID], strict=True)
    ]
    table[PROJECT] = [f"project-{project_id}-{query}"] * len(rows)
    return pd.DataFrame(table, index=rows, dtype=object)


def read_answers(
    todo: Any,
    project_id: str,
    find_rows: Callable[[list[int], list[str], list[str]], pd.DataFrame],
    like: Schema,
    encoding: str | None = None,
) -> Answers:
    """Read a to-do file or frame, whole or half filled, re-sorted, or saved by a spreadsheet.

    `find_rows` gives, by key, the ``id`` and ``fingerprint`` of at least those rows that have one
    of some keys, ids or fingerprints.
    Answers are brought to the spelling of the classes in `like`. Refuses another project's file,
    a line whose key or id was changed, and two classes for one row.
    """
    reading = Reading(todo if isinstance(todo, Path) else FRAME, ReadOptions(encoding=encoding))
    grid = load_table(reading, [ROW_KEY]) if reading.path is todo else load_frame(reading, todo)
    if missing := [name for name in (LABEL, ROW_KEY, PROJECT) if not find_name(name, grid.names)]:
        remedy = "Fill in the file that the query wrote, and keep those columns."
        raise reading.error(f"the header lacks {listed(missing)}", remedy)
    ids, labels, row_keys, projects = (_cells_of(grid, name) for name in OWN_COLUMNS)
    parts = [one.groups() for key in row_keys if (one := _ROW_KEY.fullmatch(key.lower()))]
    rows = find_rows([int(one[0]) for one in parts], ids, [one[1] for one in parts if not one[2]])
    marker = _marker(reading, labels, like)
    names, notes = name_classes(labels, like.classes, marker, like.keep_case)
    lines: dict[int, tuple[str, str]] = {}
    for at, (line, name) in enumerate(zip(grid.rows, names, strict=True)):
        project, _, query = fold(projects[at]).removeprefix("project-").partition("-")
        if project != project_id:
            problem = f"row {line} " + ("is from another project" if project else "has no project")
            raise reading.error(problem, "Teach only rows that a query of this project wrote.")
        if name is None and tidy(labels[at]) != CANNOT_TELL:
            continue
        key = _locate(reading, line, row_keys[at], ids[at], rows)
        earlier = lines.get(key, (CANNOT_TELL,))[0]
        if earlier == CANNOT_TELL:
            lines[key] = name or CANNOT_TELL, query
        elif name not in (None, earlier):
            problem = f"row {line} says {name!r} where an earlier copy of it says {earlier!r}"
            raise reading.error(problem, "Keep one of the two.")
    if (n_empty := len(set(row_keys)) - len(lines)) > 0:
        notes.append(f"Left empty: {counted(n_empty, 'row')}.")
    return Answers(lines, reading.notes + notes)


def no_answers_in(path: Path) -> DataFileError:
    """The error for a file that is still empty, most likely because a browser saved a copy."""
    downloads = Path.home() / "Downloads"
    copies = [
        copy
        for copy in downloads.glob(f"{glob.escape(path.stem)}*.csv")
        if copy.stat().st_mtime > path.stat().st_mtime
    ]
    place = max(
        copies, key=os.path.getmtime, default=f"your browser's download folder ({downloads})"
    )
    return DataFileError(
        path,
        "no label is filled in",
        f"If you labelled on the page, it saved the answers to {place}: teach that file. If you "
        "labelled in a spreadsheet, save it first.",
    )


def _context(dataset: Dataset, rows: list[int]) -> pd.DataFrame:
    if dataset.cells is not None:
        return dataset.cells.loc[rows].iloc[:, :_MAX_CONTEXT_COLUMNS]
    if dataset.schema.kind == "array" and dataset.X.ndim == 2:
        return pd.DataFrame(dataset.X[rows, :_MAX_CONTEXT_COLUMNS].astype(str)).add_prefix("x")
    return pd.DataFrame()


def _cells_of(grid: Grid, name: str) -> list[str]:
    found = find_name(name, grid.names)
    return grid.texts(grid.at[:, grid.names.index(found)]) if found else [""] * len(grid.at)


def _marker(reading: Reading, typed: list[str], like: Schema) -> str | None:
    """What stands for "no label". R and pandas write words into every cell that was left empty."""
    unknown = [label for label in dict.fromkeys(typed) if not find_name(label, like.classes)]
    if like.unlabelled and find_name(like.unlabelled, unknown):
        return like.unlabelled
    words = [] if "" in unknown else unknown
    unsure = [word for word in words if word in _FILLERS_OR_CLASSES]
    if unsure and like.classes and like.unlabelled != CANNOT_TELL:
        raise reading.error(
            f"the label {unsure[0]!r} may be a new class or mean no label",
            "Empty those cells. If it is a class, first give it to a row with --set ID=LABEL.",
        )
    return next((word for word in words if word in _FILLERS), None)


def _plain(name: str) -> str:
    return fold(name).lstrip("+0")


def _checksum(name: str) -> str:
    return f"{zlib.crc32(_plain(name).encode(errors='replace')):08x}"


def _locate(reading: Reading, line: int, row_key: str, typed_id: str, rows: pd.DataFrame) -> int:
    """The key of the row that a line answers."""
    match = _ROW_KEY.fullmatch(row_key.strip().lower())
    number, checksum, id_checksum = match.groups() if match else ("0", "", "")
    key: int | None = int(number)
    if id_checksum is None:
        key = _in_format_1(rows, checksum, int(number), typed_id)
    elif checksum != _checksum(number) or key not in rows.index:
        key = None
    if key is None:
        problem = f"row {line} answers {row_key!r}, which matches no row of the data"
        raise reading.error(
            problem, f"Restore the data or the {ROW_KEY} cell, or empty that label."
        )
    own = rows.at[key, "id"]
    written = [id_checksum] if id_checksum else [_checksum(own), _checksum(number)]
    if typed_id and _checksum(typed_id) not in written:
        may_be_reformatted = _REFORMATTED.fullmatch(fold(typed_id)) or not own.isascii()
        is_short_number = own.isdecimal() and len(own) < 12 and typed_id.isdecimal()
        if not may_be_reformatted or is_short_number or (rows["id"] == typed_id).any():
            raise reading.error(
                f"row {line} has the id {typed_id!r}, but was written for {own!r}",
                "Restore the id. To label another row, use teach --set ID=LABEL.",
            )
    return int(key)  # SQLite would store a NumPy integer as bytes


def _in_format_1(rows: pd.DataFrame, fingerprint: str, number: int, typed_id: str) -> int | None:
    """A line of format 1 names its row by content, id and position."""
    twins = rows[rows["fingerprint"] == fingerprint]
    named = twins[twins["id"].map(_plain) == _plain(typed_id)]
    if named.empty and rows["id"].get(number) == typed_id != str(number):
        return number  # the row has been edited since
    if len(named) == 1 and typed_id != str(number):
        return named.index[0]
    if number in twins.index:
        return number
    return twins.index[0] if len(twins) == 1 else None
