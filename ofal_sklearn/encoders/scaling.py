"""Scaling of numeric columns that survives long tails, outliers and empty cells."""

from itertools import product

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
# Up to this many distinct values, this many ranges away from all the rest, are codes such as -9999.
MAX_SENTINELS, SENTINEL_GAP = 3, 10


class ColumnScaler:
    """Fills empty cells with the median, squashes long tails with asinh, and standardises.

    Columns that look like one kind of measurement, such as pixels or an embedding, share one scale,
    because their differences in spread are information. A code far outside a column's range is
    moved next to it, where it is still told apart and no longer flattens the other values.
    """

    def __init__(self, numbers: np.ndarray, one_unit: bool = False) -> None:
        self.lowest, self.highest = _fences(numbers.clip(-LARGEST, LARGEST))
        numbers = numbers.clip(self.lowest, self.highest)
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
        has_one_unit = one_unit or (
            np.median(spans) >= np.quantile(spans, 0.95) / 2
            and np.mean(fourth_moment * relative**4)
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
        offsets = numbers.clip(self.lowest, self.highest) - self.median
        offsets[np.isnan(offsets)] = 0
        return offsets

    def _squashed(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            squashed = (self._offsets(numbers) / self.unit).clip(-LARGEST, LARGEST)
        squashed[:, self.has_long_tail] = np.arcsinh(squashed[:, self.has_long_tail])
        return squashed


def _fences(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest value that each column keeps."""
    lowest, highest = (np.full(numbers.shape[1], end) for end in (-LARGEST, LARGEST))
    ordered = np.sort(numbers, axis=0)
    gaps = np.nan_to_num(np.diff(ordered, axis=0))
    has_gulf = (gaps.max(0, initial=0) > gaps.sum(0) / 4) & (np.count_nonzero(gaps, axis=0) > 1)
    # The most values that can be cut from the two ends, such that each cut is across a gulf.
    cuts = sorted(product(range(MAX_SENTINELS + 1), repeat=2), key=sum, reverse=True)
    for at in np.flatnonzero(has_gulf):
        values = np.unique(ordered[~np.isnan(ordered[:, at]), at])
        for low, high in cuts:
            if len(values) - low - high <= max(1, low + high):
                continue
            first, last = values[low], values[-1 - high]
            below = first - values[low - 1] if low else np.inf
            above = values[-high] - last if high else np.inf
            if min(below, above) > SENTINEL_GAP * (last - first):
                lowest[at] = first - (last - first) / 2 if low else lowest[at]
                highest[at] = last + (last - first) / 2 if high else highest[at]
                break
    return lowest, highest
