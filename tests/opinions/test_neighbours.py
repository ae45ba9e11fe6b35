import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ofal_sklearn.opinions.neighbours import nearest_neighbours


@pytest.mark.parametrize("n_rows", [2, 7, 33, 700])
def test_neighbours_are_exact(n_rows):
    points = np.random.default_rng(0).normal(size=(n_rows, 5))
    expected = cdist(points, points).argsort(1)[:, 1:11]
    assert np.array_equal(nearest_neighbours(points, 10), expected)
