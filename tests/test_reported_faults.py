"""Odd but legal uses, each of which once gave a wrong result or a crash."""

import copy

import numpy as np
import pandas as pd
import pytest
import skorch
import torch
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

from ofal_sklearn import (
    ActiveLearner,
    Committee,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
    compare,
    strategies,
)
from ofal_sklearn.runtime import seeded


def network(module=None):
    return MCDropoutClassifier(module, n_steps=40, random_state=0)


@pytest.fixture(params=["plain", "ofal"])
def make(request, quick):
    if request.param == "plain":
        return ActiveLearner
    return lambda estimator: OFALActiveLearner(estimator, **quick)


def test_a_stream_that_starts_with_one_row(make, blobs):
    X, y = blobs
    learner = make(network())
    learner.query(X[:1])
    for row in range(7):
        learner.teach(X[[row]], y[[row]], only_new=True)
    assert learner.score(X, y) > 0.85


def test_the_caller_may_refill_its_buffers(make, blobs):
    X, y = blobs
    learner, rows, labels = make(LogisticRegression()), X[:3].copy(), y[:3].copy()
    learner.teach(rows, labels)
    rows[:], labels[:] = X[4:7], y[4:7]
    learner.teach(rows, labels)
    learner.teach(torch.empty(0, 4), torch.empty(0))
    np.testing.assert_array_equal(learner.X_training, X[[0, 1, 2, 4, 5, 6]])
    np.testing.assert_array_equal(learner.y_training, y[[0, 1, 2, 4, 5, 6]])


def test_a_refused_lesson_leaves_a_pipeline_as_it_was(make, blobs):
    X, y = blobs
    learner = make(make_pipeline(StandardScaler(), LogisticRegression())).fit(X[:9], y[:9])
    before = learner.predict_proba(X)
    with pytest.raises(ValueError, match="NaN"):
        learner.teach([[np.nan, 90, 90, 90]], [0])
    np.testing.assert_array_equal(learner.predict_proba(X), before)


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_a_trained_network_learns_on_and_forgets_nothing(blobs, quick, wrap):
    X, y = blobs
    start = network().fit(X[y < 2], y[y < 2])
    settings = quick | {"round_steps": 40, "use_pool": False}
    learner = OFALActiveLearner(wrap(start), X_pool=X, **settings).label([2, 5], [2, 2])
    assert learner.score(X[y < 2], y[y < 2]) > 0.9
    assert learner.score(X[y == 2], y[y == 2]) > 0.5


def test_the_model_inside_the_classifier_can_be_trained_further(blobs, hide, quick):
    X, y = blobs
    model = OFALClassifier(network(), **quick).fit(X, hide(y, 30)).estimator_
    assert model.partial_fit(X[:1], y[:1]).score(X, y) > 0.9


def test_settings_reach_a_frozen_network(blobs, quick):
    model = OFALClassifier(FrozenEstimator(network().fit(*blobs)), perturbation=None, **quick)
    assert model.fit(*blobs).estimator_.perturbation_ is None


def test_a_marker_that_wrapped_around_is_still_the_marker(blobs, hide, quick):
    y = hide(blobs[1], 9).astype(np.uint8)
    assert OFALClassifier(**quick).fit(blobs[0], y).classes_.tolist() == [0, 1, 2]


def test_compare_uses_its_estimators_marker(blobs, quick):
    X, y = blobs[0], blobs[1].astype(str)
    model = OFALClassifier(unlabelled="?", **quick)
    table = compare(X, np.where(np.arange(300) < 30, y, "?"), X, y, estimator=model)
    assert table["accuracy"].min() > 0.9


def test_text_is_not_scored_against_numbers(blobs, quick):
    X, y = blobs
    with pytest.raises(ValueError, match="y_val.*mixes text"):
        OFALClassifier(**quick).fit(X, y, X, y.astype(str))
    with pytest.raises(ValueError, match="mixes text"):
        OFALAugmenter(False, LogisticRegression().fit(X, y)).fit_transform(X, y.astype(str))


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("kind", ["neighbours", "skorch"])
def test_a_first_batch_too_small_for_the_model_and_short_of_a_class(blobs, quick, kind):
    X = blobs[0].astype(np.float32)
    with seeded(0):
        net = skorch.NeuralNetClassifier(
            nn.Sequential(nn.Linear(4, 3), nn.Softmax(1)), lr=1, verbose=0
        )
    model = net if kind == "skorch" else KNeighborsClassifier()
    learner = OFALActiveLearner(model, X_pool=X, use_pool=False, **quick).label([0, 2], [0, 2])
    assert learner.transduce()["label"][[3, 5]].tolist() == [0, 2]
    assert Committee([learner]).predict(X[[3, 5]]).tolist() == [0, 2]


def test_a_strategys_own_arguments_do_not_disturb_the_first_batch(blobs):
    learner = OFALActiveLearner(None, strategies.probability_band_sampling, X_pool=blobs[0])
    assert len(learner.query(n_instances=3, low=0.4, high=0.6)[0]) == 3


def test_arguments_that_would_be_ignored_are_refused(blobs, quick):
    learner = OFALActiveLearner(X_pool=blobs[0], **quick).label([0, 1, 2], ["a", "b", ""])
    assert learner.answers_ == {0: "a", 1: "b", 2: None}
    with pytest.raises(ValueError, match="add_rows"):
        learner.improve(X_pool=blobs[0])
    with pytest.raises(ValueError, match="estimator cannot change"):
        learner.set_params(estimator=LogisticRegression())


def test_a_local_module_that_gives_probabilities_its_own_way(blobs):
    class Local(nn.Sequential):
        def forward(self, rows):
            return super().forward(rows).log_softmax(1).exp()

    model = network(lambda: Local(nn.Linear(4, 3))).set_params(learning_rate=0.3).fit(*blobs)
    assert np.median(copy.deepcopy(model).predict_proba(blobs[0]).max(1)) > 0.9


def test_arrow_columns(messy_table, quick):
    table, y = messy_table
    arrow = table.drop(columns="empty").convert_dtypes(dtype_backend="pyarrow")
    arrow["day"] = arrow["since"].astype("date32[pyarrow]")
    model = OFALClassifier(**quick).fit(arrow, np.where(np.arange(240) < 20, y, None))
    assert model.score(arrow, y) > 0.9
    assert model.generated_.rows.dtypes.equals(arrow.dtypes)


def test_text_that_looked_like_numbers_or_was_empty_in_the_labelled_rows(blobs):
    X, y = blobs
    table = (
        pd.DataFrame(X)
        .assign(a=["1"] * 299 + ["5+"], b=[None] * 299 + ["note"])
        .rename(columns=str)
    )
    assert network().fit(table[:30], y[:30]).score(table, y) > 0.9


def test_the_walk_invents_no_codes(blobs, hide, quick):
    X, y = blobs
    table = pd.DataFrame(
        {"x": X[:, 0], "shop": 10 * (y + 1), "zip": np.array(["02139", "94110"])[y % 2]}
    )
    one_hot = make_column_transformer((OneHotEncoder(), ["shop", "zip"]), remainder="passthrough")
    model = OFALClassifier(make_pipeline(one_hot, LogisticRegression()), **quick)
    generated = model.fit(table, hide(y, 12)).generated_.rows
    assert set(generated["zip"]) == {"02139", "94110"}
    assert set(generated["shop"]) <= {10, 20, 30}
