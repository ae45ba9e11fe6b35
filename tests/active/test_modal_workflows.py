"""modAL's documented ways of working, with only the import changed."""

from functools import partial

import modAL.models
import numpy as np
import pytest
import skorch
import torch
from modAL.batch import uncertainty_batch_sampling
from modAL.disagreement import max_disagreement_sampling
from modAL.uncertainty import (
    classifier_uncertainty,
    entropy_sampling,
    margin_sampling,
    uncertainty_sampling,
)
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from torch import nn

import ofal_sklearn
from ofal_sklearn import strategies
from ofal_sklearn.runtime import seeded

X, y = load_iris(return_X_y=True)
FIRST = [0, 60, 120]


@pytest.fixture(params=["plain", "ofal"])
def Learner(request, quick):  # noqa: N802
    if request.param == "plain":
        return partial(ofal_sklearn.ActiveLearner, random_state=0)
    return partial(ofal_sklearn.OFALActiveLearner, rounds_per_update=1, **quick)


def ask_and_shrink(learner, n_rounds, X=X, y=y, teach=None, **query):
    pool, answers = np.delete(X, FIRST, axis=0), np.delete(y, FIRST)
    for _ in range(n_rounds):
        index, rows = learner.query(pool, **query)
        np.testing.assert_array_equal(rows, pool[index])
        learner.teach(X=pool[index], y=answers[index], **teach or {})
        pool, answers = np.delete(pool, index, axis=0), np.delete(answers, index)


@pytest.mark.parametrize("strategy", [uncertainty_sampling, margin_sampling, entropy_sampling])
def test_pool_based(Learner, strategy):  # noqa: N803
    learner = Learner(
        estimator=LogisticRegression(C=10, max_iter=500),
        query_strategy=strategy,
        X_training=X[FIRST],
        y_training=y[FIRST],
    )
    ask_and_shrink(learner, 4, n_instances=3)
    assert isinstance(learner, modAL.models.ActiveLearner)
    assert learner.X_training.shape == (15, 4)
    assert learner.score(X, y) > 0.88


@pytest.mark.parametrize("on_transformed", [False, True])
def test_ranked_batch(Learner, on_transformed):  # noqa: N803
    learner = Learner(
        estimator=make_pipeline(PCA(2), KNeighborsClassifier(3)),
        query_strategy=partial(uncertainty_batch_sampling, n_instances=5),
        X_training=X[FIRST],
        y_training=y[FIRST],
        on_transformed=on_transformed,
    )
    ask_and_shrink(learner, 3)
    assert len(learner.y_training) == 18
    assert learner.score(X, y) > 0.85


def test_stream_based(Learner):  # noqa: N803
    forest = RandomForestClassifier(15, random_state=0)
    learner = Learner(estimator=forest, X_training=X[FIRST], y_training=y[FIRST])
    for index in np.random.default_rng(0).permutation(150)[:60]:
        if classifier_uncertainty(learner, X[index].reshape(1, -1)) >= 0.3:
            learner.teach(X[index].reshape(1, -1), y[index].reshape(-1))
    assert 3 < len(learner.y_training) < 40
    assert learner.score(X, y) > 0.9


@pytest.mark.parametrize(
    ("Committee", "labels"),
    [(modAL.models.Committee, y), (ofal_sklearn.Committee, load_iris().target_names[y])],
)
def test_committee(Learner, Committee, labels):  # noqa: N803
    members = [
        Learner(
            estimator=RandomForestClassifier(10, random_state=seed),
            X_training=X[FIRST],
            y_training=labels[FIRST],
            bootstrap_init=True,
        )
        for seed in range(2)
    ]
    committee = Committee(learner_list=members)
    ask_and_shrink(committee, 2, y=labels, n_instances=4)
    committee.query_strategy = max_disagreement_sampling
    ask_and_shrink(committee, 1, y=labels, n_instances=4, teach={"bootstrap": True})
    committee.rebag()
    assert set(committee.vote(X).ravel()) == set(labels)
    assert [len(member.y_training) for member in members] == [15, 15]
    assert committee.score(X, labels) > 0.7


@pytest.mark.parametrize("strategy", [uncertainty_sampling, strategies.bald_sampling])
def test_skorch(Learner, strategy):  # noqa: N803
    rows = ((X - X.mean(0)) / X.std(0)).astype(np.float32)
    with seeded(0):
        net = skorch.NeuralNetClassifier(
            nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 3)),
            criterion=nn.CrossEntropyLoss,
            optimizer=torch.optim.Adam,
            lr=0.03,
            train_split=None,
            verbose=0,
        )
        learner = Learner(
            estimator=net, query_strategy=strategy, X_training=rows[FIRST], y_training=y[FIRST]
        )
        ask_and_shrink(learner, 2, X=rows, n_instances=20, teach={"only_new": True})
    assert learner.score(rows, y) > 0.8


def test_regression():
    grid = np.linspace(0, 6, 60)[:, None]
    learner = ofal_sklearn.ActiveLearner(
        GaussianProcessRegressor(optimizer=None),
        lambda model, pool: np.argmax(model.predict(pool, return_std=True)[1]),
        grid[:1],
        np.sin(grid[:1, 0]),
    )
    for _ in range(7):
        index, rows = learner.query(grid)
        learner.teach(rows, np.sin(grid[index, 0]))
    assert learner.score(grid, np.sin(grid[:, 0])) > 0.99
