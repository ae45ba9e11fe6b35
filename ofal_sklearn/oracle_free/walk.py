"""Toward higher uncertainty: Algorithm 1 of the paper, for all seeds at once.

Each seed descends ``-uncertainty(Dec(z)) + alpha * distance(z, z0)`` in the latent space until the
model's margin for the seed's label falls below the stop margin.
"""

from collections.abc import Callable
from dataclasses import dataclass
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
MAX_HALVINGS = 3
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


class Trail:
    """Where each seed's walk ended, and why; with ``keep_paths``, also how it got there."""

    def __init__(self, rows: Tensor, keep_paths: bool) -> None:
        self.rows = rows
        self.n_steps = np.zeros(len(rows), dtype=int)
        self.outcome = np.full(len(rows), UNFINISHED, dtype=object)
        self.uncertainty = np.zeros(len(rows))
        self.paths: list[list[tuple[Tensor, Tensor]]] = [[] for _ in rows] if keep_paths else []

    def note(
        self,
        seeds: Tensor,
        n_steps: Tensor,
        latents: Tensor,
        rows: Tensor,
        doubts: Tensor,
        has_arrived: Tensor,
        is_broken: Tensor,
    ) -> None:
        """Record where these seeds stand now."""
        numbers, steps = seeds.numpy(force=True), n_steps.numpy(force=True)
        self.rows[seeds] = rows.detach()
        self.n_steps[numbers], self.uncertainty[numbers] = steps, doubts.numpy(force=True)
        arrived, broken = has_arrived.numpy(force=True), is_broken.numpy(force=True)
        self.outcome[numbers] = np.select(
            [broken, arrived & (steps == 0), arrived], [NOT_FINITE, ZERO_STEPS, REACHED], UNFINISHED
        )
        for at, number in enumerate(numbers if self.paths else []):
            self.paths[number][steps[at] :] = [(latents[at].detach(), rows[at].detach())]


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
    generator = torch.Generator().manual_seed(seed)
    feet = _Feet(terrain.start, settings.step_size)
    active = torch.arange(len(codes), device=codes.device)
    trail = Trail(terrain.render(terrain.start, active), keep_paths)
    while len(active):
        here = feet.now[active].requires_grad_()
        with torch.set_grad_enabled(terrain.has_gradient):
            rows = terrain.render(here, active)
            draws = terrain.judge(rows, active)
            doubts = doubt(draws)

        margin, n_steps = own_margin(draws.detach(), codes[active]), feet.n_steps[active]
        has_arrived = margin < settings.stop_margin
        is_broken = ~(margin.isfinite() & rows.detach().flatten(1).sum(1).isfinite())
        trail.note(active, n_steps, here, rows, doubts, has_arrived, is_broken)

        # A row beyond the boundary often shows the other class, so that step is taken back in part.
        goes_back = (margin < 0) & feet.can_shorten(active)
        has_given_up = (n_steps == settings.max_steps) | feet.swings(active)
        goes_on = ~(has_arrived | is_broken | has_given_up)
        feet.shorten(active[goes_back])
        if goes_on.any():
            direction = _descent(terrain, here, active, doubts, goes_on, settings, generator)
            feet.step(active[goes_on], direction)
        active = active[goes_on | goes_back]
    return trail


class _Feet:
    """Each walk's last three latent points, its number of steps and the length of its stride."""

    def __init__(self, start: Tensor, step_size: float) -> None:
        self.now = start.clone()
        self.last, self.before_last = (torch.full_like(start, torch.inf) for _ in range(2))
        self.n_steps = torch.zeros(len(start), dtype=torch.long, device=start.device)
        self.n_halvings = torch.zeros_like(self.n_steps)
        self.step_size = step_size

    def step(self, seeds: Tensor, direction: Tensor) -> None:
        self.before_last[seeds], self.last[seeds] = self.last[seeds], self.now[seeds]
        self.now[seeds] += self._stride(seeds).view(-1, *[1] * (direction.ndim - 1)) * direction
        self.n_steps[seeds] += 1

    def can_shorten(self, seeds: Tensor) -> Tensor:
        return (self.n_steps[seeds] > 0) & (self.n_halvings[seeds] < MAX_HALVINGS)

    def shorten(self, seeds: Tensor) -> None:
        """Halve the step just taken, and all later ones."""
        self.now[seeds] = (self.now[seeds] + self.last[seeds]) / 2
        self.n_halvings[seeds] += 1

    def swings(self, seeds: Tensor) -> Tensor:
        """Back where it was two steps ago, a walk would swing there until the step limit."""
        gap = (self.now[seeds] - self.before_last[seeds]).flatten(1).norm(dim=1)
        return gap < 0.05 * self._stride(seeds)

    def _stride(self, seeds: Tensor) -> Tensor:
        return self.step_size * 0.5 ** self.n_halvings[seeds]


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
