"""The table of predictions, in which the user's label always wins."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.evaluation.scoring import score
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.matching import match_rows
from ofal_sklearn.files.spelling import as_number

COLUMNS = ("label", "confidence", "source", "status", "true_label")
# Up to this many, labels such as 1.1 and 1.2 may well be the codes of classes.
MOST_NUMBERED_CLASSES = 20

logger = logging.getLogger("ofal_sklearn")


def refuse_amounts(dataset: Dataset) -> None:
    """Refuse labels that are measurements. Files hold classes as text, which would hide it."""
    names = pd.Series(dataset.schema.classes, dtype=object)
    numbers = pd.to_numeric(names.str.replace(",", "."), errors="coerce")
    hardly_repeat = len(names) > max(MOST_NUMBERED_CLASSES, pd.notna(dataset.y).sum() / 2)
    if hardly_repeat and numbers.notna().all() and (numbers % 1 != 0).any():
        raise DataFileError(
            dataset.path,
            f"the labels are continuous amounts ({listed(names, 3)}), not classes",
            "Bin them into classes, or choose another label column.",
        )


def answered_rows(
    dataset: Dataset, rows: pd.DataFrame, answers: Mapping[int, str | None], has_ids: bool
) -> dict[int, str | None]:
    """Carry `answers`, by position in `rows`, over to the same rows in other data.

    A label that was edited in that data is the later word. Where both have ids, a row that merely
    looks like an answered one was not labelled by anyone.
    """
    if set(rows["fingerprint"].iloc[list(answers)]).isdisjoint(dataset.fingerprints):
        return {}  # matching every row of new data would cost more than predicting it
    found = match_rows(rows, dataset, follow_edits=False)
    ids, labels = rows["id"].to_numpy(), rows["label"].to_numpy()
    return {
        row: answers[found[row]] if dataset.y[row] in (None, labels[found[row]]) else dataset.y[row]
        for row in np.flatnonzero(np.isin(found, list(answers))).tolist()
        if not (has_ids and dataset.schema.id_column)
        or as_number(dataset.ids[row]) == as_number(ids[found[row]])
    }


def prediction_table(
    dataset: Dataset, given: np.ndarray, labels: Any, confidence: np.ndarray
) -> pd.DataFrame:
    """`labels` and their `confidence` are the model's, for the rows where `given` is None."""
    is_given, id_name = pd.notna(given), dataset.schema.id_column
    is_free = id_name and id_name not in COLUMNS and not id_name.startswith("p(")
    return pd.DataFrame(
        {
            id_name if is_free else "id": pd.Series(dataset.ids, dtype=str),
            "label": pd.Series(labels).mask(is_given, given),
            "confidence": np.where(is_given, 1.0, confidence.astype(float).round(4)),
            "source": pd.Index(["model", "user"])[is_given.astype(int)],
        }
    )


def scored(
    table: pd.DataFrame, truth: np.ndarray, taught: list[int], dataset: Dataset
) -> pd.DataFrame:
    """The predictions beside the `truth`, scored on the rows that the model was not `taught`."""
    is_test = pd.notna(truth)
    if n_taught := is_test[taught].sum():
        logger.warning("Not scored, since the model was taught them: %s.", counted(n_taught, "row"))
    is_test[taught] = False
    if not is_test.any():
        problem = "it has no labelled row that the model was not taught"
        raise DataFileError(
            dataset.path, problem, "Choose a test file, or name its --label column."
        )
    table = table.assign(true_label=truth)
    table.attrs["score"] = score(truth[is_test], table["label"].to_numpy(object)[is_test])
    return table


def by_class(proba: np.ndarray, classes: list[Any]) -> pd.DataFrame:
    """A column for each class. Classes that were merged since the training add up."""
    table = pd.DataFrame(proba, columns=classes)
    return table if table.columns.is_unique else table.T.groupby(level=0, sort=False).sum().T
