"""modAL 0.4.2's DeepActiveLearner."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from modAL.uncertainty import uncertainty_sampling

from ofal_sklearn.active.asking import query_result, read_picks
from ofal_sklearn.active.learner import ActiveLearner
from ofal_sklearn.active.modal.data import retrieve_rows
from ofal_sklearn.data.checks import check_count
from ofal_sklearn.runtime import seeded


class DeepActiveLearner(ActiveLearner):
    """A learner around a skorch net. It keeps no rows: ``teach`` trains on those that it is given.

    ``X`` is an array, a tensor, or a dict of them for a module with several inputs.

    Parameters
    ----------
    estimator : skorch.NeuralNet
        It is trained in place, and keeps any weights that it has.
    query_strategy, on_transformed, random_state
        As in :class:`ActiveLearner`.
    """

    def __init__(
        self,
        estimator: Any,
        query_strategy: Callable[..., Any] = uncertainty_sampling,
        on_transformed: bool = False,
        *,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            estimator, query_strategy, on_transformed=on_transformed, random_state=random_state
        )
        self._n_taught = 0
        if not estimator.initialized_:
            with seeded(self.query_seed):
                estimator.initialize()

    @property
    def num_epochs(self) -> int:
        """The epochs of each ``fit`` and ``teach``."""
        return self.estimator.max_epochs

    @num_epochs.setter
    def num_epochs(self, value: int) -> None:
        check_count("num_epochs", value)
        self.estimator.max_epochs = value

    @property
    def batch_size(self) -> int:
        """The rows in a training step."""
        return self.estimator.batch_size

    @batch_size.setter
    def batch_size(self, value: int) -> None:
        check_count("batch_size", value)
        self.estimator.batch_size = value

    def fit(self, X: Any, y: Any, bootstrap: bool = False, **fit_kwargs: Any) -> Any:
        """Train on these rows with the net's ``fit``, which starts over."""
        self.teach(X, y, warm_start=False, bootstrap=bootstrap, **fit_kwargs)
        return self

    def teach(  # type: ignore[override]
        self, X: Any, y: Any, warm_start: bool = True, bootstrap: bool = False, **fit_kwargs: Any
    ) -> None:
        """Go on training on these rows, or start over on them without ``warm_start``."""
        if bootstrap:
            drawn = np.random.default_rng(self.query_seed).integers(len(y), size=len(y))
            X, y = _retrieve(X, drawn), _retrieve(y, drawn)
        with seeded(self.query_seed, self.estimator.device):
            (self.estimator.partial_fit if warm_start else self.estimator.fit)(X, y, **fit_kwargs)
        self._n_taught += len(y)

    def query(self, X_pool: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As :meth:`ActiveLearner.query`. A dict of inputs goes to the strategy as it is."""
        if not isinstance(X_pool, Mapping):
            return super().query(X_pool, *args, **kwargs)
        return_metrics = kwargs.pop("return_metrics", False)
        n_rows = len(next(iter(X_pool.values())))
        picks = read_picks(self.query_strategy(self, X_pool, *args, **kwargs), n_rows)
        return query_result(picks, _retrieve(X_pool, picks.indices), return_metrics)

    def _n_answers(self) -> int:
        return self._n_taught


def _retrieve(X: Any, positions: np.ndarray) -> Any:
    if isinstance(X, Mapping):
        return {name: retrieve_rows(part, positions) for name, part in X.items()}
    return retrieve_rows(X, positions)
