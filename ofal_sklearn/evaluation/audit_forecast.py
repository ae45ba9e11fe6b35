"""About how many more checks a first promise would take.

Curves of the error rate against a row's rank in confidence are drawn to fit the checks so far, and
the audit is played on under each. Only the ranks count, so a model that is too sure of itself, or
too unsure, gets the same forecast as a calibrated one.
"""

import numpy as np

from ofal_sklearn.evaluation.audit_promise import RISK, STAKES, WEALTH

N_BANDS, N_CURVES, N_PLAYS = 20, 1_000, 100
# The forecast is enough in this share of the plays that can end in a promise.
ENOUGH = 0.4
# The log odds of an error are `height + slope * (log odds of the rank)`, above a floor of errors
# that no confidence foresees. These priors were chosen on the tuning sets.
HEIGHT, HEIGHT_SPREAD, MEAN_SLOPE, MEAN_FLOOR = -3.2, 2.0, 1.1, 0.003
# The numbers that can be forecast: 10, 20, 30, 40, 50, 70, 100, 150 and so on.
STEPS = np.r_[10, 20, 30, 40, np.outer([1, 10, 100], [50, 70, 100, 150, 200, 300]).ravel()]


def more_checks(
    is_checked: np.ndarray, is_wrong: np.ndarray, rate: float, level: float
) -> int | None:
    """A round number of checks, or None if no promise is in sight. Rows are listed surest first.

    `rate` is that of the most thinly checked rows, relative to a plain random sample's.
    """
    n_rows, n_checked, rng = len(is_checked), int(is_checked.sum()), np.random.default_rng(0)
    if n_checked == n_rows:
        return None
    bands = np.arange(n_rows) * N_BANDS // n_rows
    sizes, checks, found = (np.bincount(bands, w, N_BANDS) for w in (None, is_checked, is_wrong))
    errors = _error_curves(checks, found, rng)  # (plays, bands)
    # With no rows that are right enough, only checked ones could be promised.
    errors = errors[((errors * sizes).cumsum(1) < (1 - level) * sizes.cumsum()).any(1)]
    if len(errors) < N_PLAYS / 2:
        return None

    steps = np.unique(STEPS.clip(max=n_rows - n_checked))
    added = np.diff(steps, prepend=0)[:, None] * rate * sizes / n_rows  # (steps, bands)
    # The errors found in each play, after each step, down to the end of each band.
    wrong = (found + rng.poisson(errors[:, None] * added).cumsum(1)).cumsum(2)
    total = (n_checked + steps)[:, None]
    odds = rate * total / np.maximum(n_rows - rate * total, 0.5)
    too_many = np.floor((1 - level) * (sizes.cumsum() - wrong).clip(0) + 1e-9) + 1
    wealth = sum(
        first * np.exp((too_many * np.log1p(stake * odds) + wrong * np.log1p(-stake)).clip(max=50))
        for stake, first in zip(STAKES, WEALTH, strict=True)
    )
    is_enough = np.any(wealth >= 1 / RISK, axis=2).mean(0) >= ENOUGH
    enough = steps[is_enough | (n_checked + steps == n_rows)]
    return int(enough[0]) if len(enough) else None


def _error_curves(checks: np.ndarray, found: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each band's error rate, drawn from the posterior by importance resampling."""
    ranks = (np.arange(N_BANDS) + 0.5) / N_BANDS
    heights = rng.normal(HEIGHT, HEIGHT_SPREAD, (N_CURVES, 1))
    slopes = rng.gamma(2, MEAN_SLOPE / 2, (N_CURVES, 1))
    floors = rng.exponential(MEAN_FLOOR, (N_CURVES, 1))
    curves = floors + (1 - floors) / (1 + np.exp(-heights - slopes * np.log(ranks / (1 - ranks))))
    log_likelihood = np.log(curves) @ found + np.log1p(-curves) @ (checks - found)
    weights = np.exp(log_likelihood - log_likelihood.max())
    return rng.choice(curves, N_PLAYS, p=weights / weights.sum())
