"""Training the estimator on a round's rows: our network further, and any other anew."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from torch import Tensor

from ofal_sklearn.data.rows import join, take
from ofal_sklearn.models.any_estimator import fit_seeded
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.training import Source
from ofal_sklearn.oracle_free.examples import Targets
from ofal_sklearn.oracle_free.settings import RoundPlan, Settings

# The parts of a batch that go to the user's labels, pseudo-labels and generated rows.
FEW_LABELS_MIX, MANY_LABELS_MIX = (4, 9, 3), (6, 8, 2)
MANY_LABELS = 500
# Estimators that count neighbours or make folds need about this many rows of a class.
ROWS_TO_SPLIT = 5
SPLITTING_PARAMETERS = {"n_neighbors", "cv", "train_split"}


def fitted(
    estimator: Any,
    parts: Sequence[Targets],
    classes: np.ndarray,
    plan: RoundPlan,
    settings: Settings,
    seed: int,
) -> tuple[Any, float]:
    """A trained copy and its final loss. ``parts`` are the labels, pseudo-labels and generated."""
    if not isinstance(estimator, MCDropoutClassifier):
        return _refitted(estimator, parts, classes, seed), np.nan
    network = estimator.fork()
    network.add_classes(classes)
    if not plan.n_steps:
        return network, np.nan
    sizes = np.array([len(part) for part in parts])
    mix, batch_size = sizes, min(network.batch_size, max(32, int(sizes.sum())))
    # The paper trains on one growing set; fresh pseudo-labels would drown the labels in it.
    if not settings.is_frozen:
        mix = np.array(FEW_LABELS_MIX if sizes[0] < MANY_LABELS else MANY_LABELS_MIX)
        if not sizes[2]:
            mix[1:] = mix[1:].sum(), 0  # real rows take the place of generated ones
        if not sizes[1]:
            mix[1], batch_size = 0, min(batch_size, network.batch_size // 2)
    sources = [
        Source(
            part.encoded,
            _smoothed(part.proba, settings),
            max(1, round(batch_size * share / mix.sum())),
            None if part.weights is None else torch.tensor(part.weights),
        )
        for part, share in zip(parts, mix, strict=True)
        if len(part)
    ]
    # A network that came trained brings a sample of its rows, lest a few new labels undo it.
    replayed = _smoothed(network.replay_.labels[:, None] == classes, settings)
    sources.append(Source(torch.tensor(network.replay_.rows), replayed, batch_size // 2))
    return network, network.train(sources, plan.n_steps, plan.start, plan.end)


def _smoothed(proba: np.ndarray, settings: Settings) -> Tensor:
    smoothing = settings.label_smoothing
    return torch.tensor((1 - smoothing) * proba + smoothing / proba.shape[1], dtype=torch.float32)


def _refitted(estimator: Any, parts: Sequence[Targets], classes: np.ndarray, seed: int) -> Any:
    rows, codes = join([part.rows for part in parts]), np.concatenate([p.codes for p in parts])
    repeats = np.ones(len(classes), dtype=int)
    if SPLITTING_PARAMETERS & {name.split("__")[-1] for name in estimator.get_params()}:
        repeats = np.ceil(ROWS_TO_SPLIT / np.bincount(codes, None, len(classes)).clip(1)).astype(
            int
        )
    at, fit_params = np.repeat(np.arange(len(codes)), repeats[codes]), {}
    if parts[0].weights is not None:
        if not has_fit_parameter(estimator, "sample_weight"):
            raise ValueError(
                f"sample_weight was given, but {type(estimator).__name__}.fit takes none. Leave it "
                "out, or pass another estimator."
            )
        weights = np.r_[parts[0].weights, np.ones(len(codes) - len(parts[0]))]
        fit_params["sample_weight"] = weights[at]
    return fit_seeded(clone(estimator), take(rows, at), classes[codes[at]], seed, **fit_params)
