"""Does OFAL help on my data? The same splits for it, its controls and scikit-learn's best few."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from tqdm.auto import tqdm

from ofal_sklearn.data.labels import (
    merge_labels,
    read_partial_labels,
    read_scored,
    require_two_classes,
)
from ofal_sklearn.data.rows import Rows, affordable, align_columns, count, read_rows, take
from ofal_sklearn.encoders.choose import SAMPLE_ROWS
from ofal_sklearn.encoders.leftovers import without_leftovers
from ofal_sklearn.evaluation.peers import default_peers
from ofal_sklearn.evaluation.splits import LabelledKFold
from ofal_sklearn.oracle_free.classifier import OFALClassifier
from ofal_sklearn.oracle_free.predictor import in_columns
from ofal_sklearn.runtime import draw_seed

OFAL, LABELS_ONLY, NO_WALK = "OFAL", "labels only", "pseudo-labels, no walk"
BETTER, WORSE, UNCLEAR = "OFAL is better", "OFAL is worse", "no clear difference"
N_RESAMPLES = 10_000
# Any other score than accuracy is computed anew for each resample.
N_SCORED_RESAMPLES = 400


def compare(
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    estimator: OFALClassifier | None = None,
    scoring: Any = "accuracy",
    n_splits: int = 5,
    unlabelled: Any = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    """Score OFAL beside the same network without the pool or the walk, and scikit-learn's best few.

    Parameters
    ----------
    X, y
        As for :meth:`OFALClassifier.fit`.
    X_test, y_test : optional
        Rows to score on. Without them, each labelled row is scored once, by :class:`LabelledKFold`.
    estimator : OFALClassifier, optional
        The settings to try. By default, the defaults.
    scoring : str or scorer, default="accuracy"
        Any of scikit-learn's, such as "balanced_accuracy", "f1_macro" or "neg_log_loss".
    n_splits : int, default=5
        Folds, where there is no test set; at most one for each label.
    unlabelled : default="auto"
        The marker in ``y`` and ``y_test``. By default that of ``estimator``, or else -1.
    n_jobs : int, optional
        Fits to run at once, through joblib and whichever backend is active.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False

    Returns
    -------
    DataFrame
        A row for each method, with its ``accuracy`` and ``score``; OFAL's ``gain`` in the score;
        the ``gain_low`` and ``gain_high`` ends of a 95% paired bootstrap interval over the
        ``n_scored`` rows; and a ``verdict``. That is "no clear difference" unless the interval
        rules out a tie, and for accuracy an exact sign test does too. The interval covers the
        choice of scored rows, not of labels or seeds.
    """
    rows, seed, scorer = read_rows(X), draw_seed(random_state), get_scorer(scoring)
    if isinstance(unlabelled, str) and unlabelled == "auto":
        unlabelled = getattr(estimator, "unlabelled", -1)
    is_labelled, labels = read_partial_labels(y, count(rows), unlabelled)
    require_two_classes(labels, is_labelled, unlabelled)
    targets = np.full(count(rows), None, dtype=object)
    targets[is_labelled] = labels
    # A held-out row joins the pool, where it would make such a column look like any other.
    some_free = take(rows, np.flatnonzero(~is_labelled)[: affordable(rows, SAMPLE_ROWS)])
    rows = without_leftovers(rows, take(rows, np.flatnonzero(is_labelled)), some_free)

    if X_test is None and y_test is None:
        splitter = LabelledKFold(
            min(n_splits, len(labels)), shuffle=True, random_state=seed, unlabelled=None
        )
        folds = [test for _, test in splitter.split(rows, targets)]
        truth = np.concatenate([targets[test] for test in folds])
        splits = [(test, take(rows, test)) for test in folds]
        for test in folds:
            if len(set(np.delete(targets, test)) - {None}) < 2:
                raise ValueError(
                    "y has too few labels to hold any out. Label at least two rows of each of two "
                    "classes, or pass X_test and y_test."
                )
    else:
        test_rows, truth = _test_set(rows, labels, X_test, y_test, unlabelled)
        splits = [(np.empty(0, dtype=int), test_rows)]

    methods = _methods(estimator, seed)
    classes, codes = np.unique(merge_labels(labels, np.array(truth.tolist())), return_inverse=True)
    codes = codes[len(labels) :]
    # A scorer that cannot take these rows says so before the fits, not after.
    scorer(_Predicted(np.eye(len(classes))[codes], classes), np.arange(len(codes)), classes[codes])
    jobs = [
        delayed(_fit_and_predict)(method, rows, targets, *split, classes)
        for method in methods.values()
        for split in splits
    ]
    predictions = Parallel(n_jobs)(tqdm(jobs, desc="fits", disable=not verbose))
    proba = np.concatenate(predictions).reshape(len(methods), -1, len(classes))
    is_right, rng = proba.argmax(2) == codes, np.random.default_rng(seed)
    if scoring == "accuracy":
        gains = [_paired(is_right[0], other, rng) for other in is_right]
    else:
        gains = _paired_scores([_Predicted(one, classes) for one in proba], codes, scorer, rng)
    table = pd.DataFrame(gains, index=pd.Index(methods, name="method")).assign(n_scored=len(codes))
    table.insert(0, "accuracy", is_right.mean(1))
    table.loc[OFAL, ["gain", "gain_low", "gain_high", "verdict"]] = [np.nan, np.nan, np.nan, ""]
    return table


def _test_set(
    rows: Rows, labels: np.ndarray, X_test: Any, y_test: Any, unlabelled: Any
) -> tuple[Rows, np.ndarray]:
    if X_test is None or y_test is None:
        raise ValueError("Only one of X_test and y_test was given. Pass both, or neither.")
    test_rows = align_columns(rows, read_rows(X_test, "X_test"))
    at, truth = read_scored(y_test, count(test_rows), unlabelled, labels, "y_test")
    return take(test_rows, at), truth


def _methods(estimator: OFALClassifier | None, seed: int) -> dict[str, Any]:
    if estimator is not None and not isinstance(estimator, OFALClassifier):
        raise ValueError(
            f"estimator={estimator!r} is not valid. Pass OFALClassifier(estimator=...) or None."
        )
    ofal = OFALClassifier() if estimator is None else copy.copy(estimator)
    ofal.set_params(
        unlabelled=None, random_state=seed if ofal.random_state is None else ofal.random_state
    )
    return {
        OFAL: ofal,
        LABELS_ONLY: copy.copy(ofal).set_params(use_pool=False),
        NO_WALK: copy.copy(ofal).set_params(walk=False),
        **default_peers(seed, unlabelled=None),
    }


def _fit_and_predict(
    method: Any,
    rows: Rows,
    targets: np.ndarray,
    held_out: np.ndarray,
    test_rows: Rows,
    classes: np.ndarray,
) -> np.ndarray:
    # Held-out rows stay in the pool without their labels, so a large pool need not be copied.
    visible = targets.copy()
    visible[held_out] = None
    fitted = copy.copy(method).fit(rows, visible)
    proba = in_columns(fitted.predict_proba(test_rows), fitted.classes_, classes)
    return proba / proba.sum(1, keepdims=True)


def _paired(ours: np.ndarray, theirs: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    n_rows, wins, losses = len(ours), np.sum(ours & ~theirs), np.sum(theirs & ~ours)
    # Resampling rows only changes how many are wins, losses and ties.
    chances = np.array([wins, losses, n_rows - wins - losses]) / n_rows
    resampled = rng.multinomial(n_rows, chances, size=N_RESAMPLES)
    low, high = np.quantile((resampled[:, 0] - resampled[:, 1]) / n_rows, [0.025, 0.975])
    # With a handful of disagreements, the bootstrap alone is too sure of itself.
    is_clear = low * high > 0 and stats.binomtest(wins, wins + losses).pvalue < 0.05
    return _gain(theirs.mean(), (wins - losses) / n_rows, low, high, is_clear)


class _Predicted(ClassifierMixin, BaseEstimator):
    """Probabilities that were predicted already, as the model that a scorer wants."""

    def __init__(self, proba: np.ndarray, classes_: np.ndarray) -> None:
        self.proba, self.classes_ = proba, classes_

    def predict_proba(self, positions: np.ndarray) -> np.ndarray:
        return self.proba[positions]

    def predict(self, positions: np.ndarray) -> np.ndarray:
        return self.classes_[self.proba[positions].argmax(1)]


def _paired_scores(
    models: list[_Predicted], codes: np.ndarray, scorer: Any, rng: np.random.Generator
) -> list[dict[str, Any]]:
    def scores(positions: np.ndarray) -> np.ndarray:
        return np.array([scorer(one, positions, one.classes_[codes[positions]]) for one in models])

    # Each class is resampled by itself, so that none goes missing.
    members = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    whole = scores(np.arange(len(codes)))
    resampled = np.array(
        [
            scores(np.concatenate([rng.choice(one, len(one)) for one in members]))
            for _ in range(N_SCORED_RESAMPLES)
        ]
    )
    lows, highs = np.quantile(resampled[:, :1] - resampled, [0.025, 0.975], axis=0)
    return [
        _gain(score, whole[0] - score, low, high, low * high > 0)
        for score, low, high in zip(whole, lows, highs, strict=True)
    ]


def _gain(score: float, gain: float, low: float, high: float, is_clear: bool) -> dict[str, Any]:
    verdict = (BETTER if gain > 0 else WORSE) if is_clear else UNCLEAR
    return {"score": score, "gain": gain, "gain_low": low, "gain_high": high, "verdict": verdict}
