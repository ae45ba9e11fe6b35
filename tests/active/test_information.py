import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ofal_sklearn.active.information import batch_bald_picks, epig, variance_picks

# Four passes. Rows 0 and 1 split them in the same way, row 2 in another, and row 3 is a coin.
SPLITS = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0.9, 0.1, 0.9, 0.1], [0.5] * 4]).T
DRAWS = np.stack([SPLITS, 1 - SPLITS], axis=2)


def test_batch_bald_passes_over_a_twin():
    assert batch_bald_picks(DRAWS, 2, np.random.default_rng(0)).tolist() == [0, 2]


def test_epig_counts_only_what_tells_of_the_targets():
    assert epig(DRAWS[:, :1], DRAWS) == pytest.approx([np.log(2), np.log(2), 0, 0], abs=1e-12)


def test_variance_reduction_takes_one_of_each_crowd_before_an_outlier():
    rows = np.array([[9.0, 9], *[[0, 0]] * 4, *[[6, 0]] * 3])
    assert variance_picks(rows, np.ones(8), rows[:0], 3).tolist() == [1, 5, 0]
    assert variance_picks(rows, np.ones(8), rows[1:2], 1).tolist() == [5]
    assert variance_picks(rows, np.r_[9, np.ones(7)], rows[:0], 1).tolist() == [0]


def test_picking_in_one_go_equals_picking_one_by_one():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(40, 3)), rng.random(40)
    distances = cdist(rows, rows, "sqeuclidean")
    covariance, expected = np.exp(-distances / distances.mean()), []
    for _ in range(12):
        gains = weights @ covariance**2 / (np.diag(covariance) + 0.1)
        gains[expected] = -1
        expected.append(pick := gains.argmax())
        covariance -= np.outer(covariance[pick], covariance[pick]) / (covariance[pick, pick] + 0.1)
    assert variance_picks(rows, weights, rows[:0], 12).tolist() == expected
