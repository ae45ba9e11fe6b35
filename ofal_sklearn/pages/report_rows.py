"""How a report shows rows: as pictures where they are images, and otherwise as a few cells."""

from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.data.images import infer_value_range, open_image
from ofal_sklearn.data.rows import Rows, count, map_chunks, take
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.oracle_free.lessons import Holdings
from ofal_sklearn.pages.rendering import data_uri

PICTURE_SIDE = 192
N_PAIRS = 10
N_CELLS = 4


def has_pictures(dataset: Dataset) -> bool:
    """Whether the user's rows are images."""
    return dataset.schema.kind == "images" or dataset.X.ndim > 2


def show_rows(dataset: Dataset, rows: np.ndarray) -> list[dict[str, Any]]:
    """The ``id`` of each row, and its ``picture`` or its first ``cells``."""
    if has_pictures(dataset):
        pictures = _pictures([dataset.X[row] for row in rows])
        return [
            {"id": dataset.ids[row], "picture": picture}
            for row, picture in zip(rows, pictures, strict=True)
        ]
    table = _table(dataset.X[rows]) if dataset.cells is None else dataset.cells.iloc[rows]
    return [
        {"id": dataset.ids[row], "cells": [(name, _cell(one)) for name, one in cells.items()]}
        for row, (_, cells) in zip(rows, table.iloc[:, :N_CELLS].iterrows(), strict=True)
    ]


def show_pairs(dataset: Dataset, pool: Rows, holdings: Holdings) -> list[dict[str, Any]]:
    """Seeds beside what was generated from them, from as many classes as there is room for."""
    labels = pd.Series(holdings.generated.labels)
    first = labels.groupby(labels).cumcount().sort_values(kind="stable").index[:N_PAIRS]
    shown = labels[first].sort_values(kind="stable").index.to_numpy()
    if not len(shown):
        return []
    seeds, made = take(holdings.seeds.rows, shown), take(holdings.generated.rows, shown)
    if not has_pictures(dataset):
        changes = _largest_changes(dataset, seeds, made)
        return [
            {"label": label, "changes": cells}
            for label, cells in zip(labels[shown], changes, strict=True)
        ]
    if pool.ndim == 2:
        seeds, made = ([dataset.X[row] for row in rows] for rows in _photos(pool, seeds, made))
    pictures = _pictures([*seeds, *made])
    return [
        {"label": label, "seed": pictures[at], "generated": pictures[len(shown) + at]}
        for at, label in enumerate(labels[shown])
    ]


def _photos(pool: np.ndarray, seeds: np.ndarray, made: np.ndarray) -> list[np.ndarray]:
    """Features cannot be drawn: each seed's own photo, and the other one nearest its walk's end."""
    points = np.concatenate([seeds, made])
    distances = map_chunks(lambda rows: (rows**2).sum(1)[:, None] - 2 * rows @ points.T, pool)
    own, to_made = distances[:, : len(seeds)].argmin(0), distances[:, len(seeds) :]
    to_made[own, np.arange(len(own))] = np.inf
    return [own, to_made.argmin(0)]


def _largest_changes(dataset: Dataset, seeds: Rows, made: Rows) -> list[list[tuple[Any, ...]]]:
    before, after = (_table(rows).reset_index(drop=True) for rows in (seeds, made))
    sample = _table(take(dataset.X, slice(None, None, 1 + count(dataset.X) // 5_000)))
    numbers = sample.select_dtypes("number").columns
    # A changed category counts as two standard deviations.
    sizes = 2.0 * (before.ne(after) & before.notna())
    moves = (after[numbers].astype(float) - before[numbers].astype(float)).abs()
    sizes[numbers] = (moves / sample[numbers].std().replace(0, 1)).fillna(0)

    def cell(table: pd.DataFrame, row: int, name: str) -> str:
        if dataset.schema.columns.get(name) == "date":  # read as a spreadsheet's day number
            return f"{pd.to_datetime(table.at[row, name], unit='D', origin='1899-12-30'):%Y-%m-%d}"
        return _cell(table.at[row, name])

    return [
        [
            (name, cell(before, row, name), cell(after, row, name))
            for name in size[size > 0].nlargest(N_CELLS).index
        ]
        for row, size in sizes.iterrows()
    ]


def _table(rows: Rows) -> pd.DataFrame:
    return rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows).add_prefix("x")


def _cell(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:,.0f}" if abs(float(value)) >= 1_000 else f"{value:.3g}"


def _pictures(images: list[Any]) -> list[str]:
    value_range = infer_value_range(images)
    return [data_uri(open_image(one, value_range, PICTURE_SIDE), PICTURE_SIDE) for one in images]
