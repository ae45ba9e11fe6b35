"""Where torch computes, and where its randomness comes from."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state

# Layers draw weights and dropout from torch's global generator, which threads would share.
_GLOBAL_GENERATOR = threading.RLock()


def choose_device(device: str | torch.device) -> str:
    """The torch device to use: for "auto", CUDA when there is one."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(0, device=torch.device(device))
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(f"device={device!r} cannot be used here. Pass 'auto' or 'cpu'.") from error
    return str(device)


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
    """Seed torch's global generator for a block, and put the caller's state back afterwards."""
    gpus = [torch.device(device)] if torch.device(device).type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def keep_on(device: str | torch.device, tensor: torch.Tensor) -> torch.Tensor:
    """``tensor`` on the device if there is plenty of room; else it stays, to be streamed."""
    if torch.device(device).type != "cuda":
        return tensor
    free_bytes, _ = torch.cuda.mem_get_info(torch.device(device))
    return tensor.to(device) if tensor.nbytes < free_bytes // 4 else tensor
