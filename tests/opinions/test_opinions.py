"""Each opinion against a case worked by hand, or against the library that defines it."""

import copy

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from ofal_sklearn.opinions.base import TrainingSet
from ofal_sklearn.opinions.features import unit_length
from ofal_sklearn.opinions.graph import DiffusedKernel, Graph, neighbour_graph, spread
from ofal_sklearn.opinions.kernel import CosineKernel, Kernel, solve_ridge
from ofal_sklearn.opinions.linear import INTERCEPT, Linear
from ofal_sklearn.opinions.metric import class_metric
from ofal_sklearn.opinions.mixture import Centres, Mixture
from ofal_sklearn.opinions.naive_bayes import NaiveBayes
from ofal_sklearn.opinions.relevance import RelevanceKernel
from ofal_sklearn.opinions.trees import Trees

OPINIONS = [
    *(Trees(), Linear(), NaiveBayes(), RelevanceKernel(), Kernel(), CosineKernel()),
    *(Mixture(), Centres(), Graph(), Graph(learns_metric=False), DiffusedKernel()),
]
each_opinion = pytest.mark.parametrize("opinion", OPINIONS, ids=lambda one: type(one).__name__)


def training_set(X, codes, pool=None, weights=None, n_classes=None):
    X, codes = np.array(X, np.float32), np.array(codes)
    weights = np.ones(len(X)) if weights is None else np.array(weights, float)
    pool = X[:0] if pool is None else np.array(pool, np.float32)
    return TrainingSet(X, codes, weights, n_classes or codes.max() + 1, pool)


@each_opinion
def test_held_out_scores_are_right_on_clear_classes_and_at_chance_on_noise(opinion, blobs):
    X, y = unit_length(blobs[0] - blobs[0].mean(0)), blobs[1]
    clear = copy.copy(opinion).fit_held_out(training_set(X[:90], y[:90], X[90:]))
    assert np.mean(clear.argmax(1) == y[:90]) > 0.93
    # An opinion that peeked at a row's own label would do far better than a third.
    rng = np.random.default_rng(0)
    noise = unit_length(rng.normal(size=(300, 30)))
    guessed = copy.copy(opinion).fit_held_out(training_set(noise[:90], y[:90], noise[90:]))
    assert np.mean(guessed.argmax(1) == y[:90]) < 0.47


@each_opinion
def test_a_class_without_a_label_and_constant_columns_give_finite_logits(opinion):
    data = training_set(np.zeros((2, 3)), [0, 2], np.zeros((20, 3)), n_classes=4)
    opinion = copy.copy(opinion)
    assert np.isfinite(opinion.fit_held_out(data)).all()
    assert np.isfinite(opinion.logits(np.ones((5, 3), np.float32))).all()
    assert opinion.logits(data.X).shape == (2, 4)


@each_opinion
def test_the_heavier_of_two_contrary_labels_wins(opinion):
    pool = unit_length(np.random.default_rng(0).normal(size=(40, 2)))
    X, codes = [[1, 0], [1, 0], [-1, 0], [-1, 0]], [0, 1, 0, 1]
    for heavy in (0, 1):
        weights = np.where(np.array([0, 1, 1, 0]) == heavy, 1.9, 0.1)
        fitted = copy.copy(opinion).fit(training_set(X, codes, pool, weights))
        assert fitted.logits(np.array([[1, 0]], np.float32)).argmax() == heavy


def test_ridge_leaves_one_out_as_refitting_would():
    rng = np.random.default_rng(0)
    data = training_set(rng.normal(size=(8, 2)), [0, 1] * 4)
    gram, height = np.exp(data.X @ data.X.T, dtype=float), 2.5 + np.log(2)
    held_out = solve_ridge(gram, data, 0.1)[1]
    for row in range(8):
        rest = np.arange(8) != row
        ridge = KernelRidge(0.1, kernel="precomputed").fit(gram[rest][:, rest], data.one_hot[rest])
        np.testing.assert_allclose(held_out[row], height * ridge.predict(gram[[row]][:, rest])[0])


def test_cosine_kernel_on_two_orthogonal_rows():
    # K = [[1, k], [k, 1]] with k = 1/e; a row's two values differ by (1 - k) / (1 - k + ridge).
    fitted = CosineKernel().fit(training_set(np.eye(2), [0, 1]))
    first, second = fitted.logits(np.eye(2, dtype=np.float32))[0]
    assert first - second == pytest.approx(2 * (2.5 + np.log(2)) * 0.63212 / 0.73212, rel=1e-4)


def test_linear_is_scikit_learns_logistic_regression(blobs):
    X, y = blobs[0][:30], blobs[1][:30]
    design = np.c_[X - X.mean(0), np.full(30, INTERCEPT)]
    expected = LogisticRegression(C=0.7, fit_intercept=False).fit(design, y).predict_proba(design)
    found = softmax(Linear().fit(training_set(X, y)).logits(X), axis=1)
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_naive_bayes_borrows_from_all_labels():
    # The overall mean is 3 and the variance 10, of which 0.7 and 0.01 make the prior's 7.01.
    fitted = NaiveBayes().fit(training_set([[-1], [1], [5], [7]], [0, 0, 1, 1]))
    np.testing.assert_allclose(fitted.means_.ravel(), [1.5 / 2.5, 13.5 / 2.5])
    np.testing.assert_allclose(fitted.variances_.ravel(), (1.6**2 + 0.4**2 + 2 * 7.01) / 4)
    np.testing.assert_allclose(softmax(fitted.logits(np.array([[3.0]]))[0]), 0.5, atol=1e-6)


def test_trees_and_relevance_find_the_one_column_that_matters():
    X = np.random.default_rng(0).normal(size=(60, 8))
    data = training_set(X, (np.abs(X[:, 5]) > 0.7).astype(int))
    for weights in (Trees().fit(data).importance, RelevanceKernel().fit(data).scales_):
        assert weights[5] > 3 * np.delete(weights, 5).max()


def test_the_class_metric_shrinks_the_direction_in_which_classes_vary():
    # Within a class only x varies: scaled to a mean of 1 the variances are 2 and 0, plus 0.6.
    metric = class_metric(training_set([[-3, 0], [3, 0], [-3, 1], [3, 1]], [0, 0, 1, 1]))
    np.testing.assert_allclose(metric @ metric.T, np.diag([1 / 2.6, 1 / 0.6]), atol=1e-9)


def test_the_mixture_moves_the_boundary_into_the_pools_gap():
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(400, 1)) * 0.5 + rng.choice([-2, 2], (400, 1))
    # The labels alone would put it at 1.25.
    fitted = Mixture(pool_weight=10).fit(training_set([[-0.5], [3]], [0, 1], pool))
    assert fitted.logits(np.array([[-0.6], [0.8]])).argmax(1).tolist() == [0, 1]


def test_centres_turn_toward_the_pools_clusters():
    pool = np.repeat(np.eye(2), 20, axis=0)
    fitted = Centres().fit(training_set([[0.8, 0.6], [0.6, 0.8]], [0, 1], pool))
    # (0.8, 0.6) and five labels' worth of (1, 0), less the 0.25% that leaks to the other class.
    np.testing.assert_allclose(unit_length(fitted.centres_)[0], [0.994, 0.107], atol=0.01)


def test_the_graph_of_three_points_on_a_line():
    # 0 ranks (1, 2), 1 ranks (0, 2) and 2 ranks (1, 0); an edge sums one over both ranks.
    weights = np.array([[0, 2, 1], [2, 0, 1.5], [1, 1.5, 0]])
    expected = weights / np.sqrt(np.outer(weights.sum(1), weights.sum(1)))
    graph = neighbour_graph(np.array([[0.0], [1.0], [3.0]]))
    np.testing.assert_allclose(graph.toarray(), expected, rtol=1e-6)
    limit = np.linalg.inv(np.eye(3) - 0.5 * expected)
    np.testing.assert_allclose(spread(graph, np.eye(3), 0.5), limit, rtol=1e-5)


@pytest.mark.parametrize("opinion", [Graph(alpha=0.99), DiffusedKernel(alpha=0.97)])
def test_labels_follow_a_chain_past_a_nearer_label(opinion):
    along = np.linspace(0, 3, 40)
    pool = np.r_[np.c_[along, 0 * along], np.c_[along, 0 * along + 1]]
    fitted = opinion.fit(training_set([[0, 0], [2, 1]], [0, 1], pool))
    # (1.5, 0) is 1.5 from its own chain's label, and 1.1 from the other.
    assert fitted.logits(np.array([[1.5, 0]], np.float32)).argmax() == 0


@pytest.mark.parametrize("n_rows", [60, 600])
def test_trees_on_few_labels_or_many_have_a_column_for_a_class_without_any(n_rows):
    codes = 2 * (np.arange(n_rows) % 2)
    fitted = Trees().fit(training_set(codes[:, None], codes))
    proba = np.exp(fitted.logits(np.array([[0.0], [2.0]]))) - 0.05 / 3
    np.testing.assert_allclose(proba, [[1, 0, 0], [0, 0, 1]], atol=1e-9)
