"""Read numbers written with a decimal point or a decimal comma."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_PLAIN = rf"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|[+-]?(?i:inf|infinity)"
_AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_UNIT = r"[$€£¥] ?| ?[$€£¥%]$"


@dataclass(frozen=True)
class Numbers:
    """A column of text, read as numbers.

    Attributes
    ----------
    values : Series of float
        NaN where a cell is no number. An ambiguous cell is read as a fraction: 1,234 is 1.234.
    ambiguous_mark : Series of str
        For each cell like ``1,234`` or ``1.234``, which may as well be a thousand times more,
        the mark it holds.
    decimal_marks : frozenset of str
        The decimal marks that the other cells use.
    """

    values: pd.Series
    ambiguous_mark: pd.Series
    decimal_marks: frozenset[str]


def parse_numbers(cells: pd.Series, stored_as_number: pd.Series | None = None) -> Numbers:
    """Read each cell as a number, with or without grouped thousands, a currency or ``%``.

    Cells that the file stored as numbers are never ambiguous, and do not tell which decimal mark
    their author types.
    """
    cells = cells.astype("str")
    is_plain = cells.str.fullmatch(_PLAIN)
    if (is_plain | (cells == "")).all():  # by far the most common case, and several times faster
        values = _to_float(cells.where(is_plain))
        readable = {".": is_plain, ",": is_plain & ~cells.str.contains(".", regex=False)}
    else:
        cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        scale = np.where(cells.str.endswith("%"), 100, 1)
        cells = cells.str.replace(_UNIT, "", regex=True)
        with_point, with_comma = _read_with(cells, ".", ","), _read_with(cells, ",", ".")
        readable = {".": with_point.notna(), ",": with_comma.notna()}
        # Where the two readings differ, the smaller is the one that takes the mark as decimal.
        values = with_point.mask(
            with_point.isna() | (with_comma.abs() < with_point.abs()), with_comma
        )
        values /= scale

    is_typed = True if stored_as_number is None else ~stored_as_number
    is_ambiguous = cells.str.fullmatch(_AMBIGUOUS) & is_typed
    decimal_marks = frozenset(
        mark
        for mark, other in (".,", ",.")
        if (readable[mark] & ~readable[other] & ~is_ambiguous & is_typed).any()
    )
    return Numbers(values, cells[is_ambiguous].str.slice(-4, -3), decimal_marks)


def _read_with(cells: pd.Series, decimal: str, thousands: str) -> pd.Series:
    group = f"[{thousands} '\N{RIGHT SINGLE QUOTATION MARK}]"
    is_grouped = cells.str.fullmatch(
        rf"[+-]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+(?:[{decimal}][0-9]*)?"
    )
    cells = cells.mask(is_grouped, cells.str.replace(group, "", regex=True))
    cells = cells.mask(cells.str.contains(thousands, regex=False), "").str.replace(decimal, ".")
    return _to_float(cells.where(cells.str.fullmatch(_PLAIN)))


def _to_float(cells: pd.Series) -> pd.Series:
    # Unlike pandas.to_numeric, Arrow's cast gives the nearest float to every decimal.
    return cells.astype("float64[pyarrow]").astype("float64")
