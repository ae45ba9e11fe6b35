"""A Dask array as the pool, on a real cluster of worker processes on loopback."""

import os
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream

from ofal_sklearn import (
    Audit,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
    compare,
    strategies,
)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


def session(pool, y, quick):
    """The picks of four batches, and the final predictions."""
    learner, picks = OFALActiveLearner(X_pool=pool, **quick), []
    for strategy in (strategies.diverse_margin_sampling, strategies.bald_sampling):
        learner.set_params(query_strategy=strategy)
        for _ in range(2):
            indices, _ = learner.query(n_instances=8)
            learner.label(indices, y[indices])
            picks += indices.tolist()
    return picks, learner.predict(pool).tolist()


def test_a_lazy_pool_gives_what_an_array_gives(digits, hide, quick):
    X, y = digits[0][:400], digits[1][:400]
    lazy = da.from_array(X, chunks=(130, 40))
    fits = [OFALClassifier(**quick).fit(pool, hide(y, 40)) for pool in (X, lazy)]
    np.testing.assert_array_equal(fits[0].transduction_, fits[1].transduction_)
    augmenter = OFALAugmenter(False, fits[0].estimator_, n_per_class=1, random_state=0)
    np.testing.assert_array_equal(augmenter.fit_transform(lazy).X, augmenter.fit_transform(X).X)


def test_infinity_in_a_lazy_pool_is_refused_with_its_row(digit_models, digits):
    X = digits[0].copy()
    X[700, 3] = np.inf
    with pytest.raises(ValueError, match="infinity in row 700, column 3"):
        digit_models[0].predict(da.from_array(X, chunks=(300, 64)))


@pytest.mark.slow
def test_picks_on_a_cluster_equal_those_on_one_machine(client, digits, quick):
    X, y = digits
    assert session(da.from_array(X, chunks=(300, 64)), y, quick) == session(X, y, quick)


@pytest.mark.slow
def test_picks_survive_the_death_of_a_worker(client, digits, digit_models, tmp_path):
    X, model, marker = digits[0], digit_models[0], str(tmp_path / "died")

    def die_once(block, block_id=None):
        if block_id[0] == 3 and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            os._exit(1)
        return block

    pool = da.from_array(X, chunks=(300, 64)).map_blocks(die_once, meta=X[:0])
    picks = strategies.bald_sampling(model, pool, 20)
    assert int(Path(marker).read_text()) != os.getpid()
    np.testing.assert_array_equal(picks, strategies.bald_sampling(model, X, 20))


@pytest.mark.slow
def test_compare_runs_through_joblibs_dask_backend(client, blobs, hide, quick):
    X, y = blobs
    arguments = X, hide(y, 12), X, y
    with joblib.parallel_config("dask"), get_task_stream() as stream:
        on_cluster = compare(*arguments, estimator=OFALClassifier(**quick), n_jobs=-1)
    assert stream.data
    pd.testing.assert_frame_equal(
        on_cluster, compare(*arguments, estimator=OFALClassifier(**quick))
    )


@pytest.mark.parametrize("kind", ["mapped", "lazy"])
def test_the_opinions_and_the_audit_of_a_pool_that_is_not_in_memory(blobs, quick, kind, tmp_path):
    def outcome(pool):
        learner = OFALActiveLearner(X_pool=pool, **quick).label(range(9), y[:9])
        audit = Audit(learner, pool, random_state=0)
        rows = audit.ask(30)
        picks = learner.query(n_instances=5)[0].tolist()
        return learner.opinions_, (picks, rows.tolist(), audit.tell(rows, y[rows]).accuracy)

    X, y = blobs
    np.save(tmp_path / "pool.npy", X)
    mapped = np.load(tmp_path / "pool.npy", mmap_mode="r")
    opinions, results = outcome(da.from_array(mapped, (70, 2)) if kind == "lazy" else mapped)
    expected_opinions, expected = outcome(X)
    pd.testing.assert_frame_equal(opinions, expected_opinions)
    assert results == expected
