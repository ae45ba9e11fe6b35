import numpy as np
import pytest

from ofal_sklearn import LabelledKFold


@pytest.mark.parametrize("shuffle", [False, True])
def test_labelled_rows_are_scored_once_and_the_rest_always_trained_on(shuffle):
    y = np.array(["a"] * 6 + [None, -1] * 4 + ["b"] * 3 + ["c"], dtype=object)
    folds = list(LabelledKFold(3, shuffle=shuffle, random_state=0).split(np.zeros((18, 1)), y))
    assert sorted(np.concatenate([test for _, test in folds])) == [*range(6), *range(14, 18)]
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(18))
        assert y[test].tolist()[:3] == ["a", "a", "b"]


def test_too_few_labels():
    with pytest.raises(ValueError, match="2 labels, too few for n_splits=5"):
        next(LabelledKFold().split(np.zeros((3, 1)), [0, 1, -1]))
