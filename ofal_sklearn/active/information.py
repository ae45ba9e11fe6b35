"""How much a label would teach, from arrays alone."""

import numpy as np
from scipy.special import entr

from ofal_sklearn.opinions.neighbours import squared_distances

# The noise of a label, beside a prior variance of 1.
NOISE = 0.1
KERNEL_SHARPNESS = 1.0
# Imagined answers to the rows picked so far, over which BatchBALD averages.
N_OUTCOMES = 200


def variance_picks(
    candidates: np.ndarray, weights: np.ndarray, known: np.ndarray, n_picks: int
) -> np.ndarray:
    """Greedily, the rows whose labels most lower the weighted variance of a Gaussian process.

    Labelling row j lowers the variance of row i by ``K[i, j] ** 2 / (K[j, j] + NOISE)``, where
    ``K`` is the covariance of the ``candidates`` given the ``known`` rows and the earlier picks.
    """
    points, n_rows = np.vstack([candidates, known]), len(candidates)
    distances = squared_distances(points, points).astype(float)
    prior = np.exp(-KERNEL_SHARPNESS * distances / (distances.mean() + 1e-12))
    across, noisy = prior[n_rows:, :n_rows], prior[n_rows:, n_rows:] + NOISE * np.eye(len(known))
    covariance = prior[:n_rows, :n_rows] - across.T @ np.linalg.solve(noisy, across)
    drops, variances = weights @ np.square(covariance), np.diag(covariance) + NOISE
    # Each pick takes an outer product from the covariance. Its factors are kept instead.
    factors = np.zeros((0, n_rows))
    picks: list[int] = []
    for _ in range(min(n_picks, n_rows)):
        gains = drops / variances
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        column = (covariance[pick] - factors[:, pick] @ factors) / np.sqrt(variances[pick])
        weighted = weights * column
        moved = covariance @ weighted - (factors @ weighted) @ factors
        drops += column * (column * (weighted @ column) - 2 * moved)
        variances, factors = variances - np.square(column), np.vstack([factors, column])
    return np.array(picks, dtype=int)


def batch_bald_picks(draws: np.ndarray, n_picks: int, rng: np.random.Generator) -> np.ndarray:
    """BatchBALD (Kirsch, van Amersfoort and Gal, 2019): the rows that together tell most.

    By the chain rule, a row adds its BALD under the passes that fit the answers to earlier picks.
    Those answers are sampled. ``draws`` has the shape ``(n_passes, n_rows, n_classes)``.
    """
    n_passes, n_rows, n_classes = draws.shape
    own_entropy = entr(draws).sum(2).mean(0)
    true_pass = np.arange(max(1, N_OUTCOMES // n_passes) * n_passes) % n_passes
    # Axes: outcomes, passes.
    posterior = np.full((len(true_pass), n_passes), 1 / n_passes, dtype=draws.dtype)
    picks: list[int] = []
    for _ in range(min(n_picks, n_rows)):
        predicted = (posterior @ draws.reshape(n_passes, -1)).reshape(-1, n_rows, n_classes)
        gains = entr(predicted).sum(2).mean(0) - own_entropy
        gains[picks] = -np.inf
        picks.append(int(gains.argmax()))
        proba = draws[:, picks[-1]]
        answers = (proba[true_pass].cumsum(1) < rng.random((len(true_pass), 1))).sum(1)
        posterior = posterior * (proba[:, answers.clip(0, n_classes - 1)].T + 1e-12)
        posterior /= posterior.sum(1, keepdims=True)
    return np.array(picks, dtype=int)


def epig(target_draws: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """EPIG (Bickford Smith and others, 2023): what each row's label tells of a target row's.

    It is their mutual information over the passes, averaged over the targets.
    """
    n_passes, n_rows, _ = draws.shape
    joint = draws.reshape(n_passes, -1).T @ target_draws.reshape(n_passes, -1) / n_passes
    joint_entropy = entr(joint).reshape(n_rows, -1).sum(1) / target_draws.shape[1]
    own, of_targets = (entr(one.mean(0)).sum(1) for one in (draws, target_draws))
    return np.asarray(own + of_targets.mean() - joint_entropy)
