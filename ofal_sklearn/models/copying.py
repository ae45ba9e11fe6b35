"""Copies of users' modules, which may keep a tensor from their last pass, such as ``self.kl``.

torch refuses to copy a tensor that was computed with gradients, so the copy gets only its values.
"""

import copy
from typing import Any, TypeVar

import sklearn.base
import torch
from torch.overrides import TorchFunctionMode

T = TypeVar("T")


class _Detaching(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.__deepcopy__:
            # One that was kept during dropout draws is still wrapped by vmap.
            tensor = torch.func.debug_unwrap(args[0])
            if not tensor.is_leaf or tensor is not args[0]:
                return tensor.detach().clone()
        return func(*args, **(kwargs or {}))


def deep_copy(value: T) -> T:
    """``copy.deepcopy`` of a module, or of something that holds one."""
    with _Detaching():
        copied = copy.deepcopy(value)
    # The copy of a scripted layer would send its gradients to the original.
    for weights in copied.parameters() if isinstance(copied, torch.nn.Module) else ():
        if not weights.is_leaf:
            weights.detach_().requires_grad_()
    return copied


def clone(estimator: Any) -> Any:
    """scikit-learn's ``clone`` of an estimator that may have a module among its parameters."""
    with _Detaching():
        return sklearn.base.clone(estimator)
