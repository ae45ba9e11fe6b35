"""Features that need no training, in which rows of one class tend to be neighbours."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.runtime import seeded

N_DIRECTIONS = 8
N_CELLS = 7
N_COMPONENTS = 128
FITTED_ROWS = 3_000


def plain_features(encoded: Tensor) -> Tensor:
    """A table's scaled columns as they are; for images, where their edges lie and point."""
    if encoded.ndim == 2:
        return encoded
    edges = torch.cat([_edge_map(part) for part in encoded.split(256)])
    edges -= edges.mean(0)
    sample = edges[:: 1 + len(edges) // FITTED_ROWS]
    with seeded(0, edges.device):
        _, strengths, axes = torch.svd_lowrank(sample, min(N_COMPONENTS, *sample.shape))
    # Half whitened, so that the first few components do not decide everything.
    return functional.normalize(edges @ (axes / (strengths + 1e-6).sqrt()))


def _edge_map(images: Tensor) -> Tensor:
    if max(images.shape[2:]) > 4 * N_CELLS + 4:
        images = functional.adaptive_avg_pool2d(images, 4 * N_CELLS)
    angles = torch.arange(N_DIRECTIONS).view(-1, 1, 1, 1) * 2 * math.pi / N_DIRECTIONS
    sobel = torch.tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 4
    kernels = (angles.cos() * sobel + angles.sin() * sobel.T).to(
        images, memory_format=torch.channels_last
    )
    edges = functional.conv2d(images.mean(1, keepdim=True), kernels, padding=1).relu_()
    # Overlapping cells let an edge move a little without changing cell.
    cells = functional.avg_pool2d(functional.adaptive_avg_pool2d(edges, 2 * N_CELLS), 2, 1, 1)
    features = [cells.flatten(1).sqrt()]
    if images.shape[1] > 1:
        features.append(functional.adaptive_avg_pool2d(images, N_CELLS).flatten(1))
    return torch.cat(features, dim=1)
