"""A user's torch VAE, behind the methods of our own."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from ofal_sklearn.models.autoencoder import draw_latents
from ofal_sklearn.models.own_module import LinearEncoder, Units, working_copy

# A module that explains less of the rows' variance than this is taken to be untrained.
MIN_EXPLAINED = 0.05
# The noise that a module with no variance of its own is trained under: a deviation of 0.14.
FIXED_LOG_VARIANCE = -4.0


def is_torch_vae(value: Any) -> bool:
    """Whether ``value`` is a torch module with ``encode`` and ``decode``."""
    methods = (getattr(value, name, None) for name in ("encode", "decode"))
    return isinstance(value, nn.Module) and all(map(callable, methods))


class OwnAutoencoder(nn.Module):
    """A copy of the user's VAE that takes and gives encoded rows, with flat latents."""

    def __init__(self, module: nn.Module, encoding: LinearEncoder) -> None:
        super().__init__()
        copied: Any = working_copy(module)
        self.units, self.module = Units(encoding), copied
        self.gives_logits, self.latent_scale = False, 1.0
        mean, log_variance = _posterior(self.units.probe(self.module, self.module.encode, "vae"))
        self.latent_shape, self.has_variance = tuple(mean.shape[1:]), log_variance is not None
        self.latent_dim = math.prod(self.latent_shape)
        try:
            rebuilt = self.module.decode(mean)
        except RuntimeError as error:
            raise ValueError(f"vae.decode cannot take the mean from vae.encode: {error}") from error
        if not isinstance(rebuilt, Tensor) or rebuilt.numel() != 2 * encoding.width:
            found = tuple(rebuilt.shape) if isinstance(rebuilt, Tensor) else type(rebuilt).__name__
            raise ValueError(
                f"vae.decode returns {found} for 2 rows of shape {self.units.shape}. Return a "
                "tensor of the rows."
            )

    @torch.no_grad()
    def adapt_to(self, sample: Tensor) -> bool:
        """Learn from encoded rows how to read the module, and tell whether it rebuilds them."""
        # In the user's scale, which is where its training has made the errors small.
        latents, rows = self.encode(sample), self.units(sample)
        errors = {}
        # A decoder that was trained on cross-entropy may leave out its sigmoid.
        for gives_logits in (False, True):
            self.gives_logits = gives_logits
            errors[gives_logits] = float((self.units(self.decode(latents)) - rows).square().mean())
        spread = float(rows.var(0, correction=0).mean())
        is_trained = min(errors.values()) < (1 - MIN_EXPLAINED) * spread
        self.gives_logits = is_trained and errors[True] < errors[False]
        if is_trained and not self.has_variance:
            # No prior has kept these latents at the unit scale that a walk's steps assume.
            self.latent_scale = float(latents.std(0, correction=0).max()) or 1.0
        return is_trained

    @torch.no_grad()
    def scale_for_training(self, encoded: Tensor) -> None:
        """Give an untrained module rows that it can learn: from 0 to 1 if that is all it gives."""
        latents = 3 * torch.randn(8, *self.latent_shape, dtype=torch.float32)
        outputs = self.module.decode(latents)
        self.units.set_scale(1.0, 0.0)
        if encoded.ndim == 2 and outputs.min() >= 0 and outputs.max() <= 1:
            low, high = encoded.aminmax(dim=0)
            span = torch.where(high > low, high - low, 1)
            self.units.set_scale(1 / span, -low / span)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean, log_variance = _posterior(self.module.encode(self.units(rows)))
        if log_variance is None:
            log_variance = torch.full_like(mean, FIXED_LOG_VARIANCE)
        drawn, log_variance = draw_latents(mean, log_variance)
        return self.decode(drawn.flatten(1)), mean, log_variance

    def encode(self, rows: Tensor) -> Tensor:
        """The mean of each row's posterior."""
        return _posterior(self.module.encode(self.units(rows)))[0].flatten(1) / self.latent_scale

    def decode(self, latents: Tensor) -> Tensor:
        """Encoded rows."""
        rows = self.module.decode((latents * self.latent_scale).reshape(-1, *self.latent_shape))
        return self.units.inverse(rows.sigmoid() if self.gives_logits else rows)


def _posterior(output: Any) -> tuple[Tensor, Tensor | None]:
    if isinstance(output, Tensor):
        return output, None
    if isinstance(output, Distribution):
        return output.mean, output.variance.log()
    is_pair = isinstance(output, tuple | list) and len(output) == 2
    if is_pair and all(isinstance(part, Tensor) for part in output):
        return output[0], output[1]
    raise ValueError(
        f"vae.encode returns a {type(output).__name__} that is not understood. Return the mean, or "
        "the mean and the log-variance."
    )
