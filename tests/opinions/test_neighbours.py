import pytest
import torch

from ofal_sklearn.opinions.neighbours import nearest_neighbours


@pytest.mark.parametrize("n_rows", [2, 7, 33, 700])
def test_neighbours_are_exact(n_rows):
    points = torch.randn(n_rows, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected = torch.cdist(points, points).argsort(1)[:, 1:11]
    assert torch.equal(nearest_neighbours(points, 10), expected)
