"""Decide when two pieces of typed text mean the same class, category or column."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ofal_sklearn.files.errors import listed

#: The label that says "I looked, and cannot tell".
CANNOT_TELL = "?"

_WHOLE_NUMBER_WITH_FRACTION = re.compile(r"^([+-]?\d+)[.,]0+$")


def tidy(text: str) -> str:
    """Remove stray spaces, compose accents, and write ``1.0`` as ``1``."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return _WHOLE_NUMBER_WITH_FRACTION.sub(r"\1", text)


def fold(text: str) -> str:
    """Return the form that all spellings of `text` share."""
    return tidy(text).casefold()


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Find `wanted` among `names`, spelled exactly if possible."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = fold(wanted)
    return next((name for name in names if fold(name) == folded), None)


def name_classes(
    cells: Iterable[str], known: Sequence[str] = (), unlabelled: str | None = None
) -> tuple[np.ndarray, list[str]]:
    """Give every class one spelling: the known one, or else its most frequent.

    Parameters
    ----------
    cells : iterable of str
        Labels as typed.
    known : sequence of str
        Classes met before.
    unlabelled : str, optional
        A marker for "no label", besides an empty cell and ``?``.

    Returns
    -------
    y : ndarray of object
        The class of each cell, or None.
    notes : list of str
        Which spellings were merged.
    """
    labels = [tidy(cell) for cell in cells]
    no_label = {"", CANNOT_TELL, fold(unlabelled or "")}
    spellings = defaultdict(list)
    for label, _ in Counter(labels).most_common():
        if fold(label) not in no_label:
            spellings[fold(label)].append(label)

    class_of: dict[str, str] = {}
    notes = []
    for variants in spellings.values():
        name = find_name(variants[0], known) or _unpadded(variants[0], known) or variants[0]
        class_of |= dict.fromkeys(variants, name)
        if others := [variant for variant in variants if variant != name]:
            notes.append(f"Read {listed(others)} as the class {name!r}.")
    return np.array([class_of.get(label) for label in labels], dtype=object), notes


def classes_in(y: np.ndarray, known: Sequence[str] = ()) -> list[str]:
    """Sort the classes of `y` together with the known ones."""
    return sorted({*y, *known} - {None})


def _unpadded(label: str, known: Sequence[str]) -> str | None:
    """Find the one known class that a spreadsheet would save as `label`, as 7 for 007."""
    if not label.isdecimal():
        return None
    matches = [name for name in known if re.fullmatch(rf"\+?0*{label}", name)]
    return matches[0] if len(matches) == 1 else None
