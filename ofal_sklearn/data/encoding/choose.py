"""Choosing and fitting the encoding that suits some rows."""

import numpy as np
import scipy.sparse as sp

from ofal_sklearn.data import limits
from ofal_sklearn.data.encoding.base import Encoding
from ofal_sklearn.data.encoding.images import ImageEncoding
from ofal_sklearn.data.encoding.sparse import SparseEncoding
from ofal_sklearn.data.encoding.tables import TableEncoding
from ofal_sklearn.data.rows import Rows, sample_rows

SAMPLE_ROWS = 20_000


def fit_encoding(rows: Rows, keep_columns: bool = False) -> Encoding:
    """Fit on a bounded sample. ``keep_columns`` is for a module that expects every column."""
    rng = np.random.default_rng(0)
    if sp.issparse(rows) and rows.shape[1] > limits.WIDE_SPARSE_COLUMNS and not keep_columns:
        return SparseEncoding(sample_rows(rows, SAMPLE_ROWS, rng))
    if rows.ndim > 2:
        return ImageEncoding(sample_rows(rows, SAMPLE_ROWS, rng))
    # Statistics of a table are taken in float64, with a few copies alive at once.
    return TableEncoding(sample_rows(rows, SAMPLE_ROWS, rng, width=8 * rows.shape[1]))
