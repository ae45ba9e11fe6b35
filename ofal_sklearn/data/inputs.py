"""What the estimators share in reading their input: column bookkeeping and scikit-learn tags."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ofal_sklearn.data.rows import Rows, in_column_order, read_rows


class RowsEstimator(BaseEstimator):
    """An estimator that takes images, texts and tables, also with empty cells or sparse."""

    def _read(self, X: Any, *, reset: bool = False) -> Rows:
        """Read ``X``, and record its columns (``reset``) or match them by name to the record.

        Texts have no columns, so they leave no ``n_features_in_``.
        """
        rows = read_rows(X)
        if reset:
            self.__dict__.pop("n_features_in_", None)
        else:
            if (rows.ndim == 1) == hasattr(self, "n_features_in_"):
                raise ValueError(
                    f"X has shape {rows.shape}, but {type(self).__name__} was fitted on "
                    + (
                        "rows with columns. Reshape your data: keep a single row as X[[i]]."
                        if rows.ndim == 1
                        else "texts. Pass a list or a Series of texts."
                    )
                )
            rows = in_column_order(getattr(self, "feature_names_in_", None), rows)
        validate_data(self, rows, skip_check_array=True, reset=reset)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags
