"""The built-in classifier networks. All are plain ``Sequential``, for the fastest draws."""

import math
from typing import Any, cast

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ofal_sklearn.data.checks import check_choice
from ofal_sklearn.models.copying import deep_copy


def compact_cnn(shape: tuple[int, ...], n_classes: int) -> nn.Sequential:
    """Strided convolutions down to at most 4x4, then one dense layer. For any image size."""
    channels, height, width = shape
    layers: list[nn.Module] = []
    depth = 0
    while depth < 3 or max(height, width) > 4:
        features, side = min(16 * 2**depth, 64), max(height, width)
        stride = 2 if side > (8 if depth < 2 else 4) else 1
        if depth == 0 and side > 48:
            # The first layer of a large image would otherwise cost more than all the rest.
            stride = 4 if side <= 128 else 8
        kernel = max(5, stride + 1) if depth == 0 else 3
        layers += [
            nn.Conv2d(channels, features, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(features),
            nn.ReLU(inplace=True),
        ]
        channels, height, width = features, math.ceil(height / stride), math.ceil(width / stride)
        depth += 1
    return nn.Sequential(*layers, *_dense_head(channels * height * width, n_classes, 0.1, 0.3))


def pooled_cnn(shape: tuple[int, ...], n_classes: int) -> nn.Sequential:
    """The compact CNN, averaged over the image: for classes that are a colour or a texture."""
    convolutions = list(compact_cnn(shape, n_classes))[: -len(_dense_head(1, 1, 0, 0))]
    head = _dense_head(cast(nn.BatchNorm2d, convolutions[-2]).num_features, n_classes, 0.1, 0.3)
    return nn.Sequential(*convolutions, nn.AdaptiveAvgPool2d(1), *head)


def paper_cnn(shape: tuple[int, ...], n_classes: int) -> nn.Sequential:
    """The network of the paper's figure 9, in the usual sizes, which the paper leaves out."""
    channels, height, width = shape
    if min(height, width) < 6:
        raise ValueError(f"module='paper' needs 6x6 pixels, not {height}x{width}. Pass None.")
    network = nn.Sequential(
        nn.Conv2d(channels, 32, 3),
        nn.ReLU(inplace=True),
        nn.Conv2d(32, 64, 3),
        # Pooling before the ReLU gives the same values from a quarter of the work.
        nn.MaxPool2d(2),
        nn.ReLU(),
        *_dense_head(64 * ((height - 4) // 2) * ((width - 4) // 2), n_classes, 0.25, 0.5),
    )
    # Glorot's initialisation, the usual one for this network.
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return network


def mlp(shape: tuple[int, ...], n_classes: int) -> nn.Sequential:
    """Two dense layers, each followed by dropout."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), 256),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(256, 128),
        nn.ReLU(),
        nn.Dropout(0.3),
        nn.Linear(128, n_classes),
    )


NETWORKS = {"cnn": compact_cnn, "pooled cnn": pooled_cnn, "paper": paper_cnn, "mlp": mlp}


def is_built_in(module: Any) -> bool:
    """Whether ``module`` names one of our networks rather than being the user's own."""
    return module is None or isinstance(module, str)


def build_network(module: Any, shape: tuple[int, ...], n_classes: int) -> nn.Module:
    """A new network for rows of ``shape``. The user's own module is copied, never trained."""
    if isinstance(module, nn.Module):
        return deep_copy(module).float()
    if callable(module):
        return module().float()
    name = module
    check_choice("module", name, NETWORKS, "None, or your own torch.nn.Module")
    if name != "mlp" and len(shape) != 3:
        raise ValueError(
            f"module={name!r} needs images, but X is a table. Reshape X to (n, h, w), or pass None."
        )
    network = NETWORKS[name](shape, n_classes)
    # Convolutions follow the layout of their weights, and this one is the faster on any device.
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def for_inference(module: nn.Module) -> nn.Module:
    """``module`` in evaluation mode; a ``Sequential`` with BatchNorm folded into its convolutions.

    That nearly halves the time of the compact CNN. All other layers are shared with ``module``.
    """
    if type(module.eval()) is not nn.Sequential:
        return module
    layers: list[nn.Module] = []
    for layer in module:  # type: ignore[attr-defined]
        is_norm = type(layer) is nn.BatchNorm2d and layer.track_running_stats
        if is_norm and layers and type(layers[-1]) is nn.Conv2d:
            with torch.no_grad():
                layer = fuse_conv_bn_eval(cast(nn.Conv2d, layers.pop()), layer).requires_grad_(
                    False
                )
        layers.append(layer)
    return nn.Sequential(*layers).eval()


def add_outputs(network: nn.Sequential, n_more: int) -> None:
    """Widen the last layer of a built-in network; the new outputs start out unlikely."""
    old = network[-1]
    assert isinstance(old, nn.Linear)
    weight = torch.cat([old.weight.data, old.weight.data.mean(0).expand(n_more, -1)])
    bias = torch.cat([old.bias.data, old.bias.data.min().expand(n_more)])
    old.weight, old.bias, old.out_features = nn.Parameter(weight), nn.Parameter(bias), len(bias)


def _dense_head(n_inputs: int, n_classes: int, first: float, second: float) -> list[nn.Module]:
    return [
        nn.Flatten(),
        nn.Dropout(first),
        nn.Linear(n_inputs, 128),
        nn.ReLU(),
        nn.Dropout(second),
        nn.Linear(128, n_classes),
    ]
