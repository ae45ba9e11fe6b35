"""Read a NumPy ``.npz`` archive: the rows in ``X``, and optionally ``y`` and ``ids``."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ofal_sklearn.files.dataset import Dataset, ReadOptions, Schema
from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.files.fingerprints import fingerprint_array
from ofal_sklearn.files.spelling import classes_in, find_name, fold, name_classes

#: The most that an archive may unpack to.
MAX_UNPACKED_BYTES = 32 * 2**30

_ROW_NAMES = ("X", "images", "data", "features", "arr_0")
_LABEL_NAMES = ("y", "labels", "label", "target", "arr_1")
_ID_NAMES = ("ids", "id")


def read_npz(path: Path, options: ReadOptions, like: Schema | None) -> Dataset:
    """Read an ``.npz`` file. `read_dataset` describes the arguments."""
    arrays = _load_arrays(path)
    rows_name = _find_rows(path, arrays)
    X = arrays.pop(rows_name)
    _check_rows(path, rows_name, X, like)
    label_names = [like.label_column, *_LABEL_NAMES] if like and like.label_column else _LABEL_NAMES
    label_name = _find_array(path, arrays, options.label, label_names)
    id_name = _find_array(path, arrays, options.id_column, _ID_NAMES)

    notes = [f"Rows: the array {rows_name!r}, of shape {X.shape}."]
    labels, ids = [""] * len(X), [str(i + 1) for i in range(len(X))]
    if label_name:
        labels = _as_text(path, label_name, arrays.pop(label_name), len(X))
        notes.append(f"Labels: the array {label_name!r}.")
    if id_name:
        ids = _as_text(path, id_name, arrays.pop(id_name), len(X))
    if arrays:
        notes.append(f"Not used: {listed(arrays)}.")

    known = like.classes if like else []
    unlabelled = options.unlabelled or (like.unlabelled if like else None)
    # -1 is scikit-learn's marker for "no label", except beside +1 alone, as SVM users write.
    present = {*map(fold, set(labels)), *known} - {""}
    if unlabelled is None and "-1" in present and "-1" not in known:
        if present == {"-1", "1"}:
            notes.append("-1 is read as a class. If it means no label, set the unlabelled option.")
        else:
            unlabelled = "-1"
    y, merges = name_classes(labels, known, unlabelled)
    schema = Schema(
        "array",
        classes_in(y, known),
        label_column=label_name,
        id_column=id_name,
        row_shape=list(X.shape[1:]),
        unlabelled=unlabelled,
    )
    return Dataset(path, X, y, ids, fingerprint_array(X), schema, notes + merges)


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        if n_bytes <= MAX_UNPACKED_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                return {name: np.asarray(arrays[name]) for name in arrays}
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise DataFileError(
            path,
            f"cannot be read as an .npz file ({error})",
            "Save it with numpy.savez(path, X=X, y=y), from arrays of numbers or of str.",
        ) from error
    raise DataFileError(
        path,
        f"it unpacks to {n_bytes:,} bytes, over the limit of {MAX_UNPACKED_BYTES:,}",
        "Use a part of it, or pass the data to the library as a memory map.",
    )


def _find_rows(path: Path, arrays: dict[str, np.ndarray]) -> str:
    matrices = [name for name in arrays if arrays[name].ndim > 1]
    name = matrices[0] if len(matrices) == 1 else _find_array(path, arrays, None, _ROW_NAMES)
    if name is None:
        raise DataFileError(
            path,
            f"no array is called 'X' (found: {listed(arrays) or 'none'})",
            "Save it with numpy.savez(path, X=X, y=y).",
        )
    return name


def _find_array(
    path: Path, arrays: dict[str, np.ndarray], wanted: str | None, usual: Sequence[str]
) -> str | None:
    matches = (find_name(name, arrays) for name in ([wanted] if wanted else usual))
    name = next(filter(None, matches), None)
    if wanted and name is None:
        remedy = f"Choose from {listed(arrays)}." if arrays else "Add it to the file."
        raise DataFileError(path, f"there is no array {wanted!r}", remedy)
    return name


def _check_rows(path: Path, name: str, X: np.ndarray, like: Schema | None) -> None:
    if X.dtype.kind not in "biuf" or not 2 <= X.ndim <= 4 or X.size == 0:
        raise DataFileError(
            path,
            f"the array {name!r} has shape {X.shape} and dtype {X.dtype}",
            "Save real numbers shaped (n, features), (n, h, w), (n, c, h, w) or (n, h, w, c).",
        )
    if like and list(X.shape[1:]) != like.row_shape:
        raise DataFileError(
            path,
            f"the rows of {name!r} have shape {X.shape[1:]}",
            f"Bring them to {tuple(like.row_shape)}, as in the first file.",
        )
    if X.dtype.kind == "f" and (is_infinite := np.isinf(X)).any():
        place = [int(i) for i in np.unravel_index(is_infinite.argmax(), X.shape)]
        raise DataFileError(path, f"{name}{place} is infinite", "Replace it with a number or NaN.")


def _as_text(path: Path, name: str, values: np.ndarray, n_rows: int) -> list[str]:
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise DataFileError(
            path,
            f"the array {name!r} has shape {values.shape}",
            f"Save one value for each of the {n_rows:,} rows.",
        )
    values = values.ravel()
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "replace")
    if values.dtype.kind == "f":
        return ["" if np.isnan(value) else str(value).removesuffix(".0") for value in values]
    return [str(value) for value in values]
