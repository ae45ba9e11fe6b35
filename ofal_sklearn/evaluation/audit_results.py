"""From an audit's checks to accuracy, the classes' figures and the confusions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ofal_sklearn.evaluation.intervals import Estimate, Interval, Sample

CANNOT_TELL = -1
# Enough to place an interval's ends within about a hundredth of its width, and three for a class.
ACCURACY_DRAWS, CLASS_DRAWS = 40_000, 4_000


@dataclass(frozen=True)
class Checks:
    """The `predicted` and `actual` class numbers of the checked rows.

    `sizes` counts the pool's rows by stratum and predicted class.
    """

    classes: np.ndarray
    sample: Sample
    sizes: np.ndarray
    predicted: np.ndarray
    actual: np.ndarray

    def accuracy(self) -> Interval:
        is_right, rng = self.actual == self.predicted, np.random.default_rng(0)
        everywhere = np.ones_like(is_right), self.sample.sizes
        return self.sample.proportion(is_right, *everywhere, rng, ACCURACY_DRAWS).interval

    def by_class(self) -> pd.DataFrame:
        rng = np.random.default_rng(0)
        # A mistyped answer that was corrected leaves no class behind.
        codes = np.union1d(np.flatnonzero(self.sizes.sum(0)), self.actual[self.actual >= 0])
        figures = ("share", "precision", "recall")
        table = pd.DataFrame(
            [self._of_class(code, rng) for code in codes],
            pd.Index(self.classes[codes], name="class"),
            [figure + end for figure in figures for end in ("", "_low", "_high")],
        )
        return table.assign(n_checked=[np.sum(self.actual == code) for code in codes])

    def confusions(self) -> pd.DataFrame:
        is_known = self.actual != CANNOT_TELL
        weights = self.sample.weights[is_known]
        checks = pd.DataFrame(
            {
                "actual": self.classes[self.actual[is_known]],
                "predicted": self.classes[self.predicted[is_known]],
                "share": weights / weights.sum(),
                "n_checked": 1,
            }
        )
        wrong = checks[checks["actual"] != checks["predicted"]]
        table = wrong.groupby(["actual", "predicted"], as_index=False).sum()
        return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)

    def _of_class(self, code: int, rng: np.random.Generator) -> list[float]:
        """How many rows bear the label is known, which leaves two proportions to estimate."""
        is_class, is_named, named = self.actual == code, self.predicted == code, self.sizes[:, code]
        others, part = self.sample.sizes - named, named.sum() / self.sizes.sum()
        precision = self.sample.proportion(is_class, is_named, named, rng, CLASS_DRAWS)
        elsewhere = self.sample.proportion(is_class, ~is_named, others, rng, CLASS_DRAWS)
        found, missed = _scaled(precision, part), _scaled(elsewhere, 1 - part)
        share = Estimate(
            found.value + missed.value, found.low + missed.low, found.high + missed.high
        )
        recall = Estimate(
            found.value / share.value if share.value > 0 else np.nan,
            _ratio(found.low, found.low + missed.high, undefined=0),
            _ratio(found.high, found.high + missed.low, undefined=1 if part else 0),
        )
        if np.isnan(share.value) and (~self.sample.is_unknown).any():
            # Where no check speaks, the model's labels are the best guess.
            share = share._replace(value=np.nan_to_num(found.value, nan=part))
        return [*share.interval, *precision.interval, *recall.interval]


def _scaled(estimate: Estimate, factor: float) -> Estimate:
    value = estimate.value * factor if factor else 0.0
    return Estimate(value, estimate.low * factor, estimate.high * factor)


def _ratio(top: np.ndarray, bottom: np.ndarray, undefined: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), float(undefined)), where=bottom > 0)
