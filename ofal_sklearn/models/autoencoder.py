"""The VAE's network and loss."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# The hidden layers are four times as wide as a row, within these bounds.
HIDDEN = (96, 256)
# Larger images are modelled at this size: a walk needs their layout, and the seed has the detail.
MAX_SIDE = 32
# The decoder's noise, as a share of a table's variance. More of it leaves the latents unused.
TABLE_NOISE = 0.1


class Autoencoder(nn.Module):
    """A dense VAE over encoded rows: Bernoulli for images, Gaussian for tables."""

    def __init__(self, shape: tuple[int, ...], latent_dim: int) -> None:
        super().__init__()
        self.shape, self.is_image = shape, len(shape) == 3
        shrink = min(1, MAX_SIDE / max(shape[1:], default=1))
        self.inner_shape = (shape[0], *(max(1, round(side * shrink)) for side in shape[1:]))
        width = math.prod(self.inner_shape)
        hidden = int(np.clip(4 * width, *HIDDEN))
        self.encoder = _dense(width, hidden, 2 * latent_dim)
        self.decoder = _dense(latent_dim, hidden, width)

    @property
    def latent_dim(self) -> int:
        return int(self.decoder[0].in_features)  # type: ignore[arg-type]

    def start_from(self, flat_rows: Tensor) -> None:
        """Let the untrained decoder give the mean row, which saves the first hundred steps."""
        mean = flat_rows.mean(0)
        self.decoder[-1].bias.data = mean.logit(1e-3) if self.is_image else mean

    def flatten(self, rows: Tensor) -> Tensor:
        """Encoded rows as the vectors that the dense layers work on."""
        if self.inner_shape != self.shape:
            # Apple's GPU pools only by a whole factor.
            size = self.inner_shape[1], self.inner_shape[2]
            rows = functional.adaptive_avg_pool2d(rows.cpu(), size).to(rows.device)
        return rows.flatten(1).clamp(0, 1) if self.is_image else rows

    def forward(self, flat_rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean, log_variance = self.encoder(flat_rows).chunk(2, dim=1)
        drawn, log_variance = draw_latents(mean, log_variance)
        return self.decoder(drawn), mean, log_variance

    def encode(self, rows: Tensor) -> Tensor:
        """The mean of each row's posterior."""
        return self.encoder(self.flatten(rows)).chunk(2, dim=1)[0]

    def decode(self, latents: Tensor) -> Tensor:
        """Encoded rows of the original shape."""
        rows = self.decoder(latents)
        if not self.is_image:
            return rows
        images = rows.sigmoid().view(-1, *self.inner_shape)
        if self.inner_shape == self.shape:
            return images
        return functional.interpolate(images, self.shape[1:], mode="bilinear")


def draw_latents(mean: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
    """A point of each row's posterior, and the log-variance within bounds that keep it finite."""
    log_variance = log_variance.clamp(-15, 5)
    return mean + torch.randn_like(mean) * (log_variance / 2).exp(), log_variance


class NegativeELBO(nn.Module):
    """Reconstruction error plus the posterior's distance from the prior, a row."""

    def __init__(self, is_image: bool, variance: float) -> None:
        super().__init__()
        self.is_image, self.variance = is_image, variance

    def forward(self, output: tuple[Tensor, Tensor, Tensor], rows: Tensor) -> Tensor:
        decoded, mean, log_variance = output
        if self.is_image:
            error = functional.binary_cross_entropy_with_logits(decoded, rows, reduction="sum")
        else:
            error = (decoded - rows).square().sum() / (2 * TABLE_NOISE * self.variance)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return (error + divergence) / len(rows)


def _dense(n_inputs: int, hidden: int, n_outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(n_inputs, hidden),
        nn.ReLU(),
        nn.Linear(hidden, hidden),
        nn.ReLU(),
        nn.Linear(hidden, n_outputs),
    )
