"""Wide sparse matrices, such as TF-IDF, as their main components."""

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from torch import Tensor

from ofal_sklearn.data import limits
from ofal_sklearn.data.rows import Rows
from ofal_sklearn.encoders.base import Encoder, cast, widened
from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.encoders.embedding import EMBEDDING

N_COMPONENTS = 128
MAX_COLUMNS_USED = 30_000
# A walk changes only the most used columns, which keeps each of its steps cheap.
MAX_COLUMNS_CHANGED = 1_000


class SparseEncoder(Encoder):
    """Latent semantic analysis: nothing is ever dense in both the rows and the columns."""

    def __init__(self, sample: Rows) -> None:
        matrix = _as_matrix(sample)
        self.n_columns = matrix.shape[1]
        uses = np.bincount(matrix.indices, minlength=self.n_columns)
        n_used = int(np.clip(np.count_nonzero(uses), 2, MAX_COLUMNS_USED))
        self.columns = np.argsort(-uses, kind="stable")[:n_used]
        svd = TruncatedSVD(min(N_COMPONENTS, matrix.shape[0], n_used), n_iter=3, random_state=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # the explained share of no variance
            components = svd.fit_transform(matrix[:, self.columns])
        self.axes = np.ascontiguousarray(svd.components_.T)
        self.scale = float(np.sqrt(np.mean(components**2))) or 1.0
        self.low, self.high = components.min(0) / self.scale, components.max(0) / self.scale
        self.shape = (components.shape[1],)
        self.non_negative = bool((matrix.data >= 0).all())
        self.whole_numbers = bool((matrix.data == np.rint(matrix.data)).all())
        self.cells_per_row = max(1, 2 * matrix.nnz // matrix.shape[0])

    @staticmethod
    def accepts(rows: Rows) -> bool:
        return bool(sp.issparse(rows) and rows.shape[1] > limits.WIDE_SPARSE_COLUMNS)

    @property
    def defaults(self) -> Defaults:
        return EMBEDDING

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] != (self.n_columns,):
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on "
                f"{self.n_columns} columns. Pass the same columns."
            )
        return _as_matrix(rows)[:, self.columns] @ self.axes / self.scale

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        """Each seed plus the largest cells of its change, so that the result stays sparse."""
        start = sp.csr_matrix((len(encoded), self.n_columns)) if seeds is None else seeds
        change = (encoded.numpy(force=True) - self._encode(start)) * self.scale
        n_parts = 1 + len(change) * MAX_COLUMNS_CHANGED // limits.CHUNK_VALUES
        parts = [self._largest_cells(part) for part in np.array_split(change, n_parts)]
        matrix = _as_matrix(start) + sp.vstack(parts, format="csr")
        if self.non_negative:
            matrix.data = matrix.data.clip(0)
        if seeds is not None:
            dtype = seeds.dtype if hasattr(seeds, "dtype") else matrix.dtype
            matrix.data = cast(np.rint(matrix.data) if self.whole_numbers else matrix.data, dtype)
        matrix.eliminate_zeros()
        return type(start)(matrix) if sp.issparse(start) else matrix.toarray()

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        return widened(self.low, self.high, seeds)

    def _largest_cells(self, components: np.ndarray) -> sp.csr_matrix:
        cells = components @ self.axes[:MAX_COLUMNS_CHANGED].T
        n_kept = min(self.cells_per_row, cells.shape[1])
        kept = np.argpartition(-np.abs(cells), n_kept - 1, axis=1)[:, :n_kept]
        rows = np.repeat(np.arange(len(cells)), n_kept)
        return sp.csr_matrix(
            (cells[rows, kept.ravel()], (rows, self.columns[kept.ravel()])),
            shape=(len(cells), self.n_columns),
        )


def _as_matrix(rows: Rows) -> sp.csr_matrix:
    matrix = sp.csr_matrix(rows, dtype=np.float32, copy=True)
    matrix.data[np.isnan(matrix.data)] = 0
    return matrix
