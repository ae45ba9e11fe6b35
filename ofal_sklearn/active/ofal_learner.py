"""The learner that uses both an oracle's answers and the rest of the pool."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score

from ofal_sklearn.active.learner import ActiveLearner
from ofal_sklearn.active.learner_data import LearnerData
from ofal_sklearn.active.loop import LearningCurve, run_loop
from ofal_sklearn.active.progress import Progress
from ofal_sklearn.active.strategies import variance_reduction_sampling
from ofal_sklearn.active.synthesis import synthesize
from ofal_sklearn.data.checks import check_choice, check_count
from ofal_sklearn.data.labels import read_labels
from ofal_sklearn.data.pool import Pool
from ofal_sklearn.data.rows import Rows, count, in_container_of, map_chunks, read_rows
from ofal_sklearn.data.transaction import all_or_nothing, restored_on_failure
from ofal_sklearn.encoders.choose import SAMPLE_ROWS, plain_features
from ofal_sklearn.models.any_estimator import is_fitted
from ofal_sklearn.models.pretrained import adopted
from ofal_sklearn.oracle_free.examples import Examples, Pairs, TrainingData
from ofal_sklearn.oracle_free.generating import with_vae
from ofal_sklearn.oracle_free.parts import own_augmenter, own_estimator
from ofal_sklearn.oracle_free.predictor import Predictor
from ofal_sklearn.oracle_free.rounds import run_rounds
from ofal_sklearn.oracle_free.settings import Settings, paper_settings
from ofal_sklearn.oracle_free.state import State

FIXED_AT_CONSTRUCTION = {
    "estimator",
    "augmenter",
    "X_pool",
    "X_training",
    "y_training",
    "opinions",
    "device",
    "random_state",
}
PAIRINGS: dict[str, dict[str, Any]] = {
    "together": {"n_rounds": 0, "rounds_per_update": 1},
    "before": {"rounds_per_update": 0},
}


class OFALActiveLearner(ActiveLearner):
    """An :class:`ActiveLearner` that also trains on the rows that nobody has labelled.

    The pool is either passed to each :meth:`query` and shrunk by you, as in modAL's tutorials, or
    given once as ``X_pool`` and kept, so that an index never changes its meaning. In the first
    case, training draws on the pool last seen, less the rows that were taught.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        None is a default :class:`MCDropoutClassifier`. A copy is trained, and kept in
        ``estimator``. A fitted one is the starting point unless ``X_training`` is given, and in a
        :class:`sklearn.frozen.FrozenEstimator` even then. Our network goes on from there; any
        other model is refitted on the labels given here alone, as in modAL. A trained
        ``torch.nn.Module`` goes on too; its classes are the numbers of its outputs.
    query_strategy : callable, default=variance_reduction_sampling
        Until there is a model, queries come from ``first_batch_sampling``, unless this is
        ``uniform_sampling``.
    X_training, y_training, bootstrap_init, on_transformed
        As in :class:`ActiveLearner`.
    augmenter : OFALAugmenter, optional
    X_pool : optional
        The pool to keep. It is not copied.
    n_rounds : int or "auto", default="auto"
        Rounds when training starts over: at construction, in ``fit`` and after a correction.
    rounds_per_update : int or "auto", default="auto"
        Rounds after each batch of answers: "auto" is one. The first model gets three times as many.
        On a table, a few answers get a short round, which walks only once the labels have doubled.
    initial_steps, round_steps, pseudo_labels, use_pool, walk, class_shares, class_weight, opinions
        As in :class:`OFALClassifier`.
    label_smoothing, working_set, device, random_state, verbose
        As in :class:`OFALClassifier`.

    Attributes
    ----------
    X_training, y_training
        The user's labels only: the rows that were taught, then those labelled in the kept pool.
    learning_curve_ : LearningCurve
        Of the last :meth:`run`.
    """

    def __init__(
        self,
        estimator: Any = None,
        query_strategy: Callable[..., Any] = variance_reduction_sampling,
        X_training: Any = None,
        y_training: Any = None,
        bootstrap_init: bool = False,
        on_transformed: bool = False,
        *,
        augmenter: Any = None,
        X_pool: Any = None,
        n_rounds: int | str = "auto",
        rounds_per_update: int | str = "auto",
        initial_steps: int | str = "auto",
        round_steps: int | str = "auto",
        pseudo_labels: str = "fresh",
        use_pool: bool = True,
        walk: bool = True,
        class_shares: Any = "auto",
        class_weight: Any = None,
        opinions: Any = "auto",
        label_smoothing: float = 0.1,
        working_set: int | str = "auto",
        device: str = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            None,
            query_strategy,
            None,
            None,
            bootstrap_init,
            on_transformed,
            random_state=random_state,
        )
        self.augmenter = augmenter
        self.X_pool = X_pool
        self.n_rounds = n_rounds
        self.rounds_per_update = rounds_per_update
        self.initial_steps = initial_steps
        self.round_steps = round_steps
        self.pseudo_labels = pseudo_labels
        self.use_pool = use_pool
        self.walk = walk
        self.class_shares = class_shares
        self.class_weight = class_weight
        self.opinions = opinions
        self.device = device
        self.label_smoothing = label_smoothing
        self.working_set = working_set
        self.verbose = verbose
        Settings.of(self)
        check_count("rounds_per_update", rounds_per_update, 0, auto=True)
        if estimator is not None and X_training is None and is_fitted(estimator):
            estimator = FrozenEstimator(estimator)
        self.estimator = own_estimator(estimator, self._seed, device=device)
        pool = None if X_pool is None else Pool(read_rows(X_pool, "X_pool"))
        if pool and X_training is None:
            self.estimator = adopted(self.estimator, pool.rows)
        self._progress = Progress(self.estimator, own_augmenter(augmenter), self._seed)
        self._given = LearnerData(pool)
        self.learning_curve_ = LearningCurve(stop_reason="not run")
        if X_training is not None or y_training is not None:
            self.fit(X_training, y_training, bootstrap=bootstrap_init)

    @classmethod
    def from_paper(cls, pairing: str = "together", **overrides: Any) -> "OFALActiveLearner":
        """The paper's protocol beside an oracle. ``overrides`` replace constructor arguments.

        "together" is its figure 8: each batch of answers is joined by 20 confident rows a class and
        their walks. "before" is its figure 7: twelve rounds first, and then answers alone.
        """
        check_choice("pairing", pairing, PAIRINGS)
        return cls(**(paper_settings() | PAIRINGS[pairing] | overrides))

    @property
    def is_trained(self) -> bool:
        """Whether there is a model, which takes labels of two classes."""
        return self.predictor_ is not None or is_fitted(self.estimator)

    @property
    def is_due(self) -> bool:
        """Whether :meth:`update` has any training to do."""
        state = self._progress.state
        is_due = self._progress.is_behind(self._given) or bool(state and state.pending)
        return is_due and self._training_data() is not None

    @property
    def predictor_(self) -> Predictor | None:
        """What predicts: the network and the opinions together. None before there are any."""
        state = self._progress.state
        can_predict = state and (state.predictor.blend or is_fitted(state.estimator))
        return state.predictor if state and can_predict else None

    @property
    def classes_(self) -> np.ndarray:
        """The class of each column of ``predict_proba``."""
        return super().classes_ if self.predictor_ is None else self.predictor_.classes_

    @property
    def opinions_(self) -> pd.DataFrame:
        """Each opinion's held-out score and its weight, as in :class:`OFALClassifier`."""
        return self._state.opinions

    @property
    def held_out_proba_(self) -> np.ndarray | None:
        """For each of ``y_training``, the probabilities of models that were not taught it.

        None without opinions, and until they have taken in the last answers.
        """
        state, is_current = (
            self._progress.state,
            self._progress.refreshed_at == self._given.n_changes,
        )
        return state.held_out if state and is_current else None

    @property
    def n_first_labels_(self) -> int:
        """How many labels the first model had. Later ones are taken to come from queries."""
        return self._state.n_first_labels

    @property
    def history_(self) -> pd.DataFrame:
        """A row for each round so far, as in :class:`OFALClassifier`."""
        return pd.DataFrame(list(self._progress.state.history) if self._progress.state else [])

    @property
    def walked_(self) -> Pairs:
        """The last walk's ``seeds`` and what was ``generated`` from them, pair by pair."""
        return self._state.pairs

    @property
    def labelled_(self) -> np.ndarray:
        """The indices in the kept pool that have a label, in the order of ``y_training``."""
        return self._given.kept_pool.labelled

    @property
    def answers_(self) -> dict[int, Any]:
        """From index in the kept pool to the user's label, or to None for "cannot tell"."""
        return dict(self._given.kept_pool.answers)

    @property
    def unanswered_(self) -> np.ndarray:
        """The indices in the kept pool that may still be asked about."""
        return self._given.kept_pool.free

    def predict(self, X: Any, **kwargs: Any) -> np.ndarray:
        """The likeliest class of each row."""
        return self._model().predict(self._given.aligned(read_rows(X)), **kwargs)

    def predict_proba(self, X: Any, **kwargs: Any) -> np.ndarray:
        """Calibrated probabilities, with a column for each of ``classes_``."""
        return self._model().predict_proba(self._given.aligned(read_rows(X)), **kwargs)

    def score(self, X: Any, y: Any, **kwargs: Any) -> float:
        """Accuracy. Other arguments go to scikit-learn's ``accuracy_score``."""
        predicted = self.predict(X)
        return float(accuracy_score(read_labels(y, len(predicted)), predicted, **kwargs))

    def embed(self, X: Any) -> np.ndarray:
        """Features in which near rows are alike. Without a model, they hold for this call only."""
        rows = self._given.aligned(read_rows(X))
        return plain_features(rows) if self.predictor_ is None else self.predictor_.embed(rows)

    def query(self, X_pool: Any = None, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The indices most worth labelling, best first, and their rows. It never trains.

        They are positions in ``X_pool`` if that is given, and otherwise in the kept pool.
        """
        if X_pool is not None:
            with restored_on_failure(self):
                return super().query(X_pool, *args, **kwargs)
        pool = self._given.kept_pool
        return self._query(pool.rows, self.X_pool, args, kwargs, pool.asked)

    def label(self, indices: Any, answers: Any, train: bool = True) -> "OFALActiveLearner":
        """Store answers about any rows of the kept pool, and retrain.

        None or NaN means "cannot tell", and that row is never asked about again. Another answer for
        the same row corrects the first; training then starts over, so that no trace of it is left.
        If training is interrupted, or put off with ``train=False``, the answers are kept and
        :meth:`update` catches up.
        """
        with restored_on_failure(self, except_on=KeyboardInterrupt):
            self._take_answers(self._given.kept_pool.answered(indices, answers))
            return self.update() if train else self

    @all_or_nothing
    def forget(self, indices: Any) -> "OFALActiveLearner":
        """Withdraw the answers on these rows, which may be asked about again. It does not train."""
        self._take_answers(self._given.kept_pool.without(indices))
        return self

    @all_or_nothing
    def refresh(self) -> "OFALActiveLearner":
        """Let the opinions take in new answers, which is quick. The network waits for `update`."""
        data = self._training_data()
        if data is not None:
            self._progress = self._progress.refreshed(self._given, data, Settings.of(self))
        return self

    @all_or_nothing
    def add_rows(self, X: Any) -> np.ndarray:
        """Add unlabelled rows to the end of the kept pool, or begin one. Gives their indices."""
        rows = self._given.aligned(read_rows(X))
        before = self._given.pool
        start, pool = (count(before.rows), before.extended(rows)) if before else (0, Pool(rows))
        self._given = replace(self._given, pool=pool)
        self.X_pool = in_container_of(X if self.X_pool is None else self.X_pool, pool.rows)
        return start + np.arange(count(rows))

    def update(self, after_round: Callable[[], None] | None = None) -> "OFALActiveLearner":
        """Do any training that is due: for new labels, or from where it was interrupted.

        ``after_round`` is called whenever a round is done, at which point the learner can be saved.
        """
        return self._train(self._training_data(), None, after_round)

    def improve(
        self,
        n_rounds: int | str = "auto",
        X_pool: Any = None,
        after_round: Callable[[], None] | None = None,
    ) -> "OFALActiveLearner":
        """Run rounds with no oracle, on ``X_pool``, the kept pool or the one last seen."""
        check_count("n_rounds", n_rounds, 0, auto=True)
        with restored_on_failure(self, except_on=KeyboardInterrupt):
            if X_pool is not None:
                if self._given.pool:
                    raise ValueError("This learner keeps a pool. Pass X_pool to add_rows instead.")
                self._see_pool(read_rows(X_pool, "X_pool"))
            return self._train(self._two_class_data("improve"), n_rounds, after_round)

    def synthesize(self, n: int = 1) -> Any:
        """``n`` new rows near the decision boundary, to label and pass to :meth:`teach`."""
        check_count("n", n)
        data, rng = self._two_class_data("synthesize"), np.random.default_rng(self.query_seed)
        state = with_vae(self.update()._state, data, Settings.of(self))
        self._progress = replace(self._progress, state=state)
        rows = synthesize(state, data.sample(SAMPLE_ROWS, rng), n, rng)
        return in_container_of(self.X_training if self.X_pool is None else self.X_pool, rows)

    def run(
        self,
        oracle: Callable[[np.ndarray], Any],
        n_instances: int | None = 10,
        *,
        budget: int | None = None,
        target: float | None = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> LearningCurve:
        """Ask ``oracle`` about batches of the kept pool and retrain, until there is reason to stop.

        An exception in the oracle, or Ctrl-C, is passed on and loses no answer already given.

        Parameters
        ----------
        oracle : callable
            From indices to their labels. If it yields them, each is stored as it comes.
        n_instances : int or None, default=10
            The size of a batch. None leaves it to the strategy.
        budget : int, optional
            The most rows to ask about in this run.
        target : float, optional
            Stop at this accuracy on ``X_val`` and ``y_val``, which are scored after each batch.
        """
        validation = None if X_val is None and y_val is None else (X_val, y_val)
        return run_loop(self, oracle, n_instances, budget, target, validation)

    def transduce(self) -> pd.DataFrame:
        """Each row of the kept pool: its ``label``, the ``confidence`` and the ``source``.

        The source is "user", "model", or "nobody" while there is no model. The user's label wins.
        """
        pool = self._given.kept_pool
        n_rows = count(pool.rows)
        labels, confidence = np.full(n_rows, None, dtype=object), np.full(n_rows, np.nan)
        source = np.full(n_rows, "model" if self.is_trained else "nobody", dtype=object)
        if self.is_trained:
            codes, confidence = map_chunks(partial(_best_class, self._model()), pool.rows).T
            labels[:] = self.classes_[codes.astype(int)]
        labels[pool.labelled], confidence[pool.labelled] = pool.labels, 1.0
        source[pool.labelled] = "user"
        return pd.DataFrame({"label": labels, "confidence": confidence, "source": source})

    @all_or_nothing
    def fit(self, X: Any, y: Any, bootstrap: bool = False) -> "OFALActiveLearner":  # type: ignore[override]
        """Forget the rows taught so far, and start over with these and the kept pool's answers."""
        self._given, self._progress = (
            replace(self._given, taught=None),
            replace(self._progress, state=None),
        )
        self._take_labels(self._given.changed(is_correction=True, taught=self._examples(X, y)))
        return self._fit_to_known(bootstrap)

    @all_or_nothing
    def set_params(self, **params: Any) -> "OFALActiveLearner":
        """Change the strategy or the rounds. The model, its data and the seed are fixed."""
        fixed = [name for name in params if name.partition("__")[0] in FIXED_AT_CONSTRUCTION]
        if fixed:
            raise ValueError(f"{fixed[0]} cannot change once a learner is made. Make a new one.")
        before = Settings.of(self)
        super().set_params(**params)
        if self._progress.state is not None and Settings.of(self) != before:
            self._progress = replace(self._progress, refreshed_at=-1)
            self.refresh()
        return self

    @property
    def _state(self) -> State:
        if self._progress.state is None:
            raise NotFittedError("There is no model yet. Use query and label first.")
        return self._progress.state

    def _add_training_data(self, X: Any, y: Any) -> None:
        new, taught = self._examples(X, y), self._given.taught
        self._take_labels(self._given.changed(taught=taught + new if taught else new))

    def _fit_to_known(self, bootstrap: bool = False) -> "OFALActiveLearner":  # type: ignore[override]
        data, self._given = self._training_data(), self._given.changed()
        if data is None or not bootstrap:
            return self._train(data, None, None)
        drawn = Examples(*self._resampled(data.labelled.rows, data.labelled.labels, True))
        self._train(replace(data, labelled=drawn), None, None)
        self._progress = replace(self._progress, state=replace(self._state, held_out=None))
        return self

    def _fit_on_new(self, X: Any, y: Any, bootstrap: bool = False) -> "OFALActiveLearner":  # type: ignore[override]
        # Training goes on where the model can anyway, and on the new rows alone it would forget.
        return self._fit_to_known(bootstrap)

    def _train(
        self, data: TrainingData | None, n_rounds: Any, after_round: Callable[[], None] | None
    ) -> "OFALActiveLearner":
        """Run ``n_rounds``, or with None what is due. Each round that ends is kept."""
        if data is None or (n_rounds is None and not self.is_due):
            return self
        settings, progress = Settings.of(self), self._progress
        if n_rounds is not None or progress.is_behind(self._given):
            progress = progress.planned(
                self._given, data, settings, self.rounds_per_update, n_rounds
            )
        assert progress.state is not None
        for state in run_rounds(progress.state, data, settings, self.verbose):
            self._progress, self.estimator = replace(progress, state=state), state.estimator
            if after_round is not None:
                after_round()
        return self

    def _take_answers(self, pool: Pool) -> None:
        before = self._given.kept_pool
        if pool.corrects(before) or len(pool.labelled) > len(before.labelled):
            self._take_labels(self._given.changed(pool.corrects(before), pool=pool))
        else:
            self._given = replace(self._given, pool=pool)

    def _take_labels(self, given: LearnerData) -> None:
        self._given, known = given, given.labelled()
        self.X_training, self.y_training = (known.rows, known.labels) if known else (None, None)
        if self._training_data() is None:
            self._progress = replace(self._progress, state=None)
            self.estimator = self._progress.template

    def _training_data(self) -> TrainingData | None:
        """What there is to train on; nothing until there are two classes to tell apart."""
        if self.y_training is None or (self._has_one_class() and not self._progress.has_memory):
            return None
        return self._given.training_data(Examples(self.X_training, self.y_training))

    def _two_class_data(self, call: str) -> TrainingData:
        data = self._training_data()
        if data is None:
            raise ValueError(f"{call} needs labels of two classes. Use query and label first.")
        return data

    def _examples(self, X: Any, y: Any) -> Examples:
        rows, labels = self._read(self._given.aligned(read_rows(X)), y)
        return Examples(rows.copy(), labels.copy())  # the caller may refill its buffers

    def _see_pool(self, rows: Rows) -> None:
        rows = read_rows(rows, "X_pool") if rows.ndim < 2 else rows
        self._given = replace(self._given, seen_pool=self._given.aligned(rows))

    def _model(self) -> Any:
        return self.predictor_ or self.estimator

    def _classifies(self, y: Any) -> bool:
        return True

    def _explores(self) -> bool:
        return not self.is_trained

    def _n_answers(self) -> int:
        return self._given.n_answers

    def __sklearn_clone__(self) -> "OFALActiveLearner":
        # The constructor replaces the estimator with a copy, which scikit-learn's clone forbids.
        template, taught = self._progress.template, self._given.taught
        settings = self.get_params(deep=False) | {
            "estimator": FrozenEstimator(template) if is_fitted(template) else template,
            "X_training": taught.rows if taught else None,
            "y_training": taught.labels if taught else None,
        }
        return type(self)(**settings)


def _best_class(model: Any, rows: Rows) -> np.ndarray:
    proba = model.predict_proba(rows)
    return np.column_stack([proba.argmax(1), proba.max(1)])
