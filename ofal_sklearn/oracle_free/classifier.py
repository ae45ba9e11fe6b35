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
from ofal_sklearn.data.rows import Rows, count, map_chunks, take
from ofal_sklearn.data.transaction import all_or_nothing
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.oracle_free.examples import Examples, Material
from ofal_sklearn.oracle_free.parts import own_augmenter, own_estimator
from ofal_sklearn.oracle_free.recipe import Recipe, paper_settings
from ofal_sklearn.oracle_free.rounds import Rounds
from ofal_sklearn.runtime import draw_seed


class OFALClassifier(ClassifierMixin, RowsEstimator):
    """Learn from a few labelled rows and many unlabelled ones, with no oracle.

    It trains on the labels. Then, round after round, it labels the rows that it is surest of, walks
    some of them toward its own doubt, and trains further on all three kinds of row.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        None is a default :class:`MCDropoutClassifier`. It is cloned; to go on from a fitted model,
        wrap it in :class:`sklearn.frozen.FrozenEstimator`, and a copy is trained.
    augmenter : OFALAugmenter, optional
        The settings of the walk and its VAE. Its ``estimator`` is not used.
    n_rounds, initial_steps, round_steps : int or "auto"
        The number of rounds, and of training steps before and in them. "auto" depends on whether
        the rows are images and on the number of labels.
    pseudo_labels : {"fresh", "frozen"}, default="fresh"
        Fresh labels are made anew each round from the model and a neighbour graph, for a growing
        part of each class. Frozen ones are the paper's: the augmenter's seeds and their walks join
        a growing training set, and each round has a learning-rate schedule of its own.
    use_pool : bool, default=True
        False is the control: the same network, steps, schedule and perturbation on the labels.
    walk : bool, default=True
        False trains on pseudo-labels without generated rows.
    perturbation : "auto", None or callable, default="auto"
        Anything but "auto" replaces that of the :class:`MCDropoutClassifier`.
    class_shares : "auto", "labels" or dict, default="auto"
        The share of each class in the pool. "auto" estimates them, and trusts the labels' own
        shares as far as those could be a fair sample. A dict maps each class to its share.
    label_smoothing : float, default=0.1
    working_set : int, default=6000
        Pool rows looked at in a round, drawn anew each time. It bounds time and memory.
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
        The trained model.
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
        label_smoothing: float = 0.1,
        working_set: int = 6_000,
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
    ) -> "OFALClassifier":
        """Train on all rows of ``X``; ``y`` is ``unlabelled``, None or NaN where unknown.

        With ``X_val`` and ``y_val``, the round that scores best on them is kept, and training stops
        once ``patience`` rounds in a row have scored lower. ``after_round`` is given the model
        after each round, to watch training without steering it.
        """
        recipe, seed = Recipe.of(self), draw_seed(self.random_state)
        check_count("patience", self.patience)
        rows = self._read(X, reset=True)
        is_labelled, labels = read_partial_labels(y, count(rows), self.unlabelled)
        require_two_classes(labels, is_labelled, self.unlabelled)
        validation = None
        if X_val is not None or y_val is not None:
            held_out = self._read(X_val)
            at, truth = read_scored(y_val, count(held_out), self.unlabelled, labels, "y_val")
            validation = Examples(take(held_out, at), truth)
        labelled = Examples(take(rows, np.flatnonzero(is_labelled)), labels)
        material = Material(labelled, rows, np.flatnonzero(~is_labelled))

        estimator = own_estimator(
            self.estimator, seed, perturbation=self.perturbation, device=self.device
        )
        rounds = Rounds(estimator, own_augmenter(self.augmenter), recipe, material, seed)
        rounds.plan(material)
        watch = None if after_round is None else lambda: after_round(rounds.student.estimator)
        rounds.run(material, validation, self.patience, watch, self.verbose)

        self.estimator_, self.classes_ = rounds.student.estimator, rounds.student.classes
        if isinstance(self.estimator_, MCDropoutClassifier):
            self.estimator_.remember(self.estimator_.encoding_.encode(labelled.rows), labels)
        self.history_ = pd.DataFrame(rounds.history)
        self.seeds_, self.generated_ = rounds.holdings.seeds, rounds.holdings.generated
        self.transduction_ = self._predict(rows) if len(material.free) else labels.copy()
        self.transduction_[is_labelled] = labels
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        check_is_fitted(self)
        return self._predict(self._read(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities of shape ``(n_rows, n_classes)``."""
        check_is_fitted(self)
        return map_chunks(self.estimator_.predict_proba, self._read(X))

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "sample_proba"))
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
        return float(accuracy_score(truth, self._predict(take(rows, at)), sample_weight=weights))

    def _predict(self, rows: Rows) -> np.ndarray:
        return map_chunks(self.estimator_.predict, rows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "transduction_")
