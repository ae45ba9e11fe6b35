"""Cheaper stand-ins for the parts of torch that dominate a small network's training step."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw
from torch.overrides import TorchFunctionMode

_LEVELS = 2**16


class LightAdamW:
    """The steps of ``torch.optim.AdamW``, through its functional form.

    Making any ``torch.optim.Optimizer`` imports torch's compiler, which takes a second.
    """

    def __init__(self, groups: list[dict[str, Any]], lr: float, weight_decay: float = 0.0) -> None:
        self.parameters = [parameter for group in groups for parameter in group["params"]]
        self.param_groups = [{"lr": lr, "weight_decay": weight_decay}]
        self.state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        used = [parameter for parameter in self.parameters if parameter.grad is not None]
        for new in used:
            if new not in self.state:
                n_steps = torch.zeros((), dtype=torch.float32, device=new.device)
                self.state[new] = torch.zeros_like(new), torch.zeros_like(new), n_steps
        means, squares, steps = map(list, zip(*(self.state[one] for one in used), strict=True))
        settings = self.param_groups[0]
        adamw(
            used,
            [parameter.grad for parameter in used],  # type: ignore[misc]
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=settings["lr"],
            weight_decay=settings["weight_decay"],
            eps=1e-8,
            maximize=False,
        )


class QuickLayers(TorchFunctionMode):
    """Within this context, dropout and the layer before a flattening are cheaper on the CPU.

    Dropout gets four coin flips from each random number; torch draws a number for each, which is a
    third of a step of the small MLP. With ``is_our_cnn``, images that are flattened get their
    gradient back in their own layout, since mixing two layouts is a tenth of a step.
    """

    def __init__(self, is_our_cnn: bool = False) -> None:
        super().__init__()
        self.is_our_cnn = is_our_cnn

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.dropout and kwargs["training"] and not kwargs["inplace"]:
            values, n_dropped = args[0], round(kwargs["p"] * _LEVELS)
            if values.is_cpu and 0 < n_dropped < _LEVELS:
                bits = torch.empty(values.numel() // 4 + 1, dtype=torch.int64)
                levels = bits.random_(-(2**63), None).view(torch.int16)[: values.numel()]
                # 0 below the threshold and 1 from it on; a comparison's booleans convert slowly.
                mask = levels.float().sub_(n_dropped - _LEVELS // 2 - 1).clamp_(0, 1)
                mask *= _LEVELS / (_LEVELS - n_dropped)
                return values * mask.view(values.shape).to(values.dtype)
        if self.is_our_cnn and func is Tensor.flatten and args[0].requires_grad:
            args[0].register_hook(partial(Tensor.contiguous, memory_format=torch.channels_last))
        return func(*args, **(kwargs or {}))
