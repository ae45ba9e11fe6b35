"""Write CSV files in which a spreadsheet takes no text for a formula."""

import os
import re
from typing import Any, TextIO

import pandas as pd

from ofal_sklearn.files.errors import DataFileError

#: Text that gets a leading apostrophe. A plain negative number is no formula and stays readable
#: to other programs. Apostrophes of the user's own count, so that escaping can be undone exactly.
#: The labelling page runs this pattern too, so it must also be valid JavaScript.
FORMULA_PATTERN = r"^(?!-(0|[1-9][0-9]*)(\.[0-9]+)?$)[\s']*[=+\-@]"

_FORMULA = re.compile(FORMULA_PATTERN)


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape_formulas(cells: pd.Series) -> pd.Series:
    """Undo `escape_formula` in a column of text."""
    escaped = cells.str.match(r"'[\s']*[=+\-@]")
    return cells.mask(escaped, cells.str.slice(1)) if escaped.any() else cells


def write_csv(table: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write a table, without its index, as CSV that is safe to open in a spreadsheet.

    Text that starts with ``=``, ``+``, ``-`` or ``@`` gets a leading apostrophe, which this
    package's readers take off again. A file is UTF-8 with the byte-order mark that Excel needs;
    a stream gets no mark.

    Parameters
    ----------
    table : DataFrame
    destination : path or text stream

    Raises
    ------
    DataFileError
        If the file cannot be written.
    """
    safe = table.astype(object).map(escape_formula).rename(columns=escape_formula)
    if not isinstance(destination, str | os.PathLike):
        safe.to_csv(destination, index=False, lineterminator="\n")
        return
    try:
        safe.to_csv(destination, index=False, lineterminator="\r\n", encoding="utf-8-sig")
    except OSError as error:
        raise DataFileError(
            destination,
            f"cannot be written ({error.strerror or error})",
            "Close it in other programs, or choose another place.",
        ) from error
