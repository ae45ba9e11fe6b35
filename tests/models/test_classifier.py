import copy
import pickle

import numpy as np
import pytest
import skorch
import torch
from skorch.callbacks import EpochTimer, Freezer
from torch import nn

from ofal_sklearn import MCDropoutClassifier
from ofal_sklearn.runtime import seeded


def small(module=None, **settings):
    return MCDropoutClassifier(module, **{"n_steps": 40, "random_state": 0} | settings)


def own_module(n_outputs=3, *ending):
    with seeded(0):
        layers = nn.Linear(4, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, n_outputs)
    return nn.Sequential(*layers, *ending)


def test_learns_digits_and_draws_around_its_prediction(digits, digit_models):
    (X, y), (model, _) = digits, digit_models
    draws = model.sample_proba(X[150:])
    assert isinstance(model.net_, skorch.NeuralNet)
    assert model.score(X[150:], y[150:]) > 0.87
    assert draws.shape == (20, len(X) - 150, 10)
    assert np.mean(draws.mean(0).argmax(1) == model.predict(X[150:])) > 0.97


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (None, (8, 8)),
        (None, (3, 9, 17)),
        (None, (40, 33, 3)),
        ("paper", (1, 8, 8)),
        ("mlp", (8, 8)),
    ],
)
def test_any_image_size_and_layout(module, shape):
    y = np.arange(16) % 2
    X = np.random.default_rng(0).integers(100, size=(16, *shape), dtype=np.uint8)
    X[y == 1] += 150
    assert small(module, n_steps=30).fit(X, y).score(X, y) == 1


def test_channels_first_and_last_give_the_same_model():
    X, y = np.random.default_rng(0).random((12, 3, 8, 10)), np.arange(12) % 2
    last = np.moveaxis(X, 1, -1)
    expected = small(n_steps=3).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        small(n_steps=3).fit(last, y).predict_proba(last), expected, atol=1e-6
    )


@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_module_may_end_in_a_softmax(blobs, ending):
    expected = small(own_module()).fit(*blobs).sample_proba(blobs[0])
    found = small(own_module(3, ending)).fit(*blobs).sample_proba(blobs[0])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_refitting_a_module_instance_equals_a_fresh_fit(blobs):
    X, y = blobs
    module = own_module()
    weights = copy.deepcopy(module.state_dict())
    refitted = small(module).fit(X, (y + 1) % 3).fit(X, y)
    np.testing.assert_array_equal(
        refitted.predict_proba(X), small(module).fit(X, y).predict_proba(X)
    )
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


def test_a_module_without_dropout_predicts_but_cannot_be_drawn(blobs):
    model = small(lambda: nn.Linear(4, 3), learning_rate=0.1).fit(*blobs)
    assert model.score(*blobs) > 0.9
    with pytest.raises(ValueError, match="has no dropout"):
        model.sample_proba(blobs[0])


@pytest.mark.parametrize("module", [None, own_module(3), own_module(7)])
def test_one_row_of_a_new_class_is_learnt_and_no_class_forgotten(blobs, module):
    X, y = blobs
    model = small(module, n_steps=150, learning_rate=0.01).fit(X[y != 1], y[y != 1])
    model.partial_fit(X[1:2], y[1:2])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(X).shape == (300, 3)
    assert model.predict(X[1:2]) == 1
    assert model.score(X[y != 1], y[y != 1]) > 0.9


def test_a_new_class_after_two_rows_leaves_them_known(blobs):
    X, y = blobs
    model = small(n_steps=60).fit(X[[0, 2]], y[[0, 2]]).partial_fit(X[[1]], y[[1]])
    assert model.predict_proba(X[:3]).diagonal().min() > 0.9


def test_a_class_too_many_for_the_module_changes_nothing(blobs):
    X, y = blobs
    model = small(own_module()).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="3 outputs, but there are now 4 classes"):
        model.partial_fit(X[:1], [5])
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_minus_one_is_a_class(blobs):
    assert small().fit(blobs[0], np.where(blobs[1], 1, -1)).classes_.tolist() == [-1, 1]


def test_training_goes_on_the_same_after_pickling(blobs):
    X, y = blobs
    model = small().fit(X[:30], y[:30])
    loaded = pickle.loads(pickle.dumps(model))
    for one in (model, loaded):
        one.partial_fit(X[30:], y[30:])
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_callbacks_and_the_optimizer_reach_the_net(blobs):
    module = own_module()
    model = small(module, callbacks=[Freezer("0.*")], optimizer=torch.optim.RMSprop).fit(*blobs)
    first, *_, last = model.net_.module_.cpu()
    assert isinstance(model.net_.optimizer_, torch.optim.RMSprop)
    assert model.net_.history[-1, "train_loss"] < model.net_.history[0, "train_loss"]
    assert torch.equal(first.weight, module[0].weight)
    assert not torch.equal(last.weight, module[-1].weight)


def test_ctrl_c_is_not_swallowed(blobs):
    def interrupt(rows):
        raise KeyboardInterrupt

    model = small(perturbation=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*blobs)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"module": "resnet"}, "module='resnet'.*'paper'"),
        ({"module": "paper"}, "needs images"),
        ({"module": own_module(2)}, "3 classes"),
        ({"module": lambda: nn.Linear(9, 3)}, r"rows of shape \(4,\)"),
        ({"pretrained": True}, "needs your own"),
        ({"optimizer": "sgd"}, "Pass a class"),
        ({"callbacks": EpochTimer()}, "Pass a list"),
        ({"n_passes": 0}, "n_passes=0"),
        ({"device": "abacus"}, "device='abacus'"),
        ({"perturbation": lambda rows: rows * np.nan}, "diverged"),
    ],
)
def test_wrong_settings_are_named(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(*blobs)


def test_folding_batch_norm_changes_no_prediction(digits):
    X, y = digits[0][:60].reshape(-1, 8, 8), digits[1][:60]
    # A GPU's convolutions round their weights to ten bits, and so differently once folded.
    model = small(n_steps=10, device="cpu").fit(X, y)
    expected = model.net_.module_(model.encoding_.encode(X)).softmax(1).detach()
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
