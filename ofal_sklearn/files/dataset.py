"""What reading a user's data takes and gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

ColumnType: TypeAlias = Literal["number", "date", "text"]


@dataclass(frozen=True)
class Schema:
    """How a data set is laid out: all that is needed to read more data the same way.

    Its fields are plain JSON: store ``dataclasses.asdict(schema)``, restore ``Schema(**stored)``.

    Attributes
    ----------
    kind : {"table", "images", "array"}
        A table, a folder of images or an ``.npz`` file.
    classes : list of str
        The class names, sorted. Later files are brought to these spellings.
    columns : dict
        A table's feature columns, in order, each ``"number"``, ``"date"`` or ``"text"``.
    label_column, id_column : str or None
        The columns, or arrays, that hold the labels and the ids.
    row_shape : list of int
        The shape of one row of an array.
    unlabelled : str or None
        What stands for "no label", besides an empty cell and ``?``.
    """

    kind: Literal["table", "images", "array"]
    classes: list[str] = field(default_factory=list)
    columns: dict[str, ColumnType] = field(default_factory=dict)
    label_column: str | None = None
    id_column: str | None = None
    row_shape: list[int] = field(default_factory=list)
    unlabelled: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file leaves open. `read_dataset` describes each."""

    label: str | None = None
    id_column: str | None = None
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    unlabelled: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """A user's data, read and tidied. Every per-row field is in the order of the input.

    Attributes
    ----------
    path : Path
        Where it was read from.
    X : DataFrame, ndarray or list of Path
        For a table, float64 columns (dates as spreadsheet day numbers) and object columns of
        lower-case text, with NaN for an empty cell. For a folder, the image files.
    y : ndarray of object
        Class names as text, None where unknown. ``"-1"`` here is a class like any other.
    ids : list of str
        The id column, the file names relative to the folder, or the row numbers from 1.
    fingerprints : list of str
        A hash of each row's features. It ignores the label, the id, the order of the columns and
        the way the file was saved. Rows with equal features share one.
    schema : Schema
        The columns used and the classes found.
    notes : list of str
        Sentences on what was read, left out or merged, to show to the user.
    skipped : dict
        The files of a folder that were left out, each with the reason.
    cells : DataFrame or None
        A table's cells as the user wrote them, without the label and id columns.
    """

    path: Path
    X: Any
    y: np.ndarray
    ids: list[str]
    fingerprints: list[str]
    schema: Schema
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    cells: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.ids)
