"""What can be said about a model with no test set and no audit.

A model has learnt its labels by heart, so everything here rests on held-out probabilities: those of
each labelled row from models that were not taught its label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ofal_sklearn.data.rows import count, sample_positions, take
from ofal_sklearn.evaluation.advice import Advice, Batch, advise, describe_batch
from ofal_sklearn.evaluation.recalibration import chance_right
from ofal_sklearn.evaluation.wrong_labels import chance_wrong

__all__ = ["Advice", "Batch", "Diagnostics", "describe_batch"]

FEWEST_LABELS = 10
# While over this share of the labels are the only one of their class, many rows are of classes that
# have none (Good and Turing's rule), and an estimate that cannot see them is up to 60 points high.
MOST_SINGLES = 1 / 3
# A sample of the pool this large puts its mean confidence within half a point, or a fifth of one.
PREDICTED_ROWS, USED_ROWS = 1_000, 20_000
# Missing a wrong label costs more than looking at a right one again.
SUSPECT_CHANCE, DOUBTFUL_CHANCE = 0.3, 0.08
# Below this many labels, a class cannot vouch for its own: each is the only one of its kind.
FEWEST_TO_SUSPECT = 4


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Estimates of how right a model is, whether more labels pay, and which labels look wrong.

    Parameters
    ----------
    classes : array of shape (n_classes,)
    proba : array of shape (n_rows, n_classes)
        Of the rows without a label, or of a random sample of them.
    labelled, labels : arrays of shape (n_labels,)
        The labelled rows' positions in the pool (-1 for a row from elsewhere), and their labels.
    held_out_proba : array of shape (n_labels, n_classes) or None
        Without it, as for a model with no opinions, nothing is estimated.
    batches : sequence of Batch
        The trainings so far.
    """

    classes: np.ndarray
    proba: np.ndarray
    labelled: np.ndarray
    labels: np.ndarray
    held_out_proba: np.ndarray | None
    batches: Sequence[Batch] = ()

    @classmethod
    def of(cls, learner: Any, proba: Any = None, batches: Sequence[Batch] = ()) -> Self:
        """Those of an ``OFALActiveLearner``. Without its pool's `proba`, a sample is predicted."""
        pool, labelled = learner.X_pool, np.asarray(learner.labelled_)
        if proba is not None:
            proba = without_rows(proba, labelled)
        elif len(free := np.delete(np.arange(count(pool)), labelled)):
            rows = sample_positions(free, PREDICTED_ROWS, np.random.default_rng(0))
            proba = learner.predict_proba(take(pool, rows))
        else:
            proba = np.zeros((0, len(learner.classes_)))
        labels, held_out = np.asarray(learner.y_training), learner.held_out_proba_
        labelled = np.r_[np.full(len(labels) - len(labelled), -1), labelled]
        return cls(learner.classes_, proba, labelled, labels, held_out, batches)

    @property
    def is_too_early(self) -> bool:
        """Whether the labels are too few, in all or by class, for an estimate."""
        n_singles = np.sum(np.bincount(self._codes) == 1)
        return len(self.labels) < FEWEST_LABELS or n_singles > MOST_SINGLES * len(self.labels)

    @cached_property
    def accuracy(self) -> float:
        """The estimated share of right predictions for the rows without a label."""
        return float(np.trace(self._joint))

    @property
    def baseline(self) -> float:
        """The estimated accuracy of always guessing the :attr:`commonest` class."""
        return float(self.by_class["share"].max())

    @property
    def commonest(self) -> Any:
        return self.classes[self._joint.sum(1).argmax()]

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """Each class's ``n_labels``, and its estimated ``share`` and ``recall``."""
        shares = self._joint.sum(1)
        table = {
            "n_labels": np.bincount(self._codes, minlength=len(self.classes)),
            "share": shares,
            "recall": self._joint.diagonal() / shares.clip(1e-12),
        }
        return pd.DataFrame(table, pd.Index(self.classes, name="class"))

    @property
    def confusions(self) -> pd.DataFrame:
        """The estimated ``share`` of rows that are ``actual`` but ``predicted``, largest first."""
        actual, predicted = np.nonzero((self._joint > 0) & ~np.eye(len(self.classes), dtype=bool))
        table = {
            "actual": self.classes[actual],
            "predicted": self.classes[predicted],
            "share": self._joint[actual, predicted],
        }
        return pd.DataFrame(table).sort_values("share", ascending=False, ignore_index=True)

    @property
    def advice(self) -> Advice:
        """Whether more labels pay."""
        if not len(self.proba):
            return Advice(False, "Every row has an answer.", "There is nothing left to ask about.")
        if len(self.labels) < FEWEST_LABELS:
            return Advice(True, "More labels will pay.", "There are too few so far to measure by.")
        return advise(self.accuracy, self.baseline, self.by_class, self.batches)

    @property
    def suspects(self) -> pd.DataFrame:
        """The labels with evidence against them: ``row``, ``label``, ``suggested``, ``chance``."""
        return self._rejected[self._rejected["chance"] >= SUSPECT_CHANCE]

    @property
    def doubtful(self) -> pd.DataFrame:
        """Like :attr:`suspects`, for weaker evidence: most of these labels are right."""
        return self._rejected[self._rejected["chance"] < SUSPECT_CHANCE]

    @cached_property
    def _rejected(self) -> pd.DataFrame:
        codes, held_out = self._codes, self.held_out_proba
        suggested, chance = codes, np.zeros(len(codes))
        is_judged = np.bincount(codes)[codes] >= FEWEST_TO_SUSPECT
        if held_out is not None and is_judged.sum() >= FEWEST_LABELS and len(self.classes) > 1:
            suggested = held_out.argmax(1)
            chance[is_judged] = chance_wrong(held_out[is_judged], codes[is_judged])
        table = pd.DataFrame(
            {
                "row": self.labelled,
                "label": self.labels,
                "suggested": self.classes[suggested],
                "chance": chance,
            }
        )
        table = table[(chance >= DOUBTFUL_CHANCE) & (suggested != codes) & (self.labelled >= 0)]
        return table.sort_values("chance", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def _codes(self) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(self.labels)

    @cached_property
    def _joint(self) -> np.ndarray:
        """The share of rows of each true class (down) with each prediction (across)."""
        n_classes = len(self.classes)
        if self.held_out_proba is None or self.is_too_early or not len(self.proba):
            return np.full((n_classes, n_classes), np.nan)
        # With a class's only label held out, no model can be right.
        is_fair = np.bincount(self._codes)[self._codes] > 1
        codes, held_out = self._codes[is_fair], self.held_out_proba[is_fair]
        right = chance_right(self.proba.max(1), held_out.max(1), held_out.argmax(1) == codes)
        predicted = self.proba.argmax(1)
        # What is left goes to the other classes, in the model's own proportions.
        is_predicted = predicted[:, None] == np.arange(n_classes)
        others = np.where(is_predicted, 0, self.proba + 1e-12)
        others *= ((1 - right) / others.sum(1).clip(1e-12))[:, None]
        proba = np.where(is_predicted, 1 - others.sum(1, keepdims=True), others)
        return proba.T @ is_predicted / len(proba)


def without_rows(proba: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The probabilities of all other rows of the pool, or of a sample of them."""
    free = np.delete(np.arange(len(proba)), rows)
    return proba[sample_positions(free, USED_ROWS, np.random.default_rng(0))]
