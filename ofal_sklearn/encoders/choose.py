"""Choosing and fitting the encoding that suits some rows."""

import numpy as np
import scipy.sparse as sp

from ofal_sklearn.data import limits
from ofal_sklearn.data.rows import Rows, sample_rows
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.pixels import PixelEncoder
from ofal_sklearn.encoders.sparse import SparseEncoder
from ofal_sklearn.encoders.table import TableEncoder

SAMPLE_ROWS = 20_000


def fit_encoder(rows: Rows, keep_columns: bool = False) -> Encoder:
    """Fit on a bounded sample. ``keep_columns`` is for a module that expects every column."""
    rng = np.random.default_rng(0)
    if sp.issparse(rows) and rows.shape[1] > limits.WIDE_SPARSE_COLUMNS and not keep_columns:
        return SparseEncoder(sample_rows(rows, SAMPLE_ROWS, rng))
    if rows.ndim > 2:
        return PixelEncoder(sample_rows(rows, SAMPLE_ROWS, rng))
    # Statistics of a table are taken in float64, with a few copies alive at once.
    return TableEncoder(sample_rows(rows, SAMPLE_ROWS, rng, width=8 * rows.shape[1]))
