"""modAL's committees, working on current scikit-learn and on labels that are text."""

from collections.abc import Callable
from typing import Any, Self

import modAL.models
import modAL.models.base
import numpy as np
from modAL.disagreement import max_std_sampling, vote_entropy_sampling

from ofal_sklearn.active.asking import ask, check_strategy, named_arguments, query_result, read_pool
from ofal_sklearn.active.learner import ActiveLearner
from ofal_sklearn.active.modal.data import data_hstack
from ofal_sklearn.data.rows import Rows, in_container_of, is_empty, take
from ofal_sklearn.data.transaction import restored_on_failure


class _BaseCommittee(modAL.models.base.BaseCommittee):
    """Teaching and asking several learners at once."""

    def __init__(
        self,
        learner_list: list[ActiveLearner],
        query_strategy: Callable[..., Any],
        on_transformed: bool,
    ) -> None:
        if not learner_list or not all(isinstance(one, ActiveLearner) for one in learner_list):
            raise ValueError(
                f"learner_list={learner_list!r} is not valid. Pass a list of ofal_sklearn's "
                "ActiveLearner or OFALActiveLearner."
            )
        super().__init__(learner_list, query_strategy, on_transformed)

    @property
    def query_seed(self) -> int:
        """A seed for strategies. It changes with each answer, and at no other time."""
        return self.learner_list[0].query_seed

    def fit(self, X: Any, y: Any, **fit_kwargs: Any) -> Self:
        """Make every member forget what it was taught, and train it on these rows."""
        with restored_on_failure(*self._changed_by_training()):
            super().fit(X, y, **fit_kwargs)
        return self

    def teach(
        self, X: Any, y: Any, bootstrap: bool = False, only_new: bool = False, **fit_kwargs: Any
    ) -> None:
        """Teach every member. No rows, no change."""
        if is_empty(X, y):
            return
        with restored_on_failure(*self._changed_by_training(), except_on=KeyboardInterrupt):
            super().teach(X, y, bootstrap, only_new, **fit_kwargs)

    def query(
        self, X_pool: Any, *args: Any, return_metrics: bool = False, **kwargs: Any
    ) -> tuple[Any, ...]:
        """The positions in ``X_pool`` most worth labelling, best first, and the rows there.

        ``return_metrics=True`` adds the strategy's scores for them.
        """
        check_strategy(self.query_strategy, self)
        rows = read_pool(X_pool)
        self._see_pool(rows)
        named = named_arguments(self.query_strategy, args, kwargs)
        picks = ask(self.query_strategy, self, X_pool, named, with_scores=return_metrics)
        picked = in_container_of(X_pool, take(rows, picks.indices))
        return query_result(picks, picked, return_metrics)

    def vote(self, X: Any, **predict_kwargs: Any) -> np.ndarray:
        """Each member's prediction, of shape ``(n_rows, n_members)``."""
        return np.column_stack([learner.predict(X, **predict_kwargs) for learner in self])

    def transform_without_estimating(self, X: Any) -> Any:
        """``X`` after each member's transformers, side by side."""
        return data_hstack([learner.transform_without_estimating(X) for learner in self])

    def _see_pool(self, rows: Rows) -> None:
        for learner in self:
            learner._see_pool(rows)

    def _changed_by_training(self) -> list[Any]:
        return [self, *(one for learner in self for one in learner._changed_by_training())]


class Committee(_BaseCommittee, modAL.models.Committee):
    """Learners that vote, and are asked about the rows on which they disagree.

    Parameters
    ----------
    learner_list : list of ActiveLearner or OFALActiveLearner
    query_strategy : callable, default=modAL's ``vote_entropy_sampling``
    on_transformed : bool, default=False

    Attributes
    ----------
    classes_ : ndarray or None
        The classes that any member knows; None until all members are trained.
    """

    classes_: Any

    def __init__(
        self,
        learner_list: list[ActiveLearner],
        query_strategy: Callable[..., Any] = vote_entropy_sampling,
        on_transformed: bool = False,
    ) -> None:
        super().__init__(learner_list, query_strategy, on_transformed)

    def vote_proba(self, X: Any, **predict_proba_kwargs: Any) -> np.ndarray:
        """Each member's probabilities over ``classes_``: ``(n_rows, n_members, n_classes)``."""
        votes = [learner.predict_proba(X, **predict_proba_kwargs) for learner in self]
        self._set_classes()  # a member may have been taught on its own
        proba = np.zeros((len(votes[0]), len(votes), self.n_classes_))
        for number, (learner, vote) in enumerate(zip(self, votes, strict=True)):
            proba[:, number, np.searchsorted(self.classes_, learner.classes_)] = vote
        return proba

    def _set_classes(self) -> None:
        known: list[Any] = [getattr(learner, "classes_", None) for learner in self]
        is_trained = all(classes is not None for classes in known)
        self.classes_ = np.unique(np.concatenate(known)) if is_trained else None
        self.n_classes_ = 0 if self.classes_ is None else len(self.classes_)

    def _see_pool(self, rows: Rows) -> None:
        super()._see_pool(rows)
        self._set_classes()

    def __sklearn_is_fitted__(self) -> bool:
        return self.classes_ is not None


class CommitteeRegressor(_BaseCommittee, modAL.models.CommitteeRegressor):
    """Regressors that are averaged, and asked about the rows on which they differ most.

    Parameters
    ----------
    learner_list : list of ActiveLearner
    query_strategy : callable, default=modAL's ``max_std_sampling``
    on_transformed : bool, default=False
    """

    def __init__(
        self,
        learner_list: list[ActiveLearner],
        query_strategy: Callable[..., Any] = max_std_sampling,
        on_transformed: bool = False,
    ) -> None:
        super().__init__(learner_list, query_strategy, on_transformed)
