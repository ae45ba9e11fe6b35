"""What a project keeps of each training, so that a report needs no model.

The facts name classes by their column in the probabilities, and so outlast a renaming.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ofal_sklearn.evaluation.diagnostics import Batch, Diagnostics, describe_batch, without_rows
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.pages.report_pairs import find_pairs

if TYPE_CHECKING:
    from ofal_sklearn.active.ofal_learner import OFALActiveLearner


def gather(
    learner: "OFALActiveLearner", earlier: Any, *, proba: Any = None, dataset: Dataset | None = None
) -> dict[str, Any]:
    """The facts about `learner`, as plain values.

    `earlier` is None, or has the ``proba``, ``classes`` and ``facts`` of the training before.
    `proba` is of the whole pool. Without the `dataset`, no generated rows are kept.
    """
    history = [] if earlier is None else list(earlier.facts["batches"])
    if not learner.is_trained:
        return {"batches": history}
    proba = learner.predict_proba(learner.X_pool) if proba is None else proba
    now = Diagnostics.of(learner, proba)
    before, is_new = None, np.zeros(len(now.labelled), dtype=bool)
    if earlier is not None and earlier.proba is not None:
        before = np.array(earlier.classes, dtype=object)[earlier.proba.argmax(1)]
        is_new = ~np.isin(now.labelled, earlier.facts.get("labelled", now.labelled))
    after = now.classes.astype(object)[proba.argmax(1)]
    batch = describe_batch(before, after, now.labelled[is_new], now.labels[is_new], len(is_new))
    batch = replace(batch, accuracy=None if np.isnan(now.accuracy) else now.accuracy)
    return {
        "batches": [*history, asdict(batch)],
        "labelled": now.labelled,
        "held_out_proba": now.held_out_proba,
        "opinions": learner.opinions_.rename_axis("name").reset_index().to_dict("records"),
        "pairs": [] if dataset is None else find_pairs(dataset, learner),
    }


def rows_shown(facts: Mapping[str, Any]) -> list[int]:
    """The rows that a report on these facts may show."""
    paired = [row for pair in facts.get("pairs", []) for row in pair.get("rows", [])]
    return [*facts.get("labelled", []), *paired]


def diagnose(
    facts: Mapping[str, Any],
    proba: np.ndarray,
    classes: Sequence[Any],
    labels: Mapping[int, Any],
) -> Diagnostics:
    """The diagnostics of the stored model, judged by the `labels` that rows have now."""
    columns, names = pd.factorize(np.array(classes, dtype=object))
    merged = np.eye(len(names), dtype=np.float32)[columns]
    current = np.array([labels.get(row) for row in facts["labelled"].tolist()], dtype=object)
    is_kept = pd.Index(names).get_indexer(current) >= 0
    held_out = facts["held_out_proba"]
    return Diagnostics(
        names,
        without_rows(proba, np.array(list(labels), dtype=int)) @ merged,
        facts["labelled"][is_kept],
        current[is_kept],
        None if held_out is None else held_out[is_kept] @ merged,
        [Batch(**batch) for batch in facts["batches"]],
    )
