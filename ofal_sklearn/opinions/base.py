"""What an opinion is: a cheap classifier that can also score its own labels as if unseen."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

N_FOLDS = 5


@dataclass(frozen=True)
class TrainingSet:
    """Labelled rows, and a random sample of the pool in the same features.

    Attributes
    ----------
    X : ndarray of shape (n_labels, n_features)
    codes : ndarray of shape (n_labels,)
        Class numbers below ``n_classes``. A class may have no row.
    weights : ndarray of shape (n_labels,)
        Positive, with a mean of about 1.
    n_classes : int
    pool : ndarray of shape (n_rows, n_features)
        In random order, so its first rows are a sample too.
    seed : int
    """

    X: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    n_classes: int
    pool: np.ndarray
    seed: int = 0

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: np.ndarray) -> "TrainingSet":
        return replace(self, X=self.X[which], codes=self.codes[which], weights=self.weights[which])

    @property
    def one_hot(self) -> np.ndarray:
        return (self.codes[:, None] == np.arange(self.n_classes)).astype(float)

    @property
    def memberships(self) -> np.ndarray:
        """``one_hot`` times each row's weight."""
        return self.one_hot * self.weights[:, None]

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of the labels, with half a label added to each."""
        counts = np.bincount(self.codes, self.weights, self.n_classes) + 0.5
        return counts / counts.sum()

    def folds(self, n_folds: int, repeat: int = 0) -> np.ndarray:
        """A fold number for each row, with every class spread over the folds."""
        order = np.random.default_rng([self.seed, repeat]).permutation(len(self))
        order = order[np.argsort(self.codes[order], kind="stable")]
        return np.argsort(order) % n_folds


@dataclass
class Opinion(ABC):
    """A classifier for the blend. Write ``fit`` and ``logits``.

    Attributes
    ----------
    features : str
        The family of features that it reads. "encoded" is the rows as the network gets them.
    prior : float
        Its weight against the others before any label has spoken.
    """

    features: str = "encoded"
    prior: float = 1.0

    #: Whether ``fit`` reads ``data.pool``. Without a pool, such an opinion is left out.
    uses_pool: ClassVar[bool] = False
    #: It is fitted on a sample of any more labels than this.
    max_labels: ClassVar[int] = 1_500
    #: How many folds score it.
    n_folds: ClassVar[int] = N_FOLDS

    @abstractmethod
    def fit(self, data: TrainingSet) -> Self:
        """Learn from ``data``, replacing whatever was learnt before."""

    @abstractmethod
    def logits(self, X: np.ndarray) -> np.ndarray:
        """Finite log-probabilities up to a constant, of shape ``(n_rows, n_classes)``."""

    def fit_held_out(self, data: TrainingSet) -> np.ndarray:
        """Fit, and give each labelled row the logits of a fit that never saw its label.

        This does it by folds. Override it where there is a quicker way.
        """
        held_out, folds = np.zeros((len(data), data.n_classes)), data.folds(self.n_folds)
        for fold in np.unique(folds):
            is_held = folds == fold
            held_out[is_held] = copy.copy(self).fit(data[~is_held]).logits(data.X[is_held])
        self.fit(data)
        return held_out


def floored_log(proba: np.ndarray, floor: float) -> np.ndarray:
    """Logits from probabilities, with ``floor`` shared among the classes so that none is zero."""
    return np.log(proba + floor / proba.shape[-1])
