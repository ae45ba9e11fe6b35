"""A nearest-neighbour graph over a working set, and spreading labels along it."""

import warnings

import torch
from torch import Tensor

from ofal_sklearn.opinions.neighbours import nearest_neighbours

N_NEIGHBOURS = 10
N_ITERATIONS = 40


def spread(features: Tensor, evidence: Tensor, alpha: float) -> Tensor:
    """Label spreading (Zhou et al., 2004) of ``evidence``, of shape ``(n_rows, n_classes)``.

    An edge weighs one over the neighbour's rank, which needs no scale for the distances.
    """
    neighbours = nearest_neighbours(features, N_NEIGHBOURS)
    n_rows, k = neighbours.shape
    rows = torch.arange(n_rows, device=features.device).repeat_interleave(k)
    weights = (1 / torch.arange(1, k + 1, device=features.device)).repeat(n_rows * 2)
    edges = torch.stack([rows, neighbours.flatten()])
    edges = torch.cat([edges, edges.flip(0)], dim=1)
    degree = torch.zeros(n_rows, device=features.device).index_add_(0, edges[0], weights)
    weights = alpha * weights * degree[edges].prod(0).rsqrt()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")
        graph = torch.sparse_coo_tensor(edges, weights, (n_rows, n_rows)).coalesce().to_sparse_csr()
    belief = evidence
    for _ in range(N_ITERATIONS):
        belief = torch.addmm(evidence, graph, belief)
    return belief
