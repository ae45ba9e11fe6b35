"""What the opinions are for: the right model wins, and rare classes keep their share."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from skorch.callbacks import Callback

from ofal_sklearn import VAE, MCDropoutClassifier, OFALActiveLearner, OFALAugmenter, OFALClassifier
from ofal_sklearn.opinions.linear import Linear
from ofal_sklearn.oracle_free import pseudo_labels
from ofal_sklearn.oracle_free.predictor import Predictor
from ofal_sklearn.oracle_free.record import Record


@pytest.fixture(scope="module")
def overlapping():
    """Two Gaussians 1.4 apart, one of them a fifth of the rows."""
    y = (np.arange(1_000) % 5 == 0).astype(int)
    return np.random.default_rng(0).normal(size=(1_000, 2)) + y[:, None], y


def test_opinions_show_who_predicts(blobs, hide, quick):
    model = OFALClassifier(**quick).fit(blobs[0], hide(blobs[1], 24))
    table = model.opinions_
    assert {"network", "trees", "linear", "graph", "mixture"} <= set(table.index)
    assert table["weight"].sum() == pytest.approx(1)
    assert table["n_held_out"].to_dict() == dict.fromkeys(table.index, 24) | {"network": 12}
    np.testing.assert_array_equal(model.held_out_proba_.argmax(1), blobs[1][:24])


def test_the_control_has_no_opinion_that_needs_the_pool(blobs, hide, quick):
    control = OFALClassifier(use_pool=False, **quick).fit(blobs[0], hide(blobs[1], 24))
    assert not {"graph", "mixture", "diffused kernel", "whitened kernel"} & {
        *control.opinions_.index
    }


def test_the_network_is_scored_only_on_labels_that_it_had_not_learnt(quick):
    X, y = np.random.default_rng(0).normal(size=(120, 40)), np.arange(120) % 4
    network = MCDropoutClassifier(perturbation=None)
    learner = OFALActiveLearner(network, X_pool=X, **quick | {"round_steps": 60})
    learner.label(range(40), y[:40]).label(range(40, 80), y[40:80])
    assert learner.estimator.score(X[:80], y[:80]) > 0.9
    assert learner.opinions_.loc["network", "n_held_out"] == 20 + 40
    assert learner.opinions_["accuracy"].max() < 0.45
    assert learner.predict_proba(X[80:]).max(1).mean() < 0.55


def test_a_record_keeps_the_first_word_and_follows_new_classes():
    keys, old, new = np.arange(3, dtype=np.uint64), np.array(["b", "c"]), np.array(["a", "b", "c"])
    record = Record.empty(old).including(keys[:1], np.array([[0.3, 0.7]]), old)
    record = record.including(keys[:2], np.eye(3)[:2], new)
    np.testing.assert_array_equal(record.of(keys, new), [[0, 0.3, 0.7], [0, 1, 0], [np.nan] * 3])


def test_a_pool_whose_clusters_are_not_the_classes_does_no_harm(hide, quick):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 6))
    X[:, 1:] = 0.2 * X[:, 1:] + rng.choice([-1, 1], (900, 1))
    y = (X[:, 0] > 0).astype(int)
    assert OFALClassifier(**quick).fit(X, hide(y, 40)).score(X, y) > 0.92


def test_a_rare_class_keeps_its_share_and_class_weights_move_it(overlapping, hide, quick):
    X, y = overlapping
    shares = [
        OFALClassifier(class_weight=weight, **quick).fit(X, hide(y, 100)).predict(X).mean()
        for weight in ({1: 0}, None, "balanced", {1: 1e4})
    ]
    # The best rule calls 11% of the rows rare, and the best balanced one 34%.
    assert shares == pytest.approx([0, 0.14, 0.34, 1], abs=0.07)
    with pytest.raises(ValueError, match="class_weight"):
        OFALClassifier(class_weight={"1": 2}, **quick).fit(X, hide(y, 100))


def test_sample_weights_outvote_wrong_labels_and_zero_is_no_label(blobs, hide, quick):
    X, y = blobs
    noisy, weights = hide(y, 60), np.ones(300)
    noisy[20:60], weights[20:60] = (y[20:60] + 1) % 3, 0.01
    assert OFALClassifier(**quick).fit(X, noisy).score(X, y) < 0.4
    assert OFALClassifier(**quick).fit(X, noisy, sample_weight=weights).score(X, y) > 0.95
    without = OFALClassifier(**quick).fit(X, noisy, sample_weight=weights == 1)
    np.testing.assert_array_equal(without.transduction_, without.fit(X, hide(y, 20)).transduction_)
    with pytest.raises(ValueError, match="sample_weight"):
        OFALClassifier(**quick).fit(X, noisy, sample_weight=-weights)


def test_opinions_can_be_added_removed_or_turned_off(blobs, hide, quick):
    X, y = blobs[0], hide(blobs[1], 12)
    changed = OFALClassifier(opinions={"mine": Linear(C=9), "trees": None}, **quick).fit(X, y)
    assert {"mine", "trees"} & set(changed.opinions_.index) == {"mine"}
    alone = OFALClassifier(LogisticRegression(), opinions=None, **quick).fit(X, y)
    np.testing.assert_array_equal(alone.predict_proba(X), alone.estimator_.predict_proba(X))
    with pytest.raises(ValueError, match="features='nowhere'"):
        OFALClassifier(opinions={"mine": Linear("nowhere")}, **quick).fit(X, y)


def test_a_trained_network_keeps_a_class_that_has_no_label(blobs, quick):
    X, y = blobs
    start = FrozenEstimator(MCDropoutClassifier(n_steps=40, random_state=0).fit(X[:60], y[:60]))
    partial = np.where((np.arange(300) > 240) & (y < 2), y, -1)
    assert OFALClassifier(start, **quick).fit(X, partial).score(X, y) > 0.95


def test_an_augmenter_changes_only_what_the_user_set(blobs, hide, quick, monkeypatch):
    used, fit_transform = [], OFALAugmenter.fit_transform
    monkeypatch.setattr(
        OFALAugmenter,
        "fit_transform",
        lambda self, *a: used.append(self) or fit_transform(self, *a),
    )
    mine = OFALAugmenter(VAE(2), stop_margin=0.2, max_steps=20)
    OFALClassifier(**quick | {"augmenter": mine, "n_rounds": 1}).fit(blobs[0], hide(blobs[1], 9))
    (one,) = used
    assert (one.stop_margin, one.max_steps, one.vae_.latent_dim) == (0.2, 20, 2)
    assert (one.keep_unfinished, one.max_tries, one.vae_.n_steps) == (True, 1, 100)


class CountEpochs(Callback):
    n_epochs = 0

    def on_epoch_end(self, net, **_):
        CountEpochs.n_epochs += 1


def test_callbacks_run_in_every_round(blobs, hide, quick):
    counts, network = [], MCDropoutClassifier(callbacks=[CountEpochs()])
    OFALClassifier(network, **quick).fit(
        blobs[0], hide(blobs[1], 9), after_round=lambda _: counts.append(CountEpochs.n_epochs)
    )
    assert 0 < counts[0] < counts[1] < counts[2]


def test_refresh_takes_in_answers_and_leaves_the_network_due(blobs, quick):
    X, y = blobs
    learner = OFALActiveLearner(X_pool=X, **quick).label(range(6), y[:6], train=False).refresh()
    assert learner.score(X, y) > 0.95
    assert (learner.is_due, len(learner.history_)) == (True, 0)
    assert not learner.update().is_due
    renamed = np.where(y[:6] == 2, 7, y[:6])
    assert learner.label(range(6), renamed, train=False).refresh().classes_.tolist() == [0, 1, 7]
    assert np.mean(learner.predict(X[y == 2]) == 7) > 0.8
    assert learner.forget([0]).labelled_.tolist() == [1, 2, 3, 4, 5]
    assert 0 in learner.unanswered_


@pytest.mark.parametrize("fill", [np.nan, 0, "unknown"])
def test_a_column_filled_in_with_the_labels_is_named_and_left_out(overlapping, hide, quick, fill):
    X, y = overlapping[0] + 2 * overlapping[1][:, None], overlapping[1]
    copied = pd.Series(y + 1 if fill != "unknown" else np.where(y, "b", "a"))
    table = pd.DataFrame(X, columns=["u", "v"]).assign(
        code=copied.where(np.arange(1_000) < 40, fill)
    )
    with pytest.warns(UserWarning, match="'code'"):
        model = OFALClassifier(**quick).fit(table, hide(y, 40))
    assert model.score(table, y) > 0.95
    np.testing.assert_array_equal(model.predict(table), model.predict(table.assign(code=copied)))


@pytest.mark.parametrize(("codes", "share"), [([-9999], 0.2), ([999, -999], 0.2), ([-1e9], 0.6)])
def test_codes_for_missing_values_do_not_flatten_a_column(blobs, hide, quick, codes, share):
    X, y, rng = blobs[0].copy(), blobs[1], np.random.default_rng(0)
    is_coded = rng.random(300) < share
    X[is_coded, :2] = rng.choice(codes, (is_coded.sum(), 2))
    model = OFALClassifier(**quick).fit(X, hide(y, 30))
    assert model.score(X[~is_coded], y[~is_coded]) > 0.9


def test_a_rare_value_whose_rows_all_have_labels_is_no_leftover(hide, quick):
    y = (np.arange(200) < 8).astype(int)
    X = np.c_[np.random.default_rng(0).normal(size=200), y]
    assert OFALClassifier(**quick).fit(X, hide(y, 24)).predict([[0, 1], [0, 0]]).tolist() == [1, 0]


def test_twins_and_a_trained_networks_own_labels_give_nothing_away(quick):
    X, y = np.random.default_rng(0).normal(size=(40, 30)), np.arange(40) % 4
    tripled = OFALClassifier(**quick).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert tripled.opinions_["accuracy"].max() < 0.55
    taught = FrozenEstimator(MCDropoutClassifier(n_steps=60, random_state=0).fit(X, y))
    assert OFALClassifier(taught, **quick).fit(X, y).opinions_.loc["network", "n_held_out"] == 0


def test_a_model_that_needs_two_rows_a_class_gets_them_at_once(blobs, hide, quick):
    model = OFALClassifier(LinearDiscriminantAnalysis(), **quick).fit(blobs[0], hide(blobs[1], 6))
    assert model.score(*blobs) > 0.9


def test_an_estimator_alone_keeps_its_columns_when_a_class_comes_first(blobs, quick):
    X, y = blobs[0], blobs[1] + 1
    learner = OFALActiveLearner(X_pool=X, opinions=None, **quick).label(range(9), y[:9])
    assert learner.label([9], [0], train=False).refresh().score(X, y) > 0.95


def test_a_learner_follows_new_settings_and_a_grown_pool(blobs, quick):
    X, y = blobs
    learner = OFALActiveLearner(X_pool=X[:60], class_weight={9: 5}, **quick)
    learner.label(range(2), y[:2], train=False).refresh().label(range(2, 9), y[2:9])
    assert learner.n_first_labels_ == 9
    learner.add_rows(X[60:])
    assert len(learner.label([9], y[[9]]).predictor_.space.sample["whitened"]) == 300
    assert 0 not in learner.set_params(class_weight={0: 0}).predict(X)
    assert "graph" not in learner.set_params(use_pool=False).opinions_.index


def test_a_graph_that_drifts_from_the_opinions_is_overruled(digits, hide, quick, monkeypatch):
    X, y = digits[0][:300].reshape(-1, 8, 8), digits[1][:300]
    monkeypatch.setattr(pseudo_labels, "_spread", lambda *a: np.eye(10)[np.zeros(len(a[2]), int)])
    model = OFALClassifier(**quick | {"round_steps": 40}).fit(X, hide(y, 50))
    assert not model.history_["undone"].any()
    assert model.estimator_.score(X, y) > 0.75


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 0}])
def test_predict_agrees_with_the_probabilities_whatever_the_weights(
    overlapping, hide, quick, class_weight
):
    X, y = overlapping
    fitted = OFALClassifier(class_weight=class_weight, **quick).fit(X, hide(y, 40)).predictor_
    for weight in (0.51, 0.7, 0.95):
        predictor = replace(fitted, weight=weight)
        np.testing.assert_array_equal(predictor.predict(X), predictor.predict_proba(X).argmax(1))


def test_a_generated_row_is_judged_without_counting_the_shares_again(overlapping, quick):
    X, y = overlapping
    state = OFALActiveLearner(X_pool=X, **quick).label(range(40), y[:40])._state
    state = replace(state, pool_shares=np.array([0.9, 0.1]))
    undecided = np.array([[0.5, 0.5]])
    with mock.patch.object(Predictor, "by_opinions", return_value=np.array([[0.9, 0.1]])):
        judged = pseudo_labels.judge(state, state.encoder.encode(X[:1]), undecided)
    np.testing.assert_allclose(judged, undecided, atol=0.005)
