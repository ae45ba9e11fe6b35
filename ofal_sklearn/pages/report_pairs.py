"""A few seeds beside the rows that were generated from them, in a form that a report can show."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ofal_sklearn.data.labels import rank_in_class
from ofal_sklearn.data.rows import Rows, count, map_chunks, take
from ofal_sklearn.files.dataset import Dataset

if TYPE_CHECKING:
    from ofal_sklearn.active.ofal_learner import OFALActiveLearner

N_PAIRS = 10
N_CHANGES = 4


def find_pairs(dataset: Dataset, learner: "OFALActiveLearner") -> list[dict[str, Any]]:
    """Pairs from as many classes as there is room for, each with its class's ``column``.

    A pair has the two ``pixels``, or the ``changes`` of a table's cells. Features cannot be shown,
    so for them it has two ``rows``: the seed's own, and the other one nearest the walk's end.
    """
    walked, pool = learner.walked_, learner.X_pool
    columns = pd.Index(learner.classes_).get_indexer(walked.generated.labels)
    shown = np.argsort(rank_in_class(columns), kind="stable")[:N_PAIRS]
    shown = shown[np.argsort(columns[shown], kind="stable")]
    if not len(shown) or (dataset.schema.free_text and isinstance(pool, pd.DataFrame)):
        return []
    seeds, made = take(walked.seeds.rows, shown), take(walked.generated.rows, shown)
    pairs: list[dict[str, Any]]
    if pool.ndim > 2:
        pairs = [{"pixels": np.stack(both)} for both in zip(seeds, made, strict=True)]
    elif dataset.schema.kind == "images" or dataset.schema.free_text or dataset.X.ndim > 2:
        pairs = [{"rows": rows} for rows in _nearest_rows(pool, seeds, made).tolist()]
    else:
        pairs = [{"changes": cells} for cells in _largest_changes(dataset, seeds, made)]
    return [pair | {"column": int(at)} for pair, at in zip(pairs, columns[shown], strict=True)]


def _nearest_rows(pool: np.ndarray, seeds: np.ndarray, made: np.ndarray) -> np.ndarray:
    points = np.concatenate([seeds, made])
    distances = map_chunks(lambda rows: (rows**2).sum(1)[:, None] - 2 * rows @ points.T, pool)
    own, to_made = distances[:, : len(seeds)].argmin(0), distances[:, len(seeds) :]
    to_made[own, np.arange(len(own))] = np.inf
    return np.c_[own, to_made.argmin(0)]


def _largest_changes(dataset: Dataset, seeds: Rows, made: Rows) -> list[list[list[str]]]:
    before, after = (_table(rows).reset_index(drop=True) for rows in (seeds, made))
    sample = _table(take(dataset.X, slice(None, None, 1 + count(dataset.X) // 5_000)))
    numbers = sample.select_dtypes("number").columns
    # A changed category counts as two standard deviations.
    sizes = 2.0 * (before.astype(object).ne(after.astype(object)) & before.notna())
    moves = (after[numbers].astype(float) - before[numbers].astype(float)).abs()
    sizes[numbers] = (moves / sample[numbers].std().replace(0, 1)).fillna(0)
    kinds = dataset.schema.columns
    return [
        [
            [name, *(_cell(table.at[row, name], kinds.get(name)) for table in (before, after))]
            for name in size[size > 0].nlargest(N_CHANGES).index
        ]
        for row, size in sizes.iterrows()
    ]


def _table(rows: Rows) -> pd.DataFrame:
    return rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows).add_prefix("x")


def _cell(value: Any, kind: str | None) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    # Dates and times were read as a spreadsheet's day numbers.
    if kind == "date":
        return str(np.datetime64("1899-12-30") + int(value))
    if kind == "time":
        return "{}:{:02}".format(*divmod(round(float(value) * 24 * 60), 60))
    return f"{value:,.0f}" if abs(float(value)) >= 1_000 else f"{value:.3g}"
