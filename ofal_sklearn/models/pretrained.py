"""A user's trained torch module as a fitted classifier, with no training of ours."""

import copy
from typing import Any

import numpy as np
from scipy.stats import binom

from ofal_sklearn.data.labels import find_classes
from ofal_sklearn.data.rows import Rows, take
from ofal_sklearn.models.any_estimator import is_bare_module, is_fitted, unfrozen
from ofal_sklearn.models.classifier import OWN_MODULE_RATE, MCDropoutClassifier
from ofal_sklearn.models.readout import are_numbered

CHECKED_LABELS = 500


def as_estimator(estimator: Any) -> Any:
    """A bare torch module as an unfitted classifier; anything else as it is."""
    module = unfrozen(estimator)
    return MCDropoutClassifier(module, pretrained=True) if is_bare_module(module) else estimator


def adopted(
    estimator: Any, sample: Rows, rows: Rows | None = None, labels: np.ndarray | None = None
) -> Any:
    """An unfitted ``pretrained`` network as a fitted copy; anything else as it is.

    If it does no better than chance on the ``labels`` of ``rows``, the copy is left to be trained.
    """
    is_pretrained = isinstance(estimator, MCDropoutClassifier) and estimator.pretrained
    if not is_pretrained or is_fitted(estimator):
        return estimator
    network = copy.copy(estimator)
    network.start(sample, None)
    if labels is None or not len(labels):
        return network
    network.classes_ = _names_of_outputs(find_classes(labels), len(network.classes_))
    some = np.random.default_rng(0).permutation(len(labels))[:CHECKED_LABELS]
    if _beats_chance(network.predict(take(rows, some)), labels[some]):
        return network
    rate = OWN_MODULE_RATE if estimator.learning_rate == "auto" else estimator.learning_rate
    return copy.copy(estimator).set_params(learning_rate=rate)


def _names_of_outputs(classes: np.ndarray, n_outputs: int) -> np.ndarray:
    if len(classes) == n_outputs:
        return classes
    if are_numbered(classes, n_outputs):
        return np.arange(n_outputs).astype(np.result_type(classes, np.int16))
    raise ValueError(
        f"The module has {n_outputs} outputs, and y has the {len(classes)} classes "
        f"{classes[:10].tolist()}, so they cannot be matched. Label rows with the numbers of their "
        "outputs, or pass MCDropoutClassifier(module) to train it on these classes."
    )


def _beats_chance(predicted: np.ndarray, labels: np.ndarray) -> bool:
    """By half the way to no mistakes, which a few labels can show, or beyond reasonable luck."""
    n_right = int(np.sum(predicted == labels))
    chance = float(np.mean(predicted[:, None] == labels))
    is_far_ahead = n_right / len(labels) > (1 + chance) / 2
    return is_far_ahead or bool(binom.sf(n_right - 1, len(labels), chance) < 0.001)
