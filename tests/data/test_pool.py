import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ofal_sklearn.data.pool import Pool

POOL = Pool(np.zeros((8, 1)))
batches = st.lists(st.dictionaries(st.integers(0, 7), st.sampled_from(["a", "b", None])))


@given(batches)
def test_the_last_answer_wins_and_every_row_is_in_one_state(batches):
    pool, expected = POOL, {}
    for batch in batches:
        before, pool = pool, pool.answered(list(batch), list(batch.values()))
        changed = any(expected.get(at) not in (None, answer) for at, answer in batch.items())
        assert pool.corrects(before) == changed
        assert before.answers == expected
        expected = expected | batch
    assert pool.answers == expected
    assert dict(zip(pool.labelled, pool.labels, strict=True)) == {
        k: v for k, v in expected.items() if v
    }
    assert sorted([*pool.free, *pool.asked]) == list(range(8))


@pytest.mark.parametrize(
    ("indices", "answers", "message"),
    [
        ([8], [1], "Index 8 is outside"),
        ([-1], [1], "Index -1 is outside"),
        ([1.5], [1], "whole-number"),
        ([True, False], [1, 1], "whole-number"),
        ([1, 2], [1], "2 indices"),
        ([1, 1], [0, 2], "two answers"),
        ([1], ["cat"], "mixes text"),
        ([1], [0.5], "continuous"),
    ],
)
def test_wrong_answers_are_named(indices, answers, message):
    with pytest.raises(ValueError, match=message):
        POOL.answered([0], [1]).answered(indices, answers)


def test_several_labels_for_a_row_are_refused():
    with pytest.raises(ValueError, match="one label a row"):
        POOL.answered([0, 1], [[0, 1], [1]])
