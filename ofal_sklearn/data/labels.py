"""Reading ``y``: which rows have a label, and which classes there are."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.data import limits
from ofal_sklearn.data.containers import is_other_frame, is_sparse, is_tensor, to_pandas

# What other programs write for an empty cell. Each may also be the name of a class.
_FILLERS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "unlabelled", "unlabeled")


def read_labels(y: Any, n_rows: int, name: str = "y") -> np.ndarray:
    """One class a row, for the callers that know no unlabelled marker: -1 is a class here."""
    values = _as_column(y, n_rows, name)
    missing = np.flatnonzero(pd.isna(values))
    if len(missing):
        raise ValueError(
            f"{name} is empty (None or NaN) in row {missing[0]}. Leave such rows out, or use "
            "OFALClassifier, which learns from unlabelled rows."
        )
    return _as_classes(values, name)


def read_partial_labels(
    y: Any, n_rows: int, unlabelled: Any = -1, name: str = "y"
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are labelled, and the labels of those rows.

    None, NaN and empty text always mean "no label". So does ``unlabelled``, also after NumPy has
    turned it into text, as in ``np.array(["cat", -1])``. Among numbers, -1 beside such gaps could
    as well be a class, and is refused.
    """
    values = _as_column(y, n_rows, name)
    markers = spellings_of(unlabelled)
    if values.dtype.kind == "u" and isinstance(unlabelled, int) and unlabelled < 0:
        # np.where(known, uint8_labels, -1) holds 255. As a real class, it would have a neighbour.
        wrapped = np.iinfo(values.dtype).max + 1 + unlabelled
        markers += [] if wrapped - 1 in values else [wrapped]
    # np.array(["cat", np.nan]) holds "nan".
    blanks = ["", "nan"] if values.dtype.kind == "U" else [""]
    codes, distinct = pd.factorize(values)
    is_marked = np.array([value in markers for value in distinct.tolist()] + [False])[codes]
    is_blank = np.array([value in blanks for value in distinct.tolist()] + [True])[codes]
    is_labelled = ~is_marked & ~is_blank
    labels = _as_classes(values[is_labelled], name)
    if -1 in markers and is_marked.any() and is_blank.any() and _are_numbers(labels):
        raise ValueError(
            f"{name} has both -1 (row {is_marked.argmax()}) and empty cells (row "
            f"{is_blank.argmax()}). If -1 is a class, pass unlabelled=None. If it means no label, "
            "write all rows without a label one way."
        )
    # Whole numbers that are floats only to make room for NaN.
    is_whole = labels.dtype.kind == "f" and is_blank.any()
    return is_labelled, labels.astype(int) if is_whole else labels


def spellings_of(unlabelled: Any) -> list[Any]:
    """The marker, and the texts that NumPy turns it into."""
    markers = [] if unlabelled is None else [unlabelled, str(unlabelled)]
    return [*markers, str(float(unlabelled))] if isinstance(unlabelled, Real) else markers


def read_scored(
    y: Any, n_rows: int, unlabelled: Any, classes: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and labels of the rows that a model of ``classes`` can be scored on."""
    is_labelled, labels = read_partial_labels(y, n_rows, unlabelled, name)
    if not len(labels):
        raise ValueError(f"{name} has no label to score against. Pass some labelled rows.")
    merge_labels(classes, labels, f"{name}, beside the model's classes,")
    return np.flatnonzero(is_labelled), labels


def merge_labels(first: np.ndarray, second: np.ndarray, name: str = "y") -> np.ndarray:
    """Both sets of labels as one, refusing a mix of text and numbers."""
    if not len(first) or not len(second):
        return first if len(first) else second
    if first.dtype.kind == second.dtype.kind != "O":
        return np.concatenate([first, second])
    return _as_classes(np.concatenate([first.astype(object), second.astype(object)]), name)


def find_classes(labels: np.ndarray) -> np.ndarray:
    """The distinct labels, sorted."""
    classes = np.unique(labels)
    if len(classes) > limits.MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes; the limit is {limits.MAX_CLASSES:,}. "
            "Check that it holds classes, not ids or amounts."
        )
    return classes


def refuse_collections(answers: Iterable[Any]) -> None:
    """Refuse an answer that is a list, tuple or set of labels."""
    for answer in filter(pd.api.types.is_list_like, answers):
        raise ValueError(f"The answer {answer!r} is a collection. Give one label a row.")


def rank_in_class(codes: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its class."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()


def require_two_classes(labels: np.ndarray, is_labelled: np.ndarray, unlabelled: Any) -> None:
    """Refuse labels from which nothing can be told apart, or most of which seem to mean "none"."""
    classes = find_classes(labels).tolist()
    if is_labelled.all() and unlabelled is not None:
        _refuse_filler(labels, classes)
    if len(classes) >= 2:
        return
    found = f"only one class, {classes[0]!r}" if classes else "no label"
    remedy = "Label at least one row of each class."
    if not is_labelled.all():
        remedy += (
            f" {np.sum(~is_labelled)} rows were read as having no label; if {unlabelled!r} is a "
            "class, pass another marker, such as unlabelled=None."
        )
    raise ValueError(f"y has {found}, and two classes are needed. {remedy}")


def has_several_labels_a_row(y: Any) -> bool:
    """Whether ``y`` has several columns, or holds a list or set of labels for each row."""
    if is_sparse(y):
        return True
    values = y if hasattr(y, "shape") else np.asarray(y, dtype=object)
    if len(values.shape) != 1:
        return tuple(values.shape[1:]) not in ((), (1,))
    is_objects = isinstance(values, np.ndarray | pd.Series) and values.dtype == object
    return is_objects and any(map(pd.api.types.is_list_like, values))


def _refuse_filler(labels: np.ndarray, classes: list[Any]) -> None:
    for name in classes:
        if str(name).strip().lower() in _FILLERS and np.mean(labels == name) > 0.5:
            raise ValueError(
                f"y is {name!r} in most rows, and has no unlabelled row. If that means no label, "
                f"pass unlabelled={name!r}. If it is a class, pass unlabelled=None."
            )


def _as_column(y: Any, n_rows: int, name: str) -> np.ndarray:
    if y is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    if is_tensor(y):
        y = y.numpy(force=True)
    if is_other_frame(y):
        y = to_pandas(y)
    if isinstance(y, np.ma.MaskedArray) and y.mask.any():
        y = np.where(y.mask, np.array(None), y.data)
    if has_several_labels_a_row(y):
        raise ValueError(
            f"{name} has several labels a row, but y should be a 1d array of one class a row. Pass "
            "argmax(axis=1) of one-hot labels; for several labels, train a model for each."
        )
    values = np.asarray(y)
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        # Keeps a number among text a number.
        as_given = np.asarray(y, dtype=object)
        values = values if all(isinstance(label, str) for label in as_given.flat) else as_given
    if values.ndim != 1:
        from sklearn.utils import column_or_1d

        values = column_or_1d(np.atleast_1d(values), warn=True)
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_rows} rows but {len(values)} labels in "
            f"{name}. Pass one label a row."
        )
    return values.astype(str) if values.dtype.kind == "S" else values


def _are_numbers(labels: np.ndarray) -> bool:
    """Whether the classes are numbers, also if they are written as text."""
    return not pd.isna(pd.to_numeric(pd.unique(labels).astype(object), errors="coerce")).any()


def _as_classes(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype == object and len(values):
        is_text = np.array([isinstance(value, str) for value in values])
        if is_text.all():
            return values
        if is_text.any():
            raise ValueError(
                f"{name} mixes text ({values[is_text][0]!r}) and numbers "
                f"({values[~is_text][0]!r}). Write all classes one way."
            )
        values = np.array(values.tolist())
    if values.dtype.kind == "f":
        fractional = values[~np.isfinite(values) | (values != np.round(values))]
        if len(fractional):
            raise ValueError(
                f"Unknown label type: continuous. {name} holds {fractional[0]}, but classes are "
                "whole numbers or text. Bin the values into classes first."
            )
    elif values.dtype.kind not in "biuU" and len(values):
        raise ValueError(f"Unknown label type: {name} has dtype {values.dtype}. Use ints or text.")
    return values
