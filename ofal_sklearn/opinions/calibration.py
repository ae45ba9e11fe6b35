"""From held-out scores to a temperature for each opinion, and to the opinions' weights."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

# Added to a sum of squared errors, so that a flawless record on few labels is not infinitely good.
BRIER_PRIOR = 0.5
# How hard the labels pull the weights from the priors: by each opinion's own record, and by the
# record of the blend, which also rewards an opinion for erring where the others do not.
OWN_PULL, JOINT_PULL = 0.2, 1.5


def fit_sharpness(
    logits: np.ndarray, codes: np.ndarray, weights: np.ndarray, usual: float, firmness: float
) -> float:
    """The factor on ``logits`` with the least log loss, pulled toward ``usual``."""

    def loss(log_factor: float) -> float:
        own = log_softmax(np.exp(log_factor) * logits, axis=1)[np.arange(len(codes)), codes]
        return float(firmness * (log_factor - np.log(usual)) ** 2 - weights @ own)

    best = minimize_scalar(loss, bounds=(-1.5, 1.5), method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x))


def brier_matrix(proba: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``A`` such that ``w @ A @ w`` is the summed Brier score of the blend with weights ``w``.

    ``proba`` has the shape ``(n_opinions, n_labels, n_classes)``.
    """
    errors = (proba - (codes[:, None] == np.arange(proba.shape[2]))) * np.sqrt(weights)[:, None]
    errors = errors.reshape(len(proba), -1)
    return errors @ errors.T


def fit_weights(briers: np.ndarray, priors: np.ndarray, evidence: float) -> np.ndarray:
    """Stacking, kept near ``priors``. ``evidence`` is the square root of the number of labels.

    The weights minimise ``evidence * JOINT_PULL * log(Brier) + KL(weights, start)``, where
    ``start`` is the priors times each opinion's own ``Brier ** (-evidence * OWN_PULL)``.
    """
    start = log_softmax(
        np.log(priors) - evidence * OWN_PULL * np.log(np.diag(briers) + BRIER_PRIOR)
    )

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights, surprise = softmax(logits), log_softmax(logits) - start
        brier = weights @ briers @ weights + BRIER_PRIOR
        slope = evidence * JOINT_PULL * 2 * briers @ weights / brier + surprise
        value = evidence * JOINT_PULL * np.log(brier) + weights @ surprise
        return value, weights * (slope - weights @ slope)

    return softmax(minimize(loss, start, jac=True, method="L-BFGS-B").x)


def match_confidence(logits: np.ndarray, confidence: float) -> float:
    """The factor on ``logits`` under which the top probability has this mean."""
    factors = np.exp(np.linspace(-1.5, 1, 26))
    means = [softmax(factor * logits, axis=1).max(1).mean() for factor in factors]
    return float(np.interp(confidence, means, factors))
