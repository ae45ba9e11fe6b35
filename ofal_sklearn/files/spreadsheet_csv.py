"""Write CSV files in which a spreadsheet takes no text for a formula."""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ofal_sklearn import atomic
from ofal_sklearn.files.errors import DataFileError

#: Where an apostrophe goes: before a formula at the start of a cell, or of what a spreadsheet with
#: another separator takes for one. A negative number is no formula. The user's own apostrophes
#: count, so that escaping can be undone exactly. The labelling page runs this in JavaScript too.
FORMULA_PATTERN = r"(^|[;\t\r\n])(?!-(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$)(?=[ \xa0'\"]*[=+\-@])"
#: What undoes it, as a pattern for Arrow and its replacement.
UNESCAPE = r"(^|[;\t\r\n])'([ \xa0'\"]*[=+\-@])", r"\1\2"
# What may need quotes or an apostrophe.
_SPECIAL = r"""[,";\t\r\n]|^[ \xa0']*[=+\-@]"""
_PART_ROWS = 20_000


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    has_sign = isinstance(cell, str) and ("=" in cell or "+" in cell or "-" in cell or "@" in cell)
    return re.sub(FORMULA_PATTERN, r"\1'", cell) if has_sign else cell


def write_csv(table: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write columns of text and numbers. A file is replaced whole, with the mark Excel needs."""
    if not isinstance(destination, str | os.PathLike):
        destination.writelines(_csv_parts(table, "\n"))
        return
    try:
        with atomic.replacing(destination) as file:
            file.writelines(codecs.iterencode(_csv_parts(table, "\r\n"), "utf-8-sig"))
    except OSError as error:
        remedy = "Close it in other programs, or choose another place."
        raise DataFileError(destination, f"cannot be written ({error.strerror})", remedy) from error


def _csv_parts(table: pd.DataFrame, line_end: str) -> Iterator[str]:
    """Arrow writes ten times as fast, but cannot quote single cells; pandas writes such a table."""
    columns = {}
    for at, (_, cells) in enumerate(table.items()):
        columns[str(at)] = text = _as_text(cells)
        if cells.dtype.kind == "O" and pc.any(pc.match_substring_regex(text, _SPECIAL)).as_py():
            yield _escaped_and_quoted(table, line_end)
            return
    yield _escaped_and_quoted(table.head(0), line_end)  # the header
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    for batch in pa.table(columns).to_batches(_PART_ROWS):
        pyarrow.csv.write_csv(batch, lines := io.BytesIO(), options)
        yield lines.getvalue().decode().replace("\n", line_end)


def _as_text(cells: pd.Series) -> pa.Array:
    if isinstance(cells.dtype, pd.StringDtype):
        return pa.array(cells)
    codes, distinct = pd.factorize(cells)
    return pa.array(map(str, distinct.to_numpy()), pa.string()).take(
        pa.array(codes, mask=codes < 0)
    )


def _escaped_and_quoted(table: pd.DataFrame, line_end: str) -> str:
    safe, quoting = table.rename(columns=escape_formula), csv.QUOTE_MINIMAL
    for at in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        codes, distinct = pd.factorize(table.iloc[:, at])
        cells = [*map(escape_formula, distinct.tolist()), None]
        safe.isetitem(at, np.array(cells, dtype=object)[codes])
        if re.search("[;\t]", "".join(map(str, cells))):
            quoting = csv.QUOTE_NONNUMERIC
    return safe.to_csv(index=False, lineterminator=line_end, quoting=quoting)
