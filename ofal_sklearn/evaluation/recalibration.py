"""From a model's confidence to the chance that it is right, by its record on held-out labels."""

import numpy as np

# The log odds of being right are `shift + slope * (log odds of the confidence)`. The shift and the
# slope have these normal priors.
PRIOR_MEAN, PRIOR_SPREAD = np.array([0.0, 1.0]), np.array([0.4, 0.25])
LEAST_CHANCE = 1e-3


def chance_right(
    confidence: np.ndarray, held_out: np.ndarray, is_right: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Map `confidence` as Platt scaling would from the `held_out` confidences to `is_right`."""
    X, fit = _features(held_out), PRIOR_MEAN
    for _ in range(30):
        chance = 1 / (1 + np.exp(-X @ fit))
        slope = X.T @ (weights * (is_right - chance)) - (fit - PRIOR_MEAN) / PRIOR_SPREAD**2
        curvature = X.T * (weights * chance * (1 - chance)) @ X + np.diag(PRIOR_SPREAD**-2)
        # Newton's full steps can overshoot where the model is far too sure.
        step = np.linalg.solve(curvature, slope)
        fit = fit + step / max(1, 5 * np.abs(step).max())
    return 1 / (1 + np.exp(-_features(confidence) @ fit))


def _features(confidence: np.ndarray) -> np.ndarray:
    confidence = confidence.astype(float).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
    return np.c_[np.ones(len(confidence)), np.log(confidence / (1 - confidence))]
