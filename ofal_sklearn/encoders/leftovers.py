"""Columns that were filled in along with the labels, and would give them away."""

from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.data.rows import Rows

FEWEST_UNLABELLED = 30
# A leftover fills at least this share of the labelled rows where the pool is empty. Where the pool
# has one value it must differ in nearly all, because queries can use up a rare value's rows.
LEAST_FILLED, LEAST_DIFFERING = 0.2, 0.9


def without_leftovers(labelled: Rows, unlabelled: Rows) -> tuple[Rows, list[Any]]:
    """``labelled`` with the pool's value in each column that varies only with the labels.

    An encoder that is fitted on the result ignores those columns. Their names come second.
    """
    is_table = isinstance(labelled, pd.DataFrame | np.ndarray) and labelled.ndim == 2
    if not is_table or len(unlabelled) < FEWEST_UNLABELLED:
        return labelled, []
    pool, known = pd.DataFrame(unlabelled), pd.DataFrame(labelled)
    usual = pool.iloc[:1]
    # The first rows rule out nearly every column.
    suspects = np.flatnonzero(~_differs(pool.iloc[:FEWEST_UNLABELLED], usual).any(0))
    pool, known, usual = (frame.iloc[:, suspects] for frame in (pool, known, usual))
    least = np.where(usual.isna().to_numpy()[0], LEAST_FILLED, LEAST_DIFFERING)
    is_leftover = ~_differs(pool, usual).any(0) & (_differs(known, usual).mean(0) >= least)
    positions, labelled = suspects[is_leftover], labelled.copy()
    if isinstance(labelled, np.ndarray):
        labelled[:, positions] = np.asarray(unlabelled)[0, positions]
        return labelled, positions.tolist()
    for at, (_, value) in zip(positions, usual.iloc[:, is_leftover].items(), strict=True):
        labelled.isetitem(at, value.array.repeat(len(labelled)))
    return labelled, labelled.columns[positions].tolist()


def _differs(frame: pd.DataFrame, usual: pd.DataFrame) -> np.ndarray:
    cells, row = (np.where(one.isna(), None, one.to_numpy(dtype=object)) for one in (frame, usual))
    return np.asarray(cells != row, dtype=bool)
