"""A stand-in for a GPU: it computes on the CPU, and enforces the rules of the device.

It shows where tensors are and what crosses to the host. It says nothing of a real device's
kernels, rounding, memory or speed.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

# These take tensors or devices of any kind, and compute nothing.
NEUTRAL = {"device", "_parse_to", "__set__", "_has_compatible_shallow_copy_type", "copy_"}
READS = {"numpy", "tolist", "item", "__bool__", "__float__", "__int__", "__index__", "nonzero"}
UPLOADS = {"tensor", "as_tensor", "new_tensor"}
RANDOM = {"rand", "randn", "randperm", "rand_like", "randn_like", "multinomial"}
RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}


def _storage(tensor):
    return torch.func.debug_unwrap(tensor).untyped_storage()


def _is_there(tensor):
    # The mark is on the storage, so views and `parameter.data = ...` carry it along.
    return tensor.layout == torch.strided and hasattr(_storage(tensor), "is_on_gpu")


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _refuse(_):
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


class SimulatedGPU(TorchFunctionMode):
    """``crossings`` names each call that moved data to or from the device, or waited for it."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.crossings, self.seed = kind, [], None

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name in NEUTRAL:
            return func(*args, **kwargs)
        if name in ("to", "cpu", "as_tensor") and isinstance(args[0], Tensor):
            return self._move(func, args, kwargs)
        inputs = _tensors([args, kwargs])
        is_there = any(map(_is_there, inputs))
        if kwargs.get("device") is not None:
            is_there = torch.device(kwargs["device"]).type == self.kind
            kwargs = kwargs | {"device": "cpu"} if is_there else kwargs
        if not is_there:
            return func(*args, **kwargs)
        if name == "__get__":
            facts = {"device": torch.device(self.kind, 0), "is_cpu": False, f"is_{self.kind}": True}
            if func.__self__.__name__ in facts:
                return facts[func.__self__.__name__]
        self._check(name, args, kwargs, inputs)
        result = func(*args, **kwargs)
        if self.kind == "cuda" and name in RECURRENT and not args[6] and result[0].requires_grad:
            result[0].register_hook(_refuse)
        return self._mark(result.clone() if name == "as_tensor" else result)

    def _check(self, name, args, kwargs, inputs):
        strays = [one for one in inputs if one.ndim and not _is_there(one)]
        if name in ("__getitem__", "__setitem__") and _is_there(args[0]):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            if strays or any(isinstance(one, list) or _is_mask(one) for one in index):
                self.crossings.append(name)
        elif strays and not kwargs.get("device"):
            raise RuntimeError(f"{name}: tensors on two devices, {self.kind} and cpu")
        if name in ("__array__", "__reduce_ex__") or (name == "numpy" and not kwargs.get("force")):
            raise TypeError(f"{name}: a {self.kind} tensor must be copied to the host first")
        if name in RANDOM and (self.seed is None or kwargs.get("generator")):
            raise RuntimeError(f"{name}: the {self.kind} generator is not the one that was seeded")
        is_pooling = self.kind == "mps" and name == "adaptive_avg_pool2d"
        if is_pooling and any(torch.tensor(args[0].shape[-2:]) % torch.tensor(args[1])):
            raise RuntimeError("Adaptive pool MPS: input sizes must be divisible by output sizes")
        if name in READS | UPLOADS:
            self.crossings.append(name)

    def _move(self, func, args, kwargs):
        source, *rest = args
        goes_there = _is_there(source) and func.__name__ != "cpu"
        for value in [*rest, kwargs.get("device")]:
            if isinstance(value, Tensor):
                goes_there = _is_there(value)
            elif isinstance(value, str | torch.device):
                goes_there = torch.device(value).type == self.kind
        rest = ["cpu" if isinstance(value, str | torch.device) else value for value in rest]
        result = func(source, *rest, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        if goes_there != _is_there(source):
            self.crossings.append(func.__name__)
            result = result.clone()
        return self._mark(result) if goes_there else result

    def _mark(self, result):
        for tensor in _tensors(result):
            if tensor.layout != torch.strided:
                raise NotImplementedError("MPS has no CSR matrices, and CUDA's sums do not repeat")
            if self.kind == "mps" and tensor.dtype == torch.float64:
                raise TypeError("the MPS framework doesn't support float64")
            _storage(tensor).is_on_gpu = True
        return result

    def set_seed(self, seed, device=None):
        self.seed = seed


def _is_mask(index):
    return isinstance(index, Tensor) and index.dtype == torch.bool


@contextmanager
def simulated_gpu(kind):
    """Within this context, torch has one device of this ``kind``: "cuda" or "mps"."""
    gpu = SimulatedGPU(kind)
    stand_ins = {
        f"torch.{kind}.manual_seed": gpu.set_seed,
        f"torch.{kind}.set_rng_state": gpu.set_seed,
        f"torch.{kind}.get_rng_state": lambda device: gpu.seed,
        "torch.backends.mps.is_available": cache(lambda: kind == "mps"),
        "torch.backends.cudnn.is_acceptable": lambda tensor: False,
        "torch.cuda.is_available": lambda: kind == "cuda",
        "torch.cuda.device": nullcontext,
        "torch.cuda.mem_get_info": lambda device: (2**30, 2**30),
        "torch.cuda.get_device_capability": lambda device: (7, 5),
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(name, stand_in))
        yield stack.enter_context(gpu)
