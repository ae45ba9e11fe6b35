import pytest
import torch
from torch import nn

from ofal_sklearn.models.networks import build_network
from ofal_sklearn.runtime import choose_device, has_fast_bfloat16, widest_float


@pytest.mark.parametrize(
    ("module", "shape", "device"),
    [
        ("mlp", (384,), "cpu"),
        ("mlp", (5000,), "cuda"),
        ("cnn", (1, 8, 8), "cuda"),
        (lambda: nn.GRU(2, 2), (2,), "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_network_that_gains(module, shape, device, monkeypatch):
    network = build_network(module, shape, 3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto", network) == device
    assert choose_device("cpu", network) == "cpu"


def test_bfloat16_is_only_used_on_a_processor_that_has_it():
    assert not has_fast_bfloat16("mps")
    assert not has_fast_bfloat16("cpu") or torch.backends.cpu.get_cpu_capability() == "AVX512"


def test_apples_gpu_is_never_asked_for_float64():
    assert [widest_float(device) for device in ("mps", "cuda:0")] == [torch.float32, torch.float64]
