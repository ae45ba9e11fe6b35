"""Fresh pseudo-labels for a working set: beliefs, matched to the class shares, surest first."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.data.rows import Rows, affordable, join, sample_positions
from ofal_sklearn.oracle_free.beliefs import image_belief, table_belief
from ofal_sklearn.oracle_free.examples import Examples, Targets
from ofal_sklearn.oracle_free.recipe import Recipe
from ofal_sklearn.oracle_free.seeds import Guesses
from ofal_sklearn.oracle_free.shares import class_shares, match_shares
from ofal_sklearn.oracle_free.students import Student

# Until this part is kept, a network's features of a table are worse than the columns themselves.
EARLY_KEPT = 0.7
EMPHASIS = 15


@dataclass
class PseudoLabels:
    """The ``guesses`` that were kept, and for images their soft ``targets``."""

    guesses: Guesses
    targets: Targets | None


def guess_labels(
    student: Student,
    labelled: Examples,
    rows: Rows,
    kept: float,
    recipe: Recipe,
    sample_labels: np.ndarray,
    rng: np.random.Generator,
) -> PseudoLabels:
    """Labels for the surest ``kept`` part of each class among ``rows``.

    ``sample_labels`` are the labels that no query chose, which may tell the classes' shares.
    """
    room = affordable(labelled.rows, recipe.working_set, student.encoding.width)
    labelled = labelled[sample_positions(np.arange(len(labelled)), room, rng)]
    codes = np.searchsorted(student.classes, labelled.labels)
    encoded, proba, hidden = _look(student, join([labelled.rows, rows]), recipe.label_smoothing)
    is_image, n_classes = student.encoding.is_image, len(student.classes)
    if is_image:
        belief = image_belief(encoded, codes, proba, hidden)
    else:
        features = None if kept < EARLY_KEPT else hidden
        belief = table_belief(encoded, codes, proba, features, int(rng.integers(2**31)))
    by_all, by_model = (p[len(codes) :].numpy(force=True).astype(float) for p in (belief, proba))

    votes = np.bincount(by_all.argmax(1), minlength=n_classes) / len(by_all)
    # Where classes overlap, as a table's often do, votes alone feed on themselves.
    estimate = votes if is_image else (votes + by_model.mean(0)) / 2
    shares, firmness = class_shares(
        recipe.class_shares, student.classes, estimate, sample_labels, votes
    )
    # The sharper the beliefs, the more closely the hard labels follow the shares.
    matched = match_shares(by_all ** (1 + firmness), shares)
    guesses = Guesses.from_proba(np.arange(len(matched)), matched)
    class_sizes = np.bincount(guesses.codes, minlength=n_classes)
    guesses = guesses.most_confident(np.ceil(kept * class_sizes))
    if not is_image:
        # A table's beliefs are too diffuse to be targets, and its hard rows too often mislabelled.
        return PseudoLabels(guesses, None)
    # An image teaches most where the graph is sure of it and the model is not yet.
    lag = guesses.confidence - by_model[guesses.positions, guesses.codes]
    return PseudoLabels(guesses, Targets(matched[guesses.positions], 1 + EMPHASIS * lag.clip(0)))


def _look(student: Student, rows: Rows, smoothing: float) -> tuple[Tensor, Tensor, Tensor | None]:
    """The encoded rows, and the model's finite probabilities and features, on its device."""
    encoded = student.encoding.encode(rows)
    proba, hidden = student.look(rows, encoded)
    proba = proba.nan_to_num(0, 0, 0)
    if hidden is not None:
        hidden = functional.normalize(hidden.nan_to_num(0, 0, 0))
        proba = proba - smoothing / proba.shape[1]  # only a network is smoothed
    return encoded.to(proba.device), functional.normalize(proba.clamp_min(1e-4), p=1), hidden
