"""The opinions as one classifier, each calibrated and weighed on labels that it had not seen."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from ofal_sklearn.opinions.base import Opinion, TrainingSet, floored_log
from ofal_sklearn.opinions.calibration import brier_matrix, fit_sharpness, fit_weights
from ofal_sklearn.opinions.features import FeatureSpace

# An opinion with less weight than this is not worth its time, and gets none.
LEAST_WEIGHT = 0.03
# A mean of calibrated opinions is less sure than it should be, by about this factor.
BLEND_SHARPNESS = 1.2
OPINION_FIRMNESS, BLEND_FIRMNESS = 2.0, 6.0
FLOOR = 0.002


@dataclass(frozen=True)
class Blend:
    """Fitted opinions. ``record`` has a row for each, also for those that were left out.

    Attributes
    ----------
    record : DataFrame
        ``accuracy`` and ``brier`` on held-out labels, ``sharpness`` (one over the temperature),
        ``weight``, and the family of ``features``.
    held_out : ndarray of shape (n_labels, n_classes)
        The blend of the opinions' held-out probabilities.
    """

    opinions: dict[str, Opinion]
    record: pd.DataFrame
    sharpness: float
    held_out: np.ndarray

    @property
    def families(self) -> pd.Series:
        """The weight that rests on each family of features."""
        weights = self.record.groupby("features", sort=False)["weight"].sum()
        return weights[weights > 0]

    def predict_proba(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """Probabilities of rows that are given in each of the :attr:`families`."""
        sharpness, weights = self.record["sharpness"], self.record["weight"]
        mixed = sum(
            weights[name] * softmax(sharpness[name] * one.logits(features[one.features]), axis=1)
            for name, one in self.opinions.items()
        )
        return softmax(self.sharpness * floored_log(np.asarray(mixed), FLOOR), axis=1)


def fit_blend(opinions: Mapping[str, Opinion], space: FeatureSpace, data: TrainingSet) -> Blend:
    """Fit each opinion that ``space`` allows. ``data.X`` is the encoded labelled rows."""
    fitted = {
        name: copy.copy(opinion)
        for name, opinion in opinions.items()
        if opinion.features in space and (space.has_pool or not opinion.uses_pool)
    }
    features = space.transform(data.X, {one.features for one in fitted.values()})
    logits = []
    for one in fitted.values():
        X = features[one.features]
        pool = space.sample[one.features] if one.uses_pool else X[:0]
        logits.append(_held_out(one, replace(data, X=X, pool=pool)))

    weights = data.weights * is_scorable(data.codes)
    sharpness = [fit_sharpness(one, data.codes, weights, 1, OPINION_FIRMNESS) for one in logits]
    proba = softmax(np.array(logits) * np.array(sharpness)[:, None, None], axis=2)
    priors = np.array([one.prior for one in fitted.values()])
    briers = brier_matrix(proba, data.codes, weights)
    shares = fit_weights(briers, priors, np.sqrt(np.count_nonzero(weights)))
    shares[shares < min(LEAST_WEIGHT, shares.max())] = 0
    shares /= shares.sum()

    mixed = floored_log(np.tensordot(shares, proba, 1), FLOOR)
    overall = fit_sharpness(mixed, data.codes, weights, BLEND_SHARPNESS, BLEND_FIRMNESS)
    record = pd.DataFrame(
        [scores_of(one, data.codes, weights) for one in proba], index=list(fitted)
    )
    record = record.assign(
        sharpness=sharpness, weight=shares, features=[one.features for one in fitted.values()]
    )
    kept = {name: one for name, one in fitted.items() if record.at[name, "weight"] > 0}
    return Blend(kept, record, overall, softmax(overall * mixed, axis=1))


def is_scorable(codes: np.ndarray) -> np.ndarray:
    """Which labels can test a model: with a class's only label held out, none can be right."""
    return np.bincount(codes)[codes] > 1


def scores_of(proba: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Mean accuracy and Brier score; NaN where no label has any weight."""
    total = weights.sum() or np.nan
    return {
        "accuracy": float(weights @ (proba.argmax(1) == codes) / total),
        "brier": float(brier_matrix(proba[None], codes, weights)[0, 0] / total),
    }


def _held_out(opinion: Opinion, data: TrainingSet) -> np.ndarray:
    if len(data) <= opinion.max_labels:
        return opinion.fit_held_out(data)
    # With a fold for each row, their numbers run through the classes in turn.
    taken = np.linspace(0, len(data) - 1, opinion.max_labels).astype(int)
    is_used = np.isin(data.folds(len(data)), taken)
    is_used[np.unique(data.codes, return_index=True)[1]] = True
    logits = np.zeros((len(data), data.n_classes))
    logits[is_used] = opinion.fit_held_out(data[is_used])
    rest = np.flatnonzero(~is_used)
    for part in (rest[start : start + 4_000] for start in range(0, len(rest), 4_000)):
        logits[part] = opinion.logits(data.X[part])
    return logits
