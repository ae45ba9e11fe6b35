"""Toward higher uncertainty: Algorithm 1 of the paper, for all seeds at once.

Each seed descends ``-uncertainty(Dec(z)) + alpha * distance(z, z0)`` in the latent space until the
model's margin for the seed's label falls below the stop margin.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ofal_sklearn import uncertainty
from ofal_sklearn.data.checks import check_choice, check_count, check_range

REACHED, ZERO_STEPS, UNFINISHED, NOT_FINITE = "reached", "zero steps", "step limit", "not finite"

DISTANCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mse": lambda z, z0: (z - z0).square().flatten(1).mean(1),
    "euclidean": lambda z, z0: (z - z0).flatten(1).norm(dim=1),
}
# For a model without gradients: how many random directions are probed, and how far.
N_PROBES = 8
PROBE_SIGMA = 0.3


@dataclass(frozen=True)
class WalkSettings:
    """See :class:`OFALAugmenter` for their meaning."""

    alpha: float
    stop_margin: float
    step_size: float
    max_steps: int
    distance: Any
    decoding: str
    log_uncertainty: bool

    def __post_init__(self) -> None:
        check_range("alpha", self.alpha, 0, np.inf)
        check_range("stop_margin", self.stop_margin, 0, 1)
        check_range("step_size", self.step_size, 0, np.inf)
        check_count("max_steps", self.max_steps)
        check_choice("decoding", self.decoding, ["residual", "plain"])
        if not callable(self.distance):
            check_choice("distance", self.distance, DISTANCES, "a function of (z, z0)")


class Terrain(Protocol):
    """The seeds, the space in which they move, and the model that judges them there."""

    start: Tensor
    has_gradient: bool

    def render(self, latents: Tensor, seeds: Tensor) -> Tensor:
        """The encoded rows at ``latents``, for the seeds with these numbers."""

    def judge(self, rows: Tensor, seeds: Tensor) -> Tensor:
        """The model's draws for rendered rows."""


@dataclass
class Trail:
    """Where each seed's walk ended, and why."""

    rows: Tensor
    n_steps: np.ndarray
    outcome: np.ndarray
    uncertainty: np.ndarray
    latent_path: list[Tensor] = field(default_factory=list)
    row_path: list[Tensor] = field(default_factory=list)


def doubt(draws: Any) -> Any:
    """BALD; or the entropy for a model with a single pass, which cannot disagree with itself."""
    return uncertainty.bald(draws) if len(draws) > 1 else uncertainty.predictive_entropy(draws)


def own_margin(draws: Tensor, codes: Tensor) -> Tensor:
    """The lead of each row's own class. Unlike top-1 minus top-2, it stays low past a boundary."""
    proba, own = draws.mean(0), codes[:, None]
    return proba.gather(1, own)[:, 0] - proba.scatter(1, own, 0).amax(1)


def walk(
    terrain: Terrain, codes: Tensor, settings: WalkSettings, seed: int, keep_paths: bool = False
) -> Trail:
    """Walk every seed until it stops; those that have stopped leave the batch."""
    latents = terrain.start.clone()
    active = torch.arange(len(latents), device=latents.device)
    generator = torch.Generator().manual_seed(seed)
    two_steps_ago = [torch.full_like(latents, torch.inf) for _ in range(2)]
    trail = Trail(
        rows=terrain.render(latents, active),
        n_steps=np.zeros(len(latents), dtype=int),
        outcome=np.full(len(latents), UNFINISHED, dtype=object),
        uncertainty=np.zeros(len(latents)),
    )
    for step in range(settings.max_steps + 1):
        here = latents[active].requires_grad_()
        with torch.set_grad_enabled(terrain.has_gradient):
            rows = terrain.render(here, active)
            draws = terrain.judge(rows, active)
            doubts = doubt(draws)

        margin = own_margin(draws.detach(), codes[active])
        has_arrived = margin < settings.stop_margin
        is_broken = ~(margin.isfinite() & rows.detach().flatten(1).sum(1).isfinite())
        numbers = active.cpu().numpy()
        trail.rows[active] = rows.detach()
        trail.n_steps[numbers] = step
        trail.uncertainty[numbers] = doubts.numpy(force=True)
        trail.outcome[numbers[has_arrived.cpu().numpy()]] = REACHED if step else ZERO_STEPS
        trail.outcome[numbers[is_broken.cpu().numpy()]] = NOT_FINITE
        if keep_paths:
            trail.latent_path.append(latents.clone())
            trail.row_path.append(trail.rows.clone())

        # A walk that is back where it was two steps ago would swing there until the step limit.
        swing = (here.detach() - two_steps_ago[step % 2][active]).flatten(1).norm(dim=1)
        two_steps_ago[step % 2][active] = here.detach()
        goes_on = ~(has_arrived | is_broken | (swing < 0.05 * settings.step_size))
        if step == settings.max_steps or not goes_on.any():
            break
        direction = _descent(terrain, here, active, doubts, goes_on, settings, generator)
        active = active[goes_on]
        latents[active] += settings.step_size * direction
    return trail


def _descent(
    terrain: Terrain,
    here: Tensor,
    seeds: Tensor,
    doubts: Tensor,
    goes_on: Tensor,
    settings: WalkSettings,
    generator: torch.Generator,
) -> Tensor:
    """Unit steps down the loss: BALD is so flat around a confident row that plain ones stall."""
    distance = settings.distance if callable(settings.distance) else DISTANCES[settings.distance]
    with torch.enable_grad():
        loss = settings.alpha * distance(here, terrain.start[seeds]).sum()
        if terrain.has_gradient:
            loss = loss - _reward(doubts, settings).sum()
        gradient = torch.autograd.grad(loss, here)[0][goes_on]
    if not terrain.has_gradient:
        at, reward = here.detach()[goes_on], _reward(doubts[goes_on], settings)
        gradient -= _probed_slope(terrain, at, seeds[goes_on], reward, settings, generator)
    flat = gradient.flatten(1).double().nan_to_num(0, 0, 0)
    is_level = flat.abs().amax(1) == 0
    if is_level.any():
        flat[is_level] = torch.randn(flat[is_level].shape, generator=generator).to(flat)
    return (-flat / flat.norm(dim=1, keepdim=True)).to(gradient).view_as(gradient)


def _reward(doubts: Tensor, settings: WalkSettings) -> Tensor:
    return (doubts + 1e-12).log() if settings.log_uncertainty else doubts


def _probed_slope(
    terrain: Terrain,
    here: Tensor,
    seeds: Tensor,
    reward: Tensor,
    settings: WalkSettings,
    generator: torch.Generator,
) -> Tensor:
    """The reward's gradient, estimated from differences along random directions."""
    directions = torch.randn((N_PROBES, *here.shape), generator=generator).to(here)
    probes, probe_seeds = (here + PROBE_SIGMA * directions).flatten(0, 1), seeds.repeat(N_PROBES)
    with torch.no_grad():
        draws = terrain.judge(terrain.render(probes, probe_seeds), probe_seeds)
    gains = _reward(doubt(draws), settings).view(N_PROBES, -1) - reward
    return torch.einsum("pn,pn...->n...", gains.to(here), directions) / (N_PROBES * PROBE_SIGMA)
