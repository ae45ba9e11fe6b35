"""Write CSV files in which a spreadsheet takes no text for a formula."""

import csv
import os
import re
from typing import Any, TextIO

import numpy as np
import pandas as pd

from ofal_sklearn import atomic
from ofal_sklearn.files.errors import DataFileError

#: Where an apostrophe goes: before a formula at the start of a cell, or of what a spreadsheet with
#: another separator takes for one. A negative number is no formula. The user's own apostrophes
#: count, so that escaping can be undone exactly. The labelling page runs this in JavaScript too.
FORMULA_PATTERN = r"(^|[;\t\r\n])(?!-(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$)(?=[ \xa0'\"]*[=+\-@])"
#: What undoes it, as a pattern for Arrow and its replacement.
UNESCAPE = r"(^|[;\t\r\n])'([ \xa0'\"]*[=+\-@])", r"\1\2"


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    has_sign = isinstance(cell, str) and ("=" in cell or "+" in cell or "-" in cell or "@" in cell)
    return re.sub(FORMULA_PATTERN, r"\1'", cell) if has_sign else cell


def write_csv(table: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write a table without its index. A file is replaced whole, with the mark that Excel needs."""
    safe, options = table.rename(columns=escape_formula), dict[str, Any](index=False)
    for at in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        codes, distinct = pd.factorize(table.iloc[:, at])
        cells = [*map(escape_formula, distinct.tolist()), None]
        safe.isetitem(at, np.array(cells, dtype=object)[codes])
        if re.search("[;\t]", "".join(map(str, cells))):
            options["quoting"] = csv.QUOTE_NONNUMERIC
    if not isinstance(destination, str | os.PathLike):
        safe.to_csv(destination, lineterminator="\n", **options)
        return
    try:
        atomic.write_text(destination, safe.to_csv(lineterminator="\r\n", **options), "utf-8-sig")
    except OSError as error:
        remedy = "Close it in other programs, or choose another place."
        raise DataFileError(destination, f"cannot be written ({error.strerror})", remedy) from error
