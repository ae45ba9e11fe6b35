"""Tables for a user's own network, in a scaling that a layer in front of it can undo."""

import numpy as np
from sklearn.preprocessing import StandardScaler

from ofal_sklearn.data.rows import Rows
from ofal_sklearn.encoders.scaling import MAX_SPAN
from ofal_sklearn.encoders.table import TableEncoder


class LinearTableEncoder(TableEncoder):
    """Every column standardised, in its place. All cells must be numbers."""

    scaler: StandardScaler

    def __init__(self, sample: Rows) -> None:
        super().__init__(sample)
        if self.others:
            names = [self.names[at] if self.names else at for at in self.others]
            raise ValueError(
                f"X has columns that are not numbers, {names}, and your network is given rows as "
                "they are. Encode those columns as you did to train it."
            )
        numbers = self._numbers(sample)
        self.scaler = StandardScaler().fit(numbers)
        # As in ColumnScaler, a column that is rarely set is not blown up.
        self.scaler.scale_ = np.maximum(self.scaler.scale_, np.ptp(numbers, axis=0) / MAX_SPAN)
        encoded = self._encode(sample)
        self.low, self.high = encoded.min(0), encoded.max(0)

    def _numbers(self, rows: Rows) -> np.ndarray:
        numbers = super()._numbers(rows)
        if np.isnan(numbers).any():
            raise ValueError(
                "X has empty cells, and your network is given rows as they are. Fill them as you "
                "did to train it."
            )
        return numbers
