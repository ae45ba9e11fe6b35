"""Scoring predictions against a labelled test set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ofal_sklearn.evaluation.intervals import Interval, plain_interval


@dataclass(frozen=True)
class Score:
    """Accuracy, that of guessing the commonest class, and each class's precision and recall."""

    accuracy: Interval
    baseline: float
    by_class: pd.DataFrame

    @property
    def text(self) -> str:
        table = self.by_class.to_string(float_format="{:.1%}".format, na_rep="-", index_names=False)
        return (
            f"Accuracy on {self.by_class['rows'].sum():,} labelled rows: {self.accuracy}. Always "
            f"guessing {self.by_class['rows'].idxmax()!r} gets {self.baseline:.1%}.\n{table}"
        )


def score(truth: Any, predicted: Any) -> Score:
    """Score the rows whose `truth` is not None or NaN, as a random sample of all such data."""
    truth, predicted = np.asarray(truth, dtype=object), np.asarray(predicted, dtype=object)
    is_labelled = pd.notna(truth)
    if not is_labelled.any():
        raise ValueError("There is no label to score against. Pass some labelled rows.")
    truth, predicted = truth[is_labelled], predicted[is_labelled]
    parts = {"rows": truth, "named": predicted, "right": truth[truth == predicted]}
    counts = pd.DataFrame({name: pd.Series(part).value_counts() for name, part in parts.items()})
    counts = counts.fillna(0).astype(int).sort_index()
    by_class = counts[["rows"]].assign(
        precision=counts["right"] / counts["named"], recall=counts["right"] / counts["rows"]
    )
    accuracy = plain_interval(len(parts["right"]), len(truth))
    return Score(accuracy, float(counts["rows"].max() / len(truth)), by_class)
