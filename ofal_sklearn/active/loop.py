"""The loop of asking an oracle and retraining, and the record that it leaves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.labels import merge_labels, read_labels
from ofal_sklearn.data.rows import align_columns, as_rows, count, read_rows

if TYPE_CHECKING:
    from ofal_sklearn.active.ofal_learner import OFALActiveLearner


@dataclass
class LearningCurve:
    """How a :meth:`OFALActiveLearner.run` went.

    Attributes
    ----------
    n_labels : list of int
        The number of labels at the start and after each batch.
    scores : list of float
        Accuracy on the validation data at those points; NaN without it, or without a model.
    stop_reason : str
        "target reached", "budget spent", "pool used up", "nothing to ask" (the strategy chose no
        row), "interrupted" or "error".
    """

    n_labels: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    stop_reason: str = "running"


def run_loop(
    learner: "OFALActiveLearner",
    oracle: Callable[[np.ndarray], Any],
    n_instances: int | None,
    budget: int | None,
    target: float | None,
    validation: tuple[Any, Any] | None,
) -> LearningCurve:
    """See :meth:`OFALActiveLearner.run`."""
    _check(learner, n_instances, budget, target, validation)
    curve = learner.learning_curve_ = LearningCurve()
    left = np.inf if budget is None else budget
    try:
        while True:
            learner.update()
            can_score = validation is not None and learner.is_trained
            curve.n_labels.append(0 if learner.y_training is None else len(learner.y_training))
            curve.scores.append(learner.score(*validation) if validation and can_score else np.nan)
            if target is not None and curve.scores[-1] >= target:
                curve.stop_reason = "target reached"
            elif left == 0:
                curve.stop_reason = "budget spent"
            elif not len(learner.unanswered_):
                curve.stop_reason = "pool used up"
            else:
                asked = {} if n_instances is None else {"n_instances": int(min(n_instances, left))}
                indices = learner.query(**asked)[0]
                indices = indices[: int(min(len(indices), left))]
                if len(indices):
                    _store(learner, indices, oracle(indices))
                    left -= len(indices)
                    continue
                curve.stop_reason = "nothing to ask"
            return curve
    except BaseException as error:
        curve.stop_reason = "interrupted" if isinstance(error, KeyboardInterrupt) else "error"
        raise


def _store(learner: "OFALActiveLearner", indices: np.ndarray, answers: Any) -> None:
    if not isinstance(answers, Iterator):
        learner.label(indices, answers, train=False)
        return
    for index, answer in zip(indices, answers, strict=True):
        learner.label([index], [answer], train=False)


def _check(
    learner: "OFALActiveLearner",
    n_instances: int | None,
    budget: int | None,
    target: float | None,
    validation: tuple[Any, Any] | None,
) -> None:
    if learner.X_pool is None:
        raise ValueError("run needs a kept pool. Pass X_pool to the constructor, or call add_rows.")
    if n_instances is not None:
        check_count("n_instances", n_instances)
    if budget is not None:
        check_count("budget", budget, 0)
    if target is not None:
        check_range("target", target, 0, 1)
        if validation is None:
            raise ValueError(f"target={target} needs rows to score. Pass X_val and y_val.")
    if validation is not None:
        rows = read_rows(validation[0], "X_val")
        labels = read_labels(validation[1], count(rows), "y_val")
        if learner.y_training is not None:
            merge_labels(learner.y_training, labels, "y_val, beside the answers,")
        align_columns(as_rows(learner.X_pool), rows)
