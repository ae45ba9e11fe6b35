import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ofal_sklearn.encoders.feature_cache import FeatureCache

KILLED_WRITER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")  # so that half-written pages reach the file
database.execute("UPDATE vectors SET v = zeroblob(1000000)")
os._exit(9)
"""


def test_concurrent_writers_lose_nothing(tmp_path):
    keys = [bytes([i]) for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: FeatureCache(tmp_path).write({key: np.full(3, key[0])}), keys))
    found = FeatureCache(tmp_path).read([*keys, b"absent"])
    assert {key: list(vector) for key, vector in found.items()} == {k: [k[0]] * 3 for k in keys}


def test_a_writer_that_dies_leaves_the_old_vectors(tmp_path):
    FeatureCache(tmp_path).write({b"a": np.ones(2)})
    writer = subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "features.sqlite"])
    assert writer.returncode == 9
    assert FeatureCache(tmp_path).read([b"a"])[b"a"].tolist() == [1, 1]


def test_a_damaged_cache_warns_once_and_is_passed_over(tmp_path):
    (tmp_path / "features.sqlite").write_bytes(b"not a database" * 100)
    cache = FeatureCache(tmp_path)
    with pytest.warns(UserWarning, match="not being cached") as caught:
        cache.write({b"a": np.ones(2)}), cache.write({b"b": np.ones(2)})
    assert len(caught) == 1
    assert cache.read([b"a"]) == {}
