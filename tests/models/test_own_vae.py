import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from ofal_sklearn import VAE
from ofal_sklearn.runtime import seeded


class Own(nn.Module):
    def __init__(self, encoder, decoder, returns=lambda mean: (mean, 0 * mean - 6)):
        super().__init__()
        self.decoder, self.encoder, self.returns = decoder, encoder, returns

    def encode(self, x):
        return self.returns(self.encoder(x))

    def decode(self, z):
        return self.decoder(z)


def projection(X, gain=1.0, **settings):
    """A trained autoencoder: the ten main components of the flat rows."""
    flat = torch.tensor(X.reshape(len(X), -1), dtype=torch.float32)
    mean = flat.mean(0)
    axes = torch.linalg.svd(flat - mean, full_matrices=False).Vh[:10]
    encoder, decoder = nn.Linear(64, 10), nn.Linear(10, 64)
    encoder.load_state_dict({"weight": gain * axes, "bias": -gain * axes @ mean})
    decoder.load_state_dict({"weight": axes.T / gain, "bias": mean})
    return Own(encoder, decoder, **settings)


def untrained(kind):
    with seeded(0):
        if kind == "convolutional":
            return Own(nn.Conv2d(1, 4, 4, 4), nn.ConvTranspose2d(4, 1, 4, 4), lambda mean: mean)
        ending = nn.Sigmoid() if kind == "sigmoid" else nn.Identity()
        return Own(nn.Linear(64, 10), nn.Sequential(nn.Linear(10, 64), ending))


def unexplained(vae, X):
    return np.mean((vae.inverse_transform(vae.transform(X)) - X) ** 2) / X.var(0).mean()


@pytest.mark.parametrize("shape", [(64,), (8, 8), (4, 8, 2)])
def test_a_trained_vae_is_used_as_it_is(digits, shape):
    X = digits[0][:300].reshape(-1, *shape) - 3
    module = projection(X)
    vae = VAE(module=module).fit(X)
    expected = module.encoder(torch.tensor(X).float().flatten(1))
    assert vae.n_steps_ == 0
    np.testing.assert_allclose(vae.transform(X), expected.detach(), atol=1e-4)
    rebuilt = module.decode(expected).detach().reshape(X.shape)
    np.testing.assert_allclose(vae.inverse_transform(vae.transform(X)), rebuilt, atol=1e-3)


def test_latents_with_no_variance_are_brought_to_unit_scale(digits):
    X = digits[0][:300]
    vae = VAE(module=projection(X, gain=50, returns=lambda mean: mean)).fit(X)
    assert vae.transform(X).std(0).max() == pytest.approx(1, abs=1e-3)
    assert unexplained(vae, X) < 0.3


def test_a_decoder_may_give_logits(digits):
    X = digits[0][:300] / 16
    module = projection(X, returns=lambda mean: torch.distributions.Normal(mean, 0.1))
    module.decoder.weight.data *= 6
    module.decoder.bias.data = 6 * (module.decoder.bias.data - 0.5)
    vae = VAE(module=module).fit(X)
    assert vae.n_steps_ == 0
    assert unexplained(vae, X) < 0.4


@pytest.mark.parametrize("shape", [(64,), (8, 8)])
@pytest.mark.parametrize("kind", ["linear", "sigmoid", "convolutional"])
def test_a_copy_of_an_untrained_vae_is_trained(digits, kind, shape):
    X, module = digits[0][:300].reshape(-1, *shape), untrained(kind)
    weights = copy.deepcopy(module.state_dict())
    vae = VAE(module=module, n_steps=200, learning_rate=0.03, random_state=0).fit(X)
    assert unexplained(vae, X) < 0.75
    assert module.training
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


def test_a_vae_that_rebuilds_nothing_is_named(digits):
    with pytest.warns(UserWarning, match="no better than the mean row"):
        VAE(module=untrained("linear"), n_steps=0).fit(digits[0])


@pytest.mark.parametrize(
    ("module", "X", "message"),
    [
        (nn.Linear(2, 2), np.eye(2), "methods encode and decode"),
        (untrained("linear"), np.eye(5), r"rows of shape \(5,\)"),
        (untrained("linear"), np.full((3, 64), np.nan), "empty cells"),
        (untrained("linear"), pd.DataFrame({"town": list("aba")}), r"not numbers, \['town'\]"),
        (Own(nn.Linear(2, 2), nn.Linear(2, 3)), np.eye(2), r"decode returns \(2, 3\)"),
        (Own(nn.Linear(2, 2), nn.Linear(1, 2)), np.eye(2), "decode cannot take"),
        (Own(nn.Linear(2, 2), nn.Linear(2, 2), lambda z: (z, z, z)), np.eye(2), "Return the mean"),
    ],
)
def test_mistakes_are_named(module, X, message):
    with pytest.raises(ValueError, match=message):
        VAE(module=module).fit(X)
