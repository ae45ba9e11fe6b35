"""Three ways to describe an image with no training: its edges, its patches and its colours."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.opinions.features import Family

# Larger images are shrunk to this side first.
MAX_SIDE = 32
N_DIRECTIONS, N_CELLS = 8, 7
PATCH_SIDE, N_FILTERS, GRID = 4, 64, 4
PATCH_IMAGES = 500
QUANTILES, N_SCALES = 7, 3
# The responses to this many images stay in the processor's cache.
AT_ONCE = 48


class _ImageFamily(Family):
    def transform(self, X: np.ndarray) -> np.ndarray:
        parts = (_shrunk(X[start : start + AT_ONCE]) for start in range(0, len(X), AT_ONCE))
        return torch.cat([self._describe(part) for part in parts]).numpy()

    def _describe(self, images: Tensor) -> Tensor:
        raise NotImplementedError


@dataclass
class Edges(_ImageFamily):
    """Where edges lie and which way they point. It suits shapes that keep their place."""

    def _describe(self, images: Tensor) -> Tensor:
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


@dataclass
class Patches(_ImageFamily):
    """How strongly each of some whitened patches of the pool shows in each cell of a 4x4 grid."""

    def fit(self, X: np.ndarray) -> Self:
        images = _shrunk(X[:PATCH_IMAGES])
        size = tuple(min(PATCH_SIDE, side) for side in images.shape[2:])
        patches = functional.unfold(images, size, stride=3).mT.flatten(0, 1).double().numpy()
        mean = patches.mean(0)
        patches = patches - mean
        variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
        whitening = axes / np.sqrt(variances.clip(0) + 0.003 * variances.mean() + 1e-12) @ axes.T
        # Drawn by their contrast, because a blank patch makes no filter.
        contrast = np.linalg.norm(patches @ whitening, axis=1) + 1e-9
        drawn = np.random.default_rng(0).choice(
            len(patches), N_FILTERS, p=contrast / contrast.sum()
        )
        filters = patches[drawn] @ whitening / contrast[drawn, None] @ whitening
        self.filters_ = filters.reshape(N_FILTERS, -1, *size).astype(np.float32)
        self.biases_ = (-filters @ mean).astype(np.float32)
        self.threshold_ = float(np.abs(patches @ filters.T).mean() / 2)
        return self

    def _describe(self, images: Tensor) -> Tensor:
        filters = torch.tensor(self.filters_).contiguous(memory_format=torch.channels_last)
        stride = 2 if max(images.shape[2:]) > 16 else 1
        response = functional.conv2d(images, filters, torch.tensor(self.biases_), stride)
        pooling, pixels = _pooling(*response.shape[2:]), response.flatten(2).mT
        # The mean excess over the threshold, of either sign, in as few passes as can be.
        above = pooling @ pixels.clamp(min=self.threshold_)
        below = pooling @ pixels.clamp_(max=-self.threshold_)
        cells = torch.cat([above, -below], dim=2).sub_(self.threshold_)
        return cells.relu_().sqrt_().mT.flatten(1)


@dataclass
class Texture(Family):
    """:class:`Patches` over the whole image, so that it no longer matters where they are."""

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(X).reshape(len(X), -1, GRID**2).mean(2))


@dataclass
class Colours(_ImageFamily):
    """Quantiles of brightness and of the differences between bands, and their roughness."""

    def fit(self, X: np.ndarray) -> Self:
        self.mean_, self.scale_ = np.float32(0), np.float32(1)
        described = self.transform(X[: 2 * PATCH_IMAGES])
        self.mean_, self.scale_ = described.mean(0), described.std(0) + np.float32(1e-3)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (super().transform(X) - self.mean_) / self.scale_

    def _describe(self, images: Tensor) -> Tensor:
        bands = torch.cat([images.mean(1, keepdim=True), images.diff(dim=1)], dim=1)
        pixels = np.sort(bands.flatten(2).numpy())
        ranks = (np.linspace(0.03, 0.97, QUANTILES) * pixels.shape[2]).astype(int)
        features = [torch.from_numpy(pixels[:, :, ranks]).flatten(1)]
        for _ in range(N_SCALES):
            if min(bands.shape[2:]) < 2:
                break
            across, down = bands.diff(dim=3)[:, :, 1:], bands.diff(dim=2)[:, :, :, 1:]
            xx, yy, xy = (one.mean((2, 3)) for one in (across**2, down**2, across * down))
            energy, slope = xx + yy + 1e-6, torch.hypot(across, down).mean((2, 3))
            # How much of the brightness's change runs one way, whichever way that is.
            alignment = (torch.hypot(xx - yy, 2 * xy) / energy)[:, :1]
            features += [energy.log(), (slope + 1e-3).log(), slope / energy.sqrt(), alignment]
            bands = functional.avg_pool2d(bands, 2)
        return torch.cat(features, dim=1)


@cache
def _pooling(height: int, width: int) -> Tensor:
    """The matrix that averages pixels into the grid's cells: twice as fast as torch's pooling."""
    pixels = torch.eye(height * width, dtype=torch.float32).view(-1, height, width)
    return functional.adaptive_avg_pool2d(pixels, GRID).flatten(1).T.contiguous()


def _shrunk(X: np.ndarray) -> Tensor:
    images = torch.tensor(X)
    if max(images.shape[2:]) <= MAX_SIDE:
        return images
    height, width = (min(side, MAX_SIDE) for side in images.shape[2:])
    return functional.adaptive_avg_pool2d(images, (height, width))
