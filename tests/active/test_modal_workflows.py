"""modAL's documented ways of working, with only the import changed."""

import re
from functools import partial
from pathlib import Path

import modAL.models
import modAL.multilabel
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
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
from scipy.stats import entropy
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from torch import nn

import ofal_sklearn
from ofal_sklearn import modal, strategies
from ofal_sklearn.data.rows import dense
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


def test_a_committee_whose_member_starts_with_one_class():
    members = [
        ofal_sklearn.ActiveLearner(LogisticRegression(), X_training=X[first], y_training=y[first])
        for first in ([0, 1], [60, 120])
    ]
    committee = ofal_sklearn.Committee(members)
    assert committee.vote(X[[120]]).tolist() == [[0, 2]]
    ask_and_shrink(committee, 1, n_instances=147)
    assert committee.score(X, y) > 0.9


@pytest.mark.parametrize("strategy", [uncertainty_sampling, modal.expected_error_reduction])
def test_custom_estimator_and_expected_error(strategy):
    class Nearest:
        """The least that modAL asks of a model."""

        def fit(self, X, y):
            self.inner = KNeighborsClassifier(3, weights="distance").fit(X, y)

        def predict_proba(self, X):
            return self.inner.predict_proba(X)

    line = np.array([[0.0], [1], [10], [0.5], [5.4], [5.5], [5.6], [9.9]])
    model = (
        Nearest()
        if strategy is uncertainty_sampling
        else KNeighborsClassifier(3, weights="distance")
    )
    learner = ofal_sklearn.ActiveLearner(model, strategy, line[:3], [0, 0, 1])
    index, rows = learner.query(line[3:])
    learner.teach(rows, [1])
    assert index[0] in (1, 2, 3)
    assert learner.predict_proba(rows).tolist() == [[0, 1]]


def test_custom_strategy_from_combined_measures():
    density = modal.information_density(X, "cosine")
    uncertain = modal.make_linear_combination(
        modal.classifier_uncertainty, modal.classifier_entropy, weights=[1, 2]
    )
    utility = modal.make_product(uncertain, lambda *_: density, exponents=[1, 0.5])
    strategy = modal.make_query_strategy(utility, modal.multi_argmax)
    learner = modal.ActiveLearner(LogisticRegression(), strategy, X[FIRST], y[FIRST])
    assert learner.query(X)[0].tolist() == [utility(learner, X).argmax()]


def test_ensemble_regression():
    grid = np.linspace(-1, 1, 41)[:, None]
    members = [
        modal.ActiveLearner(
            GaussianProcessRegressor(RBF(0.5), alpha=1e-4, optimizer=None),
            X_training=grid[first],
            y_training=np.abs(grid[first]),
        )
        for first in ([5, 12], [28, 36])
    ]
    committee = modal.CommitteeRegressor(members)
    for _ in range(8):
        spread = committee.predict(grid, return_std=True)[1]
        _, rows, metrics = committee.query(grid, return_metrics=True)
        assert metrics == pytest.approx([spread.max()])
        committee.teach(rows, np.abs(rows).ravel())
    assert np.abs(committee.predict(grid) - np.abs(grid[:, 0])).max() < 0.1


@pytest.mark.parametrize(
    "strategy", [modal.max_EI, modal.max_UCB, partial(modal.max_PI, tradeoff=0.1)]
)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_bayesian_optimization(strategy, container):
    grid = np.linspace(0, 6, 31)[:, None]
    values = np.sin(grid) + grid / 10
    optimizer = modal.BayesianOptimizer(GaussianProcessRegressor(optimizer=None), strategy)
    assert optimizer.get_max() == (None, -np.inf)
    for _ in range(8):
        index, rows = optimizer.query(container(grid))
        optimizer.teach(rows, values[index].reshape(1, -1))
    X_max, y_max = optimizer.get_max()
    assert np.ravel(X_max) == pytest.approx([1.6], abs=0.21)
    assert y_max == optimizer.y_training.max()


@pytest.fixture(scope="module")
def tagged():
    """Rows with a label for the sign of each of their three columns."""
    rows = np.random.default_rng(0).normal(size=(80, 3))
    return rows, (rows > 0).astype(int)


MULTILABEL = ["SVM_binary_minimum", "max_loss", "mean_max_loss", "min_confidence"]
MULTILABEL += ["avg_confidence", "max_score", "avg_score"]


@pytest.mark.parametrize("name", MULTILABEL)
def test_multilabel_strategies_pick_what_modal_picks(tagged, name):
    rows, tags = tagged
    theirs = getattr(modAL.multilabel, name)
    model = OneVsRestClassifier(LogisticRegression())
    learner = modal.ActiveLearner(model, getattr(modal, name), rows[:20], tags[:20])
    expected = np.ravel(theirs(learner, rows[20:], random_tie_break=False))[:1].astype(int)
    index, picked, metrics = learner.query(rows[20:], return_metrics=True)
    # Losses tie, so it is the score that has to agree.
    assert metrics == learner.query(rows[20:][expected], return_metrics=True)[2]
    learner.teach(picked, sp.csr_matrix(tags[20:][index]))
    assert learner.y_training.shape == (21, 3)
    assert learner.score(rows, tags) > 0.6


def test_multilabel_with_a_matrix_of_probabilities_for_each_label(tagged):
    rows, tags = tagged[0], tagged[1] * [1, 1, 0]
    learner = modal.ActiveLearner(KNeighborsClassifier(1), modal.avg_confidence, rows, tags)
    index, _, metrics = learner.query(rows, return_metrics=True)
    assert tags[index].tolist() == [[1, 1, 0]]
    assert metrics == pytest.approx([2 / 3])


@pytest.mark.parametrize(
    "container",
    [np.asarray, sp.csr_matrix, pl.DataFrame, lambda X: pd.DataFrame(X, -np.arange(len(X)))],
)
def test_ranked_batch_picks_what_modal_picks_in_any_container(blobs, container):
    rows, labels = blobs[0][:60], blobs[1][:6]
    reference = modal.ActiveLearner(LogisticRegression(), X_training=rows[:6], y_training=labels)
    expected = np.ravel(uncertainty_batch_sampling(reference, rows, 8))[:8]
    learner = modal.ActiveLearner(
        LogisticRegression(), uncertainty_batch_sampling, container(rows[:6]), labels
    )
    assert learner.query(container(rows), n_instances=8)[0].tolist() == expected.tolist()


def test_ranked_batch_starts_cold_in_the_middle():
    learner = modal.ActiveLearner(LogisticRegression(), modal.uncertainty_batch_sampling)
    pool = np.array([[0], [4], [5], [7], [20]])
    assert learner.query(pool, n_instances=3)[0].tolist() == [2, 4, 0]


def test_ranked_batch_measures_a_table_with_text_after_its_pipeline():
    table = pd.DataFrame({"colour": ["red", "blue", "red", "green", "blue"]})
    encoder = OneHotEncoder(categories=[["blue", "green", "red"]], sparse_output=False)
    model = make_pipeline(encoder.set_output(transform="pandas"), LogisticRegression())
    learner = modal.ActiveLearner(model, uncertainty_batch_sampling, table[:2], [0, 1])
    assert learner.query(table, n_instances=1)[0].tolist() == [3]


@pytest.mark.parametrize("container", [np.array, list, pd.DataFrame, sp.coo_matrix, torch.tensor])
def test_data_helpers_keep_the_container(container):
    rows = container([[1, 2], [3, 4]])
    longer = modal.add_row(modal.data_vstack([rows, rows]), np.array([5, 6]))
    last = modal.retrieve_rows(modal.drop_rows(longer, [0, 1]), [1, 2])
    wide = modal.data_hstack([last, rows])
    assert type(last) is type(rows)
    assert np.asarray(dense(wide)).tolist() == [[3, 4, 1, 2], [5, 6, 3, 4]]


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(4, 32), nn.ReLU(), nn.Dropout(0.3), nn.Linear(32, 3), nn.Dropout(0.0)
        )

    def forward(self, X, shift=0):
        return self.layers(X + shift)


@pytest.fixture
def deep():
    net = skorch.NeuralNetClassifier(
        TwoInputs, criterion=nn.CrossEntropyLoss, lr=0.5, train_split=None, verbose=0
    )
    rows = torch.tensor((X - X.mean(0)) / X.std(0), dtype=torch.float32)
    learner = modal.DeepActiveLearner(net, modal.mc_dropout_bald, random_state=0)
    learner.num_epochs = 8
    learner.teach(rows[::3], torch.tensor(y[::3]))
    return learner, rows


@pytest.mark.parametrize(
    ("strategy", "measure"),
    [
        (modal.mc_dropout_bald, lambda p: entropy(p.mean(0), axis=1) - entropy(p, axis=2).mean(0)),
        (modal.mc_dropout_max_entropy, lambda p: entropy(p.mean(0), axis=1)),
        (modal.mc_dropout_max_variationRatios, lambda p: 1 - p.mean(0).max(1)),
        (modal.mc_dropout_mean_st, lambda p: p.std(0).mean(1)),
    ],
)
def test_dropout_strategies(deep, strategy, measure):
    learner, rows = deep
    learner.query_strategy = strategy
    draws = np.array(modal.get_predictions(learner, rows, num_predictions=5))
    index, picked, metrics = learner.query(rows, n_instances=3, num_cycles=5, return_metrics=True)
    np.testing.assert_allclose(draws.sum(2), 1, atol=1e-5)
    np.testing.assert_allclose(metrics, np.sort(measure(draws))[:-4:-1], atol=1e-5)
    assert metrics[0] > 0.01
    assert torch.equal(picked, rows[index])


def test_the_deep_learner_goes_on_training_and_takes_named_inputs(deep):
    learner, rows = deep
    pool = {"X": rows, "shift": torch.zeros(150, 1)}
    index, picked = learner.query(pool, n_instances=60, num_cycles=3)
    learner.teach(picked, y[index], bootstrap=True)
    assert len(learner.estimator.history) == 16
    assert learner.score(rows, y) > 0.6
    still = learner.query(rows, dropout_layer_indexes=[6], num_cycles=3, return_metrics=True)[2]
    assert still == pytest.approx([0], abs=1e-5)
    with pytest.raises(ValueError, match=r"some of \[4, 6\]"):
        learner.query(rows, dropout_layer_indexes=[2])


def test_every_public_name_of_modal_is_there():
    root = Path(modAL.__file__).parent
    names = {
        name
        for file in root.rglob("*.py")
        if file.name != "cluster.py"  # an empty stub
        for name in re.findall(r"^(?:def|class) ([A-Za-z]\w*)", file.read_text("utf-8"), re.M)
    }
    assert len(names) > 50
    assert names - {"entropy_sum"} <= set(vars(modal))
