"""Exact nearest neighbours within a working set, on whichever device holds it."""

import torch
from torch import Tensor
from torch.nn import functional

QUERY_ROWS = 256
GROUP = 16


def nearest_neighbours(features: Tensor, k: int, queries: Tensor | None = None) -> Tensor:
    """Each row's ``k`` nearest other rows by Euclidean distance, nearest first.

    ``queries``, one for each row, stand in for the rows themselves.
    """
    queries = features if queries is None else queries
    n_rows = len(features)
    k = min(k, n_rows - 1)
    padding = -n_rows % GROUP
    padded = functional.pad(features, (0, 0, 0, padding))
    offset = functional.pad(-features.square().sum(1) / 2, (0, padding), value=-torch.inf)
    n_groups = len(padded) // GROUP
    members = n_groups * torch.arange(GROUP, device=features.device)
    found = []
    for start in range(0, n_rows, QUERY_ROWS):
        closeness = torch.addmm(offset, queries[start : start + QUERY_ROWS], padded.T)
        closeness.diagonal(start).fill_(-torch.inf)
        # The k nearest lie in the k groups with the nearest members; a maximum is far cheaper than
        # a top-k over everything.
        best_of_group = closeness.view(-1, GROUP, n_groups).amax(1)
        groups = best_of_group.topk(min(k, n_groups), sorted=False).indices
        candidates = (groups[:, :, None] + members).flatten(1)
        found.append(candidates.gather(1, closeness.gather(1, candidates).topk(k).indices))
    return torch.cat(found)
