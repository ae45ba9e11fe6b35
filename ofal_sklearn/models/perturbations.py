"""Random changes to training rows that should leave their class alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.data.checks import check_choice

Perturbation = Callable[[Tensor], Tensor]


@dataclass
class ImagePerturbation:
    degrees: float = 9.0
    zoom: float = 0.09
    shift: float = 0.047
    warp: float = 0.06

    def __call__(self, images: Tensor) -> Tensor:
        n, _, h, w = images.shape
        u = torch.rand(4, n, device=images.device) * 2 - 1
        a, s = u[0] * math.radians(self.degrees), 1 + u[1] * self.zoom
        theta = torch.stack(
            [
                s * a.cos(),
                -s * a.sin(),
                2 * self.shift * u[2],
                s * a.sin(),
                s * a.cos(),
                2 * self.shift * u[3],
            ],
            1,
        ).view(n, 2, 3)
        grid = functional.affine_grid(theta, [n, 1, h, w], align_corners=False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


@dataclass
class TablePerturbation:
    noise: float = 0.1

    def __call__(self, rows: Tensor) -> Tensor:
        return rows + self.noise * torch.randn_like(rows)


def choose_perturbation(setting: Any, sample: Tensor) -> Perturbation | None:
    if setting is None or setting is False:
        return None
    if callable(setting):
        return setting
    check_choice("perturbation", setting, ["auto"], "None, or a function of a batch of rows")
    return ImagePerturbation() if sample.ndim == 4 else TablePerturbation()
