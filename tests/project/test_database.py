import numpy as np
import pytest

from ofal_sklearn.project import database
from ofal_sklearn.project.database import Database, pack


@pytest.fixture
def stored(tmp_path):
    Database.create(tmp_path / "p.ofal")
    return Database(tmp_path / "p.ofal", {})


def test_a_large_array_that_has_not_changed_is_not_written_again(stored):
    large = np.arange(500_000)
    stored.put(model=pack([np.arange(3), large, np.arange(3)]))
    with stored.transaction(write=True):
        stored.put(model=pack([np.arange(900), large, np.arange(7)]))
        journal = stored.path.with_name("p.ofal-journal").stat().st_size
    assert journal < large.nbytes / 20
    assert [len(one) for one in stored.load("model")] == [900, 500_000, 7]


def test_each_value_replaces_all_parts_of_the_one_before(stored, monkeypatch):
    monkeypatch.setattr(database, "LARGE_BYTES", 400)
    monkeypatch.setattr(database, "PART_BYTES", 700)
    rng = np.random.default_rng(0)
    for n_arrays in (4, 4, 1, 6, 0, 2):
        arrays = [rng.random(rng.integers(200)) for _ in range(n_arrays)]
        stored.put(model=pack(arrays or None))
        np.testing.assert_equal(stored.load("model"), arrays or None)
