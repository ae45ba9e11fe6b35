"""Weighing the estimator against the blend of the opinions, and one class against another."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ofal_sklearn.data.rows import take
from ofal_sklearn.encoders.base import fingerprints
from ofal_sklearn.models.any_estimator import is_fitted
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.opinions.blend import LEAST_WEIGHT, is_scorable, scores_of
from ofal_sklearn.opinions.calibration import (
    brier_matrix,
    fit_sharpness,
    fit_weights,
    match_confidence,
)
from ofal_sklearn.oracle_free.examples import Targets
from ofal_sklearn.oracle_free.predictor import FLOOR, normalised
from ofal_sklearn.oracle_free.settings import Settings
from ofal_sklearn.oracle_free.shares import given_shares

if TYPE_CHECKING:
    from ofal_sklearn.oracle_free.pseudo_labels import WorkingSet
    from ofal_sklearn.oracle_free.state import State

# The record is of earlier, weaker networks, so it counts for less than an opinion's.
RECORD_EVIDENCE = 0.15
RECORD_FIRMNESS = 8.0
# Taught by the blend on the pool, a network is about this much surer, and rightly.
POOL_GAIN, MATCHED_ROWS = 1.15, 500
# A network that came trained may know far more than these labels.
TRAINED_WEIGHT = 0.9
# Few labels teach a rare class less than its share, so probabilities are divided by the shares to
# this power. It fades beyond this many labels.
RARE_CLASS_POWER, FEW_LABELS = 0.3, 100


def weighed(state: "State", labelled: Targets, settings: Settings) -> "State":
    """With the predictor's weights, and the tables that show them, brought up to date."""
    blend, is_network = state.predictor.blend, isinstance(state.estimator, MCDropoutClassifier)
    weights = np.ones(len(labelled)) if labelled.weights is None else labelled.weights
    shares = normalised(weights @ labelled.proba + 0.5)
    record = state.record.of(fingerprints(labelled.encoded.numpy()), state.classes)
    has_record = ~np.isnan(record).any(1)
    at = np.flatnonzero(has_record & is_scorable(labelled.codes))
    codes, weights = labelled.codes[at], weights[at]
    logits = np.log(record[at] + FLOOR / len(shares))
    sharpness = fit_sharpness(logits, codes, weights, 1, RECORD_FIRMNESS)
    calibrated = normalised(np.exp(sharpness * logits))

    if not is_fitted(state.estimator):
        weight = 0.0
    elif blend is None:
        weight = 1.0
    else:
        defaults = state.encoder.defaults
        prior = TRAINED_WEIGHT if state.came_trained else defaults.network_weight
        trust = RECORD_EVIDENCE * min(1, len(labelled) / len(shares) / defaults.record_labels)
        briers = brier_matrix(np.array([calibrated, blend.held_out[at]]), codes, weights)
        weight = fit_weights(briers, np.array([prior, 1 - prior]), trust * len(at) ** 0.5)[0]
        if state.pool_shares is not None:
            weight = max(weight, defaults.least_network_weight)
        weight = float(round(weight) if min(weight, 1 - weight) < LEAST_WEIGHT else weight)

    if state.matched_sharpness is not None:
        # A network that has most of the weight is better than the blend, and may be surer.
        sharpness = POOL_GAIN * state.matched_sharpness ** min(1, 3 * (1 - weight))

    stated = None
    if isinstance(settings.class_shares, dict):
        stated = given_shares(settings.class_shares, state.classes)
    # The shares that the mixed probabilities take for granted.
    learnt = shares if state.pool_shares is None else state.pool_shares
    assumed = weight * learnt + (1 - weight) * (shares if stated is None else stated)
    is_guessed = blend is not None and stated is None and weight < 1
    power = RARE_CLASS_POWER * min(1, FEW_LABELS / len(labelled)) ** 0.5 if is_guessed else 0
    power *= 1 - weight  # the estimator has been taught the shares already
    # People add one label of a rare class on purpose, so it is common enough among them already.
    counted = np.where(labelled.proba.sum(0) > 1, shares, shares.max())
    state = state.with_predictor(
        weight=weight,
        sharpness=sharpness,
        smoothing=settings.label_smoothing if is_network else 0.0,
        blend_factors=None if stated is None else stated / shares,
        factors=_class_factors(settings.class_weight, state.classes, counted**-power, assumed),
    )

    own = scores_of(calibrated, codes, weights) | {"n_held_out": len(at), "weight": weight}
    table = pd.DataFrame([own], index=["network" if is_network else "estimator"])
    if blend is None:
        return replace(state, opinions=table.rename_axis("opinion"), held_out=None)
    others = blend.record.assign(
        n_held_out=is_scorable(labelled.codes).sum(), weight=(1 - weight) * blend.record["weight"]
    )
    held_out = blend.held_out.copy()
    held_out[at] = weight * calibrated + (1 - weight) * held_out[at]
    table = pd.concat([table, others[table.columns]]).rename_axis("opinion")
    return replace(state, opinions=table, held_out=state.predictor.weighted(held_out))


def matched_to_blend(state: "State", working: "WorkingSet") -> "State":
    """With the sharpness under which the estimator is as sure of the pool as the blend is.

    Pseudo-labels make it surer than its record, which is from before them, can show.
    """
    if working.by_opinions is None:
        return state
    n_rows = len(working.encoded)
    at = np.arange(n_rows - 1, -1, -1 - n_rows // MATCHED_ROWS)
    proba = state.predictor.by_estimator(take(working.rows, at), working.encoded[at])[0]
    confidence = working.by_opinions[at].max(1).mean()
    return replace(state, matched_sharpness=match_confidence(np.log(proba), confidence))


def _class_factors(
    class_weight: str | dict | None, classes: np.ndarray, usual: np.ndarray, assumed: np.ndarray
) -> np.ndarray | None:
    """Weights on the probabilities, which is the best decision for these costs of an error."""
    if class_weight is None:
        return None if (usual == 1).all() else usual
    if isinstance(class_weight, str):
        return 1 / (assumed + 1e-6)
    return usual * np.array([class_weight.get(name, 1.0) for name in classes.tolist()], dtype=float)
