"""Choosing and fitting the encoder that suits some rows."""

import numpy as np
import scipy.sparse as sp

from ofal_sklearn.data.rows import Rows, sample_rows
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.pixels import PixelEncoder
from ofal_sklearn.encoders.sparse import SparseEncoder
from ofal_sklearn.encoders.table import TableEncoder
from ofal_sklearn.encoders.text import TextEncoder
from ofal_sklearn.opinions.features import FeatureSpace

#: The first that accepts the rows is used.
ENCODERS: list[type[Encoder]] = [TextEncoder, SparseEncoder, PixelEncoder, TableEncoder]
SAMPLE_ROWS = 20_000


def fit_encoder(rows: Rows, keep_columns: bool = False) -> Encoder:
    """Fit on a bounded sample. ``keep_columns`` is for a module that expects every column."""
    kinds = [TableEncoder] if keep_columns and sp.issparse(rows) else ENCODERS
    kind = next(kind for kind in kinds if kind.accepts(rows))
    # Statistics of a table are taken in float64, with a few copies alive at once.
    width = 4 * rows.shape[1] if kind is TableEncoder else 0
    return kind(sample_rows(rows, SAMPLE_ROWS, np.random.default_rng(0), width))


def plain_features(rows: Rows) -> np.ndarray:
    """Features in which near rows are alike, for when there is no label to choose among them."""
    encoder = fit_encoder(rows)
    families, name = encoder.defaults.families, encoder.defaults.plain_family
    return FeatureSpace.fitted(families, encoder.encode(rows).numpy(), False, {name}).sample[name]
