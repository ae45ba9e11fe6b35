"""What a report can say about a model when there is no test set.

The network has learnt every label by heart, so it cannot be scored on them. A quick stand-in on
the same features is, by cross-validation.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from ofal_sklearn.data.rows import Rows, map_chunks, sample_rows
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.evaluation.comparison import BETTER, LABELS_ONLY, OFAL, WORSE

FEWEST_LABELS = 10
N_FOLDS = 5
CURVE_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)
MAX_TRAINING_LABELS = 5_000
MAX_FEATURES = 64
# Below these, a doubling of the labels and a batch of answers count as having changed nothing.
FLAT_GAIN, SETTLED_SHARE = 0.01, 0.02
FORESEEN_SHARE = 0.8


@dataclass(frozen=True)
class Batch:
    """One training of a project, on ``n_labels`` in all.

    Of the ``n_checked`` new labels, the model before it had ``n_foreseen`` right. ``changed`` is
    the share of its predictions that the training changed; None for the first.
    """

    n_labels: int
    n_checked: int
    n_foreseen: int
    changed: float | None


@dataclass(frozen=True)
class HeldOut:
    """The stand-in's class probabilities for each labelled row, from models that never saw it.

    ``is_right`` has a row for each of ``sizes``, the number of labels trained on.
    """

    sizes: list[int]
    is_right: np.ndarray
    proba: np.ndarray

    @property
    def accuracy(self) -> np.ndarray:
        return self.is_right.mean(1)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's 95% interval around each accuracy."""
        pull, accuracy = 1.96**2 / self.is_right.shape[1], self.accuracy
        centre = (accuracy + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4) / (1 + pull)
        return centre - reach, centre + reach


def hold_out(pool: Rows, labelled: Rows, codes: np.ndarray, n_classes: int) -> HeldOut | None:
    """Cross-validate the stand-in on growing shares of the labels; None if there are too few."""
    if len(codes) < FEWEST_LABELS:
        return None
    features, rng = _features(pool, labelled), np.random.default_rng(0)
    most = min(MAX_TRAINING_LABELS, len(codes) * (N_FOLDS - 1) // N_FOLDS)
    sizes = sorted({max(2, round(share * most)) for share in CURVE_SHARES})
    proba = np.zeros((len(sizes), len(codes), n_classes))
    for train, test in KFold(N_FOLDS, shuffle=True, random_state=0).split(features):
        train = rng.permutation(train)
        for at, size in enumerate(sizes):
            known = codes[train[:size]]
            proba[at][np.ix_(test, np.unique(known))] = _stand_in(
                features[train[:size]], known, features[test]
            )
    return HeldOut(sizes, proba.argmax(2) == codes, proba[-1])


def doubted(proba: np.ndarray, held_out: HeldOut | None, codes: np.ndarray) -> pd.DataFrame:
    """The labelled rows, most doubted first, with their ``rival`` class and the ``lead`` over it.

    The model and the stand-in have a vote each.
    """
    votes = proba.copy() if held_out is None else (proba + held_out.proba) / 2
    own = votes[np.arange(len(codes)), codes]
    votes[np.arange(len(codes)), codes] = -1
    table = pd.DataFrame({"own": own, "rival": votes.argmax(1), "rival_share": votes.max(1)})
    return table.assign(lead=own - table["rival_share"]).sort_values("lead", kind="stable")


def advise(held_out: HeldOut | None, batches: Sequence[Batch], n_free: int) -> tuple[str, str]:
    """Whether more labels still seem to pay, and why."""
    if n_free == 0:
        return "Every row has an answer.", "There is nothing left to ask about."
    last = batches[-1] if batches and batches[-1].n_checked >= FEWEST_LABELS else None
    is_settled, of_batch = True, ""
    if last is not None and last.changed is not None:
        is_settled = last.changed < SETTLED_SHARE
        of_batch = (
            f"The model foresaw {last.n_foreseen} of the last {last.n_checked} answers, and they "
            f"changed {last.changed:.1%} of its predictions. "
        )
        # This is the model itself on its hardest rows, which outweighs any stand-in.
        if is_settled and last.n_foreseen >= FORESEEN_SHARE * last.n_checked:
            return "More labels no longer seem to pay much.", of_batch.strip()
    if held_out is None:
        return "More labels will pay.", "There are too few so far to measure anything by."
    half = int(np.argmin(np.abs(np.array(held_out.sizes) - held_out.sizes[-1] / 2)))
    steps = held_out.is_right[-1].astype(float) - held_out.is_right[half]
    gain, error = steps.mean(), steps.std() / np.sqrt(len(steps))
    why = (
        f"{of_batch}From {held_out.sizes[half]:,} to {held_out.sizes[-1]:,} labels, a simpler "
        f"model went from {held_out.accuracy[half]:.0%} to {held_out.accuracy[-1]:.0%} right."
    )
    if gain > max(FLAT_GAIN, error):
        return "More labels still seem to pay.", why
    if gain + error < 2 * FLAT_GAIN and is_settled:
        return "More labels no longer seem to pay much.", why
    return "It is too early to tell whether more labels pay.", why


def verdict(comparison: pd.DataFrame) -> str:
    """The result of :func:`compare` as plain sentences, each with its interval."""
    others = comparison.drop(index=OFAL)
    best = others["accuracy"].idxmax()
    ours = comparison.loc[OFAL]
    sentences = [
        f"OFAL got {ours['accuracy']:.1%} of your {ours['n_scored']:,.0f} labels right when they "
        "were held out.",
        _against(comparison.loc[LABELS_ONLY], "the same network on the labels alone"),
    ]
    if best != LABELS_ONLY:
        sentences.append(_against(others.loc[best], f"the best other method, {best}"))
    return " ".join(sentences)


def _against(row: Any, name: str) -> str:
    wording = {BETTER: "It is better than", WORSE: "It is worse than"}
    # The sign test can overrule an interval that leaves out zero.
    is_overruled = row["verdict"] not in wording and row["gain_low"] * row["gain_high"] > 0
    return (
        f"{wording.get(row['verdict'], 'There is no clear difference from')} {name}: "
        f"{100 * row['gain']:+.1f} points (95% interval {100 * row['gain_low']:+.1f} to "
        f"{100 * row['gain_high']:+.1f}){', but on too few rows to be sure' * bool(is_overruled)}."
    )


def _features(pool: Rows, labelled: Rows) -> np.ndarray:
    """Scaled, and reduced if wide, by a sample of the pool, so that no label leaks into them."""
    sample = sample_rows(pool, 2_000, np.random.default_rng(0))
    encoding = fit_encoder(sample)

    def flat(rows: Rows) -> np.ndarray:
        return encoding.encode(rows).flatten(1).numpy()

    if min(encoding.width, sample.shape[0]) <= MAX_FEATURES:
        return map_chunks(flat, labelled)
    components = PCA(MAX_FEATURES, random_state=0).fit(flat(sample))
    return map_chunks(lambda rows: components.transform(flat(rows)), labelled)


def _stand_in(features: np.ndarray, codes: np.ndarray, test: np.ndarray) -> np.ndarray:
    if len(np.unique(codes)) == 1:
        return np.ones((len(test), 1))
    members = [("line", LogisticRegression()), ("trees", ExtraTreesClassifier(25, random_state=0))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return VotingClassifier(members, voting="soft").fit(features, codes).predict_proba(test)
