"""Exact nearest neighbours within a sample of the pool."""

import numpy as np

# A block of this many distances stays in the processor's cache.
BLOCK_VALUES = 2**19
GROUP = 8


def nearest_neighbours(rows: np.ndarray, k: int, queries: np.ndarray | None = None) -> np.ndarray:
    """Each row's ``k`` nearest other rows by Euclidean distance, nearest first.

    ``queries``, one for each row, stand in for the rows themselves.
    """
    queries = rows if queries is None else queries
    return _search(rows, queries, min(k, len(rows) - 1), skips_own=True)


def nearest_among(known: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """The ``k`` rows of ``known`` that are nearest each query, nearest first."""
    return _search(known, queries, min(k, len(known)), skips_own=False)


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of shape ``(len(first), len(second))``."""
    # The lengths ride along as two more columns, which saves two passes over the result.
    lengths = [np.einsum("ij,ij->i", one, one)[:, None] for one in (first, second)]
    left = np.hstack([first, lengths[0], np.ones_like(lengths[0])])
    distances = left @ np.hstack([-2 * second, np.ones_like(lengths[1]), lengths[1]]).T
    return np.maximum(distances, 0, out=distances)


def _search(known: np.ndarray, queries: np.ndarray, k: int, skips_own: bool) -> np.ndarray:
    # With a 1 after each query, one product gives half the distance, less what the query adds.
    n_groups = -(-len(known) // GROUP)
    columns = np.zeros((known.shape[1] + 1, GROUP * n_groups), np.float32)
    columns[:-1, : len(known)], columns[-1] = -known.T, np.finfo(np.float32).max
    columns[-1, : len(known)] = np.einsum("ij,ij->i", known, known) / 2
    queries = np.hstack([queries, np.ones((len(queries), 1))], dtype=np.float32)
    found, size = np.zeros((len(queries), k), int), max(128, BLOCK_VALUES // columns.shape[1])
    for start in range(0, len(queries) if k else 0, size):
        distances = queries[start : start + size] @ columns
        if skips_own:
            np.fill_diagonal(distances[:, start:], np.inf)
        found[start : start + size] = _smallest(distances, k)
    return found


def _smallest(values: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's ``k`` smallest values, in order."""
    # They lie in the k groups with the smallest members, and a minimum is cheaper than a partition.
    n_groups, rows = values.shape[1] // GROUP, np.arange(len(values))[:, None]
    minima = values.reshape(-1, GROUP, n_groups).min(1)
    groups = minima.argpartition(min(k, n_groups) - 1)[:, :k]
    candidates = (groups[:, :, None] + n_groups * np.arange(GROUP)).reshape(len(values), -1)
    return candidates[rows, values.take(candidates + rows * values.shape[1]).argsort()[:, :k]]
