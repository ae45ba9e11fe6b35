"""Fresh pseudo-labels for a working set: beliefs, matched to the class shares, surest first."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ofal_sklearn.data.rows import Rows, join, take
from ofal_sklearn.encoders.base import fingerprints
from ofal_sklearn.opinions.features import Components
from ofal_sklearn.opinions.graph import neighbour_graph, spread
from ofal_sklearn.oracle_free.examples import Targets, TrainingData
from ofal_sklearn.oracle_free.predictor import normalised
from ofal_sklearn.oracle_free.seeds import Guesses
from ofal_sklearn.oracle_free.settings import Settings
from ofal_sklearn.oracle_free.shares import class_shares, match_shares
from ofal_sklearn.oracle_free.state import State
from ofal_sklearn.threads import one_blas_thread

# With this many labels a class, classifiers of single rows have caught up with the graph.
LABELS_TO_HALVE_GRAPH = 100
# The network's own guesses are at most this part of what it is taught, lest it repeat its mistakes.
MAX_OWN_WEIGHT = 0.9
# Agreeing with the opinions on this share of the rows, a belief counts for nothing; on this, fully.
TRUSTED_AGREEMENT = (0.5, 0.75)
# A large working set is searched on this many principal components, found from this many rows.
GRAPH_DIMENSIONS, GRAPH_SAMPLE = 128, 1_000


@dataclass
class WorkingSet:
    """Some labelled rows and then unlabelled ones, with all that no round changes about them."""

    labelled: Targets
    rows: Rows
    encoded: Tensor
    by_opinions: np.ndarray | None
    features: np.ndarray

    @classmethod
    @one_blas_thread()
    def drawn(
        cls,
        state: State,
        data: TrainingData,
        labelled: Targets,
        size: int,
        rng: np.random.Generator,
    ) -> "WorkingSet":
        rows = data.unlabelled(size, rng, state.encoder.width)
        encoded = state.encoder.encode(rows)
        # A pool that the caller holds may still contain rows that were taught.
        keys, taught = (fingerprints(one.numpy()) for one in (encoded, labelled.encoded))
        new = np.flatnonzero(~np.isin(keys, taught))
        labelled = labelled[data.some_labelled(size, rng, state.encoder.width)]
        encoded = torch.cat([labelled.encoded, encoded[new]])
        rows = join([labelled.rows, take(rows, new)])
        predictor, features = state.predictor, state.predictor.features(encoded)
        return cls(
            labelled,
            rows,
            encoded,
            predictor.by_opinions(features),
            predictor.side_by_side(features),
        )


def label_pool(
    state: State, working: WorkingSet, kept: float, settings: Settings, first_labels: np.ndarray
) -> Targets:
    """Soft labels for the surest ``kept`` part of each class among the unlabelled rows.

    ``first_labels`` are those that no query chose, which may tell the classes' shares.
    """
    n_labels, n_classes = working.labelled.proba.shape
    if len(working.encoded) == n_labels:
        return working.labelled[:0]
    by_estimator, hidden = state.predictor.by_estimator(working.rows, working.encoded)
    belief = _belief(state, working, by_estimator, hidden)[n_labels:]
    by_estimator = by_estimator[n_labels:]

    votes = np.bincount(belief.argmax(1), minlength=n_classes) / len(belief)
    # Where classes overlap, and so the graph has little weight, votes alone feed on themselves.
    soft = (1 - state.encoder.defaults.graph_weight) * 0.7
    estimate = (1 - soft) * votes + soft * belief.mean(0)
    shares, firmness = class_shares(
        settings.class_shares, state.classes, estimate, first_labels, votes
    )
    # The sharper the beliefs, the more closely the hard labels follow the shares.
    matched = match_shares(belief ** (1 + firmness), shares)
    guesses = Guesses.from_proba(np.arange(len(matched)), matched)
    guesses = guesses.most_confident(np.ceil(kept * np.bincount(guesses.codes, None, n_classes)))
    # A row teaches most where the belief is sure of it and the estimator is not yet.
    lag = guesses.confidence - by_estimator[guesses.positions, guesses.codes]
    at, emphasis = n_labels + guesses.positions, state.encoder.defaults.emphasis
    return Targets(
        take(working.rows, at),
        working.encoded[at],
        matched[guesses.positions],
        1 + emphasis * lag.clip(0) if emphasis else None,
    )


def judge(state: State, encoded: Tensor, seed_proba: np.ndarray) -> np.ndarray:
    """Soft labels for generated rows. A walk may cross into another class, so the blend checks."""
    by_opinions = state.predictor.by_opinions(state.predictor.features(encoded))
    if by_opinions is None:
        return seed_proba
    if state.encoder.defaults.evens_shares and state.pool_shares is not None:
        # The seeds follow the shares already. Counted twice, those would shrink a rare class.
        by_opinions = normalised(by_opinions / (state.pool_shares + 1e-3))
    # The seed's label counts as far as neighbours do.
    return _product(seed_proba, by_opinions, 1 - min(_graph_weight(state), 0.7))


def _belief(
    state: State, working: WorkingSet, by_estimator: np.ndarray, hidden: np.ndarray | None
) -> np.ndarray:
    """The estimator and the blend, and what they and the labels say when spread over a graph."""
    n_labels, n_classes = working.labelled.proba.shape
    plenty = min(1, n_labels / n_classes / LABELS_TO_HALVE_GRAPH) / 2
    by_opinions = by_estimator if working.by_opinions is None else working.by_opinions
    own = min(state.predictor.weight, 1 - plenty, MAX_OWN_WEIGHT)
    belief = own * by_estimator + (1 - own) * by_opinions
    if graph_weight := _graph_weight(state) * (1 - plenty):
        by_graph = _spread(state, working, belief, hidden)
        belief = _product(by_graph, _product(by_estimator, by_opinions, 1 - own), 1 - graph_weight)
    # A network that came trained may rightly disagree with opinions made from a few labels.
    if working.by_opinions is None or state.came_trained:
        return belief
    # The graph and the estimator feed on each other, and can drift anywhere. The opinions cannot.
    agreement = np.mean(belief.argmax(1) == by_opinions.argmax(1))
    trust = np.interp(agreement, TRUSTED_AGREEMENT, [0, 1])
    return _product(belief, by_opinions, 1 - trust) if trust < 1 else belief


def _spread(
    state: State, working: WorkingSet, guess: np.ndarray, hidden: np.ndarray | None
) -> np.ndarray:
    # The guesses on all rows together weigh as much as the labels.
    evidence = guess * len(working.labelled) / len(guess)
    evidence[: len(working.labelled)] += working.labelled.proba
    points = state.predictor.joined(working.features, hidden, 0.5)
    if len(points) > 2 * GRAPH_SAMPLE:
        axes = Components(n_components=GRAPH_DIMENSIONS).fit(points[-GRAPH_SAMPLE:])
        points = axes.transform(points)
    reached = spread(neighbour_graph(points), evidence, state.encoder.defaults.graph_alpha)
    return normalised(reached.astype(float))


def _graph_weight(state: State) -> float:
    # With no opinions, the graph is all that can correct the estimator.
    return 1.0 if state.predictor.blend is None else state.encoder.defaults.graph_weight


def _product(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """Their geometric mean, in which ``second`` has this ``share`` and neither has a veto."""
    floor = 0.01 / first.shape[1]
    return normalised((first + floor) ** (1 - share) * (second + floor) ** share)
