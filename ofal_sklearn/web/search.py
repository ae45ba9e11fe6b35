"""Find rows by words in their cells or ids, or by a condition on one column."""

import operator
import re
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.spelling import find_name
from ofal_sklearn.pages.rows import RowViews

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_WORD = r'"[^"]*"|[^\s"<>=]+'


class Search:
    """Every term must hold: ``word``, ``"two words"``, ``column=value`` or ``column>number``."""

    def __init__(self, views: RowViews) -> None:
        self._views = views

    def find(self, text: str) -> tuple[np.ndarray, list[str]]:
        """The positions of the rows that match, and the plain words that were looked for."""
        is_match, words = np.ones(len(self._views.dataset), bool), []
        for term in self._term.finditer(text):
            name, sign, value = (part and part.strip('"') for part in term.group(1, 2, 3))
            column = sign and find_name(name, self._cells.columns)
            if column:
                is_match &= self._compare(column, sign, value)
                continue
            words.append(term[0].strip('"'))
            has_word = pc.match_substring(self._lines, _lower(words[-1:])[0].as_py())
            is_match &= has_word.to_numpy(False)
            if sign and len(self._cells.columns) and not pc.any(has_word).as_py():
                columns = listed(self._cells.columns)
                raise ValueError(f"There is no column {listed([name])}. Choose from {columns}.")
        return np.flatnonzero(is_match), words

    def _compare(self, column: str, sign: str, value: str) -> np.ndarray:
        # A table's numbers have been read with its own decimal mark.
        table, bound = self._views.dataset.X, pd.to_numeric(value, errors="coerce")
        is_read = column in getattr(table, "columns", ())
        cells = (table if is_read else self._cells)[column]
        if sign == "=":
            is_same = pc.equal(_lower(self._cells[column]), _lower([value])[0]).to_numpy(False)
            if is_read and not pd.api.types.is_numeric_dtype(cells):  # the code 007 is not 7
                return is_same
            is_equal = pd.to_numeric(cells, errors="coerce") == bound
            return is_same | is_equal.to_numpy(bool, na_value=False)
        if np.isnan(bound):
            raise ValueError(f"{sign} compares numbers, and {listed([value])} is none.")
        numbers = pd.to_numeric(cells, errors="coerce")
        return _COMPARISONS[sign](numbers.to_numpy(float, na_value=np.nan), bound)

    @cached_property
    def _term(self) -> re.Pattern[str]:
        """A condition or a word. A column's name needs no quotes, even with spaces in it."""
        names = sorted(self._cells.columns, key=len, reverse=True)
        spaced = [r"\s+".join(map(re.escape, name.split())) for name in names if " " in name]
        column = "|".join([*spaced, _WORD])
        return re.compile(rf'({column})\s*(>=|<=|[<>=])\s*({_WORD})|"[^"]*"|[^\s"]+', re.IGNORECASE)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        return pd.DataFrame() if self._views.has_pictures else self._views.cells(slice(None))

    @cached_property
    def _lines(self) -> pa.Array:
        """Each row as one text. Arrow searches it without holding up other threads."""
        columns = [self._views.dataset.ids, *(cells for _, cells in self._cells.items())]
        return pc.binary_join_element_wise(
            *map(_lower, columns), pa.scalar("\n", pa.large_string())
        )


def _lower(texts: object) -> pa.Array:
    array = pa.array(np.asarray(texts, dtype=object), pa.large_string())
    return pc.utf8_lower(array)
