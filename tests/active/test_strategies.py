"""One contract for every strategy, then what is particular to each."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from ofal_sklearn import ActiveLearner, MCDropoutClassifier, strategies, uncertainty
from ofal_sklearn.data import limits


@pytest.fixture(scope="module")
def data(digits):
    X, y = digits[0][:400], digits[1][:400] % 2
    return X, y, MCDropoutClassifier(n_steps=6, random_state=0).fit(X[:40], y[:40])


@pytest.fixture(params=strategies.__all__)
def ask(request, data):
    def picks(pool, n_instances=5):
        learner = ActiveLearner(data[2], getattr(strategies, request.param), random_state=0)
        return learner.query(pool, n_instances=n_instances)[0].tolist()

    return picks


def test_picks_are_distinct_repeatable_and_disturb_nothing(ask, data):
    X, _, model = data
    before = model.predict_proba(X), np.random.get_state()[1], torch.get_rng_state()  # noqa: NPY002
    picks = ask(X)
    assert len(set(picks)) == 5
    assert ask(X) == picks
    after = model.predict_proba(X), np.random.get_state()[1], torch.get_rng_state()  # noqa: NPY002
    for one, other in zip(before, after, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("container", [np.uint8, torch.tensor, pd.DataFrame, sp.csr_array])
def test_the_container_changes_nothing(ask, data, container):
    assert ask(container(data[0])) == ask(data[0])


def test_chunk_size_changes_nothing(ask, data, monkeypatch):
    expected = ask(data[0])
    monkeypatch.setattr(limits, "CHUNK_VALUES", 5_000)
    assert ask(data[0]) == expected


def test_duplicates_and_a_batch_larger_than_the_pool(ask, data):
    X, _, model = data
    closest = np.abs(model.predict_proba(X)[:, 0] - 0.5).argmin()
    assert len(set(ask(X[[closest] * 60]))) == 5
    assert sorted(ask(X[[closest] * 3])) == [0, 1, 2]


@pytest.mark.parametrize(
    ("strategy", "measure"),
    [
        (strategies.bald_sampling, uncertainty.bald),
        (strategies.variation_ratio_sampling, uncertainty.variation_ratio),
    ],
)
def test_draws_of_networks_and_forests_are_ranked(data, strategy, measure):
    X, y, network = data
    forest = RandomForestClassifier(9, min_samples_leaf=3, random_state=0).fit(X[:40], y[:40])
    trees = np.stack([tree.predict_proba(X) for tree in forest.estimators_])
    for model, draws in ((network, network.sample_proba(X)), (forest, trees)):
        scores = measure(draws)
        np.testing.assert_allclose(
            scores[strategy(model, X, 6)], np.sort(scores)[:-7:-1], atol=1e-6
        )


def test_ten_times_the_passes_take_about_the_same_memory(digits):
    X, y = np.tile(digits[0], (3, 1)), digits[1]
    model, peaks = MCDropoutClassifier(n_steps=2).fit(X[:50], y[:50]), []
    for n_passes in (20, 200):
        tracemalloc.start()
        strategies.bald_sampling(model.set_params(n_passes=n_passes), X, 5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_the_band_holds_exactly_the_rows_inside_it():
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    X = np.linspace(-1, 1.01, 100)[:, None]
    chance = model.predict_proba(X)[:, 1]
    picks = strategies.probability_band_sampling(model, X)
    assert sorted(picks) == np.flatnonzero((chance >= 0.47) & (chance <= 0.53)).tolist()
    assert picks[0] == np.abs(chance - 0.5).argmin()


def test_diverse_margin_spreads_over_close_calls_where_margin_does_not():
    model = LogisticRegression().fit([[-1, 0], [1, 0]], [0, 1])
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [0.1, 9], [5, 0], [-5, 0]], [20, 20, 80, 80], axis=0)
    X = centres + rng.normal(scale=0.01, size=(200, 2))
    assert set(strategies.margin_sampling(model, X, 2) // 20) == {0}
    assert set(strategies.diverse_margin_sampling(model, X, 2, random_state=0) // 20) == {0, 1}


def test_the_first_batch_meets_every_class_without_a_label(blobs):
    X, y = blobs
    assert set(y[strategies.first_batch_sampling(None, X, 3, random_state=0)]) == {0, 1, 2}
