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
_TERM = re.compile(rf"({_WORD})\s*(>=|<=|[<>=])\s*({_WORD})|(\"[^\"]*\"|[^\s\"]+)")


class Search:
    """Every term must hold: ``word``, ``"two words"``, ``column=value`` or ``column>number``."""

    def __init__(self, views: RowViews) -> None:
        self._views = views

    def find(self, text: str) -> tuple[np.ndarray, list[str]]:
        """The positions of the rows that match, and the plain words that were looked for."""
        is_match, words = np.ones(len(self._views.dataset), bool), []
        for term in _TERM.finditer(text):
            name, sign, value = (part and part.strip('"') for part in term.group(1, 2, 3))
            column = sign and find_name(name, self._cells.columns)
            if column:
                is_match &= self._compare(column, sign, value)
            else:
                words.append(term[0].strip('"'))
                is_match &= pc.match_substring(self._lines, _lower(words[-1:])[0].as_py()).to_numpy(
                    False
                )
        return np.flatnonzero(is_match), words

    def _compare(self, column: str, sign: str, value: str) -> np.ndarray:
        if sign == "=":
            return pc.equal(_lower(self._cells[column]), _lower([value])[0]).to_numpy(False)
        bound = pd.to_numeric(value, errors="coerce")
        if np.isnan(bound):
            raise ValueError(f"{sign} compares numbers, and {listed([value])} is none.")
        # A table's numbers have been read with its own decimal mark.
        table = self._views.dataset.X
        is_read = column in getattr(table, "columns", ())
        numbers = pd.to_numeric((table if is_read else self._cells)[column], errors="coerce")
        return _COMPARISONS[sign](numbers.to_numpy(float, na_value=np.nan), bound)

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
