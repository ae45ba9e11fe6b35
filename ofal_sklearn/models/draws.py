"""Monte Carlo dropout: many passes over the same rows, for little more than the cost of one.

A pass has one mask for all rows, so a row's draws do not depend on which rows share its batch.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ofal_sklearn.models.copying import deep_copy
from ofal_sklearn.models.masks import Mask, Masking, survey

PASSES_AT_ONCE = 32
# Activations of about this many values stay in a CPU's cache; a GPU wants far more at once.
CPU_BATCH_VALUES = 2**21
GPU_BATCH_VALUES = 2**27
# glibc gives freed memory back to the system after every batch, unless it has once freed a larger
# block, of under 32 MB. Mapping that memory again made the draws up to four times as slow.
np.empty(31 * 2**20, np.uint8)

Route = Literal["folded", "batched", "looped"]


def rows_at_once(values_per_row: int, device: torch.device) -> int:
    """How many rows to send through a network together."""
    budget = CPU_BATCH_VALUES if device.type == "cpu" else GPU_BATCH_VALUES
    return max(1, budget // values_per_row)


def differentiable(module: nn.Module) -> nn.Module:
    """``module``, or a copy with the same outputs whose recurrent layers have a gradient on CUDA.

    cuDNN differentiates them only in training mode, which without their dropout changes nothing.
    """
    if not any(isinstance(layer, nn.RNNBase) for layer in module.modules()):
        return module
    module = deep_copy(module)
    for layer in module.modules():
        if isinstance(layer, nn.RNNBase):
            layer.train().dropout = 0.0
            layer.flatten_parameters()
    return module


class DropoutDraws:
    """Maps encoded rows to outputs of shape ``(n_passes, n_rows, n_outputs)``, differentiably.

    There are three routes, which use the same masks and give the same results:

    folded
        A ``Sequential`` whose first dropout feeds a dense layer. That layer is computed once, and
        each pass subtracts only what its dropped inputs had contributed.
    batched
        Any module, through ``vmap`` over the masks. What depends on no mask is computed once.
    looped
        One pass after another, for a module with an operation that ``vmap`` is not known to run.

    Parameters
    ----------
    module : torch.nn.Module
        In evaluation mode. It is not changed.
    row : Tensor
        One encoded row, on the module's device.
    n_passes, seed : int
        The same seed gives the same masks. A module without dropout has a single pass.
    route : {"folded", "batched", "looped"}, optional
        By default, the fastest that the module allows.
    """

    def __init__(
        self, module: nn.Module, row: Tensor, n_passes: int, seed: int, route: Route | None = None
    ) -> None:
        module = differentiable(module)
        found = survey(module, row)
        self.module, self.sites, self.seed, self.device = module, found.sites, seed, row.device
        n_passes = n_passes if self.sites else 1
        self.groups = [
            range(start, min(start + PASSES_AT_ONCE, n_passes))
            for start in range(0, n_passes, PASSES_AT_ONCE)
        ]
        can_fold = self.sites and len(self.sites[0].shape) in (2, 4)
        self.split = _split_at_first_dropout(module) if can_fold else None
        if self.split and self.split[1].in_features != np.prod(self.sites[0].shape):
            self.split = None
        fastest: Route = "folded" if self.split else "batched"
        self.route = route or (fastest if self.sites and found.is_batchable else "looped")
        self._first_group = self._prepare(self.groups[0])
        kept_share = self.sites[0].rate if self.route == "folded" else 1
        per_pass = max(
            found.widest_after * kept_share, *(np.prod(s.shape) for s in self.sites[1:]), 1
        )
        widest = max(found.widest_before, int(per_pass * len(self.groups[0])))
        self.rows_at_once = rows_at_once(widest, self.device)

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.cat([self._draw(part) for part in rows.split(self.rows_at_once)], dim=1)

    def _draw(self, rows: Tensor) -> Tensor:
        inputs = self.split[0](rows) if self.split and self.route == "folded" else rows
        outputs = []
        for group in self.groups:
            # Later groups are drawn again each time, so that memory does not grow with passes.
            fold, masks = self._first_group if group is self.groups[0] else self._prepare(group)
            if fold is not None and self.split:
                outputs.append(_each_pass(self.split[2], fold(inputs), masks, in_dim=0))
            elif self.route == "batched":
                outputs.append(_each_pass(self.module, inputs, masks, in_dim=None))
            else:
                for turn in range(len(group)):
                    one_pass = [tuple(part[turn] for part in mask) for mask in masks]
                    outputs.append(_masked(self.module, inputs.clone(), one_pass)[None])
        return torch.cat(outputs)

    def _prepare(self, passes: range) -> tuple["_FoldedLinear | None", list[Mask]]:
        masks: list[Mask] = []
        for number, site in enumerate(self.sites):
            seeds = [np.random.SeedSequence([self.seed, turn, number]) for turn in passes]
            drawn = [site.draw(int(seed.generate_state(1)[0])) for seed in seeds]
            masks.append(
                tuple(torch.stack(part).to(self.device) for part in zip(*drawn, strict=True))
            )
        if self.split and self.route == "folded":
            return _FoldedLinear(self.split[1], masks[0][0].flatten(1)), masks[1:]
        return None, masks


class _FoldedLinear:
    """``linear(x * mask)`` for all masks, as the whole product less each mask's dropped part."""

    def __init__(self, linear: nn.Linear, masks: Tensor) -> None:
        self.weight = linear.weight.detach() * masks.max()
        self.bias = self.weight.new_zeros(1) if linear.bias is None else linear.bias.detach()
        is_dropped = masks == 0
        # Passes drop different numbers of inputs; the shorter lists are padded with zero weights.
        longest = max(1, int(is_dropped.sum(1).max()))
        self.dropped = is_dropped.byte().argsort(dim=1, descending=True, stable=True)[:, :longest]
        is_real = is_dropped.gather(1, self.dropped)
        self.dropped_weights = self.weight.T.contiguous()[self.dropped] * is_real[:, :, None]

    def __call__(self, inputs: Tensor) -> Tensor:
        by_feature = inputs.flatten(1).T.contiguous()
        whole = torch.addmm(self.bias, by_feature.T, self.weight.T)
        # Each is the form whose gradient is summed in a fixed order on that device.
        if inputs.is_cuda:
            dropped = by_feature[self.dropped]
        else:
            dropped = by_feature.index_select(0, self.dropped.flatten())
            dropped = dropped.unflatten(0, self.dropped.shape)
        return torch.baddbmm(whole, dropped.mT, self.dropped_weights, alpha=-1)


def _split_at_first_dropout(module: nn.Module) -> tuple[nn.Module, nn.Linear, nn.Module] | None:
    """The layers before the first dropout, the dense layer that it feeds, and the rest."""
    if type(module) is not nn.Sequential:
        return None
    layers = list(module)
    for position, layer in enumerate(layers):
        if type(layer) in (nn.Dropout, nn.Dropout2d) and layer.p > 0:  # type: ignore[operator]
            rest = layers[position + 1 :]
            rest = rest[1:] if rest and type(rest[0]) is nn.Flatten else rest
            if rest and type(rest[0]) is nn.Linear:
                return nn.Sequential(*layers[:position]), rest[0], nn.Sequential(*rest[1:])
            return None
        # Any other layer might hide a dropout of its own.
        if not type(layer).__module__.startswith("torch.nn") or "Dropout" in repr(layer):
            return None
    return None


def _each_pass(module: nn.Module, inputs: Tensor, masks: list[Mask], in_dim: int | None) -> Tensor:
    return torch.vmap(lambda x, m: _masked(module, x, m), in_dims=(in_dim, 0))(inputs, masks)


def _masked(module: nn.Module, inputs: Tensor, masks: Sequence[Mask]) -> Tensor:
    with Masking(masks):
        return module(inputs)
