"""Finding a pool's best rows by a score, wherever its blocks are."""

from collections.abc import Callable
from typing import Any

import numpy as np
from modAL.models.base import BaseLearner

from ofal_sklearn.data.rows import Rows, map_blocks, map_chunks

NO_ROWS = np.empty(0, dtype=int)


def model_of(classifier: Any) -> Any:
    """What predicts inside a learner or an OFALClassifier. A committee is its own model."""
    predictor = getattr(classifier, "predictor_", None)
    if predictor is not None:
        return predictor
    return model_of(classifier.estimator) if isinstance(classifier, BaseLearner) else classifier


def top_rows(
    score: Callable[[Rows], np.ndarray],
    rows: Rows,
    n_instances: int | None,
    exclude: np.ndarray = NO_ROWS,
    width: int = 0,
) -> np.ndarray:
    """The positions of the highest scores, best first; ties go to the earlier row.

    A score of minus infinity rules its row out. Of a Dask array, each block's best few are all that
    leaves the workers.
    """

    def best(positions: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        eligible = np.flatnonzero(scores > -np.inf)
        order = eligible[np.argsort(-scores[eligible], kind="stable")[:n_instances]]
        return positions[order], scores[order]

    def best_of_block(block: Rows, start: int) -> tuple[np.ndarray, np.ndarray]:
        scores = map_chunks(score, block, width).astype(float)
        positions = start + np.arange(len(scores))
        scores[np.isin(positions, exclude)] = -np.inf
        return best(positions, scores)

    return best(*map(np.concatenate, zip(*map_blocks(best_of_block, rows), strict=True)))[0]
