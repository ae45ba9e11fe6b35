"""What both learners do with a pool that the caller holds."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from modAL.disagreement import max_disagreement_sampling, vote_entropy_sampling
from modAL.uncertainty import classifier_margin, margin_sampling, uncertainty_sampling
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline

from ofal_sklearn import (
    ActiveLearner,
    Committee,
    MCDropoutClassifier,
    OFALActiveLearner,
    strategies,
)

SCORES = np.array([0.1, 0.9, 0.5, 0.7])


@pytest.fixture(params=["plain", "ofal"])
def make(request, quick):
    if request.param == "plain":
        return partial(ActiveLearner, random_state=0)
    return partial(OFALActiveLearner, **quick)


class Doubter(ClassifierMixin, BaseEstimator):
    """As unsure of a row as its only column says."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.c_[1 - X / 2, X / 2]


def as_in_modal_0_4_2(learner, X, n_instances=1):
    indices = np.sort(np.argsort(-X[:, 0])[:n_instances])[::-1]
    return indices, X[indices, 0]


def margins_as_in_modal_0_4_2(learner, X, n_instances=1):
    margins = classifier_margin(learner, X)
    indices = np.argsort(margins)[:n_instances][::-1]
    return indices, margins[indices]


@pytest.mark.parametrize(
    "strategy",
    [
        uncertainty_sampling,
        margin_sampling,
        partial(margin_sampling, random_tie_break=True),
        as_in_modal_0_4_2,
        margins_as_in_modal_0_4_2,
    ],
)
def test_the_best_row_comes_first(strategy):
    learner = ActiveLearner(Doubter(), strategy, [[0], [1]], [0, 1])
    assert learner.query(SCORES[:, None], n_instances=4)[0].tolist() == [1, 3, 2, 0]
    assert learner.query(SCORES[:, None], 2)[0].tolist() == [1, 3]


@pytest.mark.parametrize("result", [(3, 1), [3, 1], np.array([3, 1])])
def test_two_indices_are_not_an_index_and_a_score(result):
    learner = ActiveLearner(Doubter(), lambda learner, X: result)
    assert learner.query(SCORES[:, None])[0].tolist() == [3, 1]


def test_a_frame_with_a_shuffled_index_is_read_by_position(make, blobs):
    index = np.random.default_rng(0).integers(20, size=300)
    pool, y = pd.DataFrame(blobs[0], index, list("abcd")), pd.Series(blobs[1], index)
    learner = make(LogisticRegression(), margin_sampling, pool.iloc[:6], y.iloc[:6])
    indices, rows = learner.query(pool, n_instances=5)
    pd.testing.assert_frame_equal(rows, pool.iloc[indices])
    learner.teach(rows, y.iloc[indices])
    pd.testing.assert_frame_equal(learner.X_training, pool.iloc[[*range(6), *indices]])
    assert list(learner.y_training) == y.iloc[[*range(6), *indices]].tolist()


@pytest.mark.parametrize("only_new", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        SGDClassifier("log_loss", random_state=0),
        MCDropoutClassifier(n_steps=60, random_state=0),
    ],
)
def test_a_late_class_takes_its_place_in_order(make, blobs, estimator, only_new):
    X, y = blobs
    members = [make(clone(estimator), margin_sampling, X[[0, 2]], y[[0, 2]]) for _ in range(2)]
    committee = Committee(members)
    members[0].teach(X[[1]], y[[1]], only_new=only_new)
    assert members[0].classes_.tolist() == [0, 1, 2]
    assert members[0].predict(X[[0, 2]]).tolist() == [0, 2]
    assert not committee.vote_proba(X)[:, 1, 1].any()
    assert committee.classes_.tolist() == [0, 1, 2]


def test_only_new_goes_on_training_where_the_model_can(blobs):
    X, y = blobs
    learner = ActiveLearner(SGDClassifier("log_loss"), X_training=X[:30], y_training=y[:30])
    updates = learner.estimator.t_
    learner.teach(X[30:31], y[30:31], only_new=True)
    assert learner.estimator.t_ == updates + 1
    assert len(learner.y_training) == 31


def test_the_plain_learner_trains_in_place_and_the_other_a_copy(blobs, quick):
    model = LogisticRegression()
    assert OFALActiveLearner(model, margin_sampling, *blobs, **quick).estimator is not model
    assert not hasattr(model, "coef_")
    assert ActiveLearner(model, margin_sampling, *blobs).estimator.coef_ is model.coef_


def test_answers_of_one_class_are_kept_and_it_explores(make, blobs):
    X, y = blobs
    learner = make(LogisticRegression(), margin_sampling)
    learner.teach(X[[0, 3]], y[[0, 3]])
    indices, rows = learner.query(X, n_instances=4)
    assert set(y[indices]) >= {1, 2}
    learner.teach(rows, y[indices])
    assert len(learner.y_training) == 6
    assert learner.score(X, y) > 0.9


def test_a_pool_that_runs_out(make, blobs):
    X, y = blobs
    learner = make(LogisticRegression(), margin_sampling, X[:6], y[:6])
    assert sorted(learner.query(X[6:9], n_instances=5)[0]) == [0, 1, 2]
    with pytest.raises(ValueError, match="used up"):
        learner.query(X[:0])
    with pytest.raises(ValueError, match="n_instances=20"):
        learner.query(20)


def test_an_empty_band_teaches_nothing(make, blobs):
    X, y = blobs
    learner = make(LogisticRegression(), strategies.probability_band_sampling, X[:30], y[:30])
    before = learner.predict_proba(X)
    indices, rows = learner.query(X, low=0.01, high=0.02)
    learner.teach(rows, y[indices])
    assert rows.shape == (0, 4)
    np.testing.assert_array_equal(learner.predict_proba(X), before)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.ones((1, 3)), [0], "shape"),
        (np.ones(4), [0], "Reshape|inconsistent"),
        (np.ones((1, 4)), ["cat"], "mixes text"),
        (np.ones((1, 4)), [None], "empty"),
        (np.full((1, 4), np.nan), [0], "NaN"),
    ],
)
def test_a_refused_teach_is_not_kept(make, blobs, rows, labels, message):
    X, y = blobs
    learner = make(LogisticRegression(), margin_sampling, X[:6], y[:6])
    with pytest.raises(ValueError, match=message):
        learner.teach(rows, labels)
    assert len(learner.y_training) == len(learner.X_training) == 6
    assert learner.score(X, y) > 0.9


def test_clone_and_repr(make, blobs):
    X, y = blobs
    learner = make(LogisticRegression(C=3), margin_sampling, X[:6], y[:6])
    assert "C=3" in repr(learner)
    np.testing.assert_array_equal(clone(learner).predict_proba(X), learner.predict_proba(X))


def test_texts_go_to_a_pipeline_as_they_are(messy_table):
    texts, y = messy_table[0]["note"].tolist(), messy_table[1]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    learner = ActiveLearner(pipeline, strategies.diverse_margin_sampling, texts[:2], y[:2])
    indices, rows = learner.query(texts, n_instances=8)
    learner.teach(rows, y[indices])
    assert learner.score(texts, y) > 0.95


@pytest.mark.parametrize(
    ("strategy", "metrics"),
    [
        (uncertainty_sampling, [0.45, 0.35]),
        (margin_sampling, [0.1, 0.3]),
        (as_in_modal_0_4_2, [0.9, 0.7]),
        (margins_as_in_modal_0_4_2, [0.1, 0.3]),
    ],
)
def test_metrics_are_the_strategys_own_scores(strategy, metrics):
    learner = ActiveLearner(Doubter(), strategy, [[0], [1]], [0, 1])
    indices, _, scores = learner.query(SCORES[:, None], n_instances=2, return_metrics=True)
    assert indices.tolist() == [1, 3]
    np.testing.assert_allclose(scores, metrics)


def test_a_strategy_without_scores_has_no_metrics():
    learner = ActiveLearner(Doubter(), lambda learner, X: ([2], X[[2]]))
    with pytest.warns(UserWarning, match="no scores"):
        assert learner.query(SCORES[:, None], return_metrics=True)[2] is None


def test_strategies_go_by_the_learners_own_probabilities():
    class Contrary(ActiveLearner):
        def predict_proba(self, X):
            return super().predict_proba(1 - X)

    learner = Contrary(Doubter(), margin_sampling, [[0], [1]], [0, 1])
    assert learner.query(SCORES[:, None], n_instances=2)[0].tolist() == [0, 2]


@pytest.mark.parametrize("strategy", [vote_entropy_sampling, partial(max_disagreement_sampling)])
def test_a_committees_strategy_on_one_learner_names_the_committee(make, blobs, strategy):
    with pytest.raises(ValueError, match="Committee"):
        make(LogisticRegression(), strategy).query(blobs[0])


def test_one_class_is_predicted_until_a_second_turns_up(blobs):
    X, y = blobs
    learner = ActiveLearner(LogisticRegression(), margin_sampling, X[:6], y[:6])
    learner.fit(X[[1, 4]], ["b", "b"])
    assert learner.classes_.tolist() == ["b"]
    assert learner.predict_proba(X[:2]).tolist() == [[1], [1]]
    assert learner.score(X[:2], ["a", "b"]) == 0.5
    learner.teach(X[[0]], ["a"])
    assert learner.predict(X[:2]).tolist() == ["a", "b"]


def test_a_trained_estimator_outlasts_answers_of_one_class(blobs):
    X, y = blobs
    learner = ActiveLearner(LogisticRegression().fit(X, y))
    learner.teach(X[[0]], y[[0]])
    assert learner.score(X, y) > 0.9


@pytest.mark.parametrize("y", [np.eye(3)[[0, 1, 2]], [[0, 1], [1], []]])
def test_our_network_refuses_several_labels_a_row(make, blobs, y):
    with pytest.raises(ValueError, match="several labels a row"):
        make(MCDropoutClassifier(), margin_sampling, blobs[0][:3], y)
