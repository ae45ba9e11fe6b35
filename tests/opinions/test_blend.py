from dataclasses import dataclass

import numpy as np
import pytest

from ofal_sklearn.opinions.base import Opinion, TrainingSet
from ofal_sklearn.opinions.blend import fit_blend, scores_of
from ofal_sklearn.opinions.calibration import brier_matrix, fit_sharpness, fit_weights
from ofal_sklearn.opinions.features import (
    Components,
    FeatureSpace,
    LocalWhitening,
    Neighbours,
    Smoothing,
    unit_length,
)
from ofal_sklearn.opinions.graph import Graph
from ofal_sklearn.opinions.linear import Linear


@dataclass
class Column(Opinion):
    """Takes one column for the logit of the second class."""

    position: int = 0

    def fit(self, data):
        return self

    def logits(self, X):
        return np.c_[np.zeros(len(X)), X[:, self.position]]


class Parrot(Opinion):
    """Knows every label that it was taught, and nothing else."""

    def fit(self, data):
        self.known = {row.tobytes(): code for row, code in zip(data.X, data.codes, strict=True)}
        return self

    def logits(self, X):
        return 9.0 * (np.array([self.known.get(row.tobytes(), -1) for row in X])[:, None] == [0, 1])


def blend_of(opinions, X, codes):
    X = X.astype(np.float32)
    space = FeatureSpace.fitted({}, X, False, {"encoded"})
    return fit_blend(opinions, space, TrainingSet(X, codes, np.ones(len(X)), 2, X[:0]))


def test_the_brier_matrix_and_scores_by_hand():
    proba = np.array([[[0.8, 0.2], [0.6, 0.4]], [[0.5, 0.5], [0.0, 1.0]]])
    codes, weights = np.array([0, 1]), np.array([1.0, 2.0])
    expected = [[0.08 + 2 * 0.72, 0.2], [0.2, 0.5]]
    np.testing.assert_allclose(brier_matrix(proba, codes, weights), expected)
    assert scores_of(proba[0], codes, weights) == pytest.approx(
        {"accuracy": 1 / 3, "brier": 1.52 / 3}
    )


def test_the_temperature_matches_confidence_to_accuracy():
    # Three of four are right, so the best logit is log(3), and it was given as 2.
    logits, codes, weights = np.tile([0.0, 2.0], (4, 1)), np.array([1, 1, 1, 0]), np.ones(4)
    assert fit_sharpness(logits, codes, weights, 1, 0) == pytest.approx(np.log(3) / 2, rel=0.01)
    assert fit_sharpness(logits, codes, weights, 1.2, 1e6) == pytest.approx(1.2, rel=0.01)


def test_weights_go_from_the_priors_to_the_best_blend():
    priors = np.array([3.0, 1.0])
    np.testing.assert_allclose(fit_weights(np.diag([900.0, 100]), priors, 0), [0.75, 0.25])
    # Independent errors of equal size are best averaged.
    np.testing.assert_allclose(fit_weights(np.diag([500.0, 500]), priors, 1e3), 0.5, atol=0.01)


def test_only_a_held_out_record_earns_weight():
    rng, codes = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 2)) + np.c_[4 * codes - 2, 0 * codes]
    blend = blend_of({"true": Column(), "noise": Column(position=1), "parrot": Parrot()}, X, codes)
    assert blend.record["weight"].tolist() == [1, 0, 0]
    assert list(blend.opinions) == ["true"]
    assert blend.record.loc["true", "accuracy"] == np.mean((X[:, 0] > 0) == codes)
    np.testing.assert_allclose(blend.predict_proba({"encoded": X}), blend.held_out, atol=1e-5)


def test_with_one_label_a_class_the_priors_stand():
    blend = blend_of({"a": Column(prior=3), "b": Column(position=1)}, np.eye(2), np.arange(2))
    np.testing.assert_allclose(blend.record["weight"], [0.75, 0.25])
    assert blend.record["accuracy"].isna().all()


def test_labels_beyond_an_opinions_limit_are_scored_too(monkeypatch):
    monkeypatch.setattr(Linear, "max_labels", 20)
    codes = np.arange(100) % 2
    blend = blend_of({"linear": Linear(), "graph": Graph()}, codes[:, None] * 5.0, codes)
    assert list(blend.record.index) == ["linear"]  # the graph needs a pool
    np.testing.assert_array_equal(blend.held_out.argmax(1), codes)


def test_smoothing_by_hand():
    pool = np.array([[1, 0], [0.8, 0.6], [-1, 0]], np.float32)
    with_neighbours = Neighbours().fit(pool).transform
    smoothing = Smoothing(n_neighbours=1, n_passes=1).fit(with_neighbours(pool))
    # A row of the pool skips itself; a new one takes its nearest.
    found = smoothing.transform(with_neighbours(np.array([[1, 0], [0, 1]], np.float32)))
    np.testing.assert_allclose(found, unit_length(np.array([[1.8, 0.6], [0.8, 1.6]])), rtol=1e-6)


def test_a_space_without_a_pool_leaves_out_what_stands_on_one(blobs):
    families = {
        "main": Components(n_components=2),
        "local": LocalWhitening("main"),
        "after": Components("local"),
    }
    X, names = blobs[0].astype(np.float32), {"main", "after"}
    assert list(FeatureSpace.fitted(families, X, False, names).families) == ["main"]
    space = FeatureSpace.fitted(families, X, True, names)
    np.testing.assert_allclose(space.transform(X, ["after"])["after"], space.sample["after"])
