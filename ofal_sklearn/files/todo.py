"""The to-do file: rows go out to be labelled in a spreadsheet, and the answers come back."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pandas as pd

from ofal_sklearn.files.dataset import Dataset, ReadOptions
from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.files.header import load_table
from ofal_sklearn.files.spelling import CANNOT_TELL, find_name, fold, name_classes, tidy
from ofal_sklearn.files.spreadsheet_csv import write_csv

ID, LABEL, ROW_KEY, PROJECT = "id", "label", "ofal_row", "ofal_project"
OWN_COLUMNS = (ID, LABEL, ROW_KEY, PROJECT)

_MAX_CONTEXT_COLUMNS = 200
# Keys start with a word, so that no spreadsheet reformats them as a number or a date.
_ROW_KEY = re.compile(r"row-([1-9][0-9]{0,17})-([0-9a-f]+)")


@dataclass(frozen=True)
class Answers:
    """What a to-do file says. Rows are positions in the data set, from 0, in rising order.

    Attributes
    ----------
    labels : dict of int to str
        The class given to each answered row.
    cannot_tell : list of int
        Rows marked ``?``.
    unanswered : list of int
        Rows whose label is still empty.
    notes : list of str
        Sentences on respelled and new classes, to show to the user.
    """

    labels: dict[int, str]
    cannot_tell: list[int]
    unanswered: list[int]
    notes: list[str]


def todo_table(dataset: Dataset, rows: Iterable[int], project_id: str) -> pd.DataFrame:
    """Lay out the to-do file as a table of text. `write_todo` describes it."""
    rows = [int(row) for row in rows]
    table = {ID: [dataset.ids[row] for row in rows], LABEL: [""] * len(rows)}
    for name, cells in _context(dataset, rows).items():
        while fold(name) in OWN_COLUMNS or name in table:
            name += " (data)"
        table[name] = list(cells)
    table[ROW_KEY] = [f"row-{row + 1}-{dataset.fingerprints[row]}" for row in rows]
    table[PROJECT] = [_project_key(project_id)] * len(rows)
    return pd.DataFrame(table, dtype=object)


def write_todo(
    destination: str | os.PathLike[str] | TextIO,
    dataset: Dataset,
    rows: Iterable[int],
    project_id: str,
) -> None:
    """Write the rows to be labelled as a CSV file.

    Its columns are ``id``, an empty ``label``, up to 200 of the row's own cells, and
    ``ofal_row`` and ``ofal_project``, which tie each answer to its row and project.

    Parameters
    ----------
    destination : path or text stream
    dataset : Dataset
    rows : iterable of int
        Positions in `dataset`, in the order to ask them.
    project_id : str
        Text that no other project has, such as a UUID.
    """
    write_csv(todo_table(dataset, rows, project_id), destination)


def read_answers(
    path: str | os.PathLike[str],
    project_id: str,
    fingerprints: Sequence[str],
    classes: Sequence[str] = (),
    *,
    encoding: str | None = None,
) -> Answers:
    """Read a to-do file, whole or half filled, re-sorted, or saved again by a spreadsheet.

    Parameters
    ----------
    path : path
        A CSV, TSV or Excel file.
    project_id : str
        The id that the file was written with.
    fingerprints : sequence of str
        Those of the project's rows now. A row that has moved is found by its fingerprint.
    classes : sequence of str
        The project's classes, whose spelling the answers are brought to.
    encoding : str, optional
        The encoding of a text file. Detected by default.

    Returns
    -------
    Answers

    Raises
    ------
    DataFileError
        If the file is another project's, answers a row that is no longer in the data, or gives
        one row two classes.
    """
    path = Path(path).expanduser()
    grid = load_table(path, ReadOptions(encoding=encoding), expected=[ROW_KEY])
    columns = {name: find_name(name, grid.cells) for name in (LABEL, ROW_KEY, PROJECT)}
    if missing := [name for name in columns if columns[name] is None]:
        raise DataFileError(
            path,
            f"the header lacks {listed(missing)}",
            "Fill in the file that the query wrote, and keep those columns.",
        )
    typed, keys, projects = (grid.cells[column] for column in columns.values())
    if (is_foreign := projects.map(fold) != fold(_project_key(project_id))).any():
        line = is_foreign.idxmax()
        raise DataFileError(
            path,
            f"row {line} " + ("is from another project" if projects[line] else "has no project"),
            "Teach only rows that a query of this project wrote.",
        )

    names, notes = name_classes(typed, classes)
    labels: dict[int, str] = {}
    asked, unsure = set(), set()
    for line, name in zip(grid.cells.index, names, strict=True):
        row = _locate(keys[line], fingerprints)
        if row is None:
            if name is None:
                continue
            raise DataFileError(
                path,
                f"row {line} answers {keys[line]!r}, which matches no row of the data",
                f"Restore the data or the {ROW_KEY} cell, or empty that label.",
            )
        asked.add(row)
        if tidy(typed[line]) == CANNOT_TELL:
            unsure.add(row)
        if name is not None and labels.setdefault(row, name) != name:
            raise DataFileError(
                path,
                f"row {line} says {name!r} where an earlier copy of it says {labels[row]!r}",
                "Keep one of the two.",
            )
    if classes and (new := sorted(set(labels.values()) - set(classes))):
        notes.append(f"New classes: {listed(new)}.")
    return Answers(
        labels=dict(sorted(labels.items())),
        cannot_tell=sorted(unsure - labels.keys()),
        unanswered=sorted(asked - unsure - labels.keys()),
        notes=grid.notes + notes,
    )


def _project_key(project_id: str) -> str:
    return f"project-{project_id}"


def _context(dataset: Dataset, rows: list[int]) -> pd.DataFrame:
    if dataset.cells is not None:
        return dataset.cells.iloc[rows, :_MAX_CONTEXT_COLUMNS]
    if dataset.schema.kind == "array" and dataset.X.ndim == 2:
        return pd.DataFrame(dataset.X[rows, :_MAX_CONTEXT_COLUMNS].astype(str)).add_prefix("x")
    return pd.DataFrame()


def _locate(key: str, fingerprints: Sequence[str]) -> int | None:
    match = _ROW_KEY.fullmatch(key.lower())
    if match is None:
        return None
    row, fingerprint = int(match[1]) - 1, match[2]
    if row < len(fingerprints) and fingerprints[row] == fingerprint:
        return row
    moved_to = [i for i, candidate in enumerate(fingerprints) if candidate == fingerprint]
    return moved_to[0] if len(moved_to) == 1 else None
