"""What predicts: the trained estimator and the blend of the opinions, weighed together."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor

from ofal_sklearn.data.rows import Rows, map_chunks, take
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.models.any_estimator import classes_of, is_fitted
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.opinions.blend import Blend
from ofal_sklearn.opinions.features import ENCODED, FeatureSpace, unit_length
from ofal_sklearn.threads import one_blas_thread

# The least that an estimator's probabilities are taken to be, shared among the classes.
FLOOR = 0.002


@dataclass(frozen=True, repr=False, eq=False)
class Predictor(ClassifierMixin, BaseEstimator):
    """Without a ``blend`` it is the estimator alone, and before that is trained, the blend alone.

    Attributes
    ----------
    weight : float
        The estimator's, against one minus it for the blend.
    sharpness, smoothing : float
        The estimator's calibration: one over its temperature, and the label smoothing to undo.
    blend_factors, factors : ndarray of shape (n_classes,) or None
        They multiply the blend's probabilities, for stated class shares; and the final ones, for
        class weights.
    """

    estimator: Any
    encoder: Encoder
    classes_: np.ndarray
    space: FeatureSpace | None = None
    blend: Blend | None = None
    weight: float = 1.0
    sharpness: float = 1.0
    smoothing: float = 0.0
    blend_factors: np.ndarray | None = None
    factors: np.ndarray | None = None

    def fit(self, *_: Any) -> NoReturn:
        """scikit-learn knows a model by this method. Only the rounds make a predictor."""
        raise TypeError("A Predictor is fitted already. Fit an OFALClassifier instead.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, rows: Rows) -> np.ndarray:
        return self.classes_[self._map(self._codes, rows)]

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self._map(self._proba, rows)

    def embed(self, rows: Rows) -> np.ndarray:
        """Features in which near rows are alike, by what has earned weight."""

        def of_chunk(chunk: Rows) -> np.ndarray:
            encoded = self.encoder.encode(chunk)
            hidden = self.by_estimator(chunk, encoded)[1] if self.weight else None
            return self.joined(self.side_by_side(self.features(encoded)), hidden, self.weight)

        return self._map(of_chunk, rows)

    def by_estimator(self, rows: Rows, encoded: Tensor) -> tuple[np.ndarray, np.ndarray | None]:
        """Its probabilities before any temperature, and a network's hidden features."""
        proba, hidden = raw_proba(self.estimator, rows, encoded, self.classes_)
        proba = np.nan_to_num(proba, posinf=0, neginf=0) - self.smoothing / proba.shape[1]
        return normalised(proba.clip(0) + FLOOR / proba.shape[1]), hidden

    def features(self, encoded: Tensor) -> dict[str, np.ndarray]:
        """The rows in each family that has earned weight."""
        if self.blend is None or self.space is None:
            return {ENCODED: encoded.flatten(1).numpy()}
        return self.space.transform(encoded.numpy(), self.blend.families.index)

    def by_opinions(self, features: dict[str, np.ndarray]) -> np.ndarray | None:
        """The blend's probabilities, if there is one."""
        if self.blend is None:
            return None
        proba = self.blend.predict_proba(features)
        return proba if self.blend_factors is None else normalised(proba * self.blend_factors)

    def side_by_side(self, features: dict[str, np.ndarray]) -> np.ndarray:
        """The families as one, each with its weight's share of a distance."""
        if self.blend is None or self.space is None:
            return features[ENCODED] / np.float32(features[ENCODED].shape[1] ** 0.5)
        scales = self.blend.families**0.5 / pd.Series(self.space.spreads)
        return np.hstack(
            [X * np.float32(scales[name]) for name, X in features.items()], dtype=np.float32
        )

    def mixed(self, by_estimator: np.ndarray | None, by_opinions: np.ndarray | None) -> np.ndarray:
        """The two as one, before class weights. Either may be missing."""
        if by_estimator is None:
            assert by_opinions is not None
            return by_opinions
        calibrated = normalised(by_estimator**self.sharpness)
        if by_opinions is None:
            return calibrated
        return self.weight * calibrated + (1 - self.weight) * by_opinions

    def weighted(self, proba: np.ndarray) -> np.ndarray:
        """With the class weights."""
        return proba if self.factors is None else normalised(proba * self.factors + 1e-30)

    def joined(self, features: np.ndarray, hidden: np.ndarray | None, weight: float) -> np.ndarray:
        """The opinions' features beside the network's, which get this share of a distance."""
        if hidden is None:
            return features
        parts = [features * (1 - weight) ** 0.5, unit_length(hidden) * weight**0.5]
        return np.hstack(parts[weight == 1 :], dtype=np.float32)

    def _proba(self, rows: Rows) -> np.ndarray:
        if self.blend is None:
            proba = np.asarray(self.estimator.predict_proba(rows))
            own = classes_of(self.estimator, take(rows, slice(1)))
            if not np.array_equal(own, self.classes_):  # they have changed since it was trained
                proba = normalised(in_columns(proba, own, self.classes_) + 1e-30)
            return self.weighted(proba)
        encoded = self.encoder.encode(rows)
        by_estimator = self.by_estimator(rows, encoded)[0] if self.weight > 0 else None
        return self._with_opinions(by_estimator, encoded)

    def _with_opinions(self, by_estimator: np.ndarray | None, encoded: Tensor) -> np.ndarray:
        by_opinions = self.by_opinions(self.features(encoded)) if self.weight < 1 else None
        return self.weighted(self.mixed(by_estimator, by_opinions)).astype(np.float32)

    def _codes(self, rows: Rows) -> np.ndarray:
        """The likeliest columns. The opinions are asked only where they could change the answer."""
        if self.blend is None or not 0.5 < self.weight < 1:
            return self._proba(rows).argmax(1)
        encoded = self.encoder.encode(rows)
        by_estimator = self.by_estimator(rows, encoded)[0]
        factors = 1 if self.factors is None else self.factors
        least = self.weight * self.mixed(by_estimator, None) * factors
        codes, most = least.argmax(1), least + (1 - self.weight) * factors
        most[np.arange(len(codes)), codes] = 0
        close = np.flatnonzero(most.max(1) >= least.max(1))
        if len(close):
            codes[close] = self._with_opinions(by_estimator[close], encoded[close]).argmax(1)
        return codes

    @one_blas_thread()
    def _map(self, function: Any, rows: Rows) -> np.ndarray:
        # An opinion may hold a row's distance from each of a thousand labels.
        return map_chunks(function, rows, max(self.encoder.width, len(self.classes_), 1_000))


def raw_proba(
    estimator: Any, rows: Rows, encoded: Tensor, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """An estimator's probabilities in the columns of ``classes``, and any hidden features."""
    assert is_fitted(estimator)
    if isinstance(estimator, MCDropoutClassifier):
        with torch.no_grad():
            proba, hidden = (one.numpy(force=True) for one in estimator.inspect(encoded))
        return in_columns(proba, estimator.classes_, classes), np.nan_to_num(hidden)
    proba = np.asarray(estimator.predict_proba(rows))
    return in_columns(proba, classes_of(estimator, take(rows, slice(1))), classes), None


def in_columns(proba: np.ndarray, own: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """``proba``, whose columns are ``own``, with a column for each of ``classes`` instead."""
    padded = np.column_stack([proba, np.zeros(len(proba))])
    return padded[:, pd.Index(own).get_indexer(classes)]


def normalised(values: np.ndarray) -> np.ndarray:
    """Divided by the sum along the last axis."""
    return values / values.sum(-1, keepdims=True)
