"""Families of features for opinions to read. They are fitted on a sample, with no label."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd

from ofal_sklearn.opinions.metric import whitening
from ofal_sklearn.opinions.neighbours import nearest_among, nearest_neighbours

ENCODED = "encoded"
# Families are fitted on this many rows, and opinions get as many of the pool.
SAMPLE_ROWS = 4_000
MAX_NEIGHBOURS = 20


@dataclass
class Family(ABC):
    """Features made from those of the family called ``source``."""

    source: str = ENCODED

    #: Whether it stands on the pool's neighbourhoods, and so is left out without a pool.
    uses_pool: ClassVar[bool] = False

    def fit(self, X: np.ndarray) -> Self:
        return self

    @abstractmethod
    def transform(self, X: np.ndarray) -> np.ndarray:
        """Float32, of shape ``(n_rows, n_features)``."""


@dataclass
class Columns(Family):
    """Some of the columns."""

    positions: list[int] = field(default_factory=list)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.positions]


@dataclass
class Components(Family):
    """At most ``n_components`` principal components, each divided by its spread ** ``whiten``."""

    n_components: int = 64
    whiten: float = 0.0
    unit_length: bool = False

    def fit(self, X: np.ndarray) -> Self:
        self.centre_, self.axes_ = X.mean(0), None
        if X.shape[1] > self.n_components or self.whiten:
            n_components = min(self.n_components, *X.shape)
            _, spreads, axes = randomized_svd(
                X - self.centre_, n_components, n_iter=3, random_state=0
            )
            self.axes_ = axes.T / (spreads + 1e-3 * spreads[0] + 1e-12) ** self.whiten
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        X = X - self.centre_ if self.axes_ is None else X @ self.axes_ - self.centre_ @ self.axes_
        return unit_length(X) if self.unit_length else X


@dataclass
class LocalWhitening(Family):
    """Shrinks the directions in which neighbours differ, since neighbours mostly share a class."""

    uses_pool = True

    def fit(self, X: np.ndarray) -> Self:
        neighbours = nearest_neighbours(X, 10)[:, ::-3][:, :3]
        steps = (X[:, None] - X[neighbours]).reshape(-1, X.shape[1])
        self.metric_ = whitening(steps.T @ steps, 0.1).astype(np.float32)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X @ self.metric_


@dataclass
class Neighbours(Family):
    """Each row, then the numbers of its nearest rows in the sample, for smoothings to share."""

    uses_pool = True

    def fit(self, X: np.ndarray) -> Self:
        self.rows_ = X
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        found = nearest_among(self.rows_, X, MAX_NEIGHBOURS + 1)
        # A row of the sample is no neighbour of itself.
        is_own = np.square(X - self.rows_[found[:, 0]]).sum(1, keepdims=True) < 1e-8
        return np.hstack([X, np.where(is_own, found[:, 1:], found[:, :-1])], dtype=np.float32)


@dataclass
class Smoothing(Family):
    """Moves each row of unit length halfway to its :class:`Neighbours`, ``n_passes`` times."""

    n_neighbours: int = 10
    n_passes: int = 2

    def fit(self, X: np.ndarray) -> Self:
        self.n_features_ = X.shape[1] - min(MAX_NEIGHBOURS, len(X) - 1)
        X, neighbours = self._split(X)
        # The passes are linear but for their scaling, so one table holds all that a row receives.
        self.pull_ = np.zeros_like(X)
        for _ in range(self.n_passes):
            self.pull_ = (self.pull_ + X) / 2
            X = unit_length(X + _mean_at(X, neighbours))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        X, neighbours = self._split(X)
        return unit_length(X / 2**self.n_passes + _mean_at(self.pull_, neighbours))

    def _split(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, neighbours = np.split(X, [self.n_features_], axis=1)
        return rows, neighbours[:, : self.n_neighbours].astype(int)


@dataclass(frozen=True)
class FeatureSpace:
    """Fitted families, the sample that they were fitted on, and how far its rows spread in each."""

    families: dict[str, Family]
    sample: dict[str, np.ndarray]
    spreads: dict[str, float]
    has_pool: bool
    #: How many rows there were to draw the sample from, up to ``SAMPLE_ROWS``.
    n_rows: int = SAMPLE_ROWS

    @classmethod
    def fitted(
        cls, families: Mapping[str, Family], encoded: np.ndarray, has_pool: bool, names: set[str]
    ) -> "FeatureSpace":
        """Fit the named families and their sources, but for those that would need a pool."""
        needed = set(names)
        for name in reversed(list(families)):
            needed |= {families[name].source} if name in needed else set()
        fitted, sample = {}, {ENCODED: encoded}
        for name, family in families.items():
            if name in needed and family.source in sample and (has_pool or not family.uses_pool):
                fitted[name] = copy.copy(family).fit(sample[family.source])
                sample[name] = fitted[name].transform(sample[family.source])
        sample = {name: _flat(X) for name, X in sample.items() if name in names}
        spreads = {name: float(X.var(0).sum() ** 0.5) or 1.0 for name, X in sample.items()}
        return cls(fitted, sample, spreads, has_pool)

    def keeping(self, names: set[str]) -> "FeatureSpace":
        """With the sample in these families only, which keeps a saved model small."""
        return replace(self, sample={n: X for n, X in self.sample.items() if n in names})

    def __contains__(self, name: str) -> bool:
        return name == ENCODED or name in self.families

    def transform(self, encoded: np.ndarray, names: Iterable[str]) -> dict[str, np.ndarray]:
        """The rows in each of the named families. A source that several share is made once."""
        made = {ENCODED: encoded}
        return {name: _flat(self._make(name, made)) for name in names}

    def _make(self, name: str, made: dict[str, np.ndarray]) -> np.ndarray:
        # A closure that calls itself would hold on to ``made`` until the next garbage collection.
        if name not in made:
            family = self.families[name]
            made[name] = family.transform(self._make(family.source, made))
        return made[name]


def unit_length(X: np.ndarray) -> np.ndarray:
    """Rows divided by their length; a row of zeros stays."""
    return X / np.maximum(np.sqrt(np.einsum("ij,ij->i", X, X)), 1e-12)[:, None]


def _mean_at(X: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    bags = torch.from_numpy(np.ascontiguousarray(neighbours))
    return torch.nn.functional.embedding_bag(bags, torch.tensor(X), mode="mean").numpy()


def _flat(X: np.ndarray) -> np.ndarray:
    return X.reshape(len(X), -1)
