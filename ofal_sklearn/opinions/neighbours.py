"""Exact nearest neighbours within a working set, on whichever device holds it."""

import numpy as np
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
    return _search(features, queries, min(k, len(features) - 1), skips_own=True)


def nearest_among(known: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """The ``k`` rows of ``known`` that are nearest each query, nearest first."""
    tensors = (torch.tensor(rows, dtype=torch.float32) for rows in (known, queries))
    return _search(next(tensors), next(tensors), min(k, len(known)), skips_own=False).numpy()


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of shape ``(len(first), len(second))``."""
    distances = first @ (-2 * second.T)
    distances += np.square(first).sum(1)[:, None]
    distances += np.square(second).sum(1)
    return np.maximum(distances, 0, out=distances)


def _search(features: Tensor, queries: Tensor, k: int, skips_own: bool) -> Tensor:
    padding = -len(features) % GROUP
    padded = functional.pad(features, (0, 0, 0, padding))
    offset = functional.pad(-features.square().sum(1) / 2, (0, padding), value=-torch.inf)
    n_groups = len(padded) // GROUP
    members = n_groups * torch.arange(GROUP, device=features.device)
    found = []
    for start in range(0, len(queries), QUERY_ROWS):
        closeness = torch.addmm(offset, queries[start : start + QUERY_ROWS], padded.T)
        if skips_own:
            closeness.diagonal(start).fill_(-torch.inf)
        # The k nearest lie in the k groups with the nearest members; a maximum is far cheaper than
        # a top-k over everything.
        best_of_group = closeness.view(-1, GROUP, n_groups).amax(1)
        groups = best_of_group.topk(min(k, n_groups), sorted=False).indices
        candidates = (groups[:, :, None] + members).flatten(1)
        found.append(candidates.gather(1, closeness.gather(1, candidates).topk(k).indices))
    return torch.cat(found)
