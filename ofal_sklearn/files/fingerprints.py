"""Hash the content of each row, so that moved or edited data is noticed."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ofal_sklearn.files.spelling import fold

#: Bytes in a fingerprint. Projects store fingerprints, so nothing here may change its result.
FINGERPRINT_BYTES = 8
_VALUES_PER_CHUNK, _TEXTS_PER_CHUNK = 2**14, 256


def fingerprint_table(X: pd.DataFrame) -> list[str]:
    """Hash each row of a table, whatever the order and letter case of its column names."""
    X = X[sorted(X.columns, key=fold)]
    numbers = _number_bytes(X.select_dtypes("number").to_numpy(np.float64))
    texts = map(_as_json, X.select_dtypes(exclude="number").to_numpy(object).T)
    rows = zip(numbers, *texts, strict=True)
    # The numbers, and then the other cells as a JSON list.
    return [_digest(b"%b[%b]" % (row[0], b", ".join(row[1:]))) for row in rows]


def fingerprint_array(X: np.ndarray) -> list[str]:
    """Hash each row of an array, whatever its dtype."""
    return [_digest(row) for row in _number_bytes(X)]


def _as_json(cells: np.ndarray) -> Iterator[bytes]:
    # One call for many cells is several times quicker. JSON escapes their own line breaks.
    for start in range(0, len(cells), _TEXTS_PER_CHUNK):
        lines = json.dumps(cells[start : start + _TEXTS_PER_CHUNK].tolist(), separators=("\n", ":"))
        yield from lines[1:-1].encode().split(b"\n")


def _number_bytes(X: np.ndarray) -> Iterator[bytes]:
    n_rows = max(1, _VALUES_PER_CHUNK // max(1, X[:1].size))
    for start in range(0, len(X), n_rows):
        values = X[start : start + n_rows].astype(np.float64)
        # A spreadsheet keeps 15 digits, so only whole numbers shorter than that count in full.
        is_exact = (values == np.rint(values)) & (np.abs(values) < 1e15)
        mantissa, exponent = np.frexp(values)
        rounded = np.ldexp(mantissa.astype(np.float32).astype(np.float64), exponent)
        values = np.where(is_exact, values, rounded)
        # Zero and NaN each have several bit patterns. Data never holds infinity.
        values = np.where(np.isnan(values), np.inf, values + 0.0)
        yield from map(np.ndarray.tobytes, values.astype("<f8"))


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=FINGERPRINT_BYTES).hexdigest()
