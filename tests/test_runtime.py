import pytest
import torch
from torch import nn

from ofal_sklearn.models.networks import build_network
from ofal_sklearn.runtime import choose_device, widest_float


@pytest.mark.parametrize(
    ("module", "shape", "device"),
    [
        (None, (384,), "cpu"),
        (None, (5000,), "cuda"),
        (None, (1, 8, 8), "cuda"),
        (lambda: nn.GRU(2, 2), (2,), "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_network_that_gains(module, shape, device, monkeypatch):
    network = build_network(module, shape, 3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto", network) == device
    assert choose_device("cpu", network) == "cpu"


def test_apples_gpu_is_never_asked_for_float64():
    assert [widest_float(device) for device in ("mps", "cuda:0")] == [torch.float32, torch.float64]
