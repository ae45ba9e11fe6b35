import copy
from functools import partial

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback, EarlyStopping, GradientNormClipping, LRScheduler
from torch import nn

from ofal_sklearn import MCDropoutClassifier
from ofal_sklearn.models.fast_step import QuickLayers
from ofal_sklearn.models.training import Source, StepNet, cosine_rates
from ofal_sklearn.runtime import seeded

with seeded(0):
    MODULE = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    ROWS = torch.randn(40, 4)


def train(**settings):
    net = StepNet.around(copy.deepcopy(MODULE), nn.CrossEntropyLoss(), "cpu")
    sources = [Source(ROWS, (ROWS[:, 0] > 0).long(), 8)]
    return net, net.train_steps(sources, cosine_rates(0.05, 35), 0, 0.1, **settings)


def test_the_fast_step_equals_skorchs_with_torchs_adamw():
    (fast, fast_loss), (plain, plain_loss) = train(), train(callbacks=[Callback()])
    assert type(plain.optimizer_) is torch.optim.AdamW
    assert plain.history[:, "train_batch_count"] == [10, 10, 10, 5]
    assert fast_loss == pytest.approx(plain_loss, abs=1e-5)
    torch.testing.assert_close(fast.module_.state_dict(), plain.module_.state_dict())


def test_bfloat16_steps_learn_as_well_also_inside_a_callers_autocast(monkeypatch):
    monkeypatch.setattr("ofal_sklearn.models.training.has_fast_bfloat16", lambda device: True)
    net, loss = train(is_our_cnn=True)
    assert 0 < abs(loss - train()[1]) < 0.01
    assert {weights.dtype for weights in net.module_.parameters()} == {torch.float32}
    with torch.autocast("cpu", enabled=False):
        assert train(is_our_cnn=True)[1] == loss


def test_a_processor_without_bfloat16_keeps_to_float32(monkeypatch):
    monkeypatch.setattr("ofal_sklearn.models.training.has_fast_bfloat16", lambda device: False)
    assert train(is_our_cnn=True)[1] == train()[1]


def test_the_optimizer_takes_the_gradients_that_callbacks_leave():
    net, _ = train(optimizer=torch.optim.SGD, callbacks=[GradientNormClipping(1e-3)])
    moved = (net.module_[0].weight - MODULE[0].weight).norm()
    assert 0 < moved < 1e-3 * cosine_rates(0.05, 35).sum()


def test_a_scheduler_replaces_the_cosine():
    halving = LRScheduler("StepLR", step_size=1, gamma=0.5)
    net, _ = train(optimizer=partial(torch.optim.SGD, momentum=0.5), callbacks=[halving])
    rates = np.array(net.history[:, "event_lr"])
    np.testing.assert_allclose(rates, cosine_rates(0.05, 35).max() * 0.5 ** np.arange(4))


def test_early_stopping_ends_the_run_but_ctrl_c_comes_through():
    class CtrlC(Callback):
        def on_epoch_end(self, net, **_):
            raise KeyboardInterrupt

    impatient = EarlyStopping("train_loss", patience=1, threshold=9, threshold_mode="abs")
    net, loss = train(callbacks=[impatient])
    assert len(net.history) == 2
    assert np.isfinite(loss)
    with pytest.raises(KeyboardInterrupt):
        train(callbacks=[impatient, CtrlC()])
    with pytest.raises(ValueError, match="monitor='train_loss'"):
        train(callbacks=[EarlyStopping()])


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_quick_dropout_drops_independently_at_its_rate(rate):
    with seeded(0), QuickLayers():
        result = nn.Dropout(rate)(torch.ones(20_001, 4))
        assert nn.Dropout(rate).eval()(result) is result
    np.testing.assert_allclose(result.unique(), [0, 1 / (1 - rate)], rtol=1e-4)
    np.testing.assert_allclose((result == 0).float().mean(0), rate, atol=0.012)
    np.testing.assert_allclose(result.T.corrcoef(), np.eye(4), atol=0.03)


def test_flattened_images_get_the_same_gradient_in_their_own_layout():
    images = torch.rand(2, 3, 4, 4).to(memory_format=torch.channels_last).requires_grad_()
    weights, seen = torch.rand(2, 48), []
    doubled = 2 * images
    doubled.grad_fn.register_prehook(seen.extend)
    with QuickLayers(is_our_cnn=True):
        flat = doubled.flatten(1)
    (flat * weights).sum().backward()
    assert seen[0].is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(images.grad, 2 * weights.view(2, 3, 4, 4))


def test_a_users_module_may_flatten_what_gets_no_gradient():
    class Pooling(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.Conv2d(1, 4, 3)
            self.last = nn.Sequential(nn.Dropout(0.1), nn.Linear(4, 2))

        def forward(self, x):
            _, mean = (
                one.flatten(1) for one in torch.std_mean(self.first(x), (2, 3), keepdim=True)
            )
            return self.last(mean)

    y = np.arange(40) % 2
    X = np.random.default_rng(0).random((40, 8, 8)) + 3 * y[:, None, None]
    model = MCDropoutClassifier(Pooling, n_steps=100, learning_rate=0.03, random_state=0)
    assert model.fit(X, y).score(X, y) == 1
