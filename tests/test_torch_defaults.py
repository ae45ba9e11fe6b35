"""Settings of the user's own torch code change nothing here."""

import numpy as np
import pytest
import torch

from ofal_sklearn import VAE, MCDropoutClassifier, OFALActiveLearner, OFALAugmenter, load, save


@pytest.fixture
def float64_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("float64_default")
@pytest.mark.parametrize("kind", ["table", "images", "texts"])
def test_a_float64_default(quick, digits, messy_table, kind):
    X, y = {
        "table": (messy_table[0][["size", "colour"]][:90], messy_table[1]),
        "images": (digits[0][:90].reshape(-1, 8, 8), digits[1]),
        "texts": (messy_table[0]["note"].tolist()[:90], messy_table[1]),
    }[kind]
    learner = OFALActiveLearner(X_pool=X, **quick | {"n_rounds": 1, "rounds_per_update": 1})
    learner.label(np.arange(30), y[:30])
    assert learner.score(X, y[:90]) > 0.6
    assert learner.query(n_instances=2)[0].min() >= 30
    assert learner.estimator.sample_proba(X).shape[1] == len(learner.embed(X)) == 90
    assert len(learner.synthesize(2)) == 2
    assert torch.get_default_dtype() == torch.float64


@pytest.mark.parametrize("block", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("shape", [(64,), (8, 8)])
def test_a_block_without_gradients(quick, digits, block, shape, tmp_path):
    X, y = digits[0][:90].reshape(-1, *shape), digits[1][:90]

    def results():
        learner = OFALActiveLearner(X_pool=X, **quick | {"n_rounds": 1, "rounds_per_update": 1})
        learner.label(np.arange(30), y[:30])
        save(learner, tmp_path / "learner.ofal")
        learner = load(tmp_path / "learner.ofal").label(np.arange(30, 40), y[30:40])
        network = MCDropoutClassifier(n_steps=5, random_state=0).fit(X, y).partial_fit(X, y)
        augmenter = OFALAugmenter(VAE(3, n_steps=5), network, random_state=0).fit(X)
        return learner.predict_proba(X), learner.synthesize(2), augmenter.walk(X[:3]).rows

    with block():
        inside = results()
    for found, expected in zip(inside, results(), strict=True):
        np.testing.assert_array_equal(found, expected)
