"""Images of any layout and dtype as channels-first tensors from 0 to 1."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Self

import numpy as np
from torch import Tensor

from ofal_sklearn.data.rows import Rows
from ofal_sklearn.encoders.base import Encoder, Rounder, cast, widened
from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.encoders.image_features import Colours, Edges, Patches, Texture
from ofal_sklearn.opinions.features import Components, Neighbours, Smoothing
from ofal_sklearn.opinions.kernel import CosineKernel
from ofal_sklearn.opinions.trees import Trees


def _reduced(source: str) -> Components:
    # Half whitened, so that the first few components do not decide everything.
    return Components(source, 128, whiten=0.5, unit_length=True)


SHAPES = Defaults(
    network="cnn",
    perturbation="shapes",
    families={
        "edge map": Edges(),
        "edges": _reduced("edge map"),
        "neighbours by edges": Neighbours("edges"),
        "smoothed edges": Smoothing("neighbours by edges"),
        "patch map": Patches(),
        "patches": _reduced("patch map"),
        "neighbours by patches": Neighbours("patches"),
        "smoothed patches": Smoothing("neighbours by patches"),
        "patch totals": Texture("patch map"),
        "texture": _reduced("patch totals"),
        "colour statistics": Colours(),
        "colours": _reduced("colour statistics"),
    },
    # A handful of labels cannot choose, and most small images are shapes.
    opinions={
        "edges": CosineKernel("edges", ridge=0.05),
        "smoothed edges": CosineKernel("smoothed edges", prior=2, ridge=0.05),
        "patches": CosineKernel("patches", prior=0.5, ridge=0.05),
        "smoothed patches": CosineKernel("smoothed patches", ridge=0.05),
        "texture": CosineKernel("texture", prior=0.15, ridge=0.05),
        "colours": CosineKernel("colours", prior=0.1, ridge=0.05),
        "trees on colours": Trees("colour statistics", prior=0.1),
    },
    plain_family="edges",
    # Perturbed images and the pool teach a CNN far more than fixed features can hold.
    network_weight=0.95,
    least_network_weight=0.65,
    record_labels=100,
    graph_weight=1.0,
    graph_alpha=0.99,
    emphasis=15.0,
    evens_shares=False,
    first_kept=0.75,
    working_set=6_000,
    least_effort=1.0,
    redraws=True,
    n_rounds=10,
    initial_steps=200,
    round_steps=220,
    rounds_per_update=1,
    fit_steps=600,
    vae_steps=300,
    steps_follow_data=True,
)
TEXTURES = replace(
    SHAPES,
    network="pooled cnn",
    perturbation="textures",
    network_weight=0.4,
    least_network_weight=0.0,
    record_labels=1,
    graph_weight=0.3,
    graph_alpha=0.9,
    emphasis=0.0,
)
PLACELESS_FAMILIES = ("texture", "colours", "colour statistics")


class PixelEncoder(Encoder):
    """Scales by the darkest and brightest pixel of ``sample``, whatever its dtype."""

    def __init__(self, sample: np.ndarray) -> None:
        self.row_shape = sample.shape[1:]
        self.channels_last = sample.ndim == 4 and sample.shape[3] < sample.shape[1]
        self.shape = self._channels_first(sample[:1]).shape[1:]
        self.low = float(sample.min())
        self.span = float(sample.max()) - self.low or 1.0
        self.whole_numbers = sample.dtype.kind != "f" or bool((sample == np.rint(sample)).all())
        self.is_texture = False

    @staticmethod
    def accepts(rows: Rows) -> bool:
        return bool(rows.ndim > 2)

    @property
    def defaults(self) -> Defaults:
        return TEXTURES if self.is_texture else SHAPES

    def informed_by(self, family_weights: Mapping[str, float]) -> Self:
        informed = copy.copy(self)
        placeless = sum(family_weights.get(name, 0) for name in PLACELESS_FAMILIES)
        informed.is_texture = bool(placeless > 0.5)
        return informed

    def _encode(self, rows: Rows) -> np.ndarray:
        if rows.shape[1:] != self.row_shape:
            raise ValueError(
                f"X has rows of shape {rows.shape[1:]}, but the model was fitted on images of "
                f"shape {self.row_shape}. Resize or reshape them to match."
            )
        images = np.array(self._channels_first(rows), dtype=np.float32, order="C")
        if self.low:
            images -= self.low
        images /= self.span
        return images

    def decode(self, encoded: Tensor, seeds: Rows | None = None) -> Rows:
        images = encoded.numpy(force=True) * self.span + self.low
        images = np.moveaxis(images, 1, -1) if self.channels_last else images
        images = images.reshape(len(images), *self.row_shape)
        if seeds is None:
            return images
        return cast(np.rint(images) if self.whole_numbers else images, seeds.dtype)

    def rounder(self, seeds: Rows, encoded: Tensor) -> Rounder:
        if not self.whole_numbers and seeds.dtype.kind == "f":
            return lambda rows, _: rows
        return lambda rows, _: ((rows * self.span + self.low).round() - self.low) / self.span

    def bounds(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        return widened(0.0, 1.0, seeds)

    def _channels_first(self, images: np.ndarray) -> np.ndarray:
        if images.ndim == 3:
            return images[:, None]
        return np.moveaxis(images, -1, 1) if self.channels_last else images
