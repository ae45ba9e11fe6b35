import numpy as np
import pytest
from modAL.batch import uncertainty_batch_sampling
from modAL.uncertainty import margin_sampling
from sklearn.linear_model import LogisticRegression

from ofal_sklearn import (
    VAE,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALClassifier,
    strategies,
    uncertainty,
)


@pytest.fixture
def learner(blobs, quick):
    return OFALActiveLearner(X_pool=blobs[0], **quick)


@pytest.mark.parametrize(
    "strategy", [strategies.diverse_margin_sampling, margin_sampling, uncertainty_batch_sampling]
)
def test_indices_never_move_and_no_row_is_asked_twice(blobs, quick, strategy):
    X, y = blobs[0][:12], blobs[1][:12]
    learner, asked = OFALActiveLearner(None, strategy, X_pool=X, **quick), []
    for _ in range(3):
        indices, rows = learner.query(n_instances=3)
        np.testing.assert_array_equal(rows, X[indices])
        learner.label(indices, y[indices])
        asked += indices.tolist()
    assert len(set(asked)) == 9
    assert learner.answers_ == {index: y[index] for index in asked}
    np.testing.assert_array_equal(learner.X_training, X[asked])
    rest = learner.query(n_instances=5)[0]
    assert sorted([*asked, *rest]) == list(range(12))
    with pytest.raises(ValueError, match="used up"):
        learner.label(rest, [None] * 3).query()


def test_partial_answers_and_cannot_tell(learner, blobs):
    indices, _ = learner.query(n_instances=6)
    learner.label(indices[:4], [*blobs[1][indices[:3]], None])
    assert len(learner.y_training) == 3
    offered = learner.query(n_instances=300)[0]
    assert set(offered) == set(range(300)) - set(indices[:4])
    table = learner.transduce()
    assert table["source"][indices].tolist() == ["user"] * 3 + ["model"] * 3


def test_the_same_answers_again_change_nothing(learner, blobs):
    X, y = blobs
    before = learner.label(range(6), y[:6]).predict_proba(X)
    np.testing.assert_array_equal(learner.label(range(6), y[:6]).predict_proba(X), before)


def test_a_corrected_label_leaves_no_trace(blobs, quick):
    X, y = blobs
    results = []
    for mistake in (1, 2):
        learner = OFALActiveLearner(X_pool=X, **quick).label([0, 1, 2], [mistake, 1, 2])
        assert 0 not in learner.predict(X)
        results.append(learner.label([0], [0]).predict_proba(X))
    np.testing.assert_array_equal(*results)
    assert learner.score(X, y) > 0.9


def test_withdrawing_labels_can_leave_no_model(learner):
    learner.label([0, 1], ["a", "b"]).label([1], [None])
    assert not learner.is_trained
    assert set(learner.transduce()["source"]) == {"user", "nobody"}


def test_new_rows_join_at_the_end_and_taught_rows_stay_outside(learner, blobs):
    X, y = blobs
    learner.label([0, 1], y[:2])
    assert learner.add_rows(X[:3] + 0.1).tolist() == [300, 301, 302]
    learner.teach(X[[5]] + 0.1, y[[5]])
    learner.label([302], [2])
    np.testing.assert_array_equal(learner.X_training, [X[5] + 0.1, X[0], X[1], X[2] + 0.1])
    assert len(learner.unanswered_) == 300


def test_improve_from_nothing_is_the_classifiers_fit(learner, blobs, hide, quick):
    X, y = blobs
    learner.label(range(9), y[:9], train=False).improve()
    expected = OFALClassifier(**quick).fit(X, hide(y, 9)).predict_proba(X)
    np.testing.assert_array_equal(learner.predict_proba(X), expected)
    assert len(learner.improve(n_rounds=4).history_) == 3 + 4


def test_interrupted_training_keeps_the_answers_and_goes_on(blobs, quick):
    X, y = blobs
    whole, broken = (
        OFALActiveLearner(X_pool=X, **quick).label(range(9), y[:9], train=False) for _ in range(2)
    )

    def interrupt():
        if len(broken.history_) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        broken.update(after_round=interrupt)
    np.testing.assert_array_equal(broken.update().predict_proba(X), whole.update().predict_proba(X))


def test_the_pool_last_seen_is_used_less_the_rows_taught(blobs, quick):
    X, y = blobs
    quick["augmenter"].set_params(n_per_class=50)
    learner = OFALActiveLearner(None, margin_sampling, X[:6], y[:6], **quick)
    assert not learner.history_["n_pseudo"].any()
    indices, rows = learner.query(X[6:36], n_instances=20)
    learner.teach(rows, y[6:36][indices])
    assert 0 < learner.history_["n_pseudo"].iloc[-1] <= 10
    assert len(learner.y_training) == 26


@pytest.mark.parametrize(("pairing", "seeds"), [("together", [0, 6, 12]), ("before", [12, 12, 12])])
def test_the_papers_pairings(blobs, quick, pairing, seeds):
    X, y = blobs
    quick["augmenter"].set_params(n_per_class=2, confidence=0.9)
    if pairing == "together":
        del quick["n_rounds"]
    learner = OFALActiveLearner.from_paper(
        pairing, estimator=None, X_pool=X[9:], X_training=X[:9], y_training=y[:9], **quick
    )
    learner.query_strategy = margin_sampling
    found = [learner.history_["n_pseudo"].iloc[-1]]
    for _ in range(2):
        indices, _ = learner.query(n_instances=5)
        found.append(learner.label(indices, y[9:][indices]).history_["n_pseudo"].iloc[-1])
    assert found == seeds
    assert learner.history_.iloc[-1][["n_labelled", "n_generated"]].tolist() == [19, 12]


def test_synthesized_rows_lie_near_the_boundary_and_near_real_rows(digits, quick):
    X, y = digits
    quick["augmenter"].set_params(vae=VAE(n_steps=200))
    learner = OFALActiveLearner(X_pool=X, **quick | {"initial_steps": 100})
    rows = learner.label(range(100), y[:100]).synthesize(10)
    distances = np.linalg.norm(rows[:, None] - X, axis=2).min(1)
    usual = np.sort(np.linalg.norm(X[:100, None] - X, axis=2))[:, 1]
    assert rows.shape == (10, 64)
    assert uncertainty.margin(learner.predict_proba(rows)[None]).max() < 0.2
    assert 0 < distances.min() <= np.median(distances) < 1.5 * np.median(usual)


@pytest.mark.parametrize(
    ("n_rows", "limits", "reason", "n_labels"),
    [
        (300, {"budget": 10}, "budget spent", [0, 4, 8, 10]),
        (300, {"target": 0.8}, "target reached", [0, 4]),
        (6, {}, "pool used up", [0, 4, 6]),
    ],
)
def test_run_stops_and_says_why(blobs, n_rows, limits, reason, n_labels):
    X, y = blobs
    learner = OFALActiveLearner(
        LogisticRegression(), X_pool=X[:n_rows], use_pool=False, random_state=0
    )
    curve = learner.run(lambda indices: y[indices], 4, X_val=X, y_val=y, **limits)
    assert (curve.stop_reason, curve.n_labels) == (reason, n_labels)
    assert curve.scores[-1] == learner.score(X, y)


@pytest.mark.parametrize(
    ("error", "reason"), [(OSError, "error"), (KeyboardInterrupt, "interrupted")]
)
def test_a_failing_oracle_loses_no_answer(learner, blobs, error, reason):
    given = {}

    def oracle(indices):
        for index in indices:
            if len(given) == 6:
                raise error
            yield given.setdefault(index, blobs[1][index])

    with pytest.raises(error):
        learner.run(oracle, 4)
    assert learner.answers_ == given
    assert learner.learning_curve_.stop_reason == reason
    assert learner.update().history_["n_labelled"].iloc[-1] == 6


def test_calls_that_come_too_early_say_what_to_do(learner):
    with pytest.raises(ValueError, match="two classes"):
        learner.improve()
    with pytest.raises(ValueError, match="X_val"):
        learner.run(list, target=0.9)
    with pytest.raises(ValueError, match="keeps no pool"):
        OFALActiveLearner().label([0], [1])


def test_a_few_answers_get_a_short_round_that_walks_once_the_labels_have_doubled(blobs, quick):
    X, y = blobs
    learner = OFALActiveLearner(X_pool=X, **quick).label(range(12), y[:12])
    for batch in (range(12, 18), range(18, 24), range(24, 30), range(30, 80), range(80, 90)):
        learner.label(batch, y[batch])
    history = learner.history_.tail(5)
    assert history["n_labelled"].tolist() == [18, 24, 30, 80, 90]
    assert (history["n_generated"] > 0).tolist() == [False, True, False, True, False]
    assert history["n_pseudo"].min() > 150


def test_forgotten_labels_do_not_put_off_the_next_walk(blobs, quick):
    X, y = blobs
    learner = OFALActiveLearner(X_pool=X, **quick).label(range(60), y[:60])
    learner.forget(range(12, 60)).update().label(range(12, 24), y[12:24])
    assert learner.history_["n_generated"].iloc[-1] > 0


def test_a_trained_network_that_starts_over_gets_a_whole_round(blobs, quick):
    X, y = blobs
    network = MCDropoutClassifier(n_steps=30, random_state=0).fit(X[:30], y[:30])
    learner = OFALActiveLearner(network, **quick)
    learner.teach(X[30:90], y[30:90])
    learner.query(np.random.default_rng(0).normal(X[90:], 0.1, (15, 210, 4)).reshape(-1, 4))
    learner.teach(X[:3], y[:3])
    assert learner.history_["n_pseudo"].iloc[-1] > 2_500
