"""Where torch computes, and where its randomness comes from."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import nn

# Layers draw weights and dropout from torch's global generator, which threads would share.
_GLOBAL_GENERATOR = threading.RLock()
# A step of a dense network with fewer weights waits on Python, and is no faster on a GPU.
MIN_DENSE_WEIGHTS_FOR_GPU = 400_000


def choose_device(device: str | torch.device, module: nn.Module | None = None) -> str:
    """The torch device to use: for "auto", CUDA when there is one and ``module`` gains by it."""
    if device == "auto":
        is_light = module is not None and _is_small_and_dense(module)
        return "cuda" if not is_light and torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=torch.device(device))
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(f"device={device!r} cannot be used here. Pass 'auto' or 'cpu'.") from error
    return str(device)


def _is_small_and_dense(module: nn.Module) -> bool:
    weights = list(module.parameters())
    # These use each weight many times for one row.
    reuses_weights = any(one.ndim > 2 for one in weights) or any(
        isinstance(layer, nn.RNNBase | nn.MultiheadAttention) for layer in module.modules()
    )
    return not reuses_weights and sum(map(torch.numel, weights)) < MIN_DENSE_WEIGHTS_FOR_GPU


def widest_float(device: str | torch.device) -> torch.dtype:
    """float64, but float32 on Apple's GPUs, which have nothing wider."""
    return torch.float32 if torch.device(device).type == "mps" else torch.float64


def is_usable(device: Any) -> bool:
    """Whether this machine has ``device``."""
    try:
        choose_device(device)
    except ValueError:
        return False
    return True


def has_fast_bfloat16(device: str) -> bool:
    """Whether ``device`` multiplies in bfloat16 natively; emulating it is slower than float32."""
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def draw_seed(random_state: Any) -> int:
    """One seed from ``random_state``; None takes fresh entropy, not NumPy's global generator."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


@contextmanager
def seeded(seed: int, device: str | torch.device = "cpu") -> Iterator[None]:
    """Make a block's results follow from ``seed``, and put the caller's state back afterwards."""
    device = torch.device(device)
    gpus = [device] if device.type in ("cuda", "mps") else []
    with (
        _GLOBAL_GENERATOR,
        torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda"),
    ):
        torch.default_generator.manual_seed(seed)
        if device.type == "mps":
            torch.mps.manual_seed(seed)
        if device.type != "cuda":
            yield
            return
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
        # cuDNN's other convolutions add up their gradients in whatever order they arrive.
        cudnn = torch.backends.cudnn
        before, cudnn.deterministic = cudnn.deterministic, True
        try:
            yield
        finally:
            cudnn.deterministic = before


@contextmanager
def in_float32() -> Iterator[None]:
    """Make new tensors float32 for a block, as encoded rows are, whatever the caller's default."""
    with _GLOBAL_GENERATOR:
        before = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(before)


def keep_on(device: str | torch.device, tensor: torch.Tensor) -> torch.Tensor:
    """``tensor`` on the device if there is plenty of room; else it stays, to be streamed."""
    if torch.device(device).type != "cuda":
        return tensor
    free_bytes, _ = torch.cuda.mem_get_info(torch.device(device))
    return tensor.to(device) if tensor.nbytes < free_bytes // 4 else tensor
