import numpy as np
import pytest

from ofal_sklearn.oracle_free.shares import class_shares, match_shares

CLASSES = np.arange(3)


def shares(counts, estimate, setting="auto"):
    estimate = np.array(estimate)
    return class_shares(setting, CLASSES, estimate, np.repeat(CLASSES, counts), estimate)[0]


def test_balanced_labels_on_a_skewed_pool_are_ignored():
    np.testing.assert_allclose(
        shares([20, 20, 20], [0.8, 0.15, 0.05]), [0.8, 0.15, 0.05], atol=0.001
    )


def test_a_fair_sample_corrects_the_estimate():
    np.testing.assert_allclose(
        shares([60, 30, 10], [0.55, 0.35, 0.1]), [0.59, 0.31, 0.1], atol=0.001
    )


def test_a_single_label_does_not_inflate_its_class():
    assert shares([79, 20, 1], [0.79, 0.206, 0.004])[2] == pytest.approx(0.004, abs=5e-4)


def test_shares_can_be_given():
    np.testing.assert_allclose(shares([1, 1, 1], [1, 0, 0], {0: 2, 1: 1, 2: 1}), [0.5, 0.25, 0.25])
    with pytest.raises(ValueError, match="a share for each"):
        shares([1, 1, 1], [1, 0, 0], {0: 1})


def test_beliefs_are_bent_to_the_shares():
    belief = np.random.default_rng(0).dirichlet([5, 1, 1], size=200)
    np.testing.assert_allclose(
        match_shares(belief, np.array([0.2, 0.3, 0.5])).mean(0), [0.2, 0.3, 0.5], atol=1e-3
    )
