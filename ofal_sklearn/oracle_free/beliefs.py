"""What the labels, the model and a second opinion, spread over a graph, say of each row.

In all functions the labelled rows come first, with their class numbers in ``codes``.
"""

import numpy as np
import torch
from sklearn.kernel_ridge import KernelRidge
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.models.perturbations import fit_trees
from ofal_sklearn.oracle_free.features import plain_features
from ofal_sklearn.oracle_free.graph import spread

IMAGE_ALPHA, TABLE_ALPHA = 0.99, 0.95
GRAPH_COMPONENTS = 50
KERNEL_ROWS = 2_500
LABELS_FOR_FULL_SAY = 100
TREES_SAY = 0.25


def image_belief(
    encoded: Tensor, codes: np.ndarray, proba: Tensor, hidden: Tensor | None
) -> Tensor:
    """Edge features do not share the network's mistakes, so they can correct them."""
    edges = plain_features(encoded)
    by_edges = _kernel_opinion(edges, codes, proba)
    features = functional.normalize(edges[:, :GRAPH_COMPONENTS])
    features = features if hidden is None else torch.cat([features, hidden], dim=1)
    # With few labels the graph knows best; classifiers of single rows earn a say as labels grow.
    say = min(1, len(codes) / proba.shape[1] / LABELS_FOR_FULL_SAY) / 2
    by_graph = _spread(features, codes, proba.lerp(by_edges, say), IMAGE_ALPHA)
    return _combined(by_graph, (proba * by_edges).sqrt(), say)


def table_belief(
    encoded: Tensor, codes: np.ndarray, proba: Tensor, hidden: Tensor | None, seed: int
) -> Tensor:
    """Trees see through irrelevant and oddly scaled columns, which mislead distances."""
    trees, importance = fit_trees(encoded[: len(codes)], codes, seed)
    by_trees = torch.zeros_like(proba)
    by_trees[:, trees.classes_] = proba.new_tensor(trees.predict_proba(encoded.numpy(force=True)))
    features = encoded * encoded.new_tensor(importance).sqrt() if hidden is None else hidden
    by_graph = _spread(features, codes, (proba + by_trees) / 2, TABLE_ALPHA)
    return _combined(by_graph, by_trees, TREES_SAY)


def _kernel_opinion(features: Tensor, codes: np.ndarray, like: Tensor) -> Tensor:
    points, known = features.numpy(force=True), slice(0, len(codes), 1 + len(codes) // KERNEL_ROWS)
    ridge = KernelRidge(alpha=0.05, kernel="rbf", gamma=0.5)
    ridge.fit(points[known], np.eye(like.shape[1], dtype=np.float32)[codes[known]])
    # The scores run from about 0 to 1; this makes a clear winner about 98% likely among ten.
    return (6 * like.new_tensor(ridge.predict(points))).softmax(1)


def _spread(features: Tensor, codes: np.ndarray, opinion: Tensor, alpha: float) -> Tensor:
    """Spread the labels, and an opinion on all rows of the same total weight."""
    evidence = opinion * len(codes) / len(opinion)
    evidence[np.arange(len(codes)), codes] += 1
    return functional.normalize(spread(features, evidence, alpha), p=1)


def _combined(by_graph: Tensor, opinion: Tensor, say: float) -> Tensor:
    return functional.normalize(by_graph ** (1 - say) * (opinion + 0.01) ** say, p=1)
