"""The chance that each label is wrong, from models that were not taught it.

A label is taken to be the true class, or with a small chance any other. The held-out probabilities
give the true class's, once sharpened: wrong labels have flattened them. Both the rate of wrong
labels and the sharpening are unknown, and are averaged over their posterior. So a model that often
errs by itself accuses few labels, and one that hardly ever does accuses those it rejects.
"""

import numpy as np

RATES = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.2])
RATE_PRIOR = np.array([0.15, 0.15, 0.25, 0.3, 0.13, 0.02])
POWERS = np.geomspace(0.8, 3.2, 13)
# The log-normal prior of the sharpening, chosen for F1 with flipped labels on the tuning sets.
POWER_CENTRE, POWER_SPREAD = 1.6, 0.25
# No held-out probability is trusted to be smaller than this.
FLOOR = 1e-4


def chance_wrong(held_out_proba: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, the probability that its label, a column of `held_out_proba`, is wrong."""
    n_rows, n_classes = held_out_proba.shape
    proba = held_out_proba.astype(float) + FLOOR
    own = np.array([proba[np.arange(n_rows), codes] ** p / (proba**p).sum(1) for p in POWERS])
    rates = RATES[:, None, None]
    by_mistake = rates * (1 - own) / (n_classes - 1)
    likelihood = (1 - rates) * own + by_mistake  # (rates, powers, rows)
    log_prior = (
        np.log(RATE_PRIOR)[:, None] - (np.log(POWERS / POWER_CENTRE) / POWER_SPREAD) ** 2 / 2
    )
    log_posterior = np.log(likelihood).sum(2) + log_prior
    posterior = np.exp(log_posterior - log_posterior.max())
    return np.einsum("rp,rpn->n", posterior / posterior.sum(), by_mistake / likelihood)
