"""From a data set to the table of predictions, in which the user's label always wins."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.encoders.image_embedder import ImageEmbedder
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.project.work import Work

COLUMNS = ("label", "confidence", "source")


def features_of(dataset: Dataset, embedder: ImageEmbedder | None, verbose: bool) -> Any:
    """The rows as the learner takes them."""
    if dataset.schema.kind == "table":
        # As plain text, codes such as 10115 would be taken for amounts.
        types = dataset.schema.columns
        return dataset.X.astype({name: "category" for name in types if types[name] == "text"})
    if embedder is None:
        return dataset.X
    return copy.copy(embedder).set_params(verbose=verbose).transform(dataset.X)


def predict_rows(work: Work, dataset: Dataset, is_own: bool, verbose: bool) -> pd.DataFrame:
    """A row for each of ``dataset``, which ``is_own`` if it is the project's data, unchanged."""
    learner, id_name = work.learner, dataset.schema.id_column
    proba = learner.predict_proba(
        learner.X_pool if is_own else features_of(dataset, work.embedder, verbose)
    )
    given = _users_labels(work, dataset, is_own)
    is_given = pd.notna(given)
    return pd.DataFrame(
        {
            id_name if id_name and id_name not in COLUMNS else "id": dataset.ids,
            "label": np.where(is_given, given, learner.classes_[proba.argmax(1)]),
            "confidence": np.where(is_given, 1.0, proba.max(1).astype(float).round(4)),
            "source": np.where(is_given, "user", "model"),
        }
    )


def _users_labels(work: Work, dataset: Dataset, is_own: bool) -> np.ndarray:
    source, answers = work.source, work.learner.answers_
    # Where rows have ids, one that merely looks like an answered row was not labelled by anyone.
    has_ids = bool(source.schema.id_column and dataset.schema.id_column)
    rows = np.arange(len(dataset)) if is_own else source.rows_of(dataset, same_id=has_ids)
    given = dataset.y.copy()
    for at in np.flatnonzero(np.isin(rows, list(answers))):
        is_edited = given[at] is not None and given[at] != source.labels[rows[at]]
        if not is_edited:
            given[at] = answers[rows[at]]
    return given
