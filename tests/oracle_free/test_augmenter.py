import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from torchvision.datasets import MNIST

from ofal_sklearn import VAE, MCDropoutClassifier, OFALAugmenter, uncertainty


def tiny_vae():
    return VAE(3, n_steps=60)


def test_defaults_fill_every_class_with_rows_that_reached_the_margin(digits, digit_models):
    (X, y), (classifier, _) = digits, digit_models
    pool, truth = X[150:], y[150:]
    new = OFALAugmenter(estimator=classifier, random_state=0).fit_transform(pool)
    X_new, y_new = new
    made = new.is_generated
    assert new.shortfall == {}
    assert np.bincount(y_new[made]).tolist() == [20] * 10
    assert len(set(new.seed_index)) == 200
    assert np.mean(y_new == truth[new.seed_index]) > 0.97
    np.testing.assert_array_equal(X_new[~made], pool[new.seed_index[made]])

    draws = classifier.sample_proba(X_new)
    np.testing.assert_allclose(new.uncertainty_after, uncertainty.bald(draws), atol=1e-4)
    assert (new.uncertainty_after > new.uncertainty_before)[made].all()
    proba, is_own = draws.mean(0), np.eye(10, dtype=bool)[y_new]
    margin = proba[is_own] - np.where(is_own, 0, proba).max(1)
    assert margin[made].max() < 0.4 + 1e-4
    assert new.n_steps[made].min() >= 1


def test_seed_index_counts_in_the_pool():
    pool = np.zeros((10, 1))
    pool[[3, 7, 9], 0] = [-3, 3, 3.5]
    model = LogisticRegression(C=100).fit([[-1], [1]], ["low", "high"])
    new = OFALAugmenter(False, model, 0.99, keep_unfinished=True, random_state=0).fit_transform(
        pool
    )
    assert dict(zip(new.seed_index, new.y, strict=True)) == {3: "low", 7: "high", 9: "high"}
    assert new.shortfall == {"high": 18, "low": 19}


def test_failed_walks_are_replaced_a_bounded_number_of_times(digits, digit_models):
    classifier, vae = digit_models
    hopeless = OFALAugmenter(vae, classifier, n_per_class=2, max_tries=3, step_size=1e-6)
    new = hopeless.fit_transform(digits[0])
    assert new.X.shape == (0, 64)
    assert new.set_aside.groupby("label").size().tolist() == [6] * 10
    assert set(new.set_aside["reason"]) == {"step limit"}
    assert new.shortfall == dict.fromkeys(range(10), 2)
    assert len(hopeless.set_params(keep_unfinished=True).fit_transform(digits[0]).y) == 40


def test_nothing_confident_gives_an_empty_result(digits, digit_models):
    classifier, vae = digit_models
    unsure = digits[0][classifier.predict_proba(digits[0]).max(1) < 0.9]
    new = OFALAugmenter(vae, classifier, confidence=0.99).fit_transform(unsure)
    assert len(new.y) == 0
    assert sum(new.shortfall.values()) == 200


def test_labels_from_y_and_labelled_rows_are_no_seeds(blobs, hide):
    X, y = blobs
    augmenter = OFALAugmenter(tiny_vae(), n_per_class=5, random_state=0)
    new = augmenter.fit_transform(X, hide(y, 150))
    assert augmenter.label_source_ == "y"
    assert new.seed_index.min() >= 150
    np.testing.assert_array_equal(new.y, y[new.seed_index])


def test_with_no_labels_at_all_it_names_clusters_and_says_so(blobs):
    X, y = blobs
    with pytest.warns(UserWarning, match="not real classes"):
        new = OFALAugmenter(tiny_vae(), n_clusters=3, random_state=0).fit_transform(X)
    assert set(new.y) == {"cluster_0", "cluster_1", "cluster_2"}
    assert len(set(zip(new.y, y[new.seed_index], strict=True))) == 3


def test_an_unfitted_estimator_needs_labels(blobs):
    with pytest.raises(ValueError, match="not fitted, and y is None"):
        OFALAugmenter(estimator=MCDropoutClassifier()).fit(blobs[0])


@pytest.mark.parametrize("other", [lambda X: X[:, :30], lambda X: X * 255 + 1000])
def test_a_vae_fitted_on_other_data_is_refused(digits, digit_models, other):
    vae = VAE(n_steps=20, random_state=0).fit(other(digits[0]))
    with pytest.raises(ValueError, match="vae was fitted on other data"):
        OFALAugmenter(vae, digit_models[0]).fit(digits[0])


@pytest.mark.parametrize(
    "container",
    [
        lambda X: X.reshape(-1, 8, 8).astype(np.uint8),
        lambda X: torch.tensor(X.reshape(-1, 8, 8, 1), dtype=torch.float32),
        sp.csc_matrix,
    ],
)
def test_rows_come_back_in_the_container_they_came_in(digits, hide, container):
    pool = container(digits[0][:200])
    classifier = MCDropoutClassifier(n_steps=30)
    augmenter = OFALAugmenter(
        tiny_vae(), classifier, n_per_class=1, keep_unfinished=True, random_state=0
    )
    X_new, y_new = augmenter.fit_transform(pool, hide(digits[1][:200], 100))
    assert type(X_new) is type(pool)
    assert X_new.dtype == pool.dtype
    assert X_new.shape == (len(y_new), *pool.shape[1:])
    assert (X_new.min(), X_new.max()) == (0, 16)


def test_a_messy_table_gives_valid_rows(messy_table):
    table, y = messy_table
    augmenter = OFALAugmenter(tiny_vae(), n_per_class=4, keep_unfinished=True, random_state=0)
    new = augmenter.fit_transform(table, np.where(np.arange(240) < 40, y, None))
    made, seeds = new.X[new.is_generated], new.X[~new.is_generated]
    pd.testing.assert_frame_equal(seeds, table.iloc[new.seed_index[:8]])
    assert made.dtypes.equals(table.dtypes)
    assert made.isna().equals(seeds.isna())
    assert not made.equals(seeds)


def test_defaults_fill_every_class_of_mnist(real_data):
    mnist = MNIST(real_data)
    X, y = mnist.data, mnist.targets
    classifier = MCDropoutClassifier(random_state=0).fit(X[:1000], y[:1000])
    new = OFALAugmenter(VAE(n_steps=600), classifier, random_state=0).fit_transform(X[1000:])
    assert new.shortfall == {}
    assert np.mean(new.y == y[1000:].numpy()[new.seed_index]) > 0.99
