"""Finding a module's dropout, and replacing its randomness with given masks.

Calls to torch's dropout functions are intercepted, so layers and functional calls count alike, the
module is never edited, and everything else in it (BatchNorm above all) stays in evaluation mode.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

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

    def draw(self, seed: int) -> Mask:
        """The mask of one pass, drawn by the dropout function itself."""

        def apply_to(value: float) -> Tensor:
            with seeded(seed):
                return self.function(torch.full(self.shape, value), self.rate, training=True)

        if self.function not in SHIFTING_DROPOUTS:
            return (apply_to(1.0),)
        return apply_to(1.0) - apply_to(0.0), apply_to(0.0)


@dataclass
class Survey:
    """A module's dropout sites, and its widest activation a row, before and from the first site."""

    sites: list[Site]
    widest_before: int
    widest_after: int


def survey(module: nn.Module, row: Tensor) -> Survey:
    """Run ``module`` on two and on three copies of ``row``: axes that differ are the rows'."""
    runs = [_Recording(), _Recording()]
    for n_rows, recording in zip((2, 3), runs, strict=True):
        with torch.no_grad(), recording:
            module(row.expand(n_rows, *row.shape).clone())
    sites = [
        Site(
            a.function,
            a.rate,
            tuple(n if n == m else 1 for n, m in zip(a.shape, b.shape, strict=True)),
        )
        for a, b in zip(runs[0].sites, runs[1].sites, strict=True)
    ]
    widest = [1, 1]
    for (after, size), (_, larger) in zip(runs[0].sizes, runs[1].sizes, strict=False):
        widest[after] = max(widest[after], larger - size)
    return Survey(sites, *widest)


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

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _drops(func, kwargs):
            self.sites.append(Site(func, kwargs["p"], tuple(args[0].shape)))
            result = args[0]
        else:
            result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor):
            self.sizes.append((bool(self.sites), result.numel()))
        return result


def _drops(func: Any, kwargs: Any) -> bool:
    return func in DROPOUTS and kwargs["p"] > 0
