import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ofal_sklearn import uncertainty

MEASURES = [getattr(uncertainty, name) for name in uncertainty.__all__]
LN2 = math.log(2)
# Two passes over three rows: sure and agreed, unsure and agreed, sure and opposed.
DRAWS = np.array([[[1, 0], [0.5, 0.5], [1, 0]], [[1, 0], [0.5, 0.5], [0, 1]]])

any_draws = (
    arrays(float, array_shapes(min_dims=3, max_dims=3), elements=st.integers(0, 9))
    .map(lambda weights: weights + (weights.sum(-1, keepdims=True) == 0))
    .map(lambda weights: weights / weights.sum(-1, keepdims=True))
)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (uncertainty.predictive_entropy, [0, LN2, LN2]),
        (uncertainty.expected_entropy, [0, LN2, 0]),
        (uncertainty.bald, [0, 0, LN2]),
        (uncertainty.margin, [1, 0, 0]),
        (uncertainty.variation_ratio, [0, 0.5, 0.5]),
    ],
)
def test_hand_worked_values(measure, expected):
    np.testing.assert_allclose(measure(DRAWS), expected, atol=1e-12)


@pytest.mark.slow
def test_agrees_with_baal():
    from baal.active.heuristics import BALD, Entropy, Margin

    draws = np.random.default_rng(0).dirichlet(np.ones(5), size=(7, 30))
    theirs = draws.transpose(1, 2, 0)
    np.testing.assert_allclose(uncertainty.bald(draws), BALD().compute_score(theirs))
    np.testing.assert_allclose(
        uncertainty.predictive_entropy(draws), Entropy().compute_score(theirs)
    )
    np.testing.assert_allclose(
        uncertainty.margin(draws), Margin().compute_score(draws.mean(0)[..., None]).ravel()
    )


def test_gradient_matches_finite_differences():
    logits = torch.randn(3, 2, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(
        lambda z: uncertainty.bald(z.softmax(-1)), logits.requires_grad_()
    )


@given(any_draws)
def test_values_and_gradients_are_finite_also_at_zero_and_one(draws):
    for measure in MEASURES:
        tensor = torch.tensor(draws, dtype=torch.float32, requires_grad=True)
        values = measure(tensor)
        values.sum().backward()
        assert values.isfinite().all()
        assert tensor.grad.isfinite().all()


@given(any_draws)
def test_bald_lies_between_zero_and_the_entropy(draws):
    bald, entropy = uncertainty.bald(draws), uncertainty.predictive_entropy(draws)
    assert (bald >= 0).all()
    assert (bald <= entropy + 1e-12).all()
    assert (entropy <= math.log(draws.shape[2]) + 1e-12).all()


@given(any_draws)
def test_order_of_passes_and_classes_does_not_matter(draws):
    for measure in MEASURES:
        np.testing.assert_allclose(measure(draws[::-1, :, ::-1]), measure(draws), atol=1e-12)


def test_probabilities_without_passes_are_refused():
    with pytest.raises(ValueError, match="n_passes, n_rows, n_classes"):
        uncertainty.bald(DRAWS[0])
