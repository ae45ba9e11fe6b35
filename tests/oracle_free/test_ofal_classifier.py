import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torchvision.datasets import MNIST

from ofal_sklearn import VAE, LabelledKFold, MCDropoutClassifier, OFALClassifier
from ofal_sklearn.oracle_free import rounds


def test_defaults_beat_the_labels_alone_on_digits(digits, hide):
    X, y = digits
    model = OFALClassifier(random_state=0).fit(X, hide(y, 60))
    control = OFALClassifier(use_pool=False, random_state=0).fit(X, hide(y, 60))
    assert model.score(X, y) > control.score(X, y) + 0.04
    assert model.history_["n_pseudo"].is_monotonic_increasing
    assert (model.history_["n_generated"][1:] > 0).all()
    assert not control.history_[["n_pseudo", "n_generated"]].to_numpy().any()
    assert len(control.history_) == len(model.history_)


def test_a_short_run_on_mnist_gains_from_the_pool(real_data):
    train, test = MNIST(real_data), MNIST(real_data, train=False)
    y = torch.where(torch.arange(60_000) < 1_000, train.targets, -1)
    scores = []
    OFALClassifier(n_rounds=3, initial_steps=200, round_steps=150, random_state=0).fit(
        train.data, y, after_round=lambda model: scores.append(model.score(test.data, test.targets))
    )
    assert scores[-1] > max(0.97, scores[0])


def test_the_papers_protocol_adds_frozen_unused_seeds(digits, hide):
    X, y = digits
    model = OFALClassifier.from_paper(
        random_state=0,
        n_rounds=3,
        initial_steps=300,
        round_steps=10,
        estimator__module="mlp",
        augmenter__vae=VAE(n_steps=200),
        augmenter__n_per_class=2,
    ).fit(X, hide(y, 300))
    added = model.history_["n_pseudo"].diff()[1:]
    missing = model.history_["shortfall"].map(lambda short: sum(short.values()))[1:]
    assert (added + missing == 20).all()
    assert added.min() > 0
    assert model.history_["n_pseudo"].equals(model.history_["n_generated"])
    assert len(np.unique(model.seeds_.rows, axis=0)) == added.sum()


def test_the_papers_settings():
    settings = OFALClassifier.from_paper().get_params()
    expected = {
        "augmenter__confidence": 0.99,
        "augmenter__stop_margin": 0.4,
        "augmenter__n_per_class": 20,
        "augmenter__decoding": "plain",
        "estimator__module": "paper",
        "estimator__perturbation": None,
        "n_rounds": 12,
        "label_smoothing": 0,
    }
    assert {name: settings[name] for name in expected} == expected


def test_the_users_label_wins_and_only_labelled_rows_are_scored(blobs, quick):
    X, y = blobs
    names = np.array(["ant", "bee", "cat"])[y]
    partial = np.where(np.arange(300) < 30, names, "-1")
    partial[0] = "bee"
    model = OFALClassifier(**quick).fit(X, partial)
    assert model.classes_.tolist() == ["ant", "bee", "cat"]
    assert model.transduction_[0] == "bee"
    assert np.mean(model.transduction_ == names) > 0.95
    assert model.score(X, partial) == np.mean(model.predict(X[:30]) == partial[:30])


def test_plus_and_minus_one_point_to_the_marker(blobs, quick):
    y = np.where(blobs[1], 1, -1)
    with pytest.raises(ValueError, match="one class.*unlabelled="):
        OFALClassifier(**quick).fit(blobs[0], y)
    assert OFALClassifier(unlabelled=0, **quick).fit(blobs[0], y).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0.0], [1.0]], [0, 1]),
        ([[0.0], [1.0], [0.1]], [0, 1, -1]),
        ([[0.0], [1.0]] * 20, [0, 1] + [-1] * 38),
        ([["a"], ["b"]] * 20, [0, 1] + [-1] * 38),
    ],
)
def test_tiny_and_duplicated_data(quick, X, y):
    assert OFALClassifier(**quick).fit(X, y).predict(X[:2]).tolist() == [0, 1]


def test_every_unlabelled_row_of_unequal_classes_is_in_the_pool(monkeypatch, quick):
    X, seen = np.r_[np.arange(18), 100 + np.arange(4)][:, None], []
    label = rounds.label_pool
    monkeypatch.setattr(rounds, "label_pool", lambda *a: seen.append(a[1].rows[4:]) or label(*a))
    model = OFALClassifier(**quick).fit(X, [0, 0, *[-1] * 18, 1, 1])
    np.testing.assert_array_equal(seen[0], X[2:-2])
    assert model.transduction_.tolist() == [0] * 18 + [1] * 4


def test_a_messy_table(messy_table, quick):
    table, y = messy_table
    model = OFALClassifier(**quick).fit(table, np.where(np.arange(240) < 20, y, None))
    assert model.score(table, y) > 0.95
    np.testing.assert_array_equal(model.predict(table[table.columns[::-1]]), model.predict(table))


def test_sparse_text(messy_table, quick):
    table, y = messy_table
    words = TfidfVectorizer().fit_transform(table["note"])
    X = sp.hstack([words, sp.csr_matrix((240, 500_000))]).tocsr()
    model = OFALClassifier(**quick).fit(X, np.where(np.arange(240) < 20, y, None))
    assert model.score(X, y) > 0.95
    assert sp.issparse(model.generated_.rows)


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(10), make_pipeline(StandardScaler(), LogisticRegression())],
)
def test_any_classifier_can_be_trained(blobs, hide, quick, estimator):
    X, y = blobs
    model = OFALClassifier(estimator, **quick).fit(X, hide(y, 12))
    assert model.score(X, y) > 0.95
    assert model.history_["n_generated"].iloc[-1] > 0
    assert not hasattr(estimator, "classes_")


def test_grid_search_in_a_pipeline(blobs, hide, quick):
    pipeline = make_pipeline(StandardScaler(), OFALClassifier(**quick))
    grid = {"ofalclassifier__augmenter__stop_margin": [0.2, 0.6]}
    search = GridSearchCV(
        pipeline, grid, cv=LabelledKFold(2), scoring="accuracy", error_score="raise"
    )
    assert search.fit(blobs[0], hide(blobs[1], 30)).best_score_ > 0.9


def test_a_frozen_model_is_the_start_and_is_not_changed(blobs, hide, quick):
    X, y = blobs
    start = MCDropoutClassifier(n_steps=20, random_state=0).fit(X[:9], y[:9])
    before, seen = start.predict_proba(X), []
    model = clone(OFALClassifier(FrozenEstimator(start), **quick))
    model.fit(X, hide(y, 9), after_round=lambda network: seen.append(network.predict_proba(X)))
    np.testing.assert_array_equal(seen[0], before)
    np.testing.assert_array_equal(start.predict_proba(X), before)
    assert not np.array_equal(seen[-1], before)


class Saboteur:
    """A perturbation that leaves the training on the labels alone, and ruins every round."""

    def __init__(self, ruin):
        self.ruin, self.is_on = ruin, False

    def __call__(self, rows):
        return self.ruin(rows) if self.is_on else rows


@pytest.mark.parametrize(
    ("ruin", "reason"), [(lambda rows: rows * np.nan, "diverged"), (torch.neg, "collapsed")]
)
def test_a_harmful_round_is_undone(blobs, hide, quick, ruin, reason):
    X, y = blobs
    saboteur = Saboteur(ruin)
    model = OFALClassifier(perturbation=saboteur, **quick | {"round_steps": 60, "n_rounds": 1})
    model.fit(X, hide(y, 30), after_round=lambda _: setattr(saboteur, "is_on", True))
    assert model.history_["undone"].tolist() == [False, True]
    assert model.history_["reason"][1].startswith(reason)
    assert model.score(X, y) > 0.95


def test_validation_picks_the_best_round_and_stops_early(digits, hide, quick):
    X, y = digits[0][:500], digits[1][:500]
    settings = quick | {"n_rounds": 8, "initial_steps": 3, "opinions": None}
    # The only truth that a better model scores lower on: what the barely trained one predicts.
    first = []
    OFALClassifier(**settings).fit(X, hide(y, 50), after_round=lambda m: first.append(m.predict(X)))
    model = OFALClassifier(patience=2, **settings).fit(X, hide(y, 50), X_val=X, y_val=first[0])
    assert len(model.history_) == 3
    assert model.score(X, first[0]) == model.history_["validation_score"].max() == 1


def test_progress_goes_to_standard_error_only_when_asked(blobs, hide, quick, capsys):
    OFALClassifier(**quick).fit(blobs[0], hide(blobs[1], 9))
    assert capsys.readouterr() == ("", "")
    OFALClassifier(verbose=True, **quick).fit(blobs[0], hide(blobs[1], 9))
    assert "rounds" in capsys.readouterr().err
