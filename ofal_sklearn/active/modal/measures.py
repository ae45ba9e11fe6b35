"""The score behind each of modAL's strategies, so that picks can be ordered and reported."""

from collections.abc import Callable
from typing import Any

import numpy as np
from modAL import acquisition, disagreement, multilabel, uncertainty

from ofal_sklearn.active import strategies
from ofal_sklearn.active.modal import batch
from ofal_sklearn.active.modal.multilabel import (
    SVM_binary_minimum,
    hinge_loss,
    label_proba,
    label_scores,
    least_distance,
    mean_hinge_loss,
)
from ofal_sklearn.data.rows import Rows

Measure = Callable[..., np.ndarray]
HIGH_FIRST, LOW_FIRST = 1, -1


def _spread(regressor: Any, rows: Rows, **predict_kwargs: Any) -> np.ndarray:
    return regressor.predict(rows, return_std=True, **predict_kwargs)[1]


def _over_labels(reduce: Measure, of_labels: Measure) -> Measure:
    return lambda classifier, rows: reduce(of_labels(classifier, rows), axis=1)


# Strategies that take the rows with the highest or lowest value of a measure.
RANKED_BY: dict[Callable[..., Any], tuple[Measure, int]] = {
    uncertainty.uncertainty_sampling: (uncertainty.classifier_uncertainty, HIGH_FIRST),
    uncertainty.margin_sampling: (uncertainty.classifier_margin, LOW_FIRST),
    uncertainty.entropy_sampling: (uncertainty.classifier_entropy, HIGH_FIRST),
    disagreement.vote_entropy_sampling: (disagreement.vote_entropy, HIGH_FIRST),
    disagreement.consensus_entropy_sampling: (disagreement.consensus_entropy, HIGH_FIRST),
    disagreement.max_disagreement_sampling: (disagreement.KL_max_disagreement, HIGH_FIRST),
    disagreement.max_std_sampling: (_spread, HIGH_FIRST),
    acquisition.max_PI: (acquisition.optimizer_PI, HIGH_FIRST),
    acquisition.max_EI: (acquisition.optimizer_EI, HIGH_FIRST),
    acquisition.max_UCB: (acquisition.optimizer_UCB, HIGH_FIRST),
    multilabel.SVM_binary_minimum: (least_distance, LOW_FIRST),
    SVM_binary_minimum: (least_distance, LOW_FIRST),
    multilabel.max_loss: (hinge_loss, HIGH_FIRST),
    multilabel.mean_max_loss: (mean_hinge_loss, HIGH_FIRST),
    multilabel.min_confidence: (_over_labels(np.min, label_proba), LOW_FIRST),
    multilabel.avg_confidence: (_over_labels(np.mean, label_proba), HIGH_FIRST),
    multilabel.max_score: (_over_labels(np.max, label_scores), HIGH_FIRST),
    multilabel.avg_score: (_over_labels(np.mean, label_scores), HIGH_FIRST),
}

# Strategies that weigh a measure against something else, and give their picks in order.
REPORTED: dict[Callable[..., Any], Measure] = {
    batch.uncertainty_batch_sampling: uncertainty.classifier_uncertainty,
    strategies.diverse_margin_sampling: uncertainty.classifier_margin,
    strategies.variance_reduction_sampling: uncertainty.classifier_margin,
}


def is_low_first(learner: Any, rows: Rows, scores: np.ndarray) -> bool:
    """Whether ``scores`` are what modAL 0.4.2 returns from a strategy that prefers low values.

    A user's function that wraps such a strategy passes them on, and only their values tell.
    """
    can_predict = hasattr(getattr(learner, "estimator", learner), "predict_proba")
    if not can_predict or getattr(learner, "classes_", None) is None:
        return False
    proba = np.sort(label_proba(learner, rows), axis=1)
    if proba.shape[1] < 2:
        return False
    is_margin = np.allclose(scores, proba[:, -1] - proba[:, -2], atol=1e-6)
    # Of two classes, the least probability is the uncertainty, which goes the other way.
    has_several_labels = not np.allclose(proba.sum(1), 1, atol=1e-4)
    return bool(is_margin or (has_several_labels and np.allclose(scores, proba[:, 0], atol=1e-6)))
