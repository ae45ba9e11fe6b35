"""Draws, and what else the method needs, from any classifier: ours, skorch's or scikit-learn's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted
from skorch import NeuralNet, NeuralNetBinaryClassifier

from ofal_sklearn.data.rows import Rows, map_chunks, take
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.copying import clone, deep_copy
from ofal_sklearn.models.draws import DropoutDraws
from ofal_sklearn.models.masks import survey
from ofal_sklearn.models.readout import Readout, Sampler
from ofal_sklearn.runtime import seeded

SKORCH_PASSES = 20

Draws = Callable[[Rows], np.ndarray]


def draws_of(estimator: Any, example: Rows, n_passes: int | None = None) -> Draws:
    """A function from rows like ``example`` to probabilities ``(n_passes, n_rows, n_classes)``.

    Networks are drawn by dropout and forests by their trees. Any other model gives a single pass.
    """
    estimator = unfrozen(estimator)
    if isinstance(estimator, MCDropoutClassifier):
        check_is_fitted(estimator)
        sampler = estimator.sampler(n_passes)
        return lambda rows: estimator.apply(sampler, rows, axis=1)
    if hasattr(estimator, "sample_proba"):
        return estimator.sample_proba
    if isinstance(estimator, Pipeline):
        prepare = estimator[:-1].transform if len(estimator) > 1 else lambda rows: rows
        draw = draws_of(estimator[-1], prepare(example), n_passes)
        return lambda rows: draw(prepare(rows))
    if isinstance(estimator, RandomForestClassifier | ExtraTreesClassifier):
        estimator.predict_proba(example)  # lets the forest check the columns
        return lambda rows: _tree_draws(estimator, rows)
    if isinstance(estimator, NeuralNet) and (draw_net := _net_draws(estimator, example, n_passes)):
        return draw_net
    return lambda rows: np.asarray(estimator.predict_proba(rows))[None]


def measure_draws(
    estimator: Any, rows: Rows, measure: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """``measure`` of each row's draws, holding the draws of only one chunk at a time."""
    score, width = scorer_of(estimator, rows, measure)
    return map_chunks(score, rows, width)


def scorer_of(
    estimator: Any, rows: Rows, measure: Callable[[np.ndarray], np.ndarray]
) -> tuple[Callable[[Rows], np.ndarray], int]:
    """A function from a chunk to ``measure`` of its draws, and the values that it needs a row."""
    example = take(rows, slice(1))
    draw = draws_of(estimator, example)
    # A measure makes a few copies of the draws.
    return lambda chunk: measure(draw(chunk)), 8 * draw(example).size


def classes_of(estimator: Any, example: Rows) -> np.ndarray:
    """The class of each column of ``predict_proba``."""
    if isinstance(final_step(estimator), NeuralNet):
        # A skorch net lists the classes that it has seen, but has a column for every output.
        return np.arange(estimator.predict_proba(example).shape[1])
    return np.asarray(estimator.classes_)


def final_step(estimator: Any) -> Any:
    """The classifier at the end of a pipeline, or ``estimator`` itself."""
    estimator = unfrozen(estimator)
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def unfrozen(estimator: Any) -> Any:
    """The model inside a ``FrozenEstimator``, which must then only be read."""
    return unfrozen(estimator.estimator) if isinstance(estimator, FrozenEstimator) else estimator


def is_bare_module(value: Any) -> bool:
    """Whether ``value`` is a torch module, and no scikit-learn estimator as well."""
    return isinstance(value, torch.nn.Module) and not hasattr(value, "get_params")


def is_fitted(estimator: Any) -> bool:
    """Whether ``estimator`` can predict. A bare torch module is taken to be trained."""
    if is_bare_module(unfrozen(estimator)):
        return True
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def check_classifier(estimator: Any) -> None:
    """Refuse a model that gives no probabilities."""
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"estimator={estimator!r} has no predict_proba. Pass a classifier that has, or wrap "
            "this one in sklearn.calibration.CalibratedClassifierCV."
        )


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which every ``random_state`` left at None is ``seed``."""
    copied = clone(estimator)
    unset = {
        name: seed
        for name, value in copied.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    }
    return copied.set_params(**unset) if unset else copied


def fit_seeded(estimator: Any, rows: Rows, labels: np.ndarray, seed: int, **fit_params: Any) -> Any:
    """Fit ``estimator``. A skorch net has no ``random_state``, so torch is seeded around it."""
    net = final_step(estimator)
    with seeded(seed, net.device if isinstance(net, NeuralNet) else "cpu"):
        estimator.fit(rows, labels, **fit_params)
    return estimator


def _tree_draws(forest: Any, rows: Rows) -> np.ndarray:
    matrix = check_array(rows, dtype=np.float32, accept_sparse="csr", ensure_all_finite=False)
    return np.stack([tree.predict_proba(matrix, check_input=False) for tree in forest.estimators_])


def _net_draws(net: NeuralNet, example: Rows, n_passes: int | None) -> Draws | None:
    check_is_fitted(net)

    def as_tensor(rows: Rows) -> torch.Tensor:
        return torch.tensor(np.asarray(rows), device=net.device)

    module, row = deep_copy(net.module_).eval(), as_tensor(example)[0]
    has_class_outputs = not isinstance(net, NeuralNetBinaryClassifier)
    if not (has_class_outputs and row.is_floating_point() and survey(module, row).sites):
        return None
    readout = Readout.of(module, torch.stack([row, row]), np.arange(1))
    sampler = Sampler(
        DropoutDraws(module, row, n_passes or SKORCH_PASSES, seed=0),
        replace(readout, columns=list(range(readout.n_outputs))),
    )
    return torch.no_grad()(lambda rows: sampler(as_tensor(rows)).numpy(force=True))
