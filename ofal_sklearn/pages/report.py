"""One offline HTML page on a learner: how it is doing, what it doubts, and what to do next."""

import os
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np
import pandas as pd
from sklearn.base import clone

from ofal_sklearn.active.ofal_learner import OFALActiveLearner
from ofal_sklearn.data.rows import take
from ofal_sklearn.evaluation.comparison import compare
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.oracle_free.classifier import OFALClassifier
from ofal_sklearn.pages.rendering import write_page
from ofal_sklearn.pages.report_facts import Batch, HeldOut, advise, doubted, hold_out, verdict
from ofal_sklearn.pages.report_rows import has_pictures, show_pairs, show_rows

N_DOUBTED = 12


def write_report(
    path: str | os.PathLike[str] | TextIO,
    dataset: Dataset,
    learner: OFALActiveLearner,
    batches: Sequence[Batch] = (),
    with_comparison: bool = False,
    verbose: bool = False,
) -> None:
    """Write the report.

    Parameters
    ----------
    path : path or text stream
    dataset : Dataset
    learner : OFALActiveLearner
        Its kept pool has a row for each of ``dataset``. It need not be trained.
    batches : sequence of Batch
        The trainings so far.
    with_comparison : bool, default=False
        Open with the verdict of :func:`compare`, which fits fifteen networks.
    verbose : bool, default=False
    """
    table = learner.transduce()
    is_users, is_models = table["source"] == "user", table["source"] == "model"
    comparison = (
        _compare(learner, table["label"].where(is_users), verbose) if with_comparison else None
    )
    doubts: list[dict[str, Any]] = []
    held_out, pairs = None, []
    if learner.is_trained:
        held_out, doubts = _check_labels(dataset, learner, table["label"][is_users])
        pairs = show_pairs(dataset, learner.X_pool, learner.walked_)
    write_page(
        path,
        "report.html",
        title=dataset.path.resolve().name,
        n_rows=len(dataset),
        n_labels=int(is_users.sum()),
        n_cannot_tell=len(learner.answers_) - int(is_users.sum()),
        verdict=None if comparison is None else verdict(comparison),
        methods=[] if comparison is None else comparison.reset_index().to_dict("records"),
        advice=advise(held_out, batches, len(learner.unanswered_)),
        curve=_curve(held_out) if held_out else [],
        batches=batches,
        classes=_class_counts(table["label"][is_users], table["label"][is_models]),
        doubts=doubts,
        pairs=pairs,
        has_pictures=has_pictures(dataset),
        is_embedded=has_pictures(dataset) and learner.X_pool.ndim == 2,
    )


def _compare(learner: OFALActiveLearner, labels: pd.Series, verbose: bool) -> pd.DataFrame:
    model, settings = OFALClassifier(), learner.get_params(deep=False)
    model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params()})
    model.set_params(estimator=clone(learner.estimator), verbose=False)
    return compare(learner.X_pool, labels, estimator=model, unlabelled=None, verbose=verbose)


def _check_labels(
    dataset: Dataset, learner: OFALActiveLearner, labels: pd.Series
) -> tuple[HeldOut | None, list[dict[str, Any]]]:
    classes, positions = learner.classes_, labels.index.to_numpy()
    rows, codes = take(learner.X_pool, positions), pd.Index(classes).get_indexer(labels)
    held_out = hold_out(learner.X_pool, rows, codes, len(classes))
    worst = doubted(learner.predict_proba(rows), held_out, codes).head(N_DOUBTED)
    shown = show_rows(dataset, positions[worst.index])
    return held_out, [
        row | facts | {"label": classes[codes[at]], "rival": classes[facts["rival"]]}
        for row, (at, facts) in zip(shown, worst.to_dict("index").items(), strict=True)
    ]


def _curve(held_out: HeldOut) -> list[dict[str, Any]]:
    low, high = held_out.interval
    points = {"size": held_out.sizes, "accuracy": held_out.accuracy, "low": low, "high": high}
    return pd.DataFrame(points).to_dict("records")


def _class_counts(users: pd.Series, models: pd.Series) -> list[dict[str, Any]]:
    counts = pd.DataFrame({"users": users.value_counts(), "models": models.value_counts()})
    counts = counts.fillna(0).astype(np.int64).sort_index()
    return counts.rename_axis("name").reset_index().to_dict("records")
