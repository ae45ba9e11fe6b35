"""From a model's confidence to the chance that it is right, by its record on held-out labels."""

import numpy as np

# The log odds of being right are `shift + slope * (log odds of the confidence)`. The model was
# calibrated on these same labels, so the priors of the two are narrow: it takes a gross misfit to
# move them. But it was also chosen on them, which flatters it by about OPTIMISM / n_labels.
PRIOR_SPREAD, OPTIMISM = np.array([0.12, 0.1]), 6
UNCHANGED = np.array([0.0, 1.0])
LEAST_CHANCE = 1e-3


def chance_right(confidence: np.ndarray, held_out: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """Map `confidence` as Platt scaling would from the `held_out` confidences to `is_right`."""
    X, fit = _features(held_out), UNCHANGED
    for _ in range(30):
        chance = 1 / (1 + np.exp(-X @ fit))
        slope = X.T @ (is_right - chance) - (fit - UNCHANGED) / PRIOR_SPREAD**2
        curvature = X.T * (chance * (1 - chance)) @ X + np.diag(PRIOR_SPREAD**-2)
        # Newton's full steps can overshoot where the model is far too sure.
        step = np.linalg.solve(curvature, slope)
        fit = fit + step / max(1, 5 * np.abs(step).max())
    return 1 / (1 + np.exp(OPTIMISM / max(len(held_out), 25) - _features(confidence) @ fit))


def _features(confidence: np.ndarray) -> np.ndarray:
    confidence = confidence.astype(float).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
    return np.c_[np.ones(len(confidence)), np.log(confidence / (1 - confidence))]
