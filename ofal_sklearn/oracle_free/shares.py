"""Each class's share of the pool, and bending beliefs to match it."""

from typing import Any

import numpy as np

from ofal_sklearn.oracle_free.predictor import normalised

N_PASSES = 10
# Even labels that look like a fair sample are a small one, so the estimate keeps a part.
MAX_TRUST = 0.8


def class_shares(
    setting: Any,
    classes: np.ndarray,
    estimate: np.ndarray,
    sample_labels: np.ndarray,
    votes: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The shares to aim for, and from 0 to 1 how far they rest on more than ``estimate``.

    Under "auto", ``sample_labels`` count as far as chance alone could have drawn them from the
    estimate. So balanced labels on a skewed pool are ignored, and a fair sample is used. ``votes``
    are the shares of the hard labels.
    """
    if isinstance(setting, dict):
        return given_shares(setting, classes), 1.0
    counts = (sample_labels[:, None] == classes).sum(0)
    if setting == "labels":
        return normalised(counts + 0.5 * (counts == 0)), 1.0
    even = np.full(len(classes), 1 / len(classes))
    # Counts that chance could have drawn from even shares are mostly noise around them.
    evenness = _plausibility(counts, even)
    # People add one label of a rare class on purpose, so it shows that the class exists, no more.
    counted = np.where(counts <= 1, votes, normalised(counts))
    from_labels = evenness * even + (1 - evenness) * normalised(counted + 1e-12)
    fairness = _plausibility(counts, normalised(estimate + 1e-6))
    trust = MAX_TRUST * fairness
    return trust * from_labels + (1 - trust) * estimate, fairness


def match_shares(belief: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rescale the columns of ``belief`` toward a mean of ``shares`` (Sinkhorn's iteration)."""
    for _ in range(N_PASSES):
        belief = normalised(belief * (shares + 1e-12) / (belief.mean(0) + 1e-12) + 1e-30)
    return belief


def _plausibility(counts: np.ndarray, shares: np.ndarray) -> float:
    """1 where chi-square is at most what chance gives on average, falling quickly beyond."""
    expected = counts.sum() * shares
    chi_square = np.sum((counts - expected) ** 2 / expected)
    return float(min(1, (len(counts) - 1) / (chi_square + 1e-9)) ** 2)


def given_shares(given: dict[Any, float], classes: np.ndarray) -> np.ndarray:
    """The shares that the user stated, in the order of ``classes``."""
    shares = np.array([given.get(label, np.nan) for label in classes.tolist()], dtype=float)
    if not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
        raise ValueError(
            f"class_shares={given!r} is not valid. Give a share for each of {classes.tolist()}."
        )
    return normalised(shares)
