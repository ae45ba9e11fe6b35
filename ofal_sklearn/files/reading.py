"""What every reader needs on its way from a path to a data set."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import chardet
import numpy as np

from ofal_sklearn.files.dataset import Dataset, ReadOptions, Schema
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.spelling import MISSING, classes_in, find_name, fold, name_classes

# What spreadsheets save in. Rarer encodings would only win by chance on a short file.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5"]
_ENCODINGS += [f"cp{page}" for page in (932, 949, *range(1250, 1257))]
# What people write for no label, and the failed formulas of a spreadsheet. It may be a class too.
_PLACEHOLDER = re.compile(
    r"none|unknown|unlabell?ed|undefined|missing|n\.a\.|\(blank\)|todo|tbd"
    r"|-+|\.|\?\?+|-1|-99+|#(value!|ref!|name\?|div/0!)"
)
_SEVERAL_LABELS = re.compile(r"""\[['"].*['"], ?['"].*['"]\]""")


def guess_encoding(content: bytes) -> str:
    guess = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    return guess["encoding"] or "utf-8"


def is_unicode(encoding: str) -> bool:
    return encoding.lower().startswith(("utf", "ascii"))


@dataclass
class Reading:
    """One reading of `path`, like an earlier one or not, and what it has found so far."""

    path: Path
    options: ReadOptions
    like: Schema | None = None
    expected: set[str] = field(default_factory=set)  # folded names that show a table's header
    folder_encoding: str | None = None  # of the texts in it that are not Unicode
    found: dict[str, Any] = field(default_factory=dict)  # fields of the schema
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def error(self, problem: str, remedy: str) -> DataFileError:
        return DataFileError(self.path, problem, remedy)

    @contextmanager
    def loading(self, remedy: str) -> Iterator[None]:
        """A damaged file can make a library raise anything."""
        try:
            yield
        except DataFileError:
            raise
        except Exception as error:
            reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise self.error(f"cannot be read ({reason})", remedy) from error

    def remembered(self, name: str) -> Any:
        """A field of the earlier schema, or None."""
        return getattr(self.like, name, None)

    def decode(self, content: bytes) -> str:
        """Decode text. Unicode shows itself; other encodings are given, remembered or guessed."""
        encoding = self.options.encoding or guess_encoding(content)
        if not is_unicode(encoding):
            known = self.options.encoding or self.remembered("encoding") or self.folder_encoding
            encoding = self.found["encoding"] = known or encoding
        try:
            return content.decode(encoding).removeprefix("\ufeff").replace("\0", "")
        except (UnicodeError, LookupError) as error:
            remedy = "Save it as UTF-8, or name its encoding with --encoding."
            raise self.error(f"cannot be read as text ({error})", remedy) from error

    def ignored(self) -> list[str]:
        """The columns or arrays that the user wants left out, now or since the first reading."""
        names = [*(self.remembered("ignored") or ()), *self.options.ignore]
        return self.found.setdefault("ignored", list(dict.fromkeys(names)))

    def read_labels(self, cells: Sequence[str], marker: str | None = None) -> np.ndarray:
        """The class of each cell, or None. `marker` is the format's own for "no label"."""
        known, keep_case = self.remembered("classes") or [], self.options.keep_case
        keep_case = self.remembered("keep_case") if keep_case is None else keep_case
        marker = self.options.unlabelled or self.remembered("unlabelled") or marker
        markers = [marker] if marker == "?" else self._find_markers(Counter(cells), known, marker)
        marker, *others = markers or [""]
        cells = ["" if cell in others else cell for cell in cells] if others else cells
        y, merges = name_classes(cells, known, marker, keep_case)
        if merges:
            self.notes += [*merges, "If upper and lower case differ, pass --keep-case."]
        self.found |= {"classes": classes_in(y, known), "unlabelled": marker or None}
        self.found["keep_case"] = self.like.keep_case if self.like else keep_case
        return y

    def _find_markers(self, counts: Counter[str], known: list[str], given: str | None) -> list[str]:
        markers = [] if given is None else [given]
        is_sign = set(counts) - {""} in ({"-1", "1"}, {"-", "+"})
        for label, count in counts.most_common():
            if _SEVERAL_LABELS.fullmatch(label) and label not in known:
                raise self.error(f"{label!r} is several labels", "Keep one class for each row.")
            is_missing = fold(label) in MISSING
            is_suspect = is_missing or _PLACEHOLDER.fullmatch(fold(label))
            if not is_suspect or find_name(label, known + markers):
                continue
            is_most = 2 * count > counts.total()
            if label in ("nan", "NaN", "<NA>", "#N/A") or (is_missing and is_most and not markers):
                markers.append(label)
                remedy = "If it is a class, pass --unlabelled '?'."
                self.warnings.append(f"Read {label!r} as no label. {remedy}")
                continue
            # Empty cells show how this file writes no label, unless most of the others are NA.
            is_most_filled = 2 * count > counts.total() - counts[""]
            is_unsure = is_missing and is_most_filled if counts[""] else is_missing or is_most
            if is_unsure and not markers and not is_sign:
                raise self.ambiguous(label, count)
            remarks = self.notes if is_sign else self.warnings
            remarks.append(f"{label!r} is read as a class. If it means no label, see --unlabelled.")
        return markers

    def ambiguous(self, label: str, count: int) -> DataFileError:
        return self.error(
            f"{label!r}, in {counted(count, 'row')}, may be a class or mean no label",
            f"Pass --unlabelled={label!r}, or --unlabelled '?' if it is a class.",
        )

    def name_roles(self, noun: str, label: str | None, id_: str | None) -> None:
        """Record which column or array holds the labels, and which the ids."""
        self.found |= {"label_column": label, "id_column": id_}
        if label:
            self.notes.append(f"Labels: the {noun} {label!r}.")
        elif self.like is None:
            self.notes.append(f"No {noun} is called 'label'. If one holds labels, see --label.")
        if id_:
            self.notes.append(f"Ids: the {noun} {id_!r}, which is not a feature.")

    def dataset(
        self, X: Any, y: np.ndarray, ids: list[str], hashes: list[str], **more: Any
    ) -> Dataset:
        """Put the result together, with a summary as its first note."""
        kind: Any = "images" if isinstance(X, list) else "table" if hasattr(X, "iloc") else "array"
        schema = replace(self.like or Schema(kind), **self.found)
        if "encoding" in self.found and not self.options.encoding:
            self.notes.append(f"Read as {schema.encoding}. If letters look wrong, see --encoding.")
        if n_repeats := len(ids) - len(set(ids)):
            self.warnings.append(f"The ids are not unique: {counted(n_repeats, 'repeat')}.")
        labelled = "none with a label"
        if classes := classes_in(y):
            labelled = f"{len(y) - y.tolist().count(None):,} with a label, in "
            labelled += f"{counted(len(classes), 'class', 'classes')}: {listed(classes, 12)}"
        size = counted(len(ids), "image" if kind == "images" else "row")
        notes = [f"Read {size} from {self.path}, {labelled}.", *self.notes]
        return Dataset(self.path, X, y, ids, hashes, schema, notes, self.warnings, **more)
