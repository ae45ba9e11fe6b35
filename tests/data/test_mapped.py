import tracemalloc

import numpy as np
import pytest

from ofal_sklearn.data import mapped
from ofal_sklearn.data.mapped import append_mapped, is_mapped

ROWS = np.arange(400_000, dtype=np.float32).reshape(-1, 8)


@pytest.fixture
def pool(tmp_path):
    np.save(tmp_path / "pool.npy", ROWS)
    return np.load(tmp_path / "pool.npy", mmap_mode="r")


def test_views_are_mapped_and_copies_are_not(pool):
    assert all(map(is_mapped, [pool, np.asarray(pool), pool[5:, ::2]]))
    assert not any(map(is_mapped, [ROWS, pool.copy(), pool[[1, 2]], None]))


def test_adding_rows_takes_no_memory_and_leaves_the_users_file(pool, monkeypatch):
    monkeypatch.setattr(mapped, "CHUNK_BYTES", 2**14)
    tracemalloc.start()
    longer = append_mapped(np.asarray(pool), ROWS[:3])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < ROWS.nbytes / 4
    assert is_mapped(longer)
    np.testing.assert_array_equal(longer, np.concatenate([ROWS, ROWS[:3]]))
    np.testing.assert_array_equal(np.load(pool.filename), ROWS)


def test_later_rows_go_to_the_same_file_unless_another_pool_got_there_first(pool, monkeypatch):
    first = append_mapped(pool, ROWS[:1])
    with monkeypatch.context() as patch:
        patch.delattr(mapped, "_Scratch")
        second = append_mapped(first, ROWS[1:2])
    branch = append_mapped(first, ROWS[7:8])
    for rows, added in [(first, [0]), (second, [0, 1]), (branch, [0, 7])]:
        np.testing.assert_array_equal(rows, np.concatenate([ROWS, ROWS[added]]))


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[2:], np.s_[:, ::2]])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_the_result_is_that_of_concatenate(pool, view, dtype):
    part = append_mapped(pool[:9], ROWS[:1])[view]
    more = np.full((2, part.shape[1]), 7.1).astype(dtype)
    expected = np.concatenate([part, more])
    np.testing.assert_array_equal(np.asarray(append_mapped(part, more)), expected, strict=True)


def test_text_is_refused(pool):
    with pytest.raises(ValueError, match="numbers on disk"):
        append_mapped(pool, np.full((1, 8), "a", dtype=object))
