"""A variational autoencoder as a scikit-learn transformer."""

import warnings
from typing import Any, cast

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ofal_sklearn.data.checks import check_count, check_range
from ofal_sklearn.data.inputs import RowsEstimator
from ofal_sklearn.data.rows import Rows, as_rows, map_chunks, sample_rows
from ofal_sklearn.data.transaction import all_or_nothing
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.models.autoencoder import Autoencoder, NegativeELBO
from ofal_sklearn.models.own_module import LinearEncoder, linear_encoder
from ofal_sklearn.models.own_vae import OwnAutoencoder, is_torch_vae
from ofal_sklearn.models.training import Source, StepNet, cosine_rates
from ofal_sklearn.runtime import choose_device, draw_seed, in_float32, seeded

MAX_TRAINING_ROWS = 40_000
CHECKED_ROWS = 500


class VAE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RowsEstimator):
    """A dense variational autoencoder for images and tables. It needs no labels.

    Parameters
    ----------
    latent_dim : int, default=10
    module : torch.nn.Module, optional
        Your own VAE in place of the dense one, with its own latent size. It needs ``encode``, which
        returns the mean, or the mean and the log-variance, and ``decode``. A copy is used as it is
        if it rebuilds the rows of ``X`` in their own scale, and is trained if it does not.
    n_steps : int or "auto", default="auto"
        Training steps. "auto" grows with the number of rows, from 200 to 2,500. With 0, your
        ``module`` is never trained.
    batch_size : int, default=128
    learning_rate : float, default=3e-3
    device : str, default="auto"
        A torch device. "auto" is CUDA when there is one and the rows are wide enough to gain by it.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    net_ : skorch.NeuralNet
    encoding_ : Encoder
        Turns rows into the tensors that the network takes.
    reconstruction_error_ : float
        Mean squared error on training rows, in encoded units.
    n_steps_ : int
        The steps that were taken: 0 if your ``module`` came trained.
    """

    def __init__(
        self,
        latent_dim: int = 10,
        *,
        module: Any = None,
        n_steps: int | str = "auto",
        batch_size: int = 128,
        learning_rate: float = 3e-3,
        device: str = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.latent_dim = latent_dim
        self.module = module
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> "VAE":
        """Train on a sample of at most 40,000 rows of ``X``. ``y`` is ignored."""
        return self.fit_with(None, X)

    @all_or_nothing
    @torch.inference_mode(False)
    def fit_with(self, encoding: Encoder | None, X: Any) -> "VAE":
        """Train on rows as a classifier's ``encoding`` sees them, so that gradients can cross."""
        check_count("latent_dim", self.latent_dim)
        check_count("n_steps", self.n_steps, 1 if self.module is None else 0, auto=True)
        check_count("batch_size", self.batch_size)
        check_range("learning_rate", self.learning_rate, 0, np.inf)
        if self.module is not None and not is_torch_vae(self.module):
            raise ValueError(
                f"module={type(self.module).__name__} is not a VAE. Pass a torch.nn.Module with "
                "the methods encode and decode."
            )
        rows = self._read(X, reset=True)
        seed = draw_seed(self.random_state)
        if self.module is None:
            self.encoding_ = encoding or fit_encoder(rows)
        else:
            self.encoding_ = linear_encoder(rows, encoding)
        rng = np.random.default_rng(seed)
        sample = sample_rows(rows, MAX_TRAINING_ROWS, rng, self.encoding_.width)
        encoded = self.encoding_.encode(sample)
        checked = encoded[:: 1 + len(encoded) // CHECKED_ROWS]
        auto_steps = int(np.clip(20 * len(encoded) // self.batch_size, 200, 2_500))
        with seeded(seed), in_float32():
            module, inputs, came_trained = self._build(encoded, checked)
        n_steps = auto_steps if self.n_steps == "auto" else int(self.n_steps)
        self.n_steps_ = 0 if came_trained else n_steps
        variance = float(inputs.var(0, correction=0).mean()) or 1.0
        criterion = NegativeELBO(self.module is None and len(self.encoding_.shape) == 3, variance)
        self.net_ = StepNet.around(module, criterion, choose_device(self.device, module))
        if self.n_steps_:
            self._train(inputs, seed)
        module.requires_grad_(False)
        self.reconstruction_error_ = self._error(checked)
        if self.module is not None and not (came_trained or self.reconstruction_error_ < variance):
            warnings.warn(
                "Your VAE rebuilds X no better than the mean row does, so walks in it mean little. "
                "Pass X in the scale that it was trained on, or let it train for more n_steps.",
                stacklevel=2,
            )
        return self

    def _build(self, encoded: Tensor, checked: Tensor) -> tuple[nn.Module, Tensor, bool]:
        """The network, the rows as it is trained on them, and whether it is trained already."""
        if self.module is None:
            dense = Autoencoder(self.encoding_.shape, self.latent_dim)
            flat = dense.flatten(encoded)
            dense.start_from(flat)
            return dense, flat, False
        own = OwnAutoencoder(self.module, cast(LinearEncoder, self.encoding_))
        is_trained = own.adapt_to(checked)
        if not is_trained and self.n_steps != 0:
            own.scale_for_training(encoded)
        return own, encoded, is_trained

    def _train(self, inputs: Tensor, seed: int) -> None:
        loss = self.net_.train_steps(
            [Source(inputs, inputs, min(self.batch_size, max(32, len(inputs))))],
            cosine_rates(self.learning_rate, self.n_steps_),
            seed,
            progress="VAE" if self.verbose else None,
        )
        if not np.isfinite(loss):
            raise ValueError(f"The VAE diverged at learning_rate={self.learning_rate}. Lower it.")

    def transform(self, X: Any) -> np.ndarray:
        """The latent mean of each row, of shape ``(n_rows, latent_dim)``."""
        check_is_fitted(self)

        def latents(rows: Rows) -> np.ndarray:
            encoded = self.encoding_.encode(rows).to(self.net_.device)
            return self.net_.module_.encode(encoded).numpy(force=True)

        return map_chunks(latents, self._read(X), self.encoding_.width)

    def inverse_transform(self, X: Any) -> Any:
        """Rows in the shape, scale and columns of the training data, from their latents."""
        check_is_fitted(self)
        latents = check_array(as_rows(X), dtype=np.float32)
        if latents.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {latents.shape[1]} columns, but latent_dim={self._n_features_out}. "
                "Pass points of the latent space, as transform returns them."
            )
        decoded = self.net_.module_.decode(torch.tensor(latents, device=self.net_.device))
        return self.encoding_.decode(decoded)

    def check_fits(self, rows: Rows) -> None:
        """Refuse rows so unlike the training rows that a walk from them would mean nothing."""
        remedy = "Fit it on this data, or pass an unfitted VAE."
        sample = sample_rows(rows, CHECKED_ROWS, np.random.default_rng(0), self.encoding_.width)
        try:
            encoded = self.encoding_.encode(self._read(sample))
        except ValueError as error:
            raise ValueError(f"vae was fitted on other data: {error} {remedy}") from error
        error_here, spread = self._error(encoded), float(encoded.var(0, correction=0).mean())
        if len(encoded) >= 20 and error_here > max(spread, 5 * self.reconstruction_error_):
            raise ValueError(
                f"vae was fitted on other data, or on another scale: it rebuilds X with an error "
                f"of {error_here:.3g}, against {self.reconstruction_error_:.3g} before. {remedy}"
            )

    def _error(self, encoded: Tensor) -> float:
        module, encoded = self.net_.module_, encoded.to(self.net_.device)
        return float((module.decode(module.encode(encoded)) - encoded).square().mean())

    @property
    def _n_features_out(self) -> int:
        return int(self.net_.module_.latent_dim)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
