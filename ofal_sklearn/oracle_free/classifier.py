"""The whole method as one scikit-learn classifier."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ofal_sklearn.data.checks import check_count
from ofal_sklearn.data.inputs import RowsEstimator
from ofal_sklearn.data.labels import read_partial_labels, read_scored, require_two_classes
from ofal_sklearn.data.rows import count, take
from ofal_sklearn.data.transaction import all_or_nothing
from ofal_sklearn.data.wrappers import refuse_wrapper_of_marker
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.pretrained import as_estimator
from ofal_sklearn.oracle_free.examples import Examples, TrainingData
from ofal_sklearn.oracle_free.parts import own_augmenter, own_estimator
from ofal_sklearn.oracle_free.rounds import planned, run_rounds
from ofal_sklearn.oracle_free.settings import Settings, paper_settings
from ofal_sklearn.oracle_free.state import State, begin, with_labels
from ofal_sklearn.runtime import draw_seed


class OFALClassifier(ClassifierMixin, RowsEstimator):
    """Learn from a few labelled rows and many unlabelled ones, with no oracle.

    It fits several cheap opinions and weighs them on held-out labels. Each round, their blend
    labels the pool, some of those rows are walked toward a network's uncertainty, and the network
    trains on all three kinds of row. It predicts with the network and the blend together.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        None is a default :class:`MCDropoutClassifier`. It is cloned; to go on from a fitted model,
        wrap it in :class:`sklearn.frozen.FrozenEstimator`, and a copy is trained. So is a copy of
        a trained ``torch.nn.Module``, which sees rows in the scale that you pass them in.
    augmenter : OFALAugmenter, optional
        The settings of the walk and its VAE. Its ``estimator`` is not used, and what it leaves at
        "auto" keeps the value tuned for the rounds.
    n_rounds, initial_steps, round_steps : int or "auto"
        The number of rounds, and of training steps before and in them. "auto" depends on the
        kind of input and on the number of labels.
    pseudo_labels : {"fresh", "frozen"}, default="fresh"
        Fresh labels are made anew each round by the model and the opinions, for a growing
        part of each class. Frozen ones are the paper's: the augmenter's seeds and their walks join
        a growing training set, and each round has a learning-rate schedule of its own. There
        are then no opinions.
    use_pool : bool, default=True
        False is the control: the same network, steps and perturbation on the labels, and the
        opinions that need no pool. Scaling and features are still fitted on all rows.
    walk : bool, default=True
        False puts more pseudo-labelled rows in the place of generated ones.
    opinions : "auto", None or dict, default="auto"
        "auto" is those that suit the kind of input. A dict from name to ``Opinion`` adds to them,
        or takes one away with None. None leaves ``estimator`` to predict alone.
    perturbation : "auto", None or callable, default="auto"
        Anything but "auto" replaces that of the :class:`MCDropoutClassifier`.
    class_shares : "auto", "labels" or dict, default="auto"
        The share of each class in the pool. "auto" estimates them, and trusts the labels' own
        shares as far as those could be a fair sample. A dict maps each class to its share.
    class_weight : None, "balanced" or dict, default=None
        How much an error on each class costs. "balanced" makes all classes count alike, whatever
        their shares. It scales the probabilities, so they are no longer calibrated.
    label_smoothing : float, default=0.1
    working_set : int or "auto", default="auto"
        Pool rows looked at in a round. It bounds time and memory. "auto" is 6,000, and 3,000 for
        a table.
    patience : int, default=4
        With validation data, stop after this many rounds in a row below the best.
    unlabelled : default=-1
        Marks a row of ``y`` without a label. None and NaN always do.
    device : str, default="auto"
    random_state : int, RandomState or None
        Fixes the whole run.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimator_ : classifier
        The trained network, or the model that took its place.
    opinions_ : DataFrame
        A row for it and for each opinion: ``accuracy`` and ``brier`` score on ``n_held_out`` labels
        that it had not been taught, and its ``weight`` in a prediction.
    held_out_proba_ : ndarray of shape (n_labels, n_classes) or None
        For each labelled row, the probabilities of models that were not taught its label.
    transduction_ : ndarray of shape (n_rows,)
        A label for each training row: the user's where there was one, else the model's.
    history_ : DataFrame
        A row for the training on labels alone (round 0) and for each round: the rows trained on,
        the walks' ``mean_steps``, each class's ``shortfall`` of seeds, whether the round was
        ``undone`` and the ``reason``, and any ``validation_score``.
    seeds_, generated_ : Examples
        The ``rows`` and ``labels`` of the last round's seeds and of what was generated from them,
        pair by pair. With frozen labels, those of all rounds.
    """

    def __init__(
        self,
        estimator: Any = None,
        augmenter: Any = None,
        *,
        n_rounds: int | str = "auto",
        initial_steps: int | str = "auto",
        round_steps: int | str = "auto",
        pseudo_labels: str = "fresh",
        use_pool: bool = True,
        walk: bool = True,
        perturbation: Any = "auto",
        class_shares: Any = "auto",
        class_weight: Any = None,
        opinions: Any = "auto",
        label_smoothing: float = 0.1,
        working_set: int | str = "auto",
        patience: int = 4,
        unlabelled: Any = -1,
        device: str = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.augmenter = augmenter
        self.n_rounds = n_rounds
        self.initial_steps = initial_steps
        self.round_steps = round_steps
        self.pseudo_labels = pseudo_labels
        self.use_pool = use_pool
        self.walk = walk
        self.perturbation = perturbation
        self.class_shares = class_shares
        self.class_weight = class_weight
        self.opinions = opinions
        self.label_smoothing = label_smoothing
        self.working_set = working_set
        self.patience = patience
        self.unlabelled = unlabelled
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_paper(cls, **overrides: Any) -> "OFALClassifier":
        """The paper's protocol. ``overrides`` go to ``set_params``, nested names included.

        Twelve rounds each add 20 seeds a class, drawn at random from the rows at confidence 0.99
        and used once, and their plainly decoded walks. There is no smoothing or perturbation.
        """
        return cls(**paper_settings()).set_params(**overrides)

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        X_val: Any = None,
        y_val: Any = None,
        after_round: Callable[[Any], None] | None = None,
        sample_weight: Any = None,
    ) -> "OFALClassifier":
        """Train on all rows of ``X``; ``y`` is ``unlabelled``, None or NaN where unknown.

        With ``X_val`` and ``y_val``, the round that scores best on them is kept, and training stops
        once ``patience`` rounds in a row have scored lower. ``after_round`` is given the estimator
        after each round, to watch training without steering it. ``sample_weight`` has a weight for
        each row, of which only the labelled rows' count; a label that weighs 0 is no label.
        """
        settings, seed = Settings.of(self), draw_seed(self.random_state)
        check_count("patience", self.patience)
        rows = self._read(X, reset=True)
        is_labelled, labels = read_partial_labels(y, count(rows), self.unlabelled)
        weights = None
        if sample_weight is not None:
            weights = _read_weights(sample_weight, is_labelled)
            is_labelled[is_labelled], labels = weights > 0, labels[weights > 0]
            weights = weights[weights > 0]
            weights = weights / weights.mean() if len(set(weights)) > 1 else None
        require_two_classes(labels, is_labelled, self.unlabelled)
        _check_class_weight(self.class_weight, labels)
        validation = None
        if X_val is not None or y_val is not None:
            held_out = self._read(X_val)
            at, truth = read_scored(y_val, count(held_out), self.unlabelled, labels, "y_val")
            validation = Examples(take(held_out, at), truth)
        labelled = Examples(take(rows, np.flatnonzero(is_labelled)), labels)
        data = TrainingData(labelled, rows, np.flatnonzero(~is_labelled), weights)

        estimator = own_estimator(
            self.estimator, seed, perturbation=self.perturbation, device=self.device
        )
        state = begin(estimator, own_augmenter(self.augmenter), data, seed)
        state = planned(
            with_labels(state, data, settings, keeps_classes=True), data, settings, None
        )
        state, self.history_ = self._train(state, data, settings, validation, after_round)

        self.predictor_, self.estimator_, self.classes_ = (
            state.predictor,
            state.estimator,
            state.classes,
        )
        if isinstance(self.estimator_, MCDropoutClassifier):
            self.estimator_.remember(state.encoder.encode(labelled.rows), labels)
        self.opinions_, self.held_out_proba_ = state.opinions, state.held_out
        self.seeds_, self.generated_ = state.pairs.seeds, state.pairs.generated
        self.transduction_ = self.predictor_.predict(rows) if len(data.free) else labels.copy()
        self.transduction_[is_labelled] = labels
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        check_is_fitted(self)
        return self.predictor_.predict(self._read(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities of shape ``(n_rows, n_classes)``."""
        check_is_fitted(self)
        return self.predictor_.predict_proba(self._read(X))

    @available_if(
        lambda self: self.estimator is None or hasattr(as_estimator(self.estimator), "sample_proba")
    )
    def sample_proba(self, X: Any) -> np.ndarray:
        """Dropout draws of shape ``(n_passes, n_rows, n_classes)``."""
        check_is_fitted(self)
        return self.estimator_.sample_proba(self._read(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows of ``X`` that have a label."""
        check_is_fitted(self)
        rows = self._read(X)
        at, truth = read_scored(y, count(rows), self.unlabelled, self.classes_, "y")
        weights = None if sample_weight is None else np.asarray(sample_weight)[at]
        predicted = self.predictor_.predict(take(rows, at))
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    def _train(
        self,
        state: State,
        data: TrainingData,
        settings: Settings,
        validation: Examples | None,
        after_round: Callable[[Any], None] | None,
    ) -> tuple[State, pd.DataFrame]:
        """The last state, or with ``validation`` the best one, and the history of all rounds."""
        best, n_worse = state, 0
        scores: list[float] = []
        for latest in run_rounds(state, data, settings, self.verbose):
            if after_round is not None:
                after_round(latest.estimator)
            if validation is not None:
                predicted = latest.predictor.predict(validation.rows)
                scores.append(float(np.mean(predicted == validation.labels)))
                n_worse = 0 if scores[-1] >= max(scores) else n_worse + 1
            best = best if n_worse else latest
            if n_worse >= self.patience:
                break
        history = pd.DataFrame(list(latest.history))
        return best, history.assign(validation_score=scores) if scores else history

    def __sklearn_clone__(self) -> "OFALClassifier":
        refuse_wrapper_of_marker(self.unlabelled)
        return super().__sklearn_clone__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "transduction_")


def _check_class_weight(class_weight: Any, labels: np.ndarray) -> None:
    """As in scikit-learn, a class that y lacks may be named only if all of y's classes are."""
    names = np.unique(labels).tolist()
    if (
        isinstance(class_weight, dict)
        and set(class_weight) - set(names)
        and set(names) - set(class_weight)
    ):
        raise ValueError(
            f"class_weight={class_weight!r} names a class that y lacks, and leaves out others. "
            f"The classes are {names}."
        )


def _read_weights(sample_weight: Any, is_labelled: np.ndarray) -> np.ndarray:
    """The weights of the labelled rows."""
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != is_labelled.shape:
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {len(is_labelled)} rows. Pass one "
            "weight a row."
        )
    weights = weights[is_labelled]
    if not (np.isfinite(weights) & (weights >= 0)).all() or (len(weights) and not weights.any()):
        raise ValueError(
            "sample_weight must be finite and at least 0 on the labelled rows, and not all zero."
        )
    return weights
