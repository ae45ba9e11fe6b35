import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from ofal_sklearn import (
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
    load,
    save,
)
from ofal_sklearn.runtime import seeded


class Dense(nn.Module):
    def __init__(self, n_outputs=10, ending=nn.Identity):
        super().__init__()
        self.first, self.last = nn.Linear(64, 32), nn.Linear(32, n_outputs)
        self.drop, self.ending = nn.Dropout(0.2), ending()

    def forward(self, x):
        return self.ending(self.last(self.drop(self.first(x).relu())).squeeze(-1))


class Recurrent(Dense):
    def __init__(self):
        super().__init__()
        self.first = nn.LSTM(8, 32, batch_first=True)

    def forward(self, x):
        return self.last(self.drop(self.first(x)[0][:, -1]))


class FlatVAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Linear(64, 16), nn.Linear(8, 64)

    def encode(self, x):
        return self.down(x).chunk(2, dim=1)

    def decode(self, z):
        return self.up(z)


def convolutional():
    return nn.Sequential(nn.Conv2d(1, 6, 3), nn.ReLU(), nn.Flatten(), nn.Linear(216, 10))


def trained(make, X, y, loss=nn.functional.cross_entropy):
    with seeded(0):
        module = make()
        optimizer = torch.optim.Adam(module.parameters(), 0.02)
        for _ in range(60):
            optimizer.zero_grad()
            loss(module(torch.tensor(X).float()), torch.tensor(y)).backward()
            optimizer.step()
    return module


def outputs(module, X):
    return copy.deepcopy(module).eval()(torch.tensor(X).float()).detach()


@pytest.fixture(scope="module")
def scaled(digits):
    """In a scale that none of our encoders would choose."""
    return digits[0][:500] / 8 - 0.7, digits[1][:500]


@pytest.fixture(scope="module")
def dense(scaled):
    return trained(Dense, *scaled)


def few_walks(**settings):
    return OFALAugmenter(**{"vae": False, "n_per_class": 2, "random_state": 0} | settings)


@pytest.mark.parametrize(
    ("make", "takes", "given"),
    [
        (Dense, (64,), (64,)),
        (Dense, (64,), (8, 8)),
        (Recurrent, (8, 8), (8, 8)),
        (convolutional, (1, 8, 8), (64,)),
        (convolutional, (1, 8, 8), (8, 8)),
        (convolutional, (1, 8, 8), (8, 8, 1)),
    ],
)
def test_a_trained_module_is_walked_as_it_is(scaled, make, takes, given):
    X, y = scaled
    module = trained(make, X[:200].reshape(-1, *takes), y[:200])
    weights = copy.deepcopy(module.state_dict())
    augmenter = few_walks(estimator=module, step_size=0.5)
    new = augmenter.fit_transform(X.reshape(-1, *given))
    expected = outputs(module, X.reshape(-1, *takes)).softmax(1)
    found = augmenter.estimator_.predict_proba(X.reshape(-1, *given))
    # A GPU's convolutions and recurrent layers round to ten bits.
    np.testing.assert_allclose(found, expected, atol=0.02 if torch.cuda.is_available() else 1e-4)
    assert new.X.shape == (40, *given)
    assert np.mean(new.y == y[new.seed_index]) > 0.9
    assert (new.uncertainty_after > new.uncertainty_before)[new.is_generated].mean() > 0.9
    assert module.training
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("ending", [nn.Identity, nn.Sigmoid])
def test_a_single_output_is_the_second_of_two_classes(scaled, ending):
    with seeded(0):
        module = Dense(1, ending)
    found = few_walks(estimator=module).fit(scaled[0]).estimator_.predict_proba(scaled[0])
    raw = outputs(module, scaled[0])
    expected = raw if ending is nn.Sigmoid else raw.sigmoid()
    np.testing.assert_allclose(found[:, 1], expected, atol=1e-5)


def test_named_classes_take_the_outputs_in_sorted_order(scaled, dense):
    X, y = scaled
    names = np.array(list("abcdefghij"), dtype=object)[y]
    new = few_walks(estimator=dense).fit_transform(X, np.where(np.arange(500) < 60, names, None))
    assert (new.y == names[new.seed_index]).all()
    with pytest.raises(ValueError, match="10 outputs, and y has the 2 classes"):
        few_walks(estimator=dense).fit(X, np.where(y < 2, names, None))


def test_a_module_at_chance_on_the_labels_is_trained_on_them(scaled, hide):
    X, y = scaled
    with seeded(0):
        augmenter = few_walks(estimator=Dense()).fit(X, hide(y, 200))
    assert augmenter.label_source_ == "y"
    assert augmenter.estimator_.score(X, y) > 0.8


def test_a_stock_torchvision_network_without_dropout(hide):
    from torchvision.models.resnet import BasicBlock, ResNet

    with seeded(0):
        module = ResNet(BasicBlock, [1, 1, 1, 1], num_classes=2)
    X = np.random.default_rng(0).normal(size=(8, 16, 16, 3))
    augmenter = few_walks(estimator=module, stop_margin=0, max_steps=2, step_size=1).fit(X)
    expected = outputs(module, np.moveaxis(X, -1, 1)).softmax(1)
    np.testing.assert_allclose(augmenter.estimator_.predict_proba(X), expected, atol=0.01)
    walks = augmenter.walk(X)
    assert (walks.uncertainty_after > walks.uncertainty_before).mean() > 0.7


def test_own_vae_and_module_together_and_through_a_file(scaled, dense, tmp_path):
    X = pd.DataFrame(scaled[0]).add_prefix("pixel")
    with seeded(0):
        augmenter = few_walks(vae=FlatVAE(), estimator=dense)
    new = augmenter.fit_transform(X)
    assert new.is_generated.sum() >= 16
    assert list(new.X) == list(X)
    assert augmenter.vae_.transform(X).shape == (500, 8)
    save(augmenter, tmp_path / "own.ofal")
    again = load(tmp_path / "own.ofal", vae=FlatVAE(), estimator=Dense())
    pd.testing.assert_frame_equal(again.transform(X).X, new.X)


class KeepsFeatures(Dense):
    def forward(self, x):
        self.features = self.drop(self.first(x).relu())
        return self.last(self.features)


class KeepsDivergence(FlatVAE):
    def encode(self, x):
        mean, log_variance = super().encode(x)
        self.kl = (mean.square() + log_variance.exp() - log_variance - 1).sum()
        return mean, log_variance


@pytest.mark.parametrize("given_as", ["estimator", "module"])
def test_modules_may_keep_tensors_from_their_last_pass(scaled, hide, quick, given_as, tmp_path):
    X, y = scaled
    module, vae = trained(KeepsFeatures, X, y), KeepsDivergence()
    vae.encode(torch.ones(2, 64))
    estimator = module if given_as == "estimator" else MCDropoutClassifier(module)
    model = OFALClassifier(estimator, **quick | {"augmenter": few_walks(vae=vae)})
    expected = model.fit(X, hide(y, 100)).predict_proba(X)
    assert np.mean(expected.argmax(1) == y) > 0.7
    assert model.sample_proba(X[:3]).std(0).any()
    save(model, tmp_path / "model.ofal")
    loaded = load(tmp_path / "model.ofal", vae=vae, **{given_as: module})
    np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    assert module.features.grad_fn
    assert vae.kl.grad_fn


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_scripted_module_is_walked_and_its_copy_trained(scaled, dense):
    scripted = torch.jit.script(copy.deepcopy(dense))
    network = MCDropoutClassifier(scripted, pretrained=True, n_steps=2).fit(*scaled)
    assert not torch.equal(network.net_.module_.module.last.bias, scripted.last.bias)
    assert scripted.last.bias.grad is None
    new = few_walks(estimator=scripted).fit_transform(scaled[0])
    assert new.is_generated.sum() > 10
    assert np.mean(new.y == scaled[1][new.seed_index]) > 0.9


def test_the_classifier_goes_on_from_a_trained_module(digits, scaled, dense, hide, quick):
    X, y = scaled
    X_test, y_test = digits[0][500:] / 8 - 0.7, digits[1][500:]
    with seeded(0):
        quick["augmenter"].set_params(vae=FlatVAE())
    model = OFALClassifier(dense, **quick).fit(X, hide(y, 8))
    before = np.mean(outputs(dense, X_test).argmax(1).numpy() == y_test)
    assert model.classes_.tolist() == list(range(10))
    assert model.score(X_test, y_test) > before - 0.02 > 0.85
    assert len(model.generated_.labels) > 0
    assert model.sample_proba(X[:3]).shape == (20, 3, 10)


@pytest.mark.parametrize("keeps_pool", [True, False])
def test_the_learner_goes_on_from_a_trained_module(scaled, dense, quick, keeps_pool):
    X, y = scaled
    learner = OFALActiveLearner(dense, X_pool=X if keeps_pool else None, **quick)
    if keeps_pool:
        assert learner.score(X, y) > 0.95
        asked = learner.query(n_instances=6)[0]
        learner.label(asked, y[asked])
    else:
        asked = learner.query(X, n_instances=6)[0]
        learner.teach(X[asked], y[asked])
    assert learner.score(X, y) > 0.95
