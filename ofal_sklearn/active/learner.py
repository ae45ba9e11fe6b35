"""modAL's ActiveLearner, with the methods replaced that fail on current scikit-learn."""

import math
from collections.abc import Callable
from typing import Any

import modAL.models
import numpy as np
from modAL.uncertainty import uncertainty_sampling
from sklearn.base import BaseEstimator, ClassifierMixin, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier, VotingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import resample

from ofal_sklearn.active.asking import (
    as_taught,
    ask,
    check_strategy,
    named_arguments,
    query_result,
    read_pool,
)
from ofal_sklearn.active.modal.data import data_hstack
from ofal_sklearn.active.ranking import NO_ROWS
from ofal_sklearn.active.strategies import first_batch_sampling, uniform_sampling
from ofal_sklearn.data.inputs import RowsEstimator
from ofal_sklearn.data.labels import merge_labels, read_labels
from ofal_sklearn.data.rows import (
    Rows,
    as_rows,
    count,
    dense,
    in_container_of,
    is_empty,
    join,
    read_rows,
    take,
)
from ofal_sklearn.data.transaction import restored_on_failure
from ofal_sklearn.models.any_estimator import classes_of, final_step, is_fitted
from ofal_sklearn.runtime import draw_seed


class ActiveLearner(modAL.models.ActiveLearner):
    """modAL's learner, working on current scikit-learn. It trains ``estimator`` in place.

    Parameters
    ----------
    estimator : scikit-learn estimator
    query_strategy : callable, default=modAL's ``uncertainty_sampling``
        ``query_strategy(learner, X_pool, ...)`` gives positions, or ``(positions, scores)`` with
        higher scores first.
    X_training, y_training : optional
        The first labels. They are trained on at once.
    bootstrap_init : bool, default=False
        Train at first on a bootstrap sample of them.
    on_transformed : bool, default=False
        Let modAL's strategies measure distances after a pipeline's transformers.
    random_state : int, RandomState or None
        Fixes bootstrap samples and whatever is random in queries.
    **fit_kwargs
        Passed to the first ``estimator.fit``.

    Attributes
    ----------
    X_training, y_training
        All the rows that were taught, and their labels.
    """

    # Most models refuse labels of a single class, so the learner predicts that class itself.
    _predicts_one_class = False

    def __init__(
        self,
        estimator: Any,
        query_strategy: Callable[..., Any] = uncertainty_sampling,
        X_training: Any = None,
        y_training: Any = None,
        bootstrap_init: bool = False,
        on_transformed: bool = False,
        *,
        random_state: Any = None,
        **fit_kwargs: Any,
    ) -> None:
        if not callable(query_strategy):
            raise ValueError(
                f"query_strategy={query_strategy!r} is not a function. Pass one of "
                "ofal_sklearn.strategies, or of modAL's."
            )
        super().__init__(estimator, query_strategy, on_transformed=on_transformed)
        self.bootstrap_init = bootstrap_init
        self.random_state = random_state
        self._seed = draw_seed(random_state)
        self.X_training: Any = None
        self.y_training: Any = None
        if X_training is not None or y_training is not None:
            self.fit(X_training, y_training, bootstrap=bootstrap_init, **fit_kwargs)

    @property
    def classes_(self) -> np.ndarray:
        """The class of each column of ``predict_proba``."""
        if self.X_training is None or self._predicts_one_class or not self._is_fitted():
            return self._model().classes_
        return classes_of(self.estimator, take(as_rows(self.X_training), slice(1)))

    @property
    def query_seed(self) -> int:
        """A seed for strategies. It changes with each answer, and at no other time."""
        return int(np.random.default_rng([self._seed, self._n_answers()]).integers(2**31))

    def fit(self, X: Any, y: Any, bootstrap: bool = False, **fit_kwargs: Any) -> "ActiveLearner":
        """Forget the rows taught so far, and train on these."""
        self._read(X, y)
        with restored_on_failure(*self._changed_by_training()):
            self.X_training, self.y_training = X, y
            self._predicts_one_class = self._has_one_class()
            return self._fit_to_known(bootstrap, **fit_kwargs)

    def teach(
        self, X: Any, y: Any, bootstrap: bool = False, only_new: bool = False, **fit_kwargs: Any
    ) -> None:
        """Add labelled rows and retrain. No rows, no change.

        ``only_new`` goes on training where the model has ``partial_fit`` and knows the classes,
        and otherwise refits on all labels. If training is interrupted, the labels are kept.
        """
        if is_empty(X, y):
            return
        with restored_on_failure(*self._changed_by_training(), except_on=KeyboardInterrupt):
            # Not modAL's teach, which from 0.4.2 on drops the rows when only_new is set.
            self._add_training_data(X, y)
            if only_new:
                self._fit_on_new(X, y, bootstrap, **fit_kwargs)
            else:
                self._fit_to_known(bootstrap, **fit_kwargs)

    def query(self, X_pool: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The positions in ``X_pool`` most worth labelling, best first, and the rows there.

        ``return_metrics=True`` adds the strategy's scores for them. Other arguments,
        ``n_instances`` above all, go to the strategy. Asked again with no answer in between, it
        gives the same rows.
        """
        self._see_pool(read_pool(X_pool))
        return self._query(X_pool, X_pool, args, kwargs)

    def predict(self, X: Any, **predict_kwargs: Any) -> Any:
        """The estimator's predictions. A frame's columns are matched by name."""
        return self._model().predict(as_taught(self, X), **predict_kwargs)

    def predict_proba(self, X: Any, **predict_proba_kwargs: Any) -> Any:
        """The estimator's probabilities, with a column for each of ``classes_``."""
        return self._model().predict_proba(as_taught(self, X), **predict_proba_kwargs)

    def score(self, X: Any, y: Any, **score_kwargs: Any) -> Any:
        """The estimator's score."""
        return self._model().score(as_taught(self, X), y, **score_kwargs)

    def transform_without_estimating(self, X: Any) -> Any:
        """``X`` after the transformers of a pipeline, or of each pipeline in an ensemble."""
        models = [self.estimator]
        if isinstance(self.estimator, VotingClassifier | VotingRegressor | StackingClassifier):
            models = self.estimator.estimators_
        pipelines = [model for model in models if isinstance(model, Pipeline) and len(model) > 1]
        parts = [model[:-1].transform(as_taught(self, X)) for model in pipelines]
        return data_hstack(parts) if parts else X

    # modAL's Committee calls the next three directly.

    def _add_training_data(self, X: Any, y: Any) -> None:
        rows, labels = self._read(X, y)
        if self.X_training is not None:
            known_rows, known_labels = self._read(self.X_training, self.y_training)
            rows = join([known_rows, rows])
            merge = merge_labels if self._classifies(y) else _merge_targets
            labels, X = merge(known_labels, labels), self.X_training
        else:
            rows, labels = rows.copy(), labels.copy()  # the caller may refill its buffers
        self.X_training, self.y_training = in_container_of(X, rows), labels

    def _fit_to_known(self, bootstrap: bool = False, **fit_kwargs: Any) -> "ActiveLearner":
        if self._has_one_class():
            # An estimator that came trained stays in charge until another class turns up.
            self._predicts_one_class |= not self._is_fitted()
            return self
        rows, labels = self._resampled(*self._read(self.X_training, self.y_training), bootstrap)
        self.estimator.fit(rows, labels, **fit_kwargs)
        self._predicts_one_class = False
        return self

    def _fit_on_new(
        self, X: Any, y: Any, bootstrap: bool = False, **fit_kwargs: Any
    ) -> "ActiveLearner":
        rows, labels = self._resampled(*self._read(X, y), bootstrap)
        is_current = self._is_fitted() and not self._predicts_one_class
        can_go_on = is_current and hasattr(self.estimator, "partial_fit")
        if can_go_on and self._classifies(y) and not hasattr(self.estimator, "add_classes"):
            can_go_on = bool(np.isin(labels, self.estimator.classes_).all())
        if not can_go_on:
            return self._fit_to_known(bootstrap, **fit_kwargs)
        self.estimator.partial_fit(as_taught(self, rows), labels, **fit_kwargs)
        return self

    def _see_pool(self, rows: Rows) -> None:
        """A learner that can use unlabelled rows keeps them."""

    def _query(
        self,
        X_pool: Any,
        container: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        exclude: np.ndarray = NO_ROWS,
    ) -> tuple[Any, ...]:
        """The result of ``query``, with the rows in the kind of ``container``."""
        return_metrics = kwargs.pop("return_metrics", False)
        strategy, kwargs = self.query_strategy, named_arguments(self.query_strategy, args, kwargs)
        check_strategy(strategy, self)
        if self._explores() and strategy is not uniform_sampling:
            strategy, kwargs = first_batch_sampling, {"n_instances": kwargs.get("n_instances", 1)}
        picks = ask(strategy, self, X_pool, kwargs, exclude, with_scores=return_metrics)
        rows = in_container_of(container, take(as_rows(X_pool), picks.indices))
        return query_result(picks, rows, return_metrics)

    def _model(self) -> Any:
        if not self._predicts_one_class:
            return self.estimator
        return DummyClassifier().fit([[0]], self._read(self.X_training, self.y_training)[1][:1])

    def _is_fitted(self) -> bool:
        # modAL also takes any object with fit and predict, which scikit-learn cannot inspect.
        return isinstance(self.estimator, BaseEstimator) and is_fitted(self.estimator)

    def _explores(self) -> bool:
        return self._has_one_class()

    def _changed_by_training(self) -> list[Any]:
        """This learner, and the model that it trains in place, with the steps inside that."""
        inner: Any = getattr(self.estimator, "get_params", dict)().values()
        return [self, *(one for one in (self.estimator, *inner) if isinstance(one, BaseEstimator))]

    def _read(self, X: Any, y: Any) -> tuple[Rows, np.ndarray]:
        rows = as_rows(X)
        rows = take(read_rows(rows), slice(None)) if rows.ndim > 1 else rows
        if self._classifies(y):
            return rows, read_labels(y, count(rows))
        targets = np.asarray(dense(y))
        if targets.shape[:1] != rows.shape[:1]:
            raise ValueError(f"X has {count(rows)} rows but y has shape {targets.shape}.")
        if targets.dtype.kind == "f" and not np.isfinite(targets).all():
            raise ValueError("y holds NaN or infinity. Leave out the rows that have no value.")
        return rows, targets

    def _classifies(self, y: Any) -> bool:
        """Whether ``y`` holds one class a row. modAL also takes amounts and multiple labels."""
        step = final_step(self.estimator)
        if isinstance(step, ClassifierMixin) and isinstance(step, RowsEstimator):
            return True
        shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
        is_known = isinstance(step, BaseEstimator)
        is_amount = is_regressor(step) if is_known else not hasattr(step, "predict_proba")
        return tuple(shape[1:]) in ((), (1,)) and not is_amount

    def _resampled(
        self, rows: Rows, labels: np.ndarray, bootstrap: bool
    ) -> tuple[Rows, np.ndarray]:
        if not bootstrap:
            return rows, labels
        self._n_bootstraps = getattr(self, "_n_bootstraps", 0) + 1
        # Stratified, so that a rare class is not lost to the draw.
        drawn = resample(
            np.arange(len(labels)),
            stratify=labels if self._classifies(labels) else None,
            random_state=self._seed + self._n_bootstraps,
        )
        return take(rows, drawn), labels[drawn]

    def _n_answers(self) -> int:
        return 0 if self.y_training is None else len(self.y_training)

    def _has_one_class(self) -> bool:
        if self.y_training is None or not self._classifies(self.y_training):
            return False
        return len(np.unique(read_labels(self.y_training, len(self.y_training)))) == 1


def _merge_targets(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Amounts or label matrices as one. Single amounts may come flat or as a column."""
    if math.prod(known.shape[1:]) != math.prod(new.shape[1:]):
        raise ValueError(f"y has shape {new.shape}, but earlier y had shape {known.shape}.")
    return np.concatenate([known, new.reshape(len(new), *known.shape[1:])])
