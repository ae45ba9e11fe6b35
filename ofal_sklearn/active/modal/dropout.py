"""modAL 0.4.2's Monte Carlo dropout strategies, with the softmax taken row by row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet, NeuralNetBinaryClassifier, NeuralNetClassifier
from torch import Tensor, nn

from ofal_sklearn import uncertainty
from ofal_sklearn.active.modal.needs import estimator_of
from ofal_sklearn.active.modal.selection import best_first
from ofal_sklearn.data.checks import check_count
from ofal_sklearn.data.rows import as_rows, count, take
from ofal_sklearn.models.any_estimator import draws_of
from ofal_sklearn.runtime import seeded

Adaptor = Callable[[Any, Any], Tensor]


def default_logits_adaptor(input_tensor: Tensor, samples: Any) -> Tensor:
    """The module's output is the logits."""
    return input_tensor


def _strategy(name: str, measure: Callable[[np.ndarray], np.ndarray], what: str) -> Any:
    def strategy(
        classifier: Any,
        X: Any,
        n_instances: int = 1,
        random_tie_break: bool = False,
        dropout_layer_indexes: Sequence[int] = (),
        num_cycles: int = 50,
        sample_per_forward_pass: int = 1000,
        logits_adaptor: Adaptor = default_logits_adaptor,
    ) -> tuple[np.ndarray, np.ndarray]:
        chunks = _draws(
            classifier,
            X,
            dropout_layer_indexes,
            num_cycles,
            sample_per_forward_pass,
            logits_adaptor,
        )
        scores = np.concatenate([measure(draws) for draws in chunks])
        picked = best_first(scores, n_instances, random_tie_break)
        return picked, scores[picked]

    strategy.__name__ = strategy.__qualname__ = name  # so that it can be pickled
    strategy.__doc__ = f"The rows with the highest {what} over dropout passes, and those values."
    return strategy


mc_dropout_bald = _strategy("mc_dropout_bald", uncertainty.bald, "mutual information")
mc_dropout_max_entropy = _strategy(
    "mc_dropout_max_entropy", uncertainty.predictive_entropy, "predictive entropy"
)
mc_dropout_max_variationRatios = _strategy(  # noqa: N816 - modAL's name
    "mc_dropout_max_variationRatios", uncertainty.variation_ratio, "variation ratio"
)
mc_dropout_mean_st = _strategy(
    "mc_dropout_mean_st", lambda draws: draws.std(0).mean(1), "mean standard deviation"
)


def get_predictions(
    classifier: Any,
    X: Any,
    dropout_layer_indexes: Sequence[int] = (),
    num_predictions: int = 50,
    sample_per_forward_pass: int = 1000,
    logits_adaptor: Adaptor = default_logits_adaptor,
) -> list[np.ndarray]:
    """The class probabilities of each dropout pass.

    ``dropout_layer_indexes`` are positions in a skorch net's ``module_.modules()``; none means
    every dropout layer. ``logits_adaptor(output, rows)`` picks the logits from its output.
    """
    chunks = _draws(
        classifier,
        X,
        dropout_layer_indexes,
        num_predictions,
        sample_per_forward_pass,
        logits_adaptor,
    )
    return list(np.concatenate(list(chunks), axis=1))


def set_dropout_mode(
    model: nn.Module, dropout_layer_indexes: Sequence[int], train_mode: bool
) -> None:
    """Switch the dropout layers at these positions of ``model.modules()``, or all, on or off."""
    modules = list(model.modules())
    layers = [modules[index] for index in dropout_layer_indexes] or filter(_is_dropout, modules)
    for layer in layers:
        if not _is_dropout(layer):
            valid = [index for index, module in enumerate(modules) if _is_dropout(module)]
            raise ValueError(f"dropout_layer_indexes names a {layer!r}. Pass some of {valid}.")
        layer.train(train_mode)


def _is_dropout(module: nn.Module) -> bool:
    return "Dropout" in type(module).__name__


def _draws(
    classifier: Any, X: Any, layers: Sequence[int], n_passes: int, size: int, adaptor: Adaptor
) -> Iterator[np.ndarray]:
    """Probabilities ``(n_passes, n_rows, n_classes)`` of one chunk of rows after the other."""
    check_count("num_cycles", n_passes)
    check_count("sample_per_forward_pass", size)
    model, seed = estimator_of(classifier), classifier.query_seed
    inputs = {name: as_rows(part) for name, part in _named(X).items()}
    rows = next(iter(inputs.values()))
    chunks = [slice(start, start + size) for start in range(0, count(rows), size)]
    if not isinstance(model, NeuralNet):
        draw = draws_of(model, take(rows, slice(1)), n_passes)
        yield from (draw(take(rows, chunk)) for chunk in chunks)
        return
    for chunk in chunks:
        tensors = {name: torch.tensor(np.asarray(take(one, chunk))) for name, one in inputs.items()}
        batch = tensors if isinstance(X, Mapping) else tensors["X"]
        with _dropout_on(model.module_, layers), seeded(seed, model.device), torch.no_grad():
            outputs = torch.stack([adaptor(model.infer(batch), batch) for _ in range(n_passes)])
        yield _probabilities(model, outputs).numpy(force=True)


def _named(X: Any) -> Mapping[str, Any]:
    return X if isinstance(X, Mapping) else {"X": X}


def _probabilities(net: NeuralNet, outputs: Tensor) -> Tensor:
    if isinstance(net, NeuralNetBinaryClassifier):
        chance = outputs.flatten(1).sigmoid()
        return torch.stack([1 - chance, chance], dim=-1)
    if isinstance(net, NeuralNetClassifier) and isinstance(net.criterion_, nn.NLLLoss):
        return outputs  # by skorch's convention, such a module ends in a softmax
    return outputs.nan_to_num(-torch.inf).softmax(-1)  # NaN pads the logits of absent classes


@contextmanager
def _dropout_on(module: nn.Module, layers: Sequence[int]) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        set_dropout_mode(module.eval(), layers, train_mode=True)
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode
