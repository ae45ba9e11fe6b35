"""Columns that were filled in along with the labels, and would give them away."""

import warnings

import numpy as np
import pandas as pd

from ofal_sklearn.data.rows import Rows

FEWEST_UNLABELLED = 30
# A leftover fills at least this share of the labelled rows where the pool is empty. Where the pool
# has one value it must differ in nearly all, because queries can use up a rare value's rows.
LEAST_FILLED, LEAST_DIFFERING = 0.2, 0.9


def without_leftovers(rows: Rows, labelled: Rows, unlabelled: Rows) -> Rows:
    """``rows`` with the pool's value in each column that varies only where there is a label.

    An encoder that is fitted on the result ignores those columns. A warning names them.
    """
    is_table = isinstance(rows, pd.DataFrame | np.ndarray) and rows.ndim == 2
    if not is_table or len(unlabelled) < FEWEST_UNLABELLED:
        return rows
    pool = pd.DataFrame(unlabelled)
    positions = _leftovers(pd.DataFrame(labelled), pool)
    if not len(positions):
        return rows
    warnings.warn(
        f"X has values in the columns {pool.columns[positions].tolist()} only where there is a "
        "label, so they can tell nothing about other rows. The network and the opinions leave "
        "them out.",
        UserWarning,
        stacklevel=2,
    )
    rows = rows.copy()
    for at in positions:
        if isinstance(rows, np.ndarray):
            rows[:, at] = pool.iloc[0, at]
        else:
            rows.isetitem(at, pool.iloc[:1, at].array.repeat(len(rows)))
    return rows


def _leftovers(known: pd.DataFrame, pool: pd.DataFrame) -> np.ndarray:
    # The first rows rule out nearly every column.
    suspects = np.flatnonzero(~_differs(pool.iloc[:FEWEST_UNLABELLED], pool.iloc[:1]).any(0))
    pool, known = pool.iloc[:, suspects], known.iloc[:, suspects]
    usual = pool.iloc[:1]
    least = np.where(usual.isna().to_numpy()[0], LEAST_FILLED, LEAST_DIFFERING)
    return suspects[~_differs(pool, usual).any(0) & (_differs(known, usual).mean(0) >= least)]


def _differs(frame: pd.DataFrame, usual: pd.DataFrame) -> np.ndarray:
    cells, row = (np.where(one.isna(), None, one.to_numpy(dtype=object)) for one in (frame, usual))
    return np.asarray(cells != row, dtype=bool)
