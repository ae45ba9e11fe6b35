"""modAL's helpers for stacking and picking rows. Rows go by position, also in a DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ofal_sklearn.data.rows import Rows, as_rows, count, in_container_of, join, take


def data_vstack(blocks: Sequence[Any]) -> Any:
    """The blocks one under the other, in the container of the first."""
    return _like(blocks[0], join([as_rows(block) for block in blocks]))


def data_hstack(blocks: Sequence[Any]) -> Any:
    """The blocks side by side: sparse if one of them is, and a frame if all are."""
    parts = [as_rows(block) for block in blocks]
    if any(map(sp.issparse, parts)):
        return sp.hstack([sp.csr_matrix(part) for part in parts], format="csr")
    if all(isinstance(part, pd.DataFrame) for part in parts):
        return _like(
            blocks[0], pd.concat([part.set_axis(parts[0].index) for part in parts], axis=1)
        )
    return _like(blocks[0], np.hstack(parts))


def add_row(X: Any, row: Any) -> Any:
    """``X`` with one more row at its end."""
    if isinstance(row, pd.Series):
        return data_vstack([X, row.to_frame().T.infer_objects()])
    rows, new = as_rows(X), as_rows([row] if isinstance(row, str) else row)
    return data_vstack([X, new if new.ndim == rows.ndim else new[None]])


def retrieve_rows(X: Any, I: Any) -> Any:  # noqa: E741, N803 - modAL's name
    """The rows of ``X`` at the positions ``I``."""
    return _like(X, take(as_rows(X), I))


def drop_rows(X: Any, I: Any) -> Any:  # noqa: E741, N803
    """``X`` without the rows at the positions ``I``."""
    return retrieve_rows(X, np.delete(np.arange(count(as_rows(X))), I))


def _like(original: Any, rows: Rows) -> Any:
    if isinstance(original, list) and isinstance(rows, np.ndarray):
        return rows.tolist()
    return in_container_of(original, rows)
