"""The walk on the user's rows: a classifier and a VAE joined into the terrain that it crosses."""

from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor

from ofal_sklearn.data.rows import Rows, count, join, take
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.models.any_estimator import draws_of, unfrozen
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.draws import rows_at_once
from ofal_sklearn.models.vae import VAE
from ofal_sklearn.oracle_free.walk import N_PROBES, WalkSettings, doubt, walk


@dataclass
class Walks:
    """The walks of some seeds, in the seeds' order.

    Attributes
    ----------
    rows : array or DataFrame
        Where each walk ended, in the seeds' shape, scale and container.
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

    def __init__(
        self,
        estimator: Any,
        vae: VAE | None,
        encoding: Encoder,
        settings: WalkSettings,
        example: Rows,
        n_passes: int | None,
    ) -> None:
        self.vae, self.encoding, self.settings = vae, encoding, settings
        network = unfrozen(estimator)
        self.device = torch.device(vae.net_.device if vae else "cpu")
        # Gradients can only cross from classifier to VAE where both see rows the same way.
        self.has_gradient = isinstance(network, MCDropoutClassifier) and (
            network.encoding_ is encoding or joblib.hash(network.encoding_) == joblib.hash(encoding)
        )
        if self.has_gradient:
            self.sampler = network.sampler(n_passes)
            self.device = self.device if vae else self.sampler.draws.device
            self.batch_size = min(
                4 * self.sampler.draws.rows_at_once, rows_at_once(encoding.width, self.device)
            )
        else:
            self.draw = draws_of(estimator, example, n_passes)
            widest = max(encoding.width, self.draw(example).size)
            self.batch_size = rows_at_once(N_PROBES * widest, torch.device("cpu"))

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
    def _walk(
        self, seeds: Rows, codes: np.ndarray, rng: np.random.Generator, keep_paths: bool
    ) -> Walks:
        terrain = _Terrain(self, seeds)
        targets = torch.as_tensor(codes, device=self.device)
        trail = walk(terrain, targets, self.settings, int(rng.integers(2**31)), keep_paths)
        latent_paths, row_paths = [], []
        for number, path in enumerate(trail.paths):
            latents, rows = map(torch.stack, zip(*path, strict=True))
            latent_paths.append(latents.numpy(force=True))
            row_paths.append(self.encoding.decode(rows, take(seeds, np.full(len(rows), number))))
        before = (
            self.sampler(terrain.encoded, torch.float64) if self.has_gradient else self.draw(seeds)
        )
        return Walks(
            self.encoding.decode(trail.rows.nan_to_num(), seeds),
            trail.n_steps,
            trail.outcome,
            torch.as_tensor(doubt(before)).numpy(force=True),
            trail.uncertainty,
            latent_paths,
            row_paths,
        )


class _Terrain:
    def __init__(self, walker: Walker, seeds: Rows) -> None:
        self.walker, self.seeds, self.has_gradient = walker, seeds, walker.has_gradient
        self.encoded = walker.encoding.encode(seeds).to(walker.device)
        self.low, self.high = walker.encoding.bounds(self.encoded)
        self.decode = walker.vae.net_.module_.decode if walker.vae else torch.nn.Identity()
        self.start = walker.vae.net_.module_.encode(self.encoded) if walker.vae else self.encoded
        self.rebuilt = self.decode(self.start)

    def render(self, latents: Tensor, seeds: Tensor) -> Tensor:
        rows = self.decode(latents)
        if self.walker.settings.decoding == "residual":
            # The seed keeps its detail, and only the change passes through the VAE. In this order a
            # walk starts exactly at its seed, so rounding cannot decide which cells are clamped.
            rows = self.encoded[seeds] + (rows - self.rebuilt[seeds])
        return rows.clamp(self.low[seeds], self.high[seeds])

    def judge(self, rows: Tensor, seeds: Tensor) -> Tensor:
        """Draws for the rows as the user will get them: whole numbers, valid categories."""
        encoding = self.walker.encoding
        valid = encoding.decode(rows.detach().nan_to_num(), take(self.seeds, seeds.cpu().numpy()))
        if not self.has_gradient:
            return torch.as_tensor(self.walker.draw(valid), dtype=torch.float64, device=rows.device)
        # Rounding has no gradient, so the unrounded row lends its own.
        rounded = encoding.encode(valid).to(rows.device) + (rows - rows.detach())
        return self.walker.sampler(rounded, torch.float64).to(rows.device)
