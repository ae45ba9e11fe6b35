"""Fresh pseudo-labels: the user's labels and the model's opinion, spread over a neighbour graph."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ofal_sklearn.data.rows import Rows, affordable, join, sample_positions
from ofal_sklearn.models.perturbations import fit_trees
from ofal_sklearn.oracle_free.examples import Examples
from ofal_sklearn.oracle_free.features import plain_features
from ofal_sklearn.oracle_free.graph import spread
from ofal_sklearn.oracle_free.recipe import Recipe
from ofal_sklearn.oracle_free.seeds import Guesses
from ofal_sklearn.oracle_free.shares import class_shares, match_shares
from ofal_sklearn.oracle_free.students import Student

IMAGE_ALPHA, TABLE_ALPHA = 0.99, 0.95
# How much the model (images) or the trees (tables) weigh against the graph, as an exponent.
IMAGE_OPINION, TABLE_OPINION = 0.33, 0.25
# Until this part is kept, a network's features of a table are worse than the columns themselves.
EARLY_KEPT = 0.7


def guess_labels(
    student: Student,
    labelled: Examples,
    rows: Rows,
    kept: float,
    recipe: Recipe,
    sample_labels: np.ndarray,
    rng: np.random.Generator,
) -> Guesses:
    """Labels for the surest ``kept`` part of each class among ``rows``.

    ``sample_labels`` are the labels that no query chose, which may tell the classes' shares.
    """
    room = affordable(labelled.rows, recipe.working_set, student.encoding.width)
    labelled = labelled[sample_positions(np.arange(len(labelled)), room, rng)]
    codes = np.searchsorted(student.classes, labelled.labels)
    both = join([labelled.rows, rows])
    encoded = student.encoding.encode(both)
    proba, hidden = student.look(both, encoded)
    proba = proba.nan_to_num(0, 0, 0)
    if hidden is not None:
        hidden = functional.normalize(hidden.nan_to_num(0, 0, 0))
        proba = proba - recipe.label_smoothing / proba.shape[1]  # only a network is smoothed
    proba = functional.normalize(proba.clamp_min(1e-4), p=1)

    encoded = encoded.to(proba.device)
    if student.encoding.is_image:
        belief = _image_belief(encoded, codes, proba, hidden)
    else:
        features = None if kept < EARLY_KEPT else hidden
        belief = _table_belief(encoded, codes, proba, features, int(rng.integers(2**31)))
    pool_belief = belief[len(codes) :].numpy(force=True).astype(float)

    n_classes = len(student.classes)
    estimate = np.bincount(pool_belief.argmax(1), minlength=n_classes) / len(pool_belief)
    if not student.encoding.is_image:
        # Where classes overlap, votes alone feed on themselves from round to round.
        estimate = (estimate + proba[len(codes) :].mean(0).numpy(force=True)) / 2
    shares, firmness = class_shares(recipe.class_shares, student.classes, estimate, sample_labels)
    # The sharper the beliefs, the more closely the hard labels follow the shares.
    matched = match_shares(pool_belief ** (1 + firmness), shares)
    guesses = Guesses.from_proba(np.arange(len(matched)), matched)
    return guesses.most_confident(np.ceil(kept * np.bincount(guesses.codes, minlength=n_classes)))


def _image_belief(encoded: Tensor, codes: np.ndarray, proba: Tensor, hidden: Tensor | None) -> Tensor:
    # Edge features do not share the network's mistakes, so they can correct them.
    features = plain_features(encoded)
    features = features if hidden is None else torch.cat([features, hidden], dim=1)
    return _combined(_spread(features, codes, proba, IMAGE_ALPHA), proba, IMAGE_OPINION)


def _table_belief(
    encoded: Tensor, codes: np.ndarray, proba: Tensor, hidden: Tensor | None, seed: int
) -> Tensor:
    # Trees see through irrelevant and oddly scaled columns, which mislead distances.
    trees, importance = fit_trees(encoded[: len(codes)], codes, seed)
    by_trees = torch.zeros_like(proba)
    by_trees[:, trees.classes_] = proba.new_tensor(trees.predict_proba(encoded.numpy(force=True)))
    features = encoded * encoded.new_tensor(importance).sqrt() if hidden is None else hidden
    by_graph = _spread(features, codes, (proba + by_trees) / 2, TABLE_ALPHA)
    return _combined(by_graph, by_trees, TABLE_OPINION)


def _spread(features: Tensor, codes: np.ndarray, opinion: Tensor, alpha: float) -> Tensor:
    """Spread the labels, which come first, and an opinion on all rows of the same total weight."""
    evidence = opinion * len(codes) / len(opinion)
    evidence[np.arange(len(codes)), codes] += 1
    return functional.normalize(spread(features, evidence, alpha), p=1)


def _combined(by_graph: Tensor, opinion: Tensor, weight: float) -> Tensor:
    return functional.normalize(by_graph ** (1 - weight) * (opinion + 0.01) ** weight, p=1)
