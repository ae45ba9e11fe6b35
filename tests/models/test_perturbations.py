import numpy as np
import torch

from ofal_sklearn.models.perturbations import (
    ImagePerturbation,
    TablePerturbation,
    choose_perturbation,
    informed_by_labels,
)
from ofal_sklearn.runtime import seeded


def test_writing_is_warped_and_symmetric_things_are_cut(digits):
    writing = torch.tensor(digits[0] / 16).float().view(-1, 1, 8, 8)
    assert choose_perturbation("auto", "shapes", writing).cutout == 0
    assert choose_perturbation("auto", "shapes", (writing + writing.flip(3)) / 2).cutout > 0


def test_no_strength_is_no_change_and_the_input_is_left_alone():
    with seeded(0):
        images = torch.rand(4, 3, 9, 14)
        before = images.clone()
        torch.testing.assert_close(ImagePerturbation(0, 0)(images), before)
        assert not torch.allclose(ImagePerturbation(1, 1, 0.3, 0.4)(images), before)
    assert torch.equal(images, before)


def test_dense_tables_and_important_columns_are_swapped_less():
    with seeded(0):
        rows = torch.randn(500, 6)
        assert (
            choose_perturbation("auto", "swaps", rows[:, :2]).swap
            < choose_perturbation("auto", "swaps", rows).swap / 5
        )
        informed = informed_by_labels(TablePerturbation(noise=0), rows, (rows[:, 0] > 0).numpy(), 0)
        swapped = (informed(rows) != rows).float().mean(0).numpy()
    assert np.all(swapped[1:] > 4 * swapped[0])
