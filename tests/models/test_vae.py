import numpy as np
import pytest

from ofal_sklearn import VAE


@pytest.mark.parametrize("shape", [(64,), (8, 8)])
def test_rebuilds_digits_far_better_than_their_mean(digits, shape):
    X = digits[0].reshape(-1, *shape)
    vae = VAE(n_steps=400, random_state=0).fit(X)
    latents = vae.transform(X)
    rebuilt = vae.inverse_transform(latents)
    assert latents.shape == (len(X), 10)
    assert rebuilt.shape == X.shape
    assert np.mean((rebuilt - X) ** 2) < 0.65 * X.var(0).mean()


def test_large_colour_images_come_back_in_their_own_shape_and_scale():
    X = np.random.default_rng(0).integers(256, size=(8, 50, 70, 3), dtype=np.uint8)
    vae = VAE(2, n_steps=2, random_state=0).fit(X)
    rebuilt = vae.inverse_transform(vae.transform(X))
    assert rebuilt.shape == X.shape
    assert rebuilt.mean() == pytest.approx(X.mean(), abs=5)


def test_a_table_comes_back_in_its_columns(messy_table):
    table, _ = messy_table
    vae = VAE(4, n_steps=20, random_state=0).fit(table)
    rebuilt = vae.inverse_transform(vae.transform(table))
    assert list(rebuilt.columns) == list(table.columns)
    assert set(rebuilt["colour"]) <= {"red", "green", "blue"}


def test_latents_of_another_size_are_refused(digit_models):
    with pytest.raises(ValueError, match="latent_dim=10"):
        digit_models[1].inverse_transform(np.zeros((1, 3)))
