"""The kind of learner that some of modAL's strategies and measures need."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from modAL import acquisition, disagreement, multilabel

from ofal_sklearn.data.labels import has_several_labels_a_row

Function = Callable[..., Any]


def _has_spread(learner: Any) -> bool:
    arguments = inspect.signature(getattr(learner, "estimator", learner).predict).parameters
    return not hasattr(learner, "vote_proba") and any(
        name == "return_std" or one.kind == one.VAR_KEYWORD for name, one in arguments.items()
    )


def _may_have_several_labels(learner: Any) -> bool:
    y = getattr(learner, "y_training", None)
    return not hasattr(learner, "learner_list") and (y is None or has_several_labels_a_row(y))


_VOTES = (
    lambda learner: hasattr(learner, "vote_proba"),
    "a Committee of several classifiers; a single one can use margin_sampling",
)
_BEST_SO_FAR = lambda learner: hasattr(learner, "y_max"), "a BayesianOptimizer"
_SPREAD = _has_spread, "a regressor that predicts with return_std, or a CommitteeRegressor"
_SEVERAL_LABELS = (
    _may_have_several_labels,
    "one learner that was taught several labels a row; with one class a row, use margin_sampling",
)
_NEEDS: dict[Function, tuple[Callable[[Any], bool], str]] = {
    disagreement.vote_entropy: _VOTES,
    disagreement.vote_entropy_sampling: _VOTES,
    disagreement.KL_max_disagreement: _VOTES,
    disagreement.max_disagreement_sampling: _VOTES,
    disagreement.max_std_sampling: _SPREAD,
    acquisition.optimizer_PI: _BEST_SO_FAR,
    acquisition.max_PI: _BEST_SO_FAR,
    acquisition.optimizer_EI: _BEST_SO_FAR,
    acquisition.max_EI: _BEST_SO_FAR,
    acquisition.optimizer_UCB: _SPREAD,
    acquisition.max_UCB: _SPREAD,
    multilabel.max_loss: _SEVERAL_LABELS,
    multilabel.mean_max_loss: _SEVERAL_LABELS,
    multilabel.max_score: _SEVERAL_LABELS,
    multilabel.avg_score: _SEVERAL_LABELS,
}

#: From each function that `checked` has made to modAL's own.
UNCHECKED: dict[Function, Function] = {}


def check_suits(function: Function, learner: Any) -> None:
    """Refuse one of modAL's functions that is meant for another kind of learner."""
    if function in _NEEDS:
        suits, wanted = _NEEDS[function]
        if not suits(learner):
            raise ValueError(f"{function.__name__} needs {wanted}.")


def estimator_of(learner: Any) -> Any:
    """The model inside a learner, for a strategy that needs more than its predictions."""
    if hasattr(learner, "learner_list"):
        raise ValueError(
            "This strategy needs one learner, not a committee. A committee can use "
            "vote_entropy_sampling, or max_std_sampling if it is of regressors."
        )
    return learner.estimator


def checked(function: Function) -> Function:
    """modAL's ``function`` for ``ofal_sklearn.modal``, where it first checks its learner."""
    signature = inspect.signature(function)

    @wraps(function)
    def with_check(*args: Any, **kwargs: Any) -> Any:
        check_suits(function, signature.bind(*args, **kwargs).args[0])
        return function(*args, **kwargs)

    with_check.__module__ = "ofal_sklearn.modal"  # where pickle and save find it
    UNCHECKED[with_check] = function
    return with_check
