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
from ofal_sklearn.runtime import widest_float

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
    """Where each seed's walk ended, and why; with ``keep_paths``, also how it got there.

    The record stays on the walk's device until it is read.
    """

    def __init__(self, rows: Tensor, keep_paths: bool) -> None:
        self.rows = rows
        self._n_steps = rows.new_zeros(len(rows), dtype=torch.long)
        self._uncertainty = rows.new_zeros(len(rows), dtype=widest_float(rows.device))
        self._has_arrived, self._is_broken = rows.new_zeros((2, len(rows)), dtype=torch.bool)
        self.paths: list[list[tuple[Tensor, Tensor]]] = [[] for _ in rows] if keep_paths else []

    def note(
        self,
        seeds: Tensor,
        n_steps: Tensor,
        latents: Tensor,
        rows: Tensor,
        uncertainties: Tensor,
        has_arrived: Tensor,
        is_broken: Tensor,
    ) -> None:
        """Record where these seeds stand now."""
        self.rows[seeds], self._n_steps[seeds] = rows.detach(), n_steps
        self._uncertainty[seeds] = uncertainties.detach().to(self._uncertainty)
        self._has_arrived[seeds], self._is_broken[seeds] = has_arrived, is_broken
        if self.paths:
            for at, (seed, step) in enumerate(zip(seeds.tolist(), n_steps.tolist(), strict=True)):
                self.paths[seed][step:] = [(latents[at].detach(), rows[at].detach())]

    @property
    def n_steps(self) -> np.ndarray:
        return self._n_steps.numpy(force=True)

    @property
    def uncertainty(self) -> np.ndarray:
        return self._uncertainty.numpy(force=True)

    @property
    def outcome(self) -> np.ndarray:
        arrived, broken = self._has_arrived.numpy(force=True), self._is_broken.numpy(force=True)
        cases = [broken, arrived & (self.n_steps == 0), arrived]
        return np.select(cases, [NOT_FINITE, ZERO_STEPS, REACHED], UNFINISHED).astype(object)


def uncertainty_of(draws: Any) -> Any:
    """BALD; or the entropy for a model with a single pass, which cannot disagree with itself."""
    return uncertainty.bald(draws) if len(draws) > 1 else uncertainty.predictive_entropy(draws)


def own_margin(draws: Tensor, codes: Tensor) -> Tensor:
    """The lead of each row's own class. Unlike top-1 minus top-2, it stays low past a boundary."""
    proba, own = draws.mean(0), codes[:, None]
    return proba.gather(1, own)[:, 0] - proba.scatter(1, own, 0).amax(1)


def walk(
    terrain: Terrain, codes: Tensor, settings: WalkSettings, seed: int, keep_paths: bool = False
) -> Trail:
    """Walk every seed until it stops; those that have stopped leave the batch.

    Learning which those are is the one thing in a step that waits for the device.
    """
    generator = torch.Generator().manual_seed(seed)
    # Where the loss is level, any direction is as good as another.
    spare = _noise(terrain.start.shape, terrain.start, generator)
    feet = _Feet(terrain.start, settings.step_size)
    active = torch.arange(len(codes), device=codes.device)
    trail = Trail(terrain.render(terrain.start, active), keep_paths)
    while len(active):
        here = feet.now[active].requires_grad_()
        with torch.set_grad_enabled(terrain.has_gradient):
            rows = terrain.render(here, active)
            draws = terrain.judge(rows, active)
            uncertainties = uncertainty_of(draws)
            reward = _reward(draws, uncertainties, settings)

        margin, n_steps = own_margin(draws.detach(), codes[active]), feet.n_steps[active]
        has_arrived = margin < settings.stop_margin
        is_broken = ~(margin.isfinite() & rows.detach().flatten(1).sum(1).isfinite())
        trail.note(active, n_steps, here, rows, uncertainties, has_arrived, is_broken)

        # A row beyond the boundary often shows the other class, so that step is taken back in part.
        goes_back = (margin < 0) & feet.can_shorten(active)
        has_given_up = (n_steps == settings.max_steps) | feet.swings(active)
        goes_on = ~(has_arrived | is_broken | has_given_up)
        feet.shorten(active, goes_back)
        staying = (goes_on | goes_back).nonzero()[:, 0]
        if len(staying):
            slope = _slope(terrain, here, active, reward, goes_on, settings, generator)
            feet.step(active, goes_on, _unit_descent(slope, spare[active]))
        active = active[staying]
    return trail


class _Feet:
    """Each walk's last three latent points, its number of steps and the length of its stride."""

    def __init__(self, start: Tensor, step_size: float) -> None:
        self.now = start.clone()
        self.last, self.before_last = (torch.full_like(start, torch.inf) for _ in range(2))
        self.n_steps = torch.zeros(len(start), dtype=torch.long, device=start.device)
        self.n_halvings = torch.zeros_like(self.n_steps)
        self.step_size = step_size

    def step(self, seeds: Tensor, which: Tensor, direction: Tensor) -> None:
        """Move those of ``seeds`` that ``which`` marks."""
        now, last, moves = self.now[seeds], self.last[seeds], _per_row(which, direction)
        stride = _per_row(self._stride(seeds), direction)
        self.before_last[seeds] = last.where(moves, self.before_last[seeds])
        self.last[seeds] = now.where(moves, last)
        self.now[seeds] = (now + stride * direction).where(moves, now)
        self.n_steps[seeds] += which

    def can_shorten(self, seeds: Tensor) -> Tensor:
        return (self.n_steps[seeds] > 0) & (self.n_halvings[seeds] < MAX_HALVINGS)

    def shorten(self, seeds: Tensor, which: Tensor) -> None:
        """Halve the step just taken, and all later ones, for those that ``which`` marks."""
        now = self.now[seeds]
        self.now[seeds] = ((now + self.last[seeds]) / 2).where(_per_row(which, now), now)
        self.n_halvings[seeds] += which

    def swings(self, seeds: Tensor) -> Tensor:
        """Back where it was two steps ago, a walk would swing there until the step limit."""
        gap = (self.now[seeds] - self.before_last[seeds]).flatten(1).norm(dim=1)
        return gap < 0.05 * self._stride(seeds)

    def _stride(self, seeds: Tensor) -> Tensor:
        return self.step_size * 0.5 ** self.n_halvings[seeds].to(self.now.dtype)


def _per_row(values: Tensor, rows: Tensor) -> Tensor:
    return values.view(-1, *[1] * (rows.ndim - 1))


def _noise(shape: tuple[int, ...], like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.randn(shape, generator=generator, dtype=like.dtype).to(like.device)


def _slope(
    terrain: Terrain,
    here: Tensor,
    seeds: Tensor,
    reward: Tensor,
    goes_on: Tensor,
    settings: WalkSettings,
    generator: torch.Generator,
) -> Tensor:
    """The gradient of the loss. Without the model's own, only rows that go on are probed for it."""
    distance = settings.distance if callable(settings.distance) else DISTANCES[settings.distance]
    with torch.enable_grad():
        loss = settings.alpha * distance(here, terrain.start[seeds]).sum()
        if terrain.has_gradient:
            loss = loss - reward.sum()
        gradient = torch.autograd.grad(loss, here)[0]
    if not terrain.has_gradient and goes_on.any():
        at, reward = here.detach()[goes_on], reward[goes_on]
        gradient[goes_on] -= _probed_slope(terrain, at, seeds[goes_on], reward, settings, generator)
    return gradient


def _unit_descent(gradient: Tensor, spare: Tensor) -> Tensor:
    """Steps of length one: BALD is so flat around a confident row that plain ones stall."""
    flat = gradient.flatten(1).nan_to_num(0, 0, 0)
    # Dividing by the largest entry first keeps the squares of a tiny gradient from vanishing.
    largest = flat.abs().amax(1, keepdim=True)
    flat = (flat / largest).where(largest > 0, spare.flatten(1))
    return (-flat / flat.norm(dim=1, keepdim=True)).view_as(gradient)


def _reward(draws: Tensor, uncertainties: Tensor, settings: WalkSettings) -> Tensor:
    if not settings.log_uncertainty:
        return uncertainties
    # Below this floor the uncertainty is rounding noise. What the likeliest class leaves to the
    # others is still exact there, and leads the same way. A forest leaves them nothing at all.
    floor = 1e-12 if draws.dtype == torch.float64 else 1e-6
    proba = draws.mean(0)
    left = proba.scatter(1, proba.argmax(1, keepdim=True), 0).sum(1)
    is_below = (left > torch.finfo(left.dtype).tiny) & (left < floor)
    return (uncertainties + floor).log() + (left.where(is_below, floor) / floor).log()


def _probed_slope(
    terrain: Terrain,
    here: Tensor,
    seeds: Tensor,
    reward: Tensor,
    settings: WalkSettings,
    generator: torch.Generator,
) -> Tensor:
    """The reward's gradient, estimated from differences along random directions."""
    directions = _noise((N_PROBES, *here.shape), here, generator)
    probes, probe_seeds = (here + PROBE_SIGMA * directions).flatten(0, 1), seeds.repeat(N_PROBES)
    with torch.no_grad():
        draws = terrain.judge(terrain.render(probes, probe_seeds), probe_seeds)
    gains = _reward(draws, uncertainty_of(draws), settings).view(N_PROBES, -1) - reward
    return torch.einsum("pn,pn...->n...", gains.to(here), directions) / (N_PROBES * PROBE_SIGMA)
