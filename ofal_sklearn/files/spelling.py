"""Decide when two pieces of typed text mean the same class, category or column."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from ofal_sklearn.files.errors import listed

#: The label that says "I looked, and cannot tell".
CANNOT_TELL = "?"
#: What programs write for a missing value, folded. Each may also be a class or a category.
MISSING = {"na", "n/a", "nan", "<na>", "#n/a", "null", "\\n"}

_WHOLE_NUMBER_WITH_FRACTION = re.compile(r"^([+-]?\d+)[.,]0+$")
_NUMERIC_CODE = re.compile(r"[+-]?[0-9]{1,20}(?:[.,][0-9]{1,8})?")
# A spreadsheet saves these in its user's language, and a database as digits.
_TRUTHS = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "1")
_TRUTHS |= dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), "0")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")  # pasted along with a name


def tidy(text: str) -> str:
    """Remove stray spaces, compose accents, and write ``1.0`` as ``1``."""
    if text.isascii() and text.isalnum():  # most names, and there may be 50,000
        return text
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return whole[1] if (whole := _WHOLE_NUMBER_WITH_FRACTION.match(text)) else text


def fold(text: str) -> str:
    """Return the form that all spellings of `text` share."""
    return tidy(text).casefold()


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Find `wanted` among `names`, spelled exactly if possible."""
    names = list(names)
    alike = (name for name in names if fold(name) == fold(wanted))
    return wanted if wanted in names else next(alike, None)


def as_number(code: str) -> str:
    """The number that other programs make of a code: 7 of 007, 1.1 of 1.10, 1 of TRUE."""
    if _NUMERIC_CODE.fullmatch(code):
        return f"{Decimal(code.replace(',', '.')).normalize():f}"
    return _TRUTHS.get(code.lower(), code)


def codes_alike(cells: Iterable[str], known: Iterable[str]) -> dict[str, list[str]]:
    """For each cell, the known codes that are the same number."""
    # 1.10 still has its zero, so it is another code than 1.1, and no 1.1 beside it stands for it.
    cells = list(cells)
    intact = {cell for cell in cells if cell.endswith("0") and not cell.lstrip("+-").isdecimal()}
    alike = defaultdict(list)
    for code in (code for code in known if code not in intact):
        alike[as_number(code)].append(code)
    cells = [cell for cell in cells if cell not in intact]
    return {cell: found for cell in cells if (found := alike.get(as_number(cell)))}


def name_classes(
    cells: Iterable[str],
    known: Sequence[str] = (),
    unlabelled: str | None = None,
    keep_case: bool | None = None,
    is_typed: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """The class of each cell, in its known or most frequent spelling, and notes on those merged.

    An empty cell, ``?`` and `unlabelled` have the class None. If a name `is_typed`, no program has
    rewritten it, so 1.1 is not 1.10; only the number 7 may still stand for 007.
    """
    cells = list(cells)
    visible = {cell: _INVISIBLE.sub("", cell) for cell in set(cells).difference(known)}
    counts = Counter(cells := list(map(visible.get, cells, cells)))
    if keep_case is None:
        keep_case = len(set(map(fold, known))) < len(known) if known else _case_matters(counts)
    spelling = tidy if keep_case else fold
    no_label, spellings = {"", CANNOT_TELL, fold(unlabelled or "")}, defaultdict(list)
    for cell, _ in counts.most_common():
        if fold(cell) not in no_label:
            spellings[spelling(cell)].append(cell)
    codes = (key for key in spellings if not is_typed or re.fullmatch("0|[1-9][0-9]*", key))
    alike = codes_alike(codes, known)
    known_as = {key: names[0] for key, names in alike.items() if len(names) == 1}
    known_as |= {spelling(name): name for name in known}
    class_of, notes = dict[str, str](), []
    for key, variants in spellings.items():
        name = known_as.get(key) or tidy(variants[0])
        class_of |= dict.fromkeys(variants, name)
        if others := sorted(set(map(tidy, variants)) - {name}):
            notes.append(f"Read {listed(others)} as the class {name!r}.")
    return np.fromiter(map(class_of.get, cells), object, len(cells)), notes


def _case_matters(counts: Counter[str]) -> bool:
    """Whether letters such as A and a, or AA and Aa, are both too common to be slips."""
    twins = defaultdict(list)
    for label, count in counts.most_common():
        if len(label) <= 2 and fold(label) not in ("y", "n", "t", "f", "m", "no", "ok"):
            twins[label.casefold()].append(count)
    n_rarer = sum(sum(found[1:]) for found in twins.values())
    return n_rarer >= max(2, sum(sum(found) for found in twins.values() if len(found) > 1) / 4)


def classes_in(y: np.ndarray, known: Sequence[str] = ()) -> list[str]:
    """Sort the classes of `y` together with the known ones."""
    return sorted({*y, *known} - {None})
