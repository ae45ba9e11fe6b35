"""What reading a user's data takes and gives. docs/data-files.md describes the options."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

#: "text" is a category. Dates and times are counted in days, as spreadsheets count them.
ColumnType: TypeAlias = Literal["number", "date", "time", "text", "free text"]
#: The path of data that was passed as a frame, in messages and titles.
FRAME = Path("DataFrame")
SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file leaves open."""

    label: str | None = None
    id_column: str | None = None
    ignore: Sequence[str] = ()
    show: Sequence[str] = ()
    feature: Sequence[str] = ()
    text: Sequence[str] = ()
    unlabelled: str | None = None
    keep_case: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    legacy: bool = False  # find the very rows that a project of file format 1 holds


@dataclass(frozen=True)
class Schema:
    """All that is needed to read more data the same way. Projects store it, as plain JSON."""

    kind: Literal["table", "images", "array"]
    classes: list[str] = field(default_factory=list)
    columns: dict[str, ColumnType] = field(default_factory=dict)  # a table's features, in order
    label_column: str | None = None
    id_column: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)  # by column, all seen so far
    row_shape: list[int] = field(default_factory=list)  # of an array
    value_range: list[float] | None = None  # black and white in arrays and deep pictures
    # The options that were given or detected.
    unlabelled: str | None = None
    ignored: Sequence[str] = ()
    keep_case: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None

    @property
    def free_text(self) -> list[str]:
        """The columns that hold free text."""
        return [name for name, kind in self.columns.items() if kind == "free text"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A user's data, read and tidied. Every per-row field is in the order of the input.

    An excerpt has all the ``ids``, as a column, but only some rows of ``X`` and ``cells``. Their
    index is the position, so take rows with ``loc``.
    """

    path: Path
    X: Any  # a DataFrame of float64 and object columns, an array, or a list of image files
    y: np.ndarray  # class names as text, None where unknown
    ids: list[str]  # the id column, file names, or row numbers from 1
    fingerprints: list[str]  # of the features alone, however the file was saved
    schema: Schema
    notes: list[str] = field(default_factory=list)  # on what was read
    warnings: list[str] = field(default_factory=list)  # what the user must not miss
    skipped: dict[str, str] = field(default_factory=dict)  # a folder's files, with the reasons
    cells: pd.DataFrame | None = None  # as written, without label, id and ignored columns
    blank_rows: list[int] = field(default_factory=list)  # their numbers, from 1

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sample(self) -> np.ndarray:
        """The random rows, always the same, by which a page tells what is usual in a column."""
        return np.random.default_rng(0).choice(len(self), min(len(self), SAMPLE_ROWS), False)

    def with_blank_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add a line for each blank row of the input to `table`, whose first column is the ids."""
        if not self.blank_rows:
            return table
        numbers = np.arange(len(self) + len(self.blank_rows)) + 1
        lines = table.set_axis(np.setdiff1d(numbers, self.blank_rows)).reindex(numbers)
        return lines if self.schema.id_column else lines.assign(**{table.columns[0]: numbers})
