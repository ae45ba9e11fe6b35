import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from ofal_sklearn import OFALClassifier, compare
from ofal_sklearn.evaluation import comparison
from ofal_sklearn.evaluation.peers import default_peers


def test_without_a_test_set_each_label_is_scored_once_and_a_tie_is_called_one(messy_table, quick):
    table, y = messy_table
    partial = np.where(np.arange(240) < 24, y, None)
    result = compare(table, partial, estimator=OFALClassifier(**quick), n_splits=2)
    assert result.index[:3].tolist() == ["OFAL", "labels only", "pseudo-labels, no walk"]
    assert (result["n_scored"] == 24).all()
    assert result["accuracy"].min() > 0.8
    assert set(result["verdict"][1:]) == {"no clear difference"}


def test_held_out_labels_do_not_reach_training(quick):
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(100, 60)), np.arange(100) % 4
    result = compare(noise, labels, estimator=OFALClassifier(**quick), n_splits=2)
    assert result["accuracy"].max() < 0.5


def test_a_loss_is_reported_as_one(digits, hide, quick):
    X, y = digits[0].reshape(-1, 8, 8), digits[1]
    untrained = OFALClassifier(**quick | {"initial_steps": 1, "n_rounds": 0, "opinions": None})
    result = compare(X[:300], hide(y[:300], 100), X[300:600], y[300:600], estimator=untrained)
    svc = result.loc["SVC"]
    assert svc["verdict"] == "OFAL is worse"
    assert svc["gain"] == pytest.approx(result["accuracy"]["OFAL"] - svc["accuracy"])
    assert svc["gain_low"] < svc["gain"] < svc["gain_high"] < 0


def test_the_interval_is_that_of_paired_rows():
    ours = np.arange(1000) >= 100
    theirs = (np.arange(1000) >= 150) | (np.arange(1000) < 10)
    result = comparison._paired(ours, theirs, np.random.default_rng(0))
    half_width = 1.96 * np.std(ours.astype(int) - theirs) / np.sqrt(1000)
    assert result["verdict"] == "OFAL is better"
    assert [result["gain_low"], result["gain_high"]] == pytest.approx(
        [0.04 - half_width, 0.04 + half_width], abs=0.002
    )


def test_five_wins_are_not_yet_a_clear_difference():
    result = comparison._paired(np.ones(50, bool), np.arange(50) >= 5, np.random.default_rng(0))
    assert result["verdict"] == "no clear difference"


def test_another_score_is_that_of_scikit_learn(quick, monkeypatch):
    monkeypatch.setattr(comparison, "N_SCORED_RESAMPLES", 40)
    rng, y = np.random.default_rng(0), (np.arange(400) % 5 == 0).astype(int)
    X = rng.normal(size=(400, 3)) + y[:, None]
    partial, model = np.where(np.arange(400) < 40, y, -1), OFALClassifier(**quick)
    result = compare(X, partial, X, y, estimator=model, scoring="balanced_accuracy")
    predicted = model.fit(X, partial).predict(X)
    assert result.loc["OFAL", "score"] == balanced_accuracy_score(y, predicted)
    assert result.loc["OFAL", "accuracy"] == np.mean(predicted == y)
    svc = result.loc["SVC"]
    assert (
        svc["gain_low"] < svc["gain"] == result["score"]["OFAL"] - svc["score"] < svc["gain_high"]
    )


def test_peers_read_the_characters_of_texts():
    texts = np.array([f"{stem}{end} it" for end in "abcdefgh" for stem in ("refund", "thank")])
    peer = default_peers(0, None)["logistic regression"].fit(texts.astype(object), ["r", "t"] * 8)
    assert peer.predict(np.array(["thanking", "refunded"], dtype=object)).tolist() == ["t", "r"]


def test_a_column_filled_in_with_the_labels_helps_no_method(quick):
    rng, y = np.random.default_rng(0), np.where(np.arange(100) < 48, np.arange(100) % 4, -1)
    X = np.c_[rng.normal(size=(100, 2)), np.where(y >= 0, 9.0 * y, np.nan)]
    with pytest.warns(UserWarning, match="only where there is a label"):
        result = compare(X, y, estimator=OFALClassifier(**quick | {"n_rounds": 0}), n_splits=2)
    assert result["accuracy"].max() < 0.55
