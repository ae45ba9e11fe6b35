"""A nearest-neighbour graph over a working set, and spreading labels along it."""

import warnings

import torch
from torch import Tensor
from torch.nn import functional

N_NEIGHBOURS = 10
QUERY_ROWS = 256
GROUP = 16


def nearest_neighbours(features: Tensor, k: int) -> Tensor:
    """Each row's ``k`` nearest other rows by Euclidean distance, nearest first."""
    n_rows = len(features)
    k = min(k, n_rows - 1)
    padding = -n_rows % GROUP
    padded = functional.pad(features, (0, 0, 0, padding))
    offset = functional.pad(-features.square().sum(1) / 2, (0, padding), value=-torch.inf)
    n_groups = len(padded) // GROUP
    members = n_groups * torch.arange(GROUP, device=features.device)
    found = []
    for start in range(0, n_rows, QUERY_ROWS):
        closeness = torch.addmm(offset, features[start : start + QUERY_ROWS], padded.T)
        closeness.diagonal(start).fill_(-torch.inf)
        # The k nearest lie in the k groups with the nearest members; a maximum is far cheaper than
        # a top-k over everything.
        best_of_group = closeness.view(-1, GROUP, n_groups).amax(1)
        groups = best_of_group.topk(min(k, n_groups), sorted=False).indices
        candidates = (groups[:, :, None] + members).flatten(1)
        found.append(candidates.gather(1, closeness.gather(1, candidates).topk(k).indices))
    return torch.cat(found)


def spread(features: Tensor, evidence: Tensor, alpha: float, n_iterations: int) -> Tensor:
    """Label spreading (Zhou et al., 2004) of ``evidence``, of shape ``(n_rows, n_classes)``."""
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
    for _ in range(n_iterations):
        belief = torch.addmm(evidence, graph, belief)
    return belief
