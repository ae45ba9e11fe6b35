import numpy as np
import pytest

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
