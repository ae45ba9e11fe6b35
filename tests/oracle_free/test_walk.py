import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ofal_sklearn import VAE, MCDropoutClassifier, OFALAugmenter, uncertainty
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.oracle_free.walk import WalkSettings, own_margin, walk


class Line:
    """A logistic model on a line with its boundary at zero, where walks can be worked by hand."""

    has_gradient = True

    def __init__(self, *starts):
        self.start = torch.tensor(starts)[:, None]

    def render(self, latents, seeds):
        return latents * 1

    def judge(self, rows, seeds):
        return torch.cat([rows, 0 * rows], dim=1).softmax(1)[None]


def walk_line(line, **changes):
    settings = {"alpha": 0, "stop_margin": 0.4, "step_size": 0.5, "max_steps": 6}
    settings |= {"distance": "mse", "decoding": "plain", "log_uncertainty": False} | changes
    return walk(line, torch.zeros(len(line.start), dtype=int), WalkSettings(**settings), seed=0)


@pytest.mark.parametrize("has_gradient", [True, False])
def test_each_seed_stops_on_its_own(has_gradient):
    # The margin, tanh(x / 2), is below 0.4 from x = 0.85 down.
    line = Line(0.5, 1.2, 2.7, 9.0, np.nan)
    line.has_gradient = has_gradient
    trail = walk_line(line)
    assert trail.n_steps.tolist() == [0, 1, 4, 6, 0]
    assert trail.outcome.tolist() == [
        "zero steps",
        "reached",
        "reached",
        "step limit",
        "not finite",
    ]
    np.testing.assert_allclose(trail.rows[:4, 0], [0.5, 0.7, 0.7, 6.0], atol=1e-5)


@pytest.mark.parametrize(("step_size", "end"), [(5.0, 0.75), (3.0, 0.5), (80.0, -8.0)])
def test_a_step_across_the_boundary_is_halved_three_times_at_most(step_size, end):
    trail = walk_line(Line(2.0), step_size=step_size)
    assert (trail.outcome[0], trail.n_steps[0], trail.rows.item()) == ("reached", 1, end)


@pytest.mark.parametrize("distance", ["mse", "euclidean", lambda z, z0: (z - z0).abs().sum(1)])
def test_a_strong_pull_keeps_the_walk_home(distance):
    trail = walk_line(Line(2.7), alpha=10, distance=distance)
    assert trail.outcome[0] == "step limit"
    assert trail.rows.item() > 2


def test_the_logarithm_gets_a_very_sure_seed_moving():
    settings = {"alpha": 0.005, "max_steps": 40}
    assert walk_line(Line(12.0), **settings).outcome[0] == "step limit"
    assert walk_line(Line(12.0), log_uncertainty=True, **settings).outcome[0] == "reached"


def test_margin_is_against_the_own_label():
    assert own_margin(torch.tensor([[[0.1, 0.9]]]), torch.tensor([0])).item() == pytest.approx(-0.8)


@pytest.fixture
def fitted(digits, digit_models):
    classifier, vae = digit_models
    settings = {"vae": vae, "estimator": classifier, "random_state": 0}
    return lambda **changes: OFALAugmenter(**settings | changes).fit(digits[0])


def test_a_batch_walks_as_its_seeds_do_alone(digits, fitted):
    seeds, augmenter = digits[0][:4], fitted()
    together = augmenter.walk(seeds, return_paths=True).latent_paths
    for seed, path in zip(seeds, together, strict=True):
        alone = augmenter.walk(seed[None], return_paths=True).latent_paths[0]
        # Rounding to whole numbers can blow up a last-digit difference late in a walk.
        np.testing.assert_allclose(alone[:3], path[:3], atol=1e-3)


def test_paths_run_from_the_seed_to_the_result(digits, fitted):
    seeds, augmenter = digits[0][:5], fitted()
    walks = augmenter.walk(seeds, return_paths=True)
    for number, (rows, latents) in enumerate(zip(walks.row_paths, walks.latent_paths, strict=True)):
        assert len(rows) == len(latents) == walks.n_steps[number] + 1
        np.testing.assert_array_equal(rows[[0, -1]], [seeds[number], walks.rows[number]])
        lengths = np.linalg.norm(np.diff(latents, axis=0), axis=1)
        assert set(np.round(0.3 / lengths, 2)) <= {1, 2, 4, 8}


def test_plain_decoding_starts_from_the_reconstruction(digits, fitted):
    augmenter, seed = fitted(decoding="plain"), digits[0][:1]
    start = augmenter.walk(seed, return_paths=True).row_paths[0][:1]
    rebuilt = augmenter.vae_.inverse_transform(augmenter.vae_.transform(seed))
    assert not np.array_equal(start, seed)
    assert np.abs(start - rebuilt.clip(0, 16)).mean() < np.abs(start - seed).mean()


@pytest.mark.parametrize(
    "make",
    [
        lambda: RandomForestClassifier(30, random_state=0),
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_models_without_a_gradient_are_walked_to_their_boundary(digits, fitted, make):
    X, y = digits
    model = make().fit(X[:600], y[:600])
    walks = fitted(estimator=model).walk(X[:30])
    reached = walks.outcome == "reached"
    assert reached.sum() >= 24
    assert (walks.uncertainty_after > walks.uncertainty_before)[reached].mean() > 0.9


def test_without_a_vae_the_rows_themselves_move(digits, fitted):
    augmenter = fitted(vae=False)
    walks = augmenter.walk(digits[0][:10])
    assert augmenter.vae_ is None
    assert np.median(uncertainty.margin(augmenter.estimator_.sample_proba(walks.rows))) < 0.4


def test_a_seed_too_sure_for_its_uncertainty_to_be_measured_still_moves():
    trail = walk_line(Line(70.0), log_uncertainty=True, alpha=0.001, step_size=3, max_steps=30)
    assert trail.outcome[0] == "reached"


@pytest.mark.parametrize("kind", ["messy", "whole numbers", "pixels", "fractions"])
def test_rounding_on_tensors_equals_decoding_and_encoding(kind, digits, blobs, messy_table):
    rows = {
        "messy": messy_table[0],
        "whole numbers": digits[0][:240],
        "pixels": digits[0][:240].reshape(-1, 8, 8).astype(np.uint8),
        "fractions": blobs[0][:240],
    }[kind]
    encoder, numbers = fit_encoder(rows), torch.arange(239, 0, -2)
    encoded = encoder.encode(rows)
    noise = torch.randn(encoded.shape, generator=torch.Generator().manual_seed(0))
    moved = (encoded + 0.5 * noise).clamp(*encoder.bounds(encoded))[numbers]
    expected = Encoder.rounder(encoder, rows, encoded)(moved, numbers)
    found = encoder.rounder(rows, encoded)(moved, numbers)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("container", [list, pd.Series, pd.DataFrame])
def test_a_walked_text_is_shown_as_the_nearest_real_one(messy_table, container):
    texts, y = messy_table[0]["note"].tolist(), messy_table[1]
    augmenter = OFALAugmenter(VAE(3, n_steps=60), n_per_class=10, random_state=0)
    new = augmenter.fit_transform(container(texts), np.where(np.arange(240) < 40, y, None))
    seeds, made = np.ravel(new.X).reshape(2, 20)
    assert set(made) <= set(texts)
    assert (made != seeds).all()
    assert np.mean([y[texts.index(text)] for text in made] == new.y[20:]) > 0.9
    draws = augmenter.estimator_.sample_proba(new.X)
    np.testing.assert_allclose(new.uncertainty_after, uncertainty.bald(draws), atol=1e-4)


@pytest.mark.parametrize("shape", [(64,), (8, 8)])
def test_a_float64_default_changes_nothing(digits, hide, shape):
    X, y = digits[0][:100].reshape(-1, *shape), hide(digits[1][:100], 50)
    augmenter = OFALAugmenter(
        VAE(3, n_steps=5), MCDropoutClassifier(n_steps=20), keep_unfinished=True, random_state=0
    ).set_params(n_per_class=1, max_steps=3)
    expected = augmenter.fit_transform(X, y).X
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_array_equal(augmenter.fit_transform(X, y).X, expected)
    finally:
        torch.set_default_dtype(torch.float32)
