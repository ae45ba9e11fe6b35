"""A nearest-neighbour graph over a sample of the pool, and two ways to spread labels along it."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch

from ofal_sklearn.opinions.base import Opinion, TrainingSet, floored_log
from ofal_sklearn.opinions.kernel import OFFSET, solve_ridge
from ofal_sklearn.opinions.metric import class_metric
from ofal_sklearn.opinions.neighbours import nearest_among, nearest_neighbours, squared_distances

N_NEIGHBOURS = 10
POOL_ROWS = 2_000
PLAIN_FOLDS = 10
FLOOR = 0.02


def neighbour_graph(points: np.ndarray, power: float = 0.5) -> sp.csr_array:
    """The matrix ``D ** -power @ W @ D ** (power - 1)``, with ``D`` the degrees in ``W``.

    An edge weighs one over the neighbour's rank, which needs no scale for the distances.
    """
    neighbours = nearest_neighbours(points, N_NEIGHBOURS)
    n_rows, k = neighbours.shape
    weights = np.tile(1 / np.arange(1, k + 1, dtype=np.float32), n_rows)
    edges = sp.csr_array((weights, neighbours.ravel(), k * np.arange(n_rows + 1)), (n_rows, n_rows))
    edges = edges + edges.T
    degree = edges.sum(1)
    edges.data *= np.repeat(degree**-power, np.diff(edges.indptr))
    edges.data *= (degree ** (power - 1))[edges.indices]
    return edges


def spread(
    graph: sp.csr_array, evidence: np.ndarray, alpha: float, n_iterations: int = 40
) -> np.ndarray:
    """Label spreading (Zhou et al., 2004): the sum of ``(alpha * graph) ** i @ evidence``."""
    # torch's sparse product is several times faster than SciPy's on many columns.
    starts, columns = (
        torch.tensor(one, dtype=torch.int32) for one in (graph.indptr, graph.indices)
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")
        matrix = torch.sparse_csr_tensor(starts, columns, torch.from_numpy(graph.data), graph.shape)
    belief = start = torch.tensor(evidence, dtype=torch.float32)
    for _ in range(n_iterations):
        belief = torch.addmm(start, matrix, belief, alpha=alpha)
    return belief.numpy()


@dataclass
class Graph(Opinion):
    """Label spreading. With ``learns_metric``, on distances that each fold's labels shape."""

    alpha: float = 0.9
    learns_metric: bool = True

    uses_pool = True
    n_folds = 3  # each needs a graph of its own

    def fit(self, data: TrainingSet) -> Self:
        self._spread(data, data.memberships)
        return self

    def fit_held_out(self, data: TrainingSet) -> np.ndarray:
        if self.learns_metric:
            return super().fit_held_out(data)
        # One graph serves all folds: each fold's labels spread in columns of their own.
        folds = data.folds(PLAIN_FOLDS)
        evidence = np.hstack([data.memberships * (folds == f)[:, None] for f in range(PLAIN_FOLDS)])
        by_fold = self._spread(data, evidence)[: len(data)]
        by_fold[np.arange(len(data)), folds] = 0
        return floored_log(_as_proba(by_fold.sum(1), data), FLOOR)

    def _spread(self, data: TrainingSet, evidence: np.ndarray) -> np.ndarray:
        """Fit, and give what reached each node, of shape ``(n_nodes, n_groups, n_classes)``."""
        metric = class_metric(data, stretch=0.7) if self.learns_metric else np.eye(data.X.shape[1])
        self.metric_ = metric.astype(np.float32)
        self.nodes_ = np.vstack([data.X, data.pool[:POOL_ROWS]], dtype=np.float32) @ self.metric_
        padded = np.pad(evidence.astype(np.float32), [(0, len(self.nodes_) - len(data)), (0, 0)])
        reached = spread(neighbour_graph(self.nodes_), padded, self.alpha, 30)
        reached = reached.reshape(len(reached), -1, data.n_classes)
        self.belief_ = _as_proba(reached.sum(1), data)
        return reached

    def logits(self, X: np.ndarray) -> np.ndarray:
        return floored_log(_from_neighbours(self.belief_, self.nodes_, X @ self.metric_), FLOOR)


@dataclass
class DiffusedKernel(Opinion):
    """Kernel ridge regression in which each row stands for where a random walk from it may end.

    Within a cluster it behaves like label spreading, and across a gap like a plain kernel.
    """

    alpha: float = 0.7
    sharpness: float = 2.0
    ridge: float = 0.02

    uses_pool = True
    max_labels = 600

    def fit(self, data: TrainingSet) -> Self:
        self.fit_held_out(data)
        return self

    def fit_held_out(self, data: TrainingSet) -> np.ndarray:
        nodes = np.vstack([data.X, data.pool[:POOL_ROWS]]).astype(np.float32)
        usual = np.sqrt(squared_distances(nodes[: len(data)], nodes)).mean()
        self.scale_ = float(self.sharpness / (usual + 1e-6))
        self.nodes_ = nodes * self.scale_
        graph = neighbour_graph(self.nodes_, power=0)
        # Axes: nodes, labelled rows.
        ends = (1 - self.alpha) * spread(graph, np.eye(len(nodes), len(data)), self.alpha, 12)
        to_ends = self._kernel_times(self.nodes_, ends)
        gram = (ends.T @ to_ends).astype(float) + OFFSET
        coefficients, held_out = solve_ridge(gram, data, self.ridge)
        weights = coefficients.astype(np.float32)
        self.values_ = (1 - self.alpha) * spread(graph.T.tocsr(), to_ends @ weights, self.alpha, 12)
        self.coefficients_, self.intercepts_ = ends @ weights, OFFSET * coefficients.sum(0)
        return held_out

    def logits(self, X: np.ndarray) -> np.ndarray:
        X = (X * self.scale_).astype(np.float32)
        here = self._kernel_times(X, self.coefficients_)
        around = _from_neighbours(self.values_, self.nodes_, X)
        return (1 - self.alpha) * here + self.alpha * around + self.intercepts_

    def _kernel_times(self, X: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The kernel between ``X`` and the nodes, times ``values``, a block at a time."""
        blocks = (
            squared_distances(part, self.nodes_) for part in np.split(X, range(256, len(X), 256))
        )
        return np.vstack(
            [
                np.exp(np.negative(np.sqrt(one, out=one), out=one), out=one) @ values
                for one in blocks
            ]
        )


def _as_proba(reached: np.ndarray, data: TrainingSet) -> np.ndarray:
    """Where no label has reached, the classes' shares remain."""
    belief = reached + 1e-3 * data.shares
    return (belief / belief.sum(1, keepdims=True)).astype(np.float32)


def _from_neighbours(values: np.ndarray, nodes: np.ndarray, X: np.ndarray) -> np.ndarray:
    """The mean of ``values`` over each row's nearest nodes, weighted as the graph's edges are."""
    neighbours = nearest_among(nodes, X, N_NEIGHBOURS)
    weights = 1 / np.arange(1, neighbours.shape[1] + 1, dtype=np.float32)
    return sum(w * values[at] for w, at in zip(weights, neighbours.T, strict=True)) / weights.sum()
