"""What the estimators share in reading their input: column bookkeeping and scikit-learn tags."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ofal_sklearn.data.rows import Rows, read_rows


class RowsEstimator(BaseEstimator):
    """An estimator that takes images and tables, with text, empty cells or sparse storage."""

    def _read(self, X: Any, *, reset: bool = False) -> Rows:
        """Read ``X``, and record its columns (``reset``) or check them against the record."""
        rows = read_rows(X)
        validate_data(self, rows, skip_check_array=True, reset=reset)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags
