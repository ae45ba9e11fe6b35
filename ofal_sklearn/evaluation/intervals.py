"""95% intervals for proportions, from a stratified sample.

Each proportion gets a confidence distribution: half the time the sample with one more hit, half the
time with one more miss, each as the beta distribution of that mean and variance. For a plain random
sample this is the mid-p binomial interval. The extra check has the largest weight in the sample, as
in the mid-p gamma interval of Fay and Kim (2017), so that seeing no error among thinly checked rows
does not pass for certainty. With many hits and many misses that care is not needed, and the
distribution is that of Wilson's interval at the effective sample size. Sums and ratios of
proportions are computed on draws.
"""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

TAIL = 0.025
# A variance that rests on few errors is often too small, so it is pulled this far toward a plain
# random sample's.
PULL = 0.35
# From this many hits and as many misses, Wilson's interval holds, and is a little narrower.
MANY = 20


class Interval(NamedTuple):
    """An estimate with its 95% interval, as fractions."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.value):
            return "unknown"
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


class Estimate(NamedTuple):
    """A proportion, with draws of it when every unknown row is a miss and when it is a hit."""

    value: float
    low: np.ndarray
    high: np.ndarray

    @property
    def interval(self) -> Interval:
        low, high = np.quantile(self.low, TAIL), np.quantile(self.high, 1 - TAIL)
        value = float(self.value)
        return Interval(value, float(np.fmin(low, value)), float(np.fmax(high, value)))


@dataclass(frozen=True)
class Sample:
    """The stratum of each checked row, the rows in each stratum, and the checks with no answer."""

    strata: np.ndarray
    sizes: np.ndarray
    is_unknown: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.strata, minlength=len(self.sizes))

    @property
    def weights(self) -> np.ndarray:
        """How many rows each check stands for."""
        return self.sizes[self.strata] / self.counts[self.strata]

    def proportion(
        self,
        is_hit: np.ndarray,
        is_inside: np.ndarray,
        sizes_inside: np.ndarray,
        rng: np.random.Generator,
        n_draws: int,
    ) -> Estimate:
        """The hits' share of a part of the pool, which has `sizes_inside` rows of each stratum."""
        if not is_inside.any():
            return Estimate(np.nan, np.zeros(n_draws), np.ones(n_draws))
        is_hit, is_known = is_hit & ~self.is_unknown, is_inside & ~self.is_unknown
        weights = self.weights[is_known]
        value = np.average(is_hit[is_known], weights=weights) if len(weights) else np.nan
        low = high = self._draws(is_hit, is_inside, sizes_inside, rng, n_draws)
        if (is_inside & self.is_unknown).any():
            high = self._draws(is_hit | self.is_unknown, is_inside, sizes_inside, rng, n_draws)
        least, most = (is_hit & is_inside).sum(), sizes_inside.sum() - (is_known & ~is_hit).sum()
        return Estimate(np.clip(value, *np.array([least, most]) / sizes_inside.sum()), low, high)

    def _draws(
        self,
        is_hit: np.ndarray,
        is_inside: np.ndarray,
        sizes_inside: np.ndarray,
        rng: np.random.Generator,
        n_draws: int,
    ) -> np.ndarray:
        counts, weights = self.counts, self.weights * is_inside
        total, checked = weights.sum(), counts / self.sizes
        mean = weights @ is_hit / total
        residuals = weights * (is_hit - mean) / total
        centres = np.bincount(self.strata, residuals, len(counts)) / counts.clip(1) * (counts > 1)
        squares = np.bincount(self.strata, (residuals - centres[self.strata]) ** 2, len(counts))
        variance = (squares * (1 - checked) * counts / (counts - 1).clip(1)).sum()

        n_hits, n_misses = (is_inside & is_hit).sum(), (is_inside & ~is_hit).sum()
        if min(n_hits, n_misses) >= MANY:
            draws = _wilson(mean, variance * (1 - 1 / is_inside.sum()), n_draws)
        else:
            plain = mean * (1 - mean) * (1 / is_inside.sum() - 1 / sizes_inside.sum())
            variance += PULL * max(0.0, plain - variance)
            # With no hit in a share f of some rows, they hold as many as 3 / -log(1 - f).
            thinnest = checked[(sizes_inside > 0) & (counts > 0)].min()
            extra = -1 / np.log1p(-thinnest) / total if thinnest < 1 else 0.0
            draws = np.concatenate(
                [_with_one_more(hit, extra, mean, variance, rng, n_draws // 2) for hit in (0, 1)]
            )
        rng.shuffle(draws)
        # A stratum with no check could hold anything, and what was checked is certain.
        n_inside = sizes_inside.sum()
        unseen = sizes_inside[counts == 0].sum() / n_inside
        draws = (1 - unseen) * draws + unseen * rng.integers(2, size=len(draws))
        # Whole rows: in a small pool, an end at 3.1 misses would rule out the 3 that were seen.
        return np.round(draws * n_inside).clip(n_hits, n_inside - n_misses) / n_inside


def _wilson(mean: float, variance: float, n_draws: int) -> np.ndarray:
    """The proportions from which `mean` lies z of their own standard errors, for a normal z."""
    z = _normal_quantiles(n_draws)
    pull = z**2 * variance / (mean * (1 - mean))
    return (mean + pull / 2 + np.sign(z) * np.sqrt(z**2 * variance + pull**2 / 4)) / (1 + pull)


@cache
def _normal_quantiles(n: int) -> np.ndarray:
    return np.array(list(map(NormalDist().inv_cdf, ((np.arange(n) + 0.5) / n).tolist())))


def _with_one_more(
    hit: int, weight: float, mean: float, variance: float, rng: np.random.Generator, n_draws: int
) -> np.ndarray:
    centre = (mean + weight * hit) / (1 + weight)
    added = weight**2 * (hit - centre) ** 2 + weight * (mean - centre) ** 2
    variance, most = (variance + added) / (1 + weight) / (1 + 2 * weight), centre * (1 - centre)
    if min(variance, most) < 1e-14:
        return np.full(n_draws, centre)
    size = max(most / variance - 1, 1.0)
    return rng.beta(centre * size, (1 - centre) * size, n_draws)


def plain_interval(n_hits: int, n: int) -> Interval:
    """The interval of `n_hits` in a plain random sample of `n` from a far larger population."""
    sizes = np.array([1e15])
    sample = Sample(np.zeros(n, dtype=int), sizes, np.zeros(n, dtype=bool))
    is_hit, rng = np.arange(n) < n_hits, np.random.default_rng(0)
    return sample.proportion(is_hit, np.ones(n, dtype=bool), sizes, rng, 40_000).interval
