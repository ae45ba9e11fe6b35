"""modAL's BayesianOptimizer, working on current scikit-learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from modAL.acquisition import max_EI

from ofal_sklearn.active.learner import ActiveLearner
from ofal_sklearn.active.modal.data import retrieve_rows


class BayesianOptimizer(ActiveLearner):
    """A learner that looks for the maximum of a function that is costly to evaluate.

    Parameters
    ----------
    estimator : regressor whose ``predict`` takes ``return_std``
    query_strategy : callable, default=modAL's ``max_EI``
    X_training, y_training, bootstrap_init, on_transformed, random_state, **fit_kwargs
        As in :class:`ActiveLearner`.
    """

    def __init__(
        self,
        estimator: Any,
        query_strategy: Callable[..., Any] = max_EI,
        X_training: Any = None,
        y_training: Any = None,
        bootstrap_init: bool = False,
        on_transformed: bool = False,
        *,
        random_state: Any = None,
        **fit_kwargs: Any,
    ) -> None:
        first = (X_training, y_training, bootstrap_init, on_transformed)
        super().__init__(estimator, query_strategy, *first, random_state=random_state, **fit_kwargs)

    @property
    def X_max(self) -> Any:
        """The row with the highest value so far, or None."""
        return None if self.y_training is None else retrieve_rows(self.X_training, self._best())

    @property
    def y_max(self) -> Any:
        """The highest value so far, or minus infinity."""
        return -np.inf if self.y_training is None else np.asarray(self.y_training)[self._best()]

    def get_max(self) -> tuple[Any, Any]:
        """``X_max`` and ``y_max``."""
        return self.X_max, self.y_max

    def _best(self) -> int:
        return int(np.argmax(np.asarray(self.y_training)))

    def _classifies(self, y: Any) -> bool:
        return False
