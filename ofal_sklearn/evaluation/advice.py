"""Whether more labels still pay, from what the last answers did to the real model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# Fewer answers than this, or than this share of all labels, can change nothing by luck.
RECENT_LABELS, RECENT_SHARE = 20, 0.2
# Below these shares of changed predictions, overall and in every class, a model has settled.
SETTLED, SETTLED_IN_CLASS = 0.01, 0.1
# A class needs more labels with fewer than this, or with a lower recall.
FEW_LABELS, LOW_RECALL = 5, 0.5
# From this many labels on, an estimate that a doubling did not raise is worth a mention.
MANY_LABELS = 200
# With fewer labels, an error rate above this nearly always falls with the next batches.
ROOM = 0.05


@dataclass(frozen=True)
class Batch:
    """One training of a project, on ``n_labels`` in all.

    Of the ``n_checked`` new labels, the model before it had ``n_foreseen`` right. ``changed`` is
    the share of its predictions that the training changed, and ``changed_in_class`` that share in
    the class where it was largest. ``accuracy`` is the estimate afterwards. None means unknown.
    """

    n_labels: int
    n_checked: int
    n_foreseen: int
    changed: float | None
    changed_in_class: float | None = None
    accuracy: float | None = None


class Advice(NamedTuple):
    """Whether more labels pay (None if that cannot be told), as a headline with its reason."""

    pays: bool | None
    headline: str
    reason: str


def describe_batch(before: Any, after: Any, rows: Any, labels: Any, n_labels: int) -> Batch:
    """Compare the pool's predictions `before` (None at first) and `after` new `labels`."""
    if before is None:
        return Batch(n_labels, 0, 0, None)
    before, after, rows = np.asarray(before), np.asarray(after), np.asarray(rows, dtype=int)
    n_foreseen = int(np.sum(before[rows] == np.asarray(labels)))
    is_changed = before != after
    moved = pd.Series(np.r_[before[is_changed], after[is_changed]]).value_counts()
    sizes = pd.Series(np.r_[before, after[is_changed]]).value_counts()
    # One row more or less says nothing about a class of a few rows.
    in_class = (moved / sizes[moved.index].clip(lower=20)).to_numpy().max(initial=0)
    return Batch(n_labels, len(rows), n_foreseen, float(is_changed.mean()), float(in_class))


def advise(
    accuracy: float, baseline: float, by_class: pd.DataFrame, batches: Sequence[Batch]
) -> Advice:
    """`by_class` has each class's ``n_labels`` and ``recall``. An estimate may be NaN."""
    n_labels = int(by_class["n_labels"].sum())
    weak = by_class[(by_class["n_labels"] < FEW_LABELS) | (by_class["recall"] < LOW_RECALL)]
    weak = weak.sort_values("recall", kind="stable")
    if len(weak):
        first, others = weak.iloc[0], len(weak) - 1
        found = f", and only about {first['recall']:.0%} of its rows are found"
        reason = (
            f"“{weak.index[0]}” has {first['n_labels']:,.0f} of the {n_labels:,} labels"
            f"{found if first['recall'] < LOW_RECALL else ', too few to judge it by'}."
        )
        if others:
            reason += f" {others:,} other {'class is' if others == 1 else 'classes are'} weak too."
        return Advice(True, "More labels should pay, above all for the weak classes.", reason)
    if accuracy <= baseline:
        reason = "The model is not yet better than always guessing the commonest class."
        return Advice(True, "More labels should pay.", reason)
    return _by_batches(accuracy, n_labels, batches)


def _by_batches(accuracy: float, n_labels: int, batches: Sequence[Batch]) -> Advice:
    needed = max(RECENT_LABELS, RECENT_SHARE * n_labels)
    recent: list[Batch] = []
    for batch in reversed(batches):
        if batch.changed is None or sum(one.n_checked for one in recent) >= needed:
            break
        recent.append(batch)
    n_answers = sum(batch.n_checked for batch in recent)
    changed = min(1.0, sum(batch.changed or 0 for batch in recent))
    in_class = max((batch.changed_in_class or 0 for batch in recent), default=0)
    if n_answers < (needed if changed < SETTLED else RECENT_LABELS / 2):
        reason = "Answer another batch or two, to see how much they change the predictions."
        if n_labels < MANY_LABELS and accuracy < 1 - ROOM:
            reason = f"{n_labels} labels are few, and the model has room to improve. {reason}"
            return Advice(True, "More labels will probably pay.", reason)
        return Advice(None, "It is too early to tell whether more labels pay.", reason)
    up_to = "up to " if len(recent) > 1 else ""  # a row may have changed in several batches
    reason = (
        f"The model foresaw {sum(batch.n_foreseen for batch in recent):,} of the last "
        f"{n_answers:,} answers, and they changed {up_to}{changed:.1%} of its predictions."
    )
    if changed < SETTLED and in_class < SETTLED_IN_CLASS:
        return Advice(False, "More labels no longer seem to pay much.", reason)
    if changed < SETTLED:
        reason += f" In one class they changed {in_class:.0%}."
        return Advice(True, "More labels still pay for a rare class.", reason)
    at_half = [one for one in batches if one.accuracy and one.n_labels <= n_labels / 2][-1:]
    if n_labels >= MANY_LABELS and at_half and accuracy <= (at_half[0].accuracy or 0):
        reason += f" But its estimated accuracy has not risen since {at_half[0].n_labels:,} labels."
        return Advice(None, "More labels may pay only slowly.", reason)
    return Advice(True, "More labels still seem to pay.", reason)
