"""Scaling of numeric columns that survives long tails, outliers and empty cells."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

# A normal distribution has 3, an exponential one 9.
MAX_KURTOSIS = 10
# No column's range may span more than this many of its units, so a rare flag is not blown up.
MAX_SPAN = 6
# Far outside the fitted range, a value says "extreme" and no more.
MAX_SCALED = 50
LARGEST = 1e300


class ColumnScaler:
    """Fills empty cells with the median, squashes long tails with asinh, and standardises.

    Columns that look like one kind of measurement, such as pixels or an embedding, share one scale,
    because their differences in spread are information.
    """

    def __init__(self, numbers: np.ndarray) -> None:
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        self.median = imputer.fit(numbers).statistics_
        offsets = self._offsets(numbers)
        sizes = np.ma.masked_equal(np.abs(offsets), 0)
        # Shapes are measured with each column within -1 and 1, where no power can overflow.
        largest = sizes.max(0).filled(1)
        bounded = offsets / largest
        squares = (bounded - bounded.mean(0)) ** 2
        variance, fourth_moment = squares.mean(0), (squares**2).mean(0)

        relative = largest / largest.max()
        spans = np.ptp(bounded, axis=0) * relative
        has_one_unit = np.median(spans) >= np.quantile(spans, 0.95) / 2 and (
            np.mean(fourth_moment * relative**4)
            < MAX_KURTOSIS * np.mean(variance * relative**2) ** 2
        )
        self.has_long_tail = (fourth_moment > MAX_KURTOSIS * variance**2) & (not has_one_unit)
        knee = 0.3 * np.ma.median(sizes, axis=0).filled(1)
        self.unit = np.where(self.has_long_tail, knee, largest.max() if has_one_unit else largest)

        squashed = self._squashed(numbers)
        standard = StandardScaler().fit(squashed)
        self.mean, spread = standard.mean_, np.sqrt(standard.var_)
        scale = np.maximum(spread, np.ptp(squashed, axis=0) / MAX_SPAN)
        scale = np.where((scale == 0) | has_one_unit, 1, scale)
        self.scale = scale * (np.sqrt(np.mean((spread / scale) ** 2)) or 1)
        # What never varied in training cannot have been learnt from, and must not sway a model.
        self.varies = spread > 0

    def transform(self, numbers: np.ndarray) -> np.ndarray:
        scaled = self._squashed(numbers)
        scaled -= self.mean
        scaled *= self.varies / self.scale
        return scaled.clip(-MAX_SCALED, MAX_SCALED, out=scaled)

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        squashed = scaled * self.scale * self.varies + self.mean
        with np.errstate(over="ignore"):
            np.sinh(squashed, out=squashed, where=self.has_long_tail)
            return (squashed * self.unit + self.median).clip(-LARGEST, LARGEST)

    def _offsets(self, numbers: np.ndarray) -> np.ndarray:
        offsets = numbers.clip(-LARGEST, LARGEST) - self.median
        offsets[np.isnan(offsets)] = 0
        return offsets

    def _squashed(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            squashed = (self._offsets(numbers) / self.unit).clip(-LARGEST, LARGEST)
        squashed[:, self.has_long_tail] = np.arcsinh(squashed[:, self.has_long_tail])
        return squashed
