"""The largest set of an audit's surest rows that can be promised to be right enough.

This is the simultaneous bound on a false discovery proportion of Katsevich and Ramdas (2020,
arXiv:1803.06790), with wrong labels as the false discoveries. Go through the rows, surest first,
with a wealth of 1. At each wrong row, bet a stake s that it was not checked: the wealth is
multiplied by 1 + s if it was not, and by 1 - s / odds if it was, where `odds` are those of its
being checked. The bet is at best fair, so by Ville's inequality the wealth ever reaches 10 with
probability at most 0.1. A number of unchecked errors that would have brought it there is ruled out,
for all sets and levels at once. The paper's closed form takes the worst row's odds for every row;
here each row keeps its own, and the wealth is spread over several stakes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

RISK = 0.1
# Stakes as parts of the lowest odds, and the wealth behind each. High stakes win when hardly any
# error is seen; low ones when there are many checks, or the level is low.
STAKES = np.array([0.92, 0.65, 0.3, 0.1])
WEALTH = np.array([0.5, 0.35, 0.1, 0.05])


@dataclass(frozen=True)
class Promise:
    """The rows that are, together, at least ``level`` right, with 90% confidence.

    Where there are none, ``more_checks`` is about how many it would take, or None if the labels
    seem too poor for any number to do. ``text`` tells the result in a sentence.
    """

    level: float
    mask: np.ndarray
    n_rows: int
    _forecast: Callable[[], int | None] = field(repr=False)

    @cached_property
    def more_checks(self) -> int | None:
        return 0 if self.mask.any() else self._forecast()

    @property
    def text(self) -> str:
        right = f"at least {100 * self.level:.10g}% right"
        if n := int(self.mask.sum()):
            return (
                f"{n:,} of {self.n_rows:,} rows ({math.floor(100 * n / self.n_rows)}%) need no "
                f"review: together they are {right}, with {1 - RISK:.0%} confidence."
            )
        if self.more_checks is None:
            return (
                f"No rows can be promised to be {right}, and more checks are unlikely to change "
                "that. Choose a lower level, or train on more labels."
            )
        return (
            f"No rows can be promised to be {right} yet. That would take about "
            f"{self.more_checks:,} more checks, if the labels are as good as they seem so far."
        )


def accept(
    strata: np.ndarray, is_checked: np.ndarray, is_wrong: np.ndarray, level: float
) -> np.ndarray:
    """A mask of the accepted rows. All arrays list the rows surest first.

    Checked rows are in if they were right, and out if not.
    """
    is_right = is_checked & ~is_wrong
    if is_checked.all():
        return is_right
    n_checked, n_unchecked = np.bincount(strata, is_checked), np.bincount(strata, ~is_checked)
    # Given the wrong rows before it, a wrong row's odds are at least these.
    found = pd.Series(is_wrong).groupby(strata).cumsum().to_numpy() - is_wrong
    with np.errstate(divide="ignore"):
        odds = (n_checked[strata] - found) / n_unchecked[strata]
    is_covered = odds > 0
    is_candidate = is_covered & ~is_checked
    if not is_candidate.any():
        return is_candidate
    open_strata = np.unique(strata[is_candidate])
    lowest_odds = (n_checked[open_strata] / n_unchecked[open_strata]).min()

    # Right checks further down are left out of the count: they would excuse a few rows of any kind.
    too_many = np.floor((1 - level) * (is_right | is_candidate).cumsum() + 1e-9) + 1
    wealth = np.zeros(len(strata))
    for stake, first in zip(STAKES * lowest_odds, WEALTH, strict=True):
        # Once a bet could lose more than all of it, this part of the wealth is given up.
        is_alive = np.logical_and.accumulate(~is_covered | (stake < odds))
        losses = np.zeros(len(strata))
        losses[is_wrong & is_alive] = np.log1p(-stake / odds[is_wrong & is_alive])
        growth = too_many * np.log1p(stake) + losses.cumsum()
        wealth += first * is_alive * np.exp(growth.clip(max=50))
    ends = np.flatnonzero(is_candidate & (wealth >= 1 / RISK))
    if not len(ends):
        return np.zeros(len(strata), dtype=bool)
    return is_right | (is_candidate & (np.arange(len(strata)) <= ends[-1]))
