"""Every path that reaches a GPU: on a simulated one, and with ``pytest --gpu`` on a real one."""

import pickle
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from ofal_sklearn import (
    VAE,
    ImageEmbedder,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
    TextEmbedder,
    load,
    save,
    strategies,
)
from ofal_sklearn.runtime import is_usable, seeded
from tests.encoders.tiny_text_model import save_tiny_text_model
from tests.simulated_gpu import simulated_gpu

# A real GPU rounds the products of convolutions and recurrent layers to ten bits.
CLOSE = {"atol": 0.02}
Y = np.arange(45) % 3


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.LSTM(8, 6, num_layers=2, dropout=0.2, batch_first=True)
        self.last = nn.Sequential(nn.Dropout(0.2), nn.Linear(6, 3))

    def forward(self, x):
        return self.last(self.layers(x.reshape(-1, 8, 8))[0][:, -1])


class RecurrentVAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.GRU(8, 4, batch_first=True), nn.GRU(4, 8, batch_first=True)

    def encode(self, x):
        return self.down(x)[0][:, -1]

    def decode(self, z):
        return self.up(z[:, None].repeat(1, 8, 1))[0]


@pytest.fixture(params=["simulated cuda", "simulated mps", "cuda", "mps"])
def device(request):
    kind = request.param.removeprefix("simulated ")
    if kind != request.param:
        with simulated_gpu(kind):
            yield kind
    elif request.config.getoption("--gpu") and is_usable(kind):
        yield kind
    else:
        pytest.skip(f"needs --gpu and a device of the kind {kind}")


@pytest.fixture
def cuda():
    with simulated_gpu("cuda") as gpu:
        yield gpu


def images(side=8):
    noise = np.random.default_rng(0).integers(100, size=(len(Y), side, side))
    return (noise + 60 * Y[:, None, None]).astype(np.uint8)


def network(device, module=None):
    return MCDropoutClassifier(module, 4, device, random_state=0, n_steps=3)


def place(model):
    return next(model.net_.module_.parameters()).device.type


def walker(vae, estimator, max_steps=3):
    """With a stop margin of zero and short steps, most walks go on to the limit."""
    settings = {"stop_margin": 0.0, "step_size": 1e-3, "max_steps": max_steps, "random_state": 0}
    return OFALAugmenter(vae, estimator, **settings)


def test_the_simulation_refuses_what_a_gpu_refuses(device):
    there, lstm = torch.ones(2, 2, device=device), nn.LSTM(2, 2).to(device).eval()
    with pytest.raises(RuntimeError, match="two devices|same device"):
        there[0] + torch.ones(2)
    with pytest.raises(TypeError):
        (2 * there).numpy()
    if device == "mps":
        with pytest.raises(TypeError, match="float64"):
            there.double()
    else:
        with pytest.raises(RuntimeError, match="training mode"):
            lstm(there)[0].sum().backward()


@pytest.mark.parametrize("kind", ["images", "large images", "table", "texts", "sparse"])
def test_each_kind_of_input_is_fitted_walked_and_queried(kind, device, quick, messy_table, hide):
    X = {
        "images": images(),
        "large images": images(36),
        "table": messy_table[0][: len(Y)],
        "texts": messy_table[0]["note"][: len(Y)],
        "sparse": sp.random(len(Y), 20_000, 0.001, "csr", random_state=0),
    }[kind]
    quick |= {"device": device, "n_rounds": 1, "initial_steps": 3, "round_steps": 2}
    model = OFALClassifier(**quick).fit(X, hide(Y, 12))
    assert place(model.estimator_) == device
    assert np.isfinite(model.predict_proba(X)).all()
    assert len(set(strategies.bald_sampling(model, X, 3))) == 3


def test_a_learner_goes_on_with_a_late_class_and_after_loading(device, quick, tmp_path):
    quick |= {"device": device, "n_rounds": 1, "initial_steps": 3, "round_steps": 2}
    learner = OFALActiveLearner(X_pool=images(), **quick)
    first = np.flatnonzero(Y < 2)[:8]
    learner.label(first, Y[first])
    save(learner, tmp_path / "learner.ofal")
    loaded = load(tmp_path / "learner.ofal")
    expected = learner.predict_proba(images())
    np.testing.assert_allclose(loaded.predict_proba(images()), expected, **CLOSE)
    loaded.label([2, 5], Y[[2, 5]])
    assert loaded.predict_proba(images()).shape == (len(Y), 3)
    assert len(loaded.query(n_instances=3)[0]) == 3


@pytest.mark.parametrize("module", [None, Recurrent])
def test_draws_are_those_of_the_cpu(module, device):
    model = network("cpu", module).fit(images(), Y)
    expected = model.sample_proba(images())
    model.set_params(device=device).follow_settings()
    assert place(model) == device
    np.testing.assert_allclose(model.sample_proba(images()), expected, **CLOSE)


def test_tensors_on_the_device_are_taken_as_rows_and_labels(device):
    X, y = (torch.tensor(one, device=device) for one in (images(), Y))
    model = network(device).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(images()))


@pytest.mark.filterwarnings("ignore:Your VAE rebuilds")
@pytest.mark.parametrize("recurrent", ["classifier", "trained classifier", "vae"])
def test_a_users_recurrent_network_is_walked(recurrent, device):
    X = images() / np.float32(255)
    with seeded(0):
        module, vae = Recurrent().to(device), RecurrentVAE().to(device)
    classifier = network(device, None if recurrent == "vae" else module)
    classifier.set_params(pretrained=recurrent == "trained classifier").fit(X, Y)
    vae = VAE(module=vae if recurrent == "vae" else None, n_steps=2)
    augmenter = walker(vae, classifier).fit(X)
    walks = augmenter.walk(X[:5], return_paths=True)
    assert place(augmenter.vae_) == device
    assert walks.n_steps.max() > 0
    assert not np.array_equal(walks.rows, X[:5])


def test_a_saved_model_loads_where_there_is_no_gpu(tmp_path):
    with simulated_gpu("cuda"):
        model = network("cuda").fit(images(), Y)
        expected, pickled = model.predict_proba(images()), pickle.dumps(model)
        save(model, tmp_path / "model.ofal")
    for loaded in (pickle.loads(pickled), load(tmp_path / "model.ofal")):
        np.testing.assert_allclose(loaded.predict_proba(images()), expected, **CLOSE)


@pytest.mark.parametrize("vae_device", ["cpu", "cuda", None])
@pytest.mark.parametrize("module", [None, Recurrent])
def test_a_step_of_the_walk_only_asks_the_device_who_has_stopped(module, vae_device, cuda):
    X = images()
    classifier = network("cuda", module).fit(X, Y)
    vae = VAE(n_steps=2, device=vae_device).fit(X) if vae_device else False
    crossings = []
    for max_steps in (2, 5):
        augmenter = walker(vae, classifier, max_steps).fit(X)
        cuda.crossings.clear()
        assert augmenter.walk(X[:10]).n_steps.max() == max_steps
        crossings.append(Counter(cuda.crossings))
    assert crossings[1] - crossings[0] == {"nonzero": 3}
    assert not vae or place(vae) == vae_device


def test_a_training_step_never_waits_for_the_device(cuda):
    crossings = []
    for n_steps in (2, 6):
        cuda.crossings.clear()
        network("cuda").set_params(n_steps=n_steps).fit(images(), Y)
        crossings.append(Counter(cuda.crossings))
    assert crossings[0] == crossings[1]


def test_a_model_without_gradients_is_walked_on_the_cpu(cuda):
    X = images().reshape(len(Y), -1) / 255
    vae = VAE(n_steps=2, device="cuda").fit(X)
    crossings = []
    for max_steps in (1, 3):
        augmenter = walker(vae, LogisticRegression().fit(X, Y), max_steps).fit(X)
        cuda.crossings.clear()
        assert augmenter.walk(X[:5]).n_steps.max() == max_steps
        crossings.append(Counter(cuda.crossings))
    assert crossings[0] == crossings[1]


def test_auto_keeps_a_table_off_the_gpu_and_puts_images_on_it(cuda, blobs, quick, hide):
    quick |= {"n_rounds": 1, "initial_steps": 3, "round_steps": 2}
    OFALClassifier(**quick).fit(blobs[0][:60], hide(blobs[1][:60], 12))
    assert cuda.crossings == []
    augmenter = walker(VAE(n_steps=2), network("auto")).fit(images(), Y)
    assert place(augmenter.estimator_) == place(augmenter.vae_) == "cuda"


@pytest.mark.parametrize("kind", ["photos", "texts"])
def test_embedders_give_nearly_the_features_of_the_cpu(kind, device, tmp_path, monkeypatch):
    monkeypatch.setattr("ofal_sklearn.encoders.embedder.MIN_ROWS_FOR_BFLOAT16", 1)
    if kind == "photos":
        embedder, X = ImageEmbedder("test_vit", image_size=32, pretrained=False), images()[:3]
    else:
        embedder, X = TextEmbedder(save_tiny_text_model(tmp_path)), ["my card", "is late " * 20]
    found = embedder.set_params(cache=False, device=device).transform(X)
    exact = embedder.set_params(precision="float32", device="cpu").transform(X)
    assert np.linalg.norm(found - exact) < 0.03 * np.linalg.norm(exact)
