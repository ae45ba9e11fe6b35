import numpy as np
import pandas as pd
import pytest

from ofal_sklearn.evaluation.advice import Batch, advise, describe_batch
from ofal_sklearn.evaluation.diagnostics import Diagnostics

CLASSES = np.array(["a", "b", "c"], dtype=object)


def rows(n, distance, rng, shares=(0.6, 0.3, 0.1)):
    """The exact class probabilities of Gaussian clusters, and the true classes."""
    codes = rng.choice(3, n, p=shares)
    proba = np.exp(distance * (rng.normal(size=(n, 3)) + distance * np.eye(3)[codes])) * shares
    return proba / proba.sum(1, keepdims=True), codes


def sharpened(proba, power):
    return proba**power / (proba**power).sum(1, keepdims=True)


def diagnostics(proba, held_out, codes):
    positions = 1_000 + np.arange(len(codes))
    return Diagnostics(CLASSES, proba, positions, CLASSES[codes], held_out)


@pytest.mark.parametrize("power", [1, 3], ids=["calibrated", "overconfident"])
def test_the_estimate_is_near_the_truth(power):
    rng = np.random.default_rng(0)
    (proba, truth), (held_out, codes) = rows(3_000, 1.5, rng), rows(2_000, 1.5, rng)
    found = diagnostics(sharpened(proba, power), sharpened(held_out, power), codes)
    is_right = proba.argmax(1) == truth
    assert found.accuracy == pytest.approx(is_right.mean(), abs=0.035)
    assert (found.commonest, found.baseline) == ("a", pytest.approx(0.6, abs=0.04))
    assert found.by_class["recall"]["c"] == pytest.approx(is_right[truth == 2].mean(), abs=0.15)
    assert found.confusions["share"].sum() == pytest.approx(1 - found.accuracy)
    assert set(found.confusions.iloc[0][["actual", "predicted"]]) == {"a", "b"}


def test_queried_labels_do_not_drag_the_estimate_down():
    rng = np.random.default_rng(0)
    proba, truth = rows(5_000, 3, rng)
    asked = np.r_[np.arange(20), 20 + np.argsort(proba[20:].max(1))[:100]]
    assert np.mean(proba[asked].argmax(1) == truth[asked]) < 0.7
    found = diagnostics(np.delete(proba, asked, 0), proba[asked], truth[asked])
    is_right = np.delete(proba.argmax(1) == truth, asked)
    assert found.accuracy == pytest.approx(is_right.mean(), abs=0.02)


@pytest.mark.parametrize(("n_singles", "is_too_early"), [(10, False), (11, True), (30, True)])
def test_no_estimate_while_new_classes_keep_turning_up(n_singles, is_too_early):
    codes = np.minimum(np.arange(30), n_singles)
    classes, sure = np.unique(codes), np.eye(codes.max() + 1)[codes]
    found = Diagnostics(classes, sure, np.arange(30), codes, sure)
    assert found.is_too_early == np.isnan(found.accuracy) == is_too_early
    assert found.advice.pays


def test_a_good_model_names_the_flipped_labels_and_no_others():
    held_out, codes = rows(200, 5, np.random.default_rng(0))
    assert diagnostics(held_out, held_out, codes).suspects.empty
    labels = np.r_[(codes[:6] + 1) % 3, codes[6:]]
    suspects = diagnostics(held_out, held_out, labels).suspects.sort_values("row")
    assert suspects["row"].tolist() == list(range(1_000, 1_006))
    assert suspects["suggested"].tolist() == CLASSES[codes[:6]].tolist()


def test_a_weak_model_blames_few_of_its_own_mistakes_on_the_labels():
    held_out, codes = rows(200, 0.8, np.random.default_rng(0))
    n_mistakes = np.sum(held_out.argmax(1) != codes)
    assert len(diagnostics(held_out, held_out, codes).suspects) < n_mistakes / 10


def test_weaker_evidence_is_listed_apart_and_finds_more_flipped_labels():
    held_out, codes = rows(600, 1.5, np.random.default_rng(0))
    found = diagnostics(held_out, held_out, np.r_[(codes[:30] + 1) % 3, codes[30:]])
    strong, weak = (table["row"] < 1_030 for table in (found.suspects, found.doubtful))
    assert found.doubtful["chance"].max() < found.suspects["chance"].min()
    assert strong.mean() > 2 * weak.mean() > 2 * 30 / 600
    assert strong.sum() + weak.sum() > 20


def test_the_only_label_of_a_class_is_no_suspect():
    held_out, codes = rows(100, 5, np.random.default_rng(0), shares=(0.5, 0.5, 0))
    codes[0] = 2
    assert diagnostics(held_out, held_out, codes).suspects.empty


def test_with_too_few_labels_or_no_row_left_nothing_is_estimated():
    proba, codes = rows(30, 2, np.random.default_rng(0))
    few, done = diagnostics(proba, proba[:4], codes[:4]), diagnostics(proba[:0], proba, codes)
    assert np.isnan([few.accuracy, done.accuracy]).all()
    assert (few.advice.pays, done.advice.pays) == (True, False)
    assert few.confusions.empty


def test_a_batch_notices_a_change_in_a_rare_class():
    before = np.array(["common"] * 9_980 + ["rare"] * 20)
    after = np.r_[["rare"] * 20, before[20:]]
    batch = describe_batch(before, after, [0, 50], ["rare", "common"], 70)
    assert batch == Batch(70, 2, 1, 0.002, 0.5)


@pytest.mark.parametrize(
    ("accuracy", "recall", "last", "pays", "words"),
    [
        (0.99, 0.9, Batch(100, 20, 18, 0.002, 0.02), False, "foresaw 18 of the last 20"),
        (0.99, 0.9, Batch(100, 20, 18, 0.002, 0.4), True, "rare class"),
        (0.97, 0.1, Batch(100, 20, 20, 0.0, 0.0), True, "“sick” has 10 of the 100 labels"),
        (0.95, 0.6, Batch(100, 20, 20, 0.0, 0.0), True, "not yet better than always guessing"),
        (0.98, 0.9, Batch(100, 20, 9, 0.05, 0.05), True, "changed 5.0%"),
        (0.99, 0.9, Batch(100, 2, 2, 0.0, 0.0), None, "too early"),
        (0.98, 0.9, Batch(100, 12, 2, 0.06, 0.1), True, "changed 6.0%"),
    ],
)
def test_stopping_is_advised_only_when_every_class_has_settled(accuracy, recall, last, pays, words):
    by_class = pd.DataFrame({"n_labels": [90, 10], "recall": [0.99, recall]}, ["healthy", "sick"])
    advice = advise(accuracy, 0.96, by_class, [Batch(80, 0, 0, None), last])
    assert advice.pays is pays
    assert words in advice.headline + advice.reason
