"""How unsure a model is about each row, from its draws of class probabilities.

Every function takes ``draws`` of shape ``(n_passes, n_rows, n_classes)``, as returned by
:meth:`MCDropoutClassifier.sample_proba`, and gives one value a row. An array gives an array; a
tensor gives a tensor that can be differentiated, which is how the walk uses them. Values and
gradients are finite at probabilities 0 and 1. Entropies are in nats. Equation numbers are those of
the OFAL paper (arXiv 2508.08126).
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor

__all__ = ["bald", "expected_entropy", "margin", "predictive_entropy", "variation_ratio"]


def _on_arrays_or_tensors(measure: Callable[[Tensor], Tensor]) -> Callable[[Any], Any]:
    @wraps(measure)
    def checked(draws: Any) -> Any:
        tensor = draws if isinstance(draws, Tensor) else torch.from_numpy(np.array(draws))
        if tensor.ndim != 3:
            raise ValueError(
                f"draws has shape {tuple(tensor.shape)}, not (n_passes, n_rows, n_classes). "
                "Pass the result of sample_proba, or proba[None] for a single pass."
            )
        values = measure(tensor if tensor.is_floating_point() else tensor.double())
        return values if isinstance(draws, Tensor) else values.numpy()

    return checked


def _entropy(proba: Tensor) -> Tensor:
    # xlogy is finite at zero too, but its gradient is not.
    return -(proba * proba.clamp_min(torch.finfo(proba.dtype).tiny).log()).sum(-1)


@_on_arrays_or_tensors
def predictive_entropy(draws: Tensor) -> Tensor:
    """Entropy of the mean prediction (equations 5 and 6): all of the uncertainty."""
    return _entropy(draws.mean(0))


@_on_arrays_or_tensors
def expected_entropy(draws: Tensor) -> Tensor:
    """Mean entropy of the passes (equation 7): the part that more labels would not remove."""
    return _entropy(draws).mean(0)


@_on_arrays_or_tensors
def bald(draws: Tensor) -> Tensor:
    """Predictive minus expected entropy (equation 8): how much the passes disagree."""
    return (predictive_entropy(draws) - expected_entropy(draws)).clamp_min(0)


@_on_arrays_or_tensors
def margin(draws: Tensor) -> Tensor:
    """Largest minus second largest mean probability. Here, lower means less sure."""
    with_empty_class = torch.nn.functional.pad(draws.mean(0), (0, 1))
    first, second = with_empty_class.topk(2).values.unbind(-1)
    return first - second


@_on_arrays_or_tensors
def variation_ratio(draws: Tensor) -> Tensor:
    """One minus the largest mean probability: the chance that a draw misses the likeliest class."""
    return 1 - draws.mean(0).amax(-1)
