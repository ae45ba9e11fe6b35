"""The walk on the user's rows: a classifier and a VAE joined into the terrain that it crosses."""

from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn

from ofal_sklearn.data.rows import Rows, count, join, take
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.text import TextEncoder, like
from ofal_sklearn.models.any_estimator import draws_of, unfrozen
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.copying import deep_copy
from ofal_sklearn.models.draws import differentiable, rows_at_once
from ofal_sklearn.models.vae import VAE
from ofal_sklearn.oracle_free.walk import N_PROBES, WalkSettings, uncertainty_of, walk
from ofal_sklearn.runtime import seeded


@dataclass
class Walks:
    """The walks of some seeds, in the seeds' order.

    Attributes
    ----------
    rows : array or DataFrame
        Where each walk ended, in the seeds' shape, scale and container. For text, the nearest real
        text but the seed that the model puts in the seed's class.
    n_steps : ndarray of int
    outcome : ndarray of str
        "reached" the stop margin; was within it after "zero steps"; ran into the "step limit", or
        swung on the spot and would have; or met values that were "not finite".
    uncertainty_before, uncertainty_after : ndarray
        BALD of the seed and of the last row; the entropy, for a model with a single pass.
    latent_paths : list of ndarray
        If asked for: a seed's latent points, from its start to its last step.
    row_paths : list of array or DataFrame
        If asked for: the rows at those points.
    """

    rows: Rows
    n_steps: np.ndarray
    outcome: np.ndarray
    uncertainty_before: np.ndarray
    uncertainty_after: np.ndarray
    latent_paths: list[np.ndarray]
    row_paths: list[Rows]


class Walker:
    """Walks rows under a fitted classifier, in a VAE's latent space or, without one, their own."""

    @torch.inference_mode(False)
    def __init__(
        self,
        estimator: Any,
        vae: VAE | None,
        encoding: Encoder,
        settings: WalkSettings,
        example: Rows,
        n_passes: int | None,
    ) -> None:
        self.encoding, self.settings = encoding, settings
        network = unfrozen(estimator)
        # Gradients can only cross from classifier to VAE where both see rows the same way.
        self.has_gradient = isinstance(network, MCDropoutClassifier) and (
            network.encoding_ is encoding or joblib.hash(network.encoding_) == joblib.hash(encoding)
        )
        if self.has_gradient:
            self.sampler = network.sampler(n_passes)
            self.device = self.sampler.draws.device
            self.batch_size = min(
                4 * self.sampler.draws.rows_at_once, rows_at_once(encoding.width, self.device)
            )
        else:
            # Such a model is handed the user's kind of rows, which are in the host's memory.
            self.device = torch.device("cpu")
            self.draw = draws_of(estimator, example, n_passes)
            widest = max(encoding.width, self.draw(example).size)
            self.batch_size = rows_at_once(N_PROBES * widest, self.device)
        self.autoencoder: Any = _on_device(vae.net_.module_, self.device) if vae else None
        if isinstance(encoding, TextEncoder):
            texts = like(take(example, np.zeros(len(encoding.texts), dtype=int)), encoding.texts)
            draws = self._draws(texts, torch.tensor(encoding.points))
            self.codes_of_texts = draws.mean(0).argmax(1).numpy(force=True)

    @torch.inference_mode(False)
    def walk(
        self, seeds: Rows, codes: np.ndarray, rng: np.random.Generator, keep_paths: bool = False
    ) -> Walks:
        """Walk ``seeds`` away from the classes in the classifier's columns ``codes``."""
        batches = [
            slice(at, at + self.batch_size) for at in range(0, count(seeds), self.batch_size)
        ]
        parts = [self._walk(take(seeds, batch), codes[batch], rng, keep_paths) for batch in batches]
        return Walks(
            join([part.rows for part in parts]),
            np.concatenate([part.n_steps for part in parts]),
            np.concatenate([part.outcome for part in parts]),
            np.concatenate([part.uncertainty_before for part in parts]),
            np.concatenate([part.uncertainty_after for part in parts]),
            [path for part in parts for path in part.latent_paths],
            [path for part in parts for path in part.row_paths],
        )

    @torch.no_grad()
    def _draws(self, rows: Rows, encoded: Tensor) -> Tensor:
        if self.has_gradient:
            return self.sampler(encoded, torch.float64)
        return torch.as_tensor(self.draw(rows))

    @torch.no_grad()
    def _walk(
        self, seeds: Rows, codes: np.ndarray, rng: np.random.Generator, keep_paths: bool
    ) -> Walks:
        terrain = _Terrain(self, seeds)
        targets = torch.as_tensor(codes, device=self.device)
        seed = int(rng.integers(2**31))
        with seeded(seed, self.device):
            trail = walk(terrain, targets, self.settings, seed, keep_paths)
        latent_paths, row_paths = [], []
        for number, path in enumerate(trail.paths):
            latents, rows = map(torch.stack, zip(*path, strict=True))
            latent_paths.append(latents.numpy(force=True))
            row_paths.append(self.encoding.decode(rows, take(seeds, np.full(len(rows), number))))
        points, after = trail.rows.nan_to_num(), trail.uncertainty
        if isinstance(self.encoding, TextEncoder):
            # Texts lie far apart, so the very nearest would nearly always be the seed again.
            ends = self.encoding.neighbours(points, seeds, codes[:, None] == self.codes_of_texts)
            after = uncertainty_of(self._draws(ends, self.encoding.encode(ends))).numpy(force=True)
        else:
            ends = self.encoding.decode(points, seeds)
        return Walks(
            ends,
            trail.n_steps,
            trail.outcome,
            uncertainty_of(self._draws(seeds, terrain.encoded)).numpy(force=True),
            after,
            latent_paths,
            row_paths,
        )


def _on_device(module: nn.Module, device: torch.device) -> nn.Module:
    """``module``, or a copy of it, ready to be differentiated on ``device``."""
    is_there = all(weights.device == device for weights in module.parameters())
    return differentiable(module if is_there else deep_copy(module).to(device))


class _Terrain:
    def __init__(self, walker: Walker, seeds: Rows) -> None:
        self.walker, self.seeds, self.has_gradient = walker, seeds, walker.has_gradient
        self.encoded = walker.encoding.encode(seeds).to(walker.device)
        self.low, self.high = walker.encoding.bounds(self.encoded)
        vae = walker.autoencoder
        self.decode = nn.Identity() if vae is None else vae.decode
        self.start = self.encoded if vae is None else vae.encode(self.encoded)
        self.rebuilt = self.decode(self.start)
        self.rounded = walker.encoding.rounder(seeds, self.encoded)

    def render(self, latents: Tensor, seeds: Tensor) -> Tensor:
        rows = self.decode(latents)
        if self.walker.settings.decoding == "residual":
            # The seed keeps its detail, and only the change passes through the VAE. In this order a
            # walk starts exactly at its seed, so rounding cannot decide which cells are clamped.
            rows = self.encoded[seeds] + (rows - self.rebuilt[seeds])
        return rows.clamp(self.low[seeds], self.high[seeds])

    def judge(self, rows: Tensor, seeds: Tensor) -> Tensor:
        """Draws for the rows as the user will get them: whole numbers, valid categories."""
        finite = rows.detach().nan_to_num()
        if self.has_gradient:
            # Rounding has no gradient, so the unrounded row lends its own.
            valid = self.rounded(finite, seeds) + (rows - rows.detach())
            return self.walker.sampler(valid, torch.float64)
        decoded = self.walker.encoding.decode(finite, take(self.seeds, seeds.numpy()))
        return torch.as_tensor(self.walker.draw(decoded), dtype=torch.float64)
