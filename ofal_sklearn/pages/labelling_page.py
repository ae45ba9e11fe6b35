"""One self-contained HTML page for labelling the rows of a to-do file with the keyboard."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from ofal_sklearn.data.images import infer_value_range, open_image
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.files.spreadsheet_csv import FORMULA_PATTERN
from ofal_sklearn.files.todo import ID, LABEL, OWN_COLUMNS, ROW_KEY, todo_table
from ofal_sklearn.pages.rendering import data_uri, write_page

_PICTURE_SIDE = 720


def write_labelling_page(
    path: str | os.PathLike[str],
    dataset: Dataset,
    rows: Iterable[int],
    project_id: str,
    classes: Sequence[str] | None = None,
    *,
    csv_name: str | None = None,
) -> None:
    """Write a page that shows each row, takes its label, and saves the to-do CSV filled in.

    The page needs no server and no connection. Answers are kept in the browser's storage, so
    they outlast a reload. `read_answers` reads the file that it saves.

    Parameters
    ----------
    path : path
        The HTML file to write.
    dataset : Dataset
    rows : iterable of int
        Positions in `dataset`, in the order to ask them.
    project_id : str
        As given to `write_todo`.
    classes : sequence of str, optional
        The classes to offer, by default those of `dataset`. The user can add more.
    csv_name : str, optional
        The name that the answers are saved under. By default the page's own, ending in ``.csv``.
    """
    rows = [int(row) for row in rows]
    if not rows:
        raise ValueError("rows is empty, so there is nothing to label. Pass at least one row.")
    todo = todo_table(dataset, rows, project_id)
    context = todo.drop(columns=list(OWN_COLUMNS)).to_dict("index")
    items = [
        {"id": todo.at[position, ID], "picture": picture, "cells": context[position]}
        for position, picture in enumerate(_pictures(dataset, rows))
    ]
    write_page(
        path,
        "labelling.html",
        title=dataset.path.name or dataset.path.resolve().name,
        items=items,
        id_prefix="" if dataset.schema.kind == "images" else "Row ",
        task={
            "storageKey": _storage_key(todo, project_id),
            "csvName": csv_name or Path(path).with_suffix(".csv").name,
            "header": list(todo.columns),
            "rows": todo.to_numpy().tolist(),
            "labelPosition": todo.columns.get_loc(LABEL),
            "classes": [
                str(name) for name in (dataset.schema.classes if classes is None else classes)
            ],
            "cannotTell": CANNOT_TELL,
            "formulaPattern": FORMULA_PATTERN,
        },
    )


def _pictures(dataset: Dataset, rows: list[int]) -> list[str | None]:
    if dataset.schema.kind != "images" and dataset.X.ndim == 2:
        return [None] * len(rows)
    images = [dataset.X[row] for row in rows]
    value_range = infer_value_range(images)
    return [
        data_uri(open_image(image, value_range, _PICTURE_SIDE), _PICTURE_SIDE) for image in images
    ]


def _storage_key(todo: pd.DataFrame, project_id: str) -> str:
    # Each query overwrites the same file, and must not show the answers to the one before.
    batch = " ".join([project_id, *todo[ROW_KEY]])
    return f"ofal-{hashlib.sha256(batch.encode()).hexdigest()[:24]}"
