"""Read a NumPy ``.npz`` archive: the rows in ``X``, and optionally ``y`` and ``ids``."""

import numpy as np

from ofal_sklearn.data.images import range_of_arrays
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import listed
from ofal_sklearn.files.fingerprints import fingerprint_array
from ofal_sklearn.files.formats import check_unpacked_size
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.spelling import find_name

MAX_UNPACKED_BYTES = 32 * 2**30

_ROW_NAMES = ("X", "images", "data", "features", "arr_0")
_LABEL_NAMES = ("y", "labels", "label", "target", "arr_1")
_REMEDY = "Save it with numpy.savez(path, X=X, y=y), from arrays of numbers or of str."


def read_npz(reading: Reading) -> Dataset:
    with reading.loading(_REMEDY):
        check_unpacked_size(reading, MAX_UNPACKED_BYTES)
        with np.load(reading.path, allow_pickle=False) as archive:
            names = [name for name in archive if not find_name(name, reading.ignored())]
            arrays = {name: np.asarray(archive[name]) for name in names}

    def find(wanted: str | None, *usual: str | None) -> str | None:
        matches = (find_name(name, arrays) for name in ([wanted] if wanted else usual) if name)
        if (name := next(filter(None, matches), None)) or not wanted:
            return name
        raise reading.error(f"no array is called {wanted!r} (found: {listed(arrays)})", _REMEDY)

    def as_text(name: str) -> list[str]:
        if (values := arrays.pop(name)).shape not in ((len(X),), (len(X), 1)):
            problem = f"the array {name!r} has shape {values.shape}"
            raise reading.error(problem, f"Save one value for each of the {len(X):,} rows.")
        if values.dtype.kind == "S":
            values = np.char.decode(values, "utf-8", "replace")
        if values.dtype.kind == "f":
            return ["" if np.isnan(one) else str(one).removesuffix(".0") for one in values.flat]
        return [str(value) for value in values.flat]

    matrices = [name for name in arrays if arrays[name].ndim > 1]
    name = matrices[0] if len(matrices) == 1 else find(None, *_ROW_NAMES) or str(find("X"))
    X = arrays.pop(name)
    _check_rows(reading, name, X)
    label_name = find(reading.options.label, reading.remembered("label_column"), *_LABEL_NAMES)
    labels = as_text(label_name) if label_name else [""] * len(X)
    id_name = find(reading.options.id_column, reading.remembered("id_column"), "ids", "id")
    ids = as_text(id_name) if id_name else [str(i + 1) for i in range(len(X))]
    reading.notes.append(f"Rows: the array {name!r}, of shape {X.shape}.")
    reading.name_roles("array", label_name, id_name)
    reading.notes += [f"Not used: {listed(arrays)}."] * bool(arrays)

    # -1 is scikit-learn's marker for "no label", except beside +1 alone, as SVM users write.
    known = reading.remembered("classes") or []
    others = {*labels, *known} - {"", "-1"}
    is_marker = "-1" in labels and "-1" not in known and others != {"1"}
    is_settled = reading.options.unlabelled or reading.remembered("unlabelled")
    if is_marker and "" in labels and any(map(str.isdecimal, others)) and not is_settled:
        raise reading.ambiguous("-1", labels.count("-1"))
    y = reading.read_labels(labels, "-1" if is_marker else None)
    reading.found["row_shape"] = list(X.shape[1:])
    if X.ndim > 2 and not reading.remembered("value_range"):
        reading.found["value_range"] = list(range_of_arrays(X.min().item(), X.max().item()))
    return reading.dataset(X, y, ids, fingerprint_array(X))


def _check_rows(reading: Reading, name: str, X: np.ndarray) -> None:
    if X.dtype.kind not in "biuf" or not 2 <= X.ndim <= 4 or X.size == 0:
        raise reading.error(
            f"the array {name!r} has shape {X.shape} and dtype {X.dtype}",
            "Save real numbers shaped (n, features), (n, h, w), (n, c, h, w) or (n, h, w, c).",
        )
    if reading.like and list(X.shape[1:]) != reading.like.row_shape:
        remedy = f"Bring them to {tuple(reading.like.row_shape)}, as in the first file."
        raise reading.error(f"the rows of {name!r} have shape {X.shape[1:]}", remedy)
    if X.dtype.kind == "f" and (is_wrong := np.isinf(X) | (np.isnan(X) & (X.ndim > 2))).any():
        place = [int(i) for i in np.unravel_index(is_wrong.argmax(), X.shape)]
        raise reading.error(f"{name}{place} is not finite", "Replace it with a number.")
