"""Tell a table's features from its ids, its names and what gives the label away."""

import re

import numpy as np

from ofal_sklearn.files import parsing as cell
from ofal_sklearn.files.columns import Columns
from ofal_sklearn.files.dataset import ColumnType
from ofal_sklearn.files.header import UNNAMED_INDEX

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|key|index|row|no\.?|nr\.?|#|file([ _]?name)?|unnamed: 0)"
    rf"|.*[a-z](Id|ID)|{re.escape(UNNAMED_INDEX)}"
)
_TEXT_NAME = re.compile(r"(?i)(.*[ _.-])?(text|message|title|query|comment|description|review)s?")
_PERSON_NAME = re.compile(r"(?i)(full|first|last|user)?[ _]?name|who|person|customer|author")
# Chinese, Japanese and Thai have no spaces, so a few of their characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f]{4}|[\u3040-\u9fff]{2}|[^\W\d_]{2}[^\s\u0e00-\u9fff]*")
_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\W\d_]{1,5}|°[CF]?)")


def is_id(columns: Columns, column: int) -> bool:
    """Whether it is named like an id. A store_id that keeps repeating only describes its rows."""
    name = columns.grid.names[column]
    if name.casefold() == "id" or not _ID_NAME.fullmatch(name):
        return name.casefold() == "id"
    return columns.share_distinct(column) >= 0.75 and _words(columns, column) < 4


def is_naming(columns: Columns, column: int) -> bool:
    """Whether its cells hardly ever repeat, so that they cannot be categories."""
    return len(columns.kinds) >= 30 and columns.share_distinct(column) >= 0.9


def type_of(columns: Columns, column: int, is_text: bool, is_feature: bool) -> ColumnType:
    """A column's type in a first file. The user may have called it text, or a feature."""
    name, counts, reading = columns.grid.names[column], columns.counts[column], columns.reading
    declared = columns.grid.declared.get(name)
    if declared not in (None, "text") and not is_text:
        return declared
    kind = "text" if is_text else columns.apparent_type(column)
    if kind == "number" and not is_feature and _holds_codes(columns, column):
        reading.warnings.append(f"{name!r} is stored as text. If it holds amounts, see --feature.")
        return "text"
    if kind != "text":
        return kind
    cells = columns.distinct(column)[0]
    units = {match and match[1] for match in map(_UNIT.fullmatch, filter(None, cells[:100]))}
    if len(cells) > 20 and len(units) == 1 and None not in units and not is_text:
        remedy = "Move the unit to the column's name, or name the column with --text."
        raise columns.error(int(columns.kinds[:, column].argmax()), column, "has a unit", remedy)
    n_words = _words(columns, column)
    is_varied = 2 * len(cells) > len(columns.kinds) - counts[cell.EMPTY]
    if n_words >= 3:
        is_free = is_varied or len(cells) > (64 if n_words < 6 else 10)
    else:
        is_named = is_text or is_feature or _TEXT_NAME.fullmatch(name)
        is_phrase = n_words >= 1.5 and len(cells) > 20 and not _PERSON_NAME.fullmatch(name)
        is_free = is_varied and (is_phrase or (n_words >= 1 and len(cells) > 8 and bool(is_named)))
    return "free text" if is_free else "text"


def _holds_codes(columns: Columns, column: int) -> bool:
    """Whether a file with types stores these numbers as text on purpose."""
    is_declared = columns.grid.names[column] in columns.grid.declared
    if columns.counts[column][cell.PADDED]:
        return is_declared or "sheet" in columns.reading.found
    # Many programs put quotes around every value in JSON.
    return is_declared and not (
        "json" in columns.reading.path.suffix and is_naming(columns, column)
    )


def _words(columns: Columns, column: int) -> float:
    cells = columns.distinct(column)[0]
    sample = [text[:200] for text in cells[:: 1 + len(cells) // 200] if text]
    return sum(len(_WORD.findall(text)) for text in sample) / max(1, len(sample))


def copies_of_label(columns: Columns, types: dict[int, ColumnType], has: np.ndarray) -> list[int]:
    """Columns that are filled only in the rows that have a label. A model would lean on them."""
    n_rest, positions = np.count_nonzero(~has), list(types)
    if n_rest < 3 or has.sum() < 2:
        return []
    is_empty = columns.kinds[:, positions] <= cell.NO_VALUE
    empty_with, empty_without = is_empty[has].mean(axis=0), is_empty[~has].mean(axis=0)
    # Either no unlabelled row is filled, which is not chance, or hardly any is.
    is_copy = (empty_without == 1) & (empty_with**n_rest < 1e-3)
    is_copy |= (empty_without >= 0.75) & (empty_with <= 0.1) & (has.sum() >= 5)
    if n_rest >= 10:  # one placeholder, such as 0, may stand for the empty cell
        values = columns.grid.values[columns.grid.at[:, positions]]
        for at in (at for at, column in enumerate(positions) if types[column] != "number"):
            values[:, at] = columns.distinct(positions[at])[1]
        is_usual = values == values[(~has).argmax()]
        usual_with = is_usual[has].mean(axis=0)
        is_copy |= is_usual[~has].all(axis=0) & (usual_with <= 0.6) & (usual_with**n_rest < 1e-3)
    return [column for column, found in zip(positions, is_copy, strict=True) if found]
