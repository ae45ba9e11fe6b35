"""Random changes to training rows that should leave their class alone, chosen from the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.data.checks import check_choice
from ofal_sklearn.opinions.base import TrainingSet
from ofal_sklearn.opinions.neighbours import nearest_neighbours
from ofal_sklearn.opinions.trees import Trees

Perturbation = Callable[[Tensor], Tensor]

# A mirrored image lies this much further from the others: 1.1 for garments, 1.5 for digits.
MIRROR_RATIO = 1.25
WARP_POINTS = 4
MAX_TREE_ROWS, IMPORTANCE_REPEATS = 2_000, 10
# In units of the distance to the nearest row.
EMBEDDING_NOISE = 2.0


@dataclass
class ImagePerturbation:
    """Rotation, zoom, shear and shift; a smooth warp; a change of brightness; a blanked square.

    Attributes
    ----------
    affine : float
        1 is up to 11 degrees, 12% of zoom, 10% of shear and a twentieth of the side of shift.
    warp : float
        1 moves the points of a 4x4 grid by 3.5% of the side, as a standard deviation.
    brightness : float
        The largest relative change.
    cutout : float
        The side of the square that is blanked in half the images, as a share of theirs.
    """

    affine: float = 1.0
    warp: float = 1.0
    brightness: float = 0.0
    cutout: float = 0.0

    def __call__(self, images: Tensor) -> Tensor:
        n_images, _, height, width = images.shape
        grid = self._coefficients(n_images, images.device) @ _grid_basis(
            height, width, images.device
        )
        grid = grid.view(n_images, 2, height, width).permute(0, 2, 3, 1)
        images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        if self.brightness:
            images *= 1 + self.brightness * _uniform(n_images, 1, 1, 1, device=images.device)
            images.clamp_(0, 1)
        if self.cutout:
            rows, columns = (self._band(n_images, side, images.device) for side in (height, width))
            rows &= torch.rand(n_images, 1, device=images.device) < 0.5
            images *= 1 - rows.float()[:, None, :, None] * columns.float()[:, None, None, :]
        return images

    def _coefficients(self, n_images: int, device: torch.device) -> Tensor:
        """For x and for y: the weights of x, y, 1 and each bump of the warp."""
        turn, zoom_x, zoom_y, shear, x, y = self.affine * _uniform(6, n_images, device=device)
        cos, sin = (0.2 * turn).cos(), (0.2 * turn).sin()
        zoom_x, zoom_y = 1 + 0.12 * zoom_x, 1 + 0.12 * zoom_y
        affine = [
            zoom_x * cos,
            0.1 * shear - zoom_y * sin,
            0.1 * x,
            zoom_x * sin,
            zoom_y * cos,
            0.1 * y,
        ]
        bumps = 0.07 * self.warp * torch.randn(n_images, 2, WARP_POINTS**2, device=device)
        return torch.cat([torch.stack(affine, dim=1).view(-1, 2, 3), bumps], dim=2)

    def _band(self, n_images: int, side: int, device: torch.device) -> Tensor:
        places = (torch.arange(side, device=device) + 0.5) / side
        return (places - torch.rand(n_images, 1, device=device)).abs() < self.cutout / 2


@dataclass
class TablePerturbation:
    """Cells swapped for another row's, and Gaussian noise.

    Attributes
    ----------
    swap : float
        The chance that a cell of an averagely important column is swapped.
    noise : float
        In units of a scaled column.
    importance : ndarray or float
        Of each column, with a mean of 1. The less a column matters, the more it is swapped.
    """

    swap: float = 0.1
    noise: float = 0.1
    importance: Any = 1.0

    def __call__(self, rows: Tensor) -> Tensor:
        if self.swap:
            chance = rows.new_tensor(np.minimum(0.6, self.swap / (self.importance + 1e-6)))
            others = rows[torch.randperm(len(rows), device=rows.device)]
            rows = torch.where(torch.rand_like(rows) < chance, others, rows)
        return rows + self.noise * torch.randn_like(rows)


def choose_perturbation(setting: Any, kind: str, sample: Tensor) -> Perturbation | None:
    """What a ``perturbation`` parameter stands for, where "auto" is the ``kind``."""
    if setting is None or setting is False:
        return None
    if callable(setting):
        return setting
    check_choice("perturbation", setting, ["auto"], "None, or a function of a batch of rows")
    return PERTURBATIONS[kind](sample)


def _for_table(sample: Tensor) -> Perturbation:
    # Swap about as much as sets a row apart from its nearest neighbour.
    # Among a handful of rows, the nearest is of another class and says nothing.
    return TablePerturbation(swap=min(0.4, _gap(sample, sample) / 2, len(sample) / 100))


def _for_embedding(sample: Tensor) -> Perturbation:
    # No single column means anything, so the noise is the same in every direction.
    return TablePerturbation(swap=0.0, noise=EMBEDDING_NOISE * _gap(sample, sample) ** 0.5)


def _for_shapes(sample: Tensor) -> Perturbation:
    side = min(16, *sample.shape[2:])
    small = functional.adaptive_avg_pool2d(sample, side) if max(sample.shape[2:]) > 32 else sample
    if _gap(small.flip(3), small) > MIRROR_RATIO**2 * _gap(small, small):
        # Strokes, such as writing: they bend freely, but none may go missing.
        return ImagePerturbation()
    # Objects: they keep their shape, but can be lit differently and partly hidden.
    return ImagePerturbation(affine=0.4, warp=0.5, brightness=0.3, cutout=0.4)


def _for_textures(sample: Tensor) -> Perturbation:
    # They may lie anywhere, and their brightness may be the class.
    return ImagePerturbation(affine=1.5, warp=0.5)


PERTURBATIONS = {
    "swaps": _for_table,
    "noise": _for_embedding,
    "shapes": _for_shapes,
    "textures": _for_textures,
}


def informed_by_labels(
    perturbation: Perturbation | None, encoded: Tensor, labels: np.ndarray, seed: int
) -> Perturbation | None:
    """Swaps that are told which columns matter. Any other perturbation stays as it is."""
    if not isinstance(perturbation, TablePerturbation) or not perturbation.swap:
        return perturbation
    rows = encoded.numpy(force=True)
    classes, codes = np.unique(labels, return_inverse=True)
    data = TrainingSet(rows, codes, np.ones(len(codes)), len(classes), rows[:0], seed)
    sample = np.random.default_rng(seed).permutation(len(data))[:MAX_TREE_ROWS]
    return replace(
        perturbation, importance=Trees(n_repeats=IMPORTANCE_REPEATS).fit(data[sample]).importance
    )


def _gap(queries: Tensor, sample: Tensor) -> float:
    """The usual mean squared distance from a query to the nearest row of ``sample`` but its own."""
    if len(sample) < 2:
        return 0.0
    asked, rows = (one.flatten(1).numpy(force=True) for one in (queries, sample))
    nearest = nearest_neighbours(rows, 1, asked)[:, 0]
    return float(np.median(np.square(asked - rows[nearest]).mean(1)))


def _uniform(*shape: int, device: torch.device) -> Tensor:
    return 2 * torch.rand(shape, device=device) - 1


def _grid_basis(height: int, width: int, device: torch.device) -> Tensor:
    """Each pixel's x, y, 1 and bumps, so that a whole sampling grid is one matrix product."""
    plain = functional.affine_grid(
        torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False
    )
    points = torch.eye(WARP_POINTS**2).view(-1, 1, WARP_POINTS, WARP_POINTS)
    bumps = functional.interpolate(points, (height, width), mode="bicubic", align_corners=True)
    basis = [plain.view(-1, 2).T, torch.ones(1, height * width), bumps.flatten(1)]
    return torch.cat(basis).to(device)
