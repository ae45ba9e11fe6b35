"""One self-contained HTML page for labelling the rows of a to-do file with the keyboard."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.files.spreadsheet_csv import FORMULA_PATTERN
from ofal_sklearn.files.todo import LABEL, OWN_COLUMNS, ROW_KEY
from ofal_sklearn.pages.rendering import data_uri, write_page
from ofal_sklearn.pages.rows import PICTURE_SIDE, RowViews


def write_labelling_page(
    path: str | os.PathLike[str],
    dataset: Dataset,
    todo: pd.DataFrame,
    project_id: str,
    classes: Sequence[str] | None = None,
    *,
    csv_name: str | None = None,
) -> None:
    """Write a page that shows each row, takes its label, and downloads the to-do CSV filled in.

    The page needs no server and no connection. Answers are kept in the browser's storage, so they
    outlast a reload and the next query.

    Parameters
    ----------
    path : path
        The HTML file to write.
    dataset : Dataset
    todo : DataFrame
        The to-do table, indexed by position in `dataset`, in the order to ask its rows.
    project_id : str
        Pages of one project share their answers.
    classes : sequence of str, optional
        The classes to offer, in the order that they take keys. By default those of `dataset`.
    csv_name : str, optional
        The name that the answers are saved under. By default the page's own, ending in ``.csv``.
    """
    if todo.empty:
        raise ValueError("todo is empty, so there is nothing to label. Pass at least one row.")
    views, items = RowViews(dataset), []
    for row, line in zip(todo.index, todo[list(OWN_COLUMNS)].to_dict("records"), strict=True):
        picture = data_uri(views.picture(row), PICTURE_SIDE) if views.has_pictures else None
        items.append(views.view(row) | {"picture": picture, "key": line[ROW_KEY], "line": line})
    nonce = secrets.token_urlsafe()
    write_page(
        path,
        "offline/page.html",
        title=dataset.path.resolve().name,
        nonce=nonce,
        task={
            "pageId": nonce,
            "storageKey": f"ofal-{project_id}",
            "csvName": csv_name or Path(path).with_suffix(".csv").name,
            "items": items,
            "header": list(todo.columns),
            "rows": todo.to_numpy().tolist(),
            "labelPosition": todo.columns.get_loc(LABEL),
            "classes": list(dataset.schema.classes if classes is None else classes),
            "cannotTell": CANNOT_TELL,
            "formulaPattern": FORMULA_PATTERN,
        },
    )
