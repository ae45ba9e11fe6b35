"""Finding a module's dropout, and replacing its randomness with given masks.

Calls to torch's dropout functions are intercepted, so layers and functional calls count alike, the
module is never edited, and everything else in it (BatchNorm above all) stays in evaluation mode.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ofal_sklearn.models.batchable import BATCHABLE, RANDOM
from ofal_sklearn.runtime import seeded

SHIFTING_DROPOUTS = (functional.alpha_dropout, functional.feature_alpha_dropout)
DROPOUTS = (
    functional.dropout,
    functional.dropout1d,
    functional.dropout2d,
    functional.dropout3d,
    *SHIFTING_DROPOUTS,
)

Mask = tuple[Tensor, ...]
"""A scale, and for alpha dropout a shift, that broadcast over rows."""


@dataclass
class Site:
    """One call of dropout in a forward pass. ``shape`` has 1 along the axis of the rows."""

    function: Callable[..., Tensor]
    rate: float
    shape: tuple[int, ...]
    dtype: torch.dtype

    def draw(self, seed: int) -> Mask:
        """The mask of one pass, drawn by the dropout function itself."""

        def apply_to(value: float) -> Tensor:
            with seeded(seed):
                values = torch.full(self.shape, value, dtype=self.dtype)
                return self.function(values, self.rate, training=True)

        if self.function not in SHIFTING_DROPOUTS:
            return (apply_to(1.0),)
        return apply_to(1.0) - apply_to(0.0), apply_to(0.0)


@dataclass
class Survey:
    """A module's dropout sites, and its widest activation a row, before and from the first site."""

    sites: list[Site]
    widest_before: int
    widest_after: int
    #: Whether ``vmap`` can run many passes at once.
    is_batchable: bool


def survey(module: nn.Module, row: Tensor) -> Survey:
    """Run ``module`` on two and on three copies of ``row``: axes that differ are the rows'."""
    runs = [_Recording(), _Recording()]
    for n_rows, recording in zip((2, 3), runs, strict=True):
        rows = row.expand(n_rows, *row.shape).clone()
        with torch.enable_grad(), recording:
            module(rows)
    sites = [
        replace(a, shape=tuple(n if n == m else 1 for n, m in zip(a.shape, b.shape, strict=True)))
        for a, b in zip(runs[0].sites, runs[1].sites, strict=True)
    ]
    widest = [1, 1]
    for (after, size), (_, larger) in zip(runs[0].sizes, runs[1].sizes, strict=False):
        widest[after] = max(widest[after], larger - size)
    # A scripted layer's operations cannot be seen.
    is_visible = not any(isinstance(layer, torch.jit.ScriptModule) for layer in module.modules())
    return Survey(sites, widest[0], widest[1], is_visible and runs[0].is_batchable)


class Masking(TorchFunctionMode):
    """Within this context, successive dropout calls apply successive ``masks``."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        super().__init__()
        self.masks = iter(masks)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not _drops(func, kwargs):
            return func(*args, **(kwargs or {}))
        mask = next(self.masks, None)
        if mask is None:
            raise ValueError(
                "module calls dropout a different number of times for different rows, so its "
                "passes cannot be compared. Call each dropout once in every forward pass."
            )
        masked = args[0] * mask[0]
        return masked + mask[1] if len(mask) > 1 else masked


class _Recording(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.sites: list[Site] = []
        self.sizes: list[tuple[bool, int]] = []
        self.is_batchable = True
        # The tensors that depend on a mask. Holding them keeps their ids from being used again.
        self.masked: dict[int, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        inputs = _tensors([*args, *kwargs.values()])
        is_masked = [id(tensor) in self.masked for tensor in inputs]
        if _drops(func, kwargs):
            self.sites.append(Site(func, kwargs["p"], tuple(args[0].shape), args[0].dtype))
            result, is_masked = args[0].clone(), [True]
        else:
            self.is_batchable &= _is_batchable(func.__name__, inputs, is_masked)
            result = func(*args, **kwargs)
        if any(is_masked):
            self.masked |= {id(tensor): tensor for tensor in _tensors([result])}
        if isinstance(result, Tensor):
            self.sizes.append((bool(self.sites), result.numel()))
        return result


def _is_batchable(name: str, inputs: list[Tensor], is_masked: list[bool]) -> bool:
    # Gradients are off inside a custom autograd function, which vmap refuses.
    if name == "normal" or name.startswith(RANDOM) or not torch.is_grad_enabled():
        return False
    if not any(is_masked):
        return True
    if name == "__getitem__" and len(inputs) > 1:  # the shape may depend on values
        return False
    # A tensor that all passes share has no room for the result of each.
    is_in_place = name.endswith("_") and not name.endswith("__")
    return name in BATCHABLE and (is_masked[0] or not is_in_place)


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(value)
    return found


def _drops(func: Any, kwargs: Any) -> bool:
    return func in DROPOUTS and kwargs["p"] > 0
