import pytest
import torch
from torch import nn
from torch.nn import functional

from ofal_sklearn.models.draws import DropoutDraws
from ofal_sklearn.models.networks import build_network
from ofal_sklearn.runtime import seeded

SHAPE = (2, 9, 9)


class Residual(nn.Module):
    """No Sequential: functional dropout, BatchNorm after it, a skip and a view."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2)
        self.out = nn.Linear(162, 3)

    def forward(self, x):
        x = x + self.norm(functional.dropout2d(self.conv(x), 0.3, self.training))
        return self.out(functional.dropout(x.view(x.size(0), -1), 0.5, self.training))


class Branching(Residual):
    """Branches on values, which vmap cannot follow."""

    def forward(self, x):
        out = super().forward(x)
        return out if out.isfinite().all() else -out


class RowsSecond(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop, self.out = nn.Dropout(0.5), nn.Linear(81, 3)

    def forward(self, x):
        return self.out(self.drop(x.flatten(2).transpose(0, 1)).sum(0))


class Recurrent(nn.Module):
    def __init__(self, rate_before=0.0):
        super().__init__()
        self.before, self.after = nn.Dropout(rate_before), nn.Dropout()
        self.lstm, self.out = nn.LSTM(9, 5, 2, batch_first=True, dropout=0.5), nn.Linear(5, 3)

    def forward(self, x):
        return self.out(self.after(self.lstm(self.before(x[:, 0]))[0][:, -1]))


class AddsInPlace(Residual):
    """Writes each pass's values into a tensor that the passes share."""

    def forward(self, x):
        total = self.out(x.flatten(1))
        total += super().forward(x)
        return total


class Doubling(torch.autograd.Function):
    forward = backward = staticmethod(lambda _, x: 2 * x)


class OwnFunction(Residual):
    def forward(self, x):
        return super().forward(Doubling.apply(x))


def make(kind):
    makers = {
        "residual": Residual,
        "branching": Branching,
        "rows second": RowsSecond,
        "recurrent": Recurrent,
        "dropout before recurrent": lambda: Recurrent(0.2),
        "adds in place": AddsInPlace,
        "own function": OwnFunction,
        "one dropout": lambda: nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(162, 3)),
        "channels": lambda: nn.Sequential(nn.Dropout2d(), nn.Flatten(), nn.Linear(162, 3)),
        "alpha": lambda: nn.Sequential(nn.Flatten(), nn.AlphaDropout(0.2), nn.Linear(162, 3)),
    }
    with seeded(0):
        return build_network(makers.get(kind, kind), SHAPE, 3).eval(), torch.rand(6, *SHAPE)


ROUTES = {
    "cnn": "folded",
    "paper": "folded",
    "mlp": "folded",
    "one dropout": "folded",
    "channels": "folded",
    "alpha": "batched",
    "residual": "batched",
    "rows second": "batched",
    "recurrent": "batched",
    "branching": "looped",
    "dropout before recurrent": "looped",
    "adds in place": "looped",
    "own function": "looped",
}


@pytest.mark.parametrize(("kind", "route"), ROUTES.items())
def test_every_route_gives_the_values_and_gradients_of_the_plain_loop(kind, route):
    module, rows = make(kind)
    fast = DropoutDraws(module, rows[0], 35, seed=1)
    plain = DropoutDraws(module, rows[0], 35, seed=1, route="looped")
    assert fast.route == route
    results = []
    for draws in (fast, plain):
        inputs = rows.clone().requires_grad_()
        output = draws(inputs)
        results.append((output, *torch.autograd.grad(output.square().mean(), inputs)))
    assert results[0][0].shape == (35, 6, 3)
    assert results[0][0].std(0).min() > 0
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ROUTES)
def test_a_row_is_drawn_the_same_alone_as_in_a_batch(kind):
    module, rows = make(kind)
    draws = DropoutDraws(module, rows[0], 4, seed=1)
    torch.testing.assert_close(draws(rows)[:, 3:4], draws(rows[3:4]))


@pytest.mark.parametrize("kind", ["mlp", "alpha"])
def test_draws_are_distributed_as_torch_dropout_is(kind):
    module, rows = make(kind)
    with torch.no_grad(), seeded(2):
        ours = DropoutDraws(module, rows[0], 600, seed=1)(rows[:1])[:, 0]
        theirs = module.train()(rows[:1].expand(6000, *SHAPE))
    torch.testing.assert_close(ours.std(0), theirs.std(0), rtol=0.15, atol=0)
    assert ((ours.mean(0) - theirs.mean(0)).abs() < 0.2 * theirs.std(0)).all()


@pytest.mark.parametrize("kind", ["cnn", "residual"])
def test_layers_before_the_first_dropout_run_once(kind):
    module, rows = make(kind)
    draws, seen = DropoutDraws(module, rows[0], 20, seed=0), []
    first = next(layer for layer in module.modules() if isinstance(layer, nn.Conv2d))
    first.register_forward_hook(lambda _, inputs, output: seen.append(len(output)))
    draws(rows)
    assert seen == [len(rows)]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("kind", ["recurrent", "dropout before recurrent", "cnn"])
def test_gradients_repeat_and_leave_the_module_in_evaluation_mode(kind, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs --gpu and a GPU")
    module, rows = (part.to(device) for part in make(kind))
    draws = DropoutDraws(module, rows[0], 4, seed=1)
    rows.requires_grad_()
    with seeded(0, device):
        first, second = (torch.autograd.grad(draws(rows).square().sum(), rows)[0] for _ in "12")
    assert first.any()
    assert torch.equal(first, second)
    assert not any(layer.training for layer in module.modules())


def test_batch_norm_learns_nothing_from_draws():
    module, rows = make("residual")
    DropoutDraws(module, rows[0], 5, seed=0)(rows)
    assert not module.training
    assert module.norm.num_batches_tracked == 0


def test_a_module_without_dropout_has_a_single_pass():
    module, rows = nn.Sequential(nn.Dropout(0), nn.Linear(3, 2)).eval(), torch.eye(3)
    torch.testing.assert_close(DropoutDraws(module, rows[0], 5, 0)(rows), module(rows)[None])
