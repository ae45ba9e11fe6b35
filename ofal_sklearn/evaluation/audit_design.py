"""Where an audit spends its checks: strata of rows, and each one's share of the checks.

The model's confidence only steers the checks. Within a stratum they are drawn at random, so a
model that misjudges itself costs precision, never validity.
"""

import numpy as np

# Bands of confidence, as shares of the rows from the surest on. Errors gather in the last few.
BAND_ENDS = (0.25, 0.5, 0.7, 0.85, 0.95)
# Rates are relative to a plain random sample's. Errors among the surest rows decide whether any row
# can be accepted, and an overconfident model hides them there, so those rows keep most of theirs.
MIN_RATE, MAX_RATE = 0.9, 1.5
# Moving more of the checks than this widens the interval of a model whose confidence means nothing.
MAX_BAND_CHECKS = 0.04
# A class is rare below this part of an equal share, and is checked as if it had that much.
RARE = 0.3
MAX_RARE_STRATA, MAX_RARE_CHECKS = 4, 0.07


def stratify(
    order: np.ndarray, codes: np.ndarray, uncertainty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's stratum (-1 outside `order`), and each stratum's share of the checks.

    `order` lists the audited rows, surest first. `codes` are all rows' predicted classes.
    """
    class_shares = np.bincount(codes[order]) / len(order)
    floor = RARE / np.count_nonzero(class_shares)
    rare = np.flatnonzero((class_shares > 0) & (class_shares < floor))
    rare = rare[np.argsort(class_shares[rare], kind="stable")]
    groups = [group for group in np.array_split(rare, MAX_RARE_STRATA) if len(group)]
    common = order[~np.isin(codes[order], rare)]
    ends = (np.array(BAND_ENDS) * len(common)).astype(int)
    bands = [band for band in np.split(common, ends) if len(band)]
    members = bands + [order[np.isin(codes[order], group)] for group in groups]
    strata = np.full(len(codes), -1, dtype=np.int8)
    for stratum, rows in enumerate(members):
        strata[rows] = stratum

    shares = np.array([len(rows) for rows in members]) / len(order)
    for_rare = np.array([floor * len(group) for group in groups]) - shares[len(bands) :]
    for_rare *= MAX_RARE_CHECKS / max(for_rare.sum(), MAX_RARE_CHECKS)
    errors = np.array([uncertainty[band].mean() for band in bands])
    budget = min(MAX_BAND_CHECKS, 1 - MIN_RATE - for_rare.sum())
    for_bands = _for_bands(shares[: len(bands)], errors, budget)
    extra = np.r_[for_bands, for_rare]
    return strata, (1 - extra.sum()) * shares + extra


def _for_bands(shares: np.ndarray, errors: np.ndarray, budget: float) -> np.ndarray:
    """Extra checks toward Neyman's allocation, in which a rate follows the standard deviation."""
    deviations = np.sqrt(errors * (1 - errors) + 1e-12)
    rates = deviations / np.average(deviations, weights=shares)
    extra = shares * (np.minimum(rates, MAX_RATE) - max(MIN_RATE, rates.min())).clip(0)
    return extra * budget / max(extra.sum(), budget)


def draw(
    strata: np.ndarray, allocation: np.ndarray, asked: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """At most `n` new rows, in random order, that bring the strata closest to their shares.

    No answer has a say in this, so the rows of several draws, or the first rows of one, are again
    a simple random sample of each stratum.
    """
    free = strata.copy()
    free[asked] = -1
    n_asked = np.bincount(strata[asked], minlength=len(allocation))
    n_free = np.bincount(free[free >= 0], minlength=len(allocation))
    turns = [had + np.arange(min(n, left)) for had, left in zip(n_asked, n_free, strict=True)]
    owners = np.repeat(np.arange(len(turns)), [len(one) for one in turns])
    # Webster's apportionment, but every stratum has its first check before any has a second.
    turn = np.concatenate(turns)
    due = np.where(turn == 0, -allocation[owners], (turn + 0.5) / allocation[owners])
    counts = np.bincount(owners[np.argsort(due, kind="stable")[:n]], minlength=len(allocation))
    rows = [
        rng.choice(np.flatnonzero(free == stratum), count, replace=False)
        for stratum, count in enumerate(counts)
    ]
    return rng.permutation(np.concatenate(rows))
