import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC

from ofal_sklearn import Audit, OFALActiveLearner
from ofal_sklearn.evaluation.intervals import TAIL, plain_interval
from ofal_sklearn.evaluation.scoring import score

NAMES = np.array(["cat", "dog", "emu"], dtype=object)


def pool(errors, n=4_000, claimed=None, shares=(0.6, 0.395, 0.005)):
    """Probabilities and true classes. `errors` and `claimed` are functions of a row's rank."""
    rng = np.random.default_rng(0)
    rank, codes = rng.random(n), rng.choice(3, n, p=shares)
    uncertainty = (claimed or errors)(rank)
    proba = np.tile(uncertainty[:, None] / 2, 3)
    proba[np.arange(n), codes] = 1 - uncertainty
    return proba, NAMES[np.where(rng.random(n) < errors(rank), (codes + 1) % 2, codes)]


def good(rank):
    return 0.4 * rank**30


def audited(proba, truth, n=150, seed=0):
    audit = Audit.from_proba(proba, NAMES, random_state=seed)
    rows = audit.ask(n)
    return audit.tell(rows, truth[rows])


def test_a_model_is_audited_by_the_labels_that_it_predicted_then():
    X = pd.DataFrame({"x": np.linspace(-1, 1, 60)}, index=np.arange(60) + 500)
    y = (X["x"] > 0).to_numpy().astype(int)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(X, y)
    audit, before = Audit(model, X, random_state=np.random.RandomState(0)), model.predict(X)
    model.fit(X, 1 - y)
    rows = audit.ask(100)
    assert sorted(rows) == list(range(60))
    assert audit.tell(rows, pd.Series(y[rows])).accuracy == pytest.approx(
        [np.mean(before == y)] * 3
    )
    assert audit.accuracy.value < 0.95
    with pytest.raises(TypeError, match="no predict_proba"):
        Audit(SVC().fit(X, y), X)


def test_a_learner_reads_a_mapped_pool_once(tmp_path, monkeypatch):
    y = NAMES[np.arange(60) % 3]
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(np.eye(3)[np.arange(60) % 3]))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    learner = OFALActiveLearner(X_pool=X).label(range(12), y[:12], train=False).refresh()
    labels = learner.predict(X)
    monkeypatch.delattr(type(learner.predictor_), "predict")
    assert np.array_equal(Audit(learner, X).labels, labels)


def test_a_census_is_exact():
    proba, truth = pool(lambda rank: 0.6 * rank, n=40, shares=(0.5, 0.3, 0.2))
    audit = audited(proba, truth)
    is_right = audit.labels == truth
    assert len(audit.ask(5)) == 0
    assert np.array_equal(audit.accepted(1), is_right)
    cat = audit.by_class.loc["cat"]
    for figure, true in [
        ("share", np.mean(truth == "cat")),
        ("precision", is_right[audit.labels == "cat"].mean()),
        ("recall", is_right[truth == "cat"].mean()),
    ]:
        assert cat[[figure, f"{figure}_low", f"{figure}_high"]].tolist() == pytest.approx(
            [true] * 3
        )
    assert audit.confusions["n_checked"].sum() == np.sum(~is_right)


@pytest.mark.parametrize(
    ("errors", "claimed"),
    [
        (good, None),
        (lambda rank: 0.5 * rank, None),
        (lambda rank: np.full(len(rank), 0.057), lambda rank: 1e-9 * good(rank)),
        (lambda rank: 0.2 * (rank < 0.3), good),
    ],
    ids=["good", "poor", "overconfident, just below the level", "wrong where surest"],
)
def test_intervals_and_promises_hold_and_the_estimate_is_unbiased(errors, claimed):
    proba, truth = pool(errors, claimed=claimed)
    is_right, results = NAMES[proba.argmax(1)] == truth, []
    for seed in range(200):
        audit = audited(proba, truth, seed=seed)
        (value, low, high), mask = audit.accuracy, audit.promise().mask
        is_kept = is_right[mask].sum() >= 0.95 * mask.sum()
        results.append([value, low <= is_right.mean() <= high, is_kept])
    value, covered, kept = np.mean(results, axis=0)
    assert value == pytest.approx(is_right.mean(), abs=0.008)
    assert covered >= stats.binom.ppf(0.002, 200, 0.95) / 200
    assert kept >= 0.9


def test_a_good_model_is_accepted_with_an_interval_narrower_than_a_plain_one():
    proba, truth = pool(good)
    audits = [audited(proba, truth, seed=seed) for seed in range(20)]
    assert np.mean([audit.promise().mask for audit in audits]) > 0.95
    plain = stats.binomtest(148, 150).proportion_ci(method="wilson")
    assert np.mean([a.accuracy.high - a.accuracy.low for a in audits]) < plain.high - plain.low


def test_a_confidence_that_means_nothing_does_not_widen_the_interval():
    proba, truth = pool(lambda rank: 0.5 + 0 * rank, claimed=good, shares=(0.4, 0.3, 0.3))
    intervals = [audited(proba, truth, seed=seed).accuracy for seed in range(30)]
    low, high = stats.binomtest(75, 150).proportion_ci(method="wilson")
    plain = (high - low) * np.sqrt(1 - 150 / 4_000)
    assert np.mean([one.high - one.low for one in intervals]) < 1.005 * plain


def test_a_stricter_level_accepts_a_subset():
    audit = audited(*pool(lambda rank: 0.5 * rank**4), n=500)
    loose, strict = audit.accepted(0.85), audit.accepted(0.95)
    assert 1_000 < strict.sum() < loose.sum()
    assert loose[strict].all()


def test_many_right_checks_do_not_excuse_a_poor_model():
    audit = audited(*pool(lambda rank: 0.4 + 0 * rank, claimed=good, n=1_000), n=600)
    assert not audit.promise().mask.any()


def test_a_small_pool_may_have_no_more_errors_than_were_seen():
    proba, truth = pool(lambda rank: 0 * rank, n=144, claimed=good)
    audit = audited(proba, truth, n=72)
    assert audit.tell(audit.asked[:3], ["yak"] * 3).accuracy.high == 141 / 144


def test_no_error_seen_is_not_certainty():
    audit = audited(*pool(lambda rank: 0 * rank))
    assert audit.accuracy.value == audit.accuracy.high == 1
    assert 0.97 < audit.accuracy.low < 0.982
    assert not audit.promise(0.99).mask.any()


def test_a_rare_class_gets_more_than_its_share_of_checks():
    audit = audited(*pool(good))
    assert np.sum(audit.labels[audit.asked] == "emu") >= 8
    emu = audit.by_class.loc["emu"]
    assert emu["share"] == pytest.approx(0.005, abs=0.003)
    assert emu["precision_low"] > 0.5
    # Other labels may hide far more emus than the model found.
    assert emu["recall_low"] < 0.3


def test_it_says_how_many_more_checks_a_promise_takes():
    proba, truth = pool(good)
    audit = audited(proba, truth, n=20)
    with pytest.warns(UserWarning, match=r"about \d+ more checks"):
        assert not audit.accepted(0.95).any()
    rows = audit.ask(audit.promise().more_checks)
    assert len(rows) < 100
    assert audit.tell(rows, truth[rows]).accepted(0.95).any()
    hopeless = audited(*pool(lambda rank: 0.3 + 0 * rank, claimed=good)).promise()
    assert hopeless.more_checks is None
    assert "lower level" in hopeless.text


@pytest.mark.parametrize(
    "claimed", [lambda rank: 0.3 + 0.3 * rank, lambda rank: 1e-9 * rank], ids=["under", "over"]
)
def test_the_number_of_more_checks_does_not_rest_on_calibration(claimed):
    proba, truth = pool(lambda rank: 0.5 * rank**4, claimed=claimed)
    ratios = []
    for seed in range(15):
        audit = audited(proba, truth, n=40, seed=seed)
        forecast = audit.promise().more_checks
        while not audit.promise().mask.any():
            rows = audit.ask(10)
            audit.tell(rows, truth[rows])
        ratios.append(forecast / (audit.n_checked - 40))
    assert 0.7 < np.median(ratios) < 1.5


def test_a_pool_of_a_few_rows_is_told_to_check_them_all():
    assert audited(*pool(good, n=9), n=2).promise().more_checks == 7


def test_asking_one_at_a_time_spreads_the_checks_like_one_draw():
    proba, _ = pool(good)
    at_once, in_turn = (Audit.from_proba(proba, NAMES, random_state=0) for _ in range(2))
    rows = np.concatenate([in_turn.ask(1) for _ in range(60)])
    strata = at_once.get_state()["strata"]
    assert len(set(rows)) == 60
    assert sorted(strata[rows]) == sorted(strata[at_once.ask(60)])


def test_stopping_early_costs_nothing_but_skipping_is_cannot_tell():
    proba, truth = pool(lambda rank: 0.5 * rank)
    early, easy, unsure = (Audit.from_proba(proba, NAMES, random_state=0) for _ in range(3))
    rows, *_ = early.ask(150), easy.ask(150), unsure.ask(150)
    early.ask(30)
    assert early.tell(rows[:80], truth[rows[:80]]).n_skipped == 0
    assert len(early.pending) == 100
    assert early.accuracy.high - early.accuracy.low < 0.22

    is_easy = early.labels[rows] == truth[rows]
    easy.tell(rows[is_easy], truth[rows[is_easy]])
    unsure.tell(rows, np.where(is_easy, truth[rows], None))
    assert easy.n_skipped >= unsure.n_cannot_tell - 3 > 20
    for audit in (easy, unsure):
        assert audit.accuracy.low < np.mean(early.labels == truth) < audit.accuracy.high
        assert not audit.promise().mask.any()


@pytest.mark.parametrize("n", [0, 1, 3])
def test_hardly_any_checks_claim_hardly_anything(n):
    audit = audited(*pool(good), n=n)
    assert audit.accuracy.low < 0.4
    assert audit.by_class["recall_low"].max() < 0.5
    assert audit.promise().more_checks > 30


def test_answers_are_corrected_withdrawn_and_may_name_a_new_class():
    audit = audited(*pool(good))
    before, row = audit.accuracy, audit.asked[-1]
    true = audit.answers[row]
    assert audit.tell(row, "yak").by_class.loc["yak", "recall"] == 0
    assert audit.accuracy.value < before.value
    assert audit.forget([row]).pending.tolist() == [row]
    assert audit.tell([row], [true]).accuracy == before
    assert "yak" not in audit.by_class.index
    merged = audit.renamed({"cat": "pet", "dog": "pet", "emu": "pet"})
    assert (set(merged.labels), merged.accuracy.value) == ({"pet"}, 1)


def test_bad_input_is_refused_and_changes_nothing():
    proba, _ = pool(good)
    audit = Audit.from_proba(proba, [0, 1, 2], rows=np.arange(100, 4_000))
    rows = audit.ask(4_000)
    assert rows.min() == 100
    for indices, answers, message in [
        ([rows[0], 7], [0, 0], "Row 7 was not drawn"),
        (rows[:2], [0], "inconsistent numbers"),
        (rows[:2], ["0", "1"], "mixes text"),
        ([True], [0], "positions"),
    ]:
        with pytest.raises(ValueError, match=message):
            audit.tell(indices, answers)
    assert audit.n_checked == 0
    assert audit.tell(rows[:3], [1.0, np.nan, -1]).answers.tolist() == [1, None, None]
    with pytest.raises(ValueError, match="level=95"):
        audit.accepted(95)
    with pytest.raises(ValueError, match="not logits"):
        Audit.from_proba(np.log(proba + 1e-9), NAMES)


def test_its_state_is_plain_and_goes_on_where_it_stopped():
    audit = audited(*pool(good))
    stored = json.loads(json.dumps(audit.get_state(), default=np.ndarray.tolist))
    copies = [Audit.from_state(stored), pickle.loads(pickle.dumps(audit))]
    more = audit.ask(5)
    for copy in copies:
        assert np.array_equal(copy.ask(5), more)
        assert copy.accuracy == audit.accuracy
        assert np.array_equal(copy.accepted(), audit.accepted())


@pytest.mark.parametrize("n_hits", [20, 75])
def test_a_plain_sample_with_many_hits_and_misses_gets_wilsons_interval(n_hits):
    ends = stats.binomtest(n_hits, 150).proportion_ci(method="wilson")
    assert plain_interval(n_hits, 150) == pytest.approx([n_hits / 150, *ends], abs=1e-4)


@pytest.mark.parametrize("n_hits", [1, 15, 49])
def test_a_plain_sample_gets_the_mid_p_interval(n_hits):
    def mid_p(p, tail):
        return stats.binom.cdf([n_hits - 1, n_hits], 50, p).mean() - tail

    ends = [optimize.brentq(mid_p, 0, 1, args=(tail,)) for tail in (1 - TAIL, TAIL)]
    assert plain_interval(n_hits, 50) == pytest.approx([n_hits / 50, *ends], abs=0.004)


def test_a_test_set_is_scored_on_its_labelled_rows():
    result = score(["a", "a", "a", "b", None], ["a", "a", "b", "c", "a"])
    assert (result.accuracy.value, result.baseline) == (0.5, 0.75)
    assert result.by_class.loc["a"].tolist() == pytest.approx([3, 1, 2 / 3])
    assert "Always guessing 'a' gets 75.0%" in result.text


@pytest.mark.slow
def test_an_audit_needs_no_heavy_library():
    program = (
        "import sys; from ofal_sklearn import Audit\n"
        "audit = Audit.from_proba([[0.2, 0.8]] * 9, [0, 1])\n"
        "audit.tell(audit.ask(2), [0, 1]).by_class, audit.promise()\n"
        "assert not {'torch', 'sklearn', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
