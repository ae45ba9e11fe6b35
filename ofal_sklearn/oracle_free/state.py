"""Training between two rounds, and how new labels reach its opinions and weights."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ofal_sklearn.data.labels import find_classes, merge_labels
from ofal_sklearn.data.rows import Rows, count, join, take
from ofal_sklearn.encoders.base import Encoder, fingerprints
from ofal_sklearn.encoders.choose import SAMPLE_ROWS, fit_encoder
from ofal_sklearn.encoders.leftovers import without_leftovers
from ofal_sklearn.models.any_estimator import classes_of, is_fitted
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.pretrained import adopted
from ofal_sklearn.opinions import features
from ofal_sklearn.opinions.base import TrainingSet
from ofal_sklearn.opinions.blend import fit_blend
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import Pairs, Targets, TrainingData
from ofal_sklearn.oracle_free.predictor import Predictor
from ofal_sklearn.oracle_free.record import Record
from ofal_sklearn.oracle_free.settings import RoundPlan, Settings
from ofal_sklearn.oracle_free.weighing import weighed

# With fewer unlabelled rows than this, their neighbourhoods and clusters say nothing.
FEWEST_POOL_ROWS = 12


@dataclass(frozen=True)
class State:
    """Every change gives a new state.

    Attributes
    ----------
    predictor : Predictor
    augmenter : OFALAugmenter
        Its ``vae`` is trained once the state ``has_vae``.
    pairs : Pairs
        The last round's. Frozen labels pile up here.
    came_trained : bool
        Whether the network was trained before it was handed over, on labels not known here.
    n_first_labels : int
        The labels that come later were chosen by queries, and say nothing of the classes' shares.
    n_first_rows, has_seen_pool
        What the encoder was fitted on.
    n_labels_at_start : int
        Those that the estimator was first trained on.
    pool_shares : ndarray or None
        Of the classes among the last round's pseudo-labels.
    matched_sharpness : float or None
        What makes the estimator as sure as the blend, on the last round's working set.
    opinions : DataFrame
        What the public ``opinions_`` shows.
    held_out : ndarray of shape (n_labels, n_classes) or None
    """

    predictor: Predictor
    augmenter: OFALAugmenter
    seed: int
    record: Record
    pairs: Pairs
    came_trained: bool
    n_first_labels: int
    n_first_rows: int
    has_seen_pool: bool
    has_vae: bool = False
    n_labels_at_start: int = 0
    pool_shares: np.ndarray | None = None
    matched_sharpness: float | None = None
    opinions: pd.DataFrame = field(default_factory=pd.DataFrame)
    held_out: np.ndarray | None = None
    pending: tuple[RoundPlan, ...] = ()
    history: tuple[dict[str, Any], ...] = ()

    @property
    def estimator(self) -> Any:
        return self.predictor.estimator

    @property
    def encoder(self) -> Encoder:
        return self.predictor.encoder

    @property
    def classes(self) -> np.ndarray:
        return self.predictor.classes_

    def with_predictor(self, **changes: Any) -> "State":
        return replace(self, predictor=replace(self.predictor, **changes))


def begin(estimator: Any, augmenter: OFALAugmenter | None, data: TrainingData, seed: int) -> State:
    """The state before any training here. A fitted network goes on; any other model starts anew."""
    is_network, sample = isinstance(estimator, MCDropoutClassifier), _sample_for_encoder(data, seed)
    estimator = adopted(estimator, sample, data.labelled.rows, data.labelled.labels)
    came_trained, classes = is_network and is_fitted(estimator), find_classes(data.labelled.labels)
    if came_trained:
        encoder = estimator.encoding_
    else:
        estimator = clone(estimator) if is_fitted(estimator) else estimator
        encoder = estimator.encoder_for(sample) if is_network else fit_encoder(sample)
    return State(
        Predictor(estimator, encoder, classes),
        augmenter or OFALAugmenter(),
        seed,
        Record.empty(classes),
        Pairs.empty(data.labelled),
        came_trained,
        n_first_labels=len(data.labelled),
        n_first_rows=len(data.labelled) + len(data.free),
        has_seen_pool=bool(len(data.free)),
    )


def labelled_targets(state: State, data: TrainingData) -> Targets:
    """The user's labels, encoded, among the state's classes."""
    rows, labels = data.labelled.rows, data.labelled.labels
    one_hot = (labels[:, None] == state.classes).astype(np.float32)
    return Targets(rows, state.encoder.encode(rows), one_hot, data.weights)


def with_labels(state: State, data: TrainingData, settings: Settings, keeps_classes: bool) -> State:
    """The opinions refitted and weighed on ``data``. The estimator is tested, but not trained.

    ``keeps_classes`` keeps those of the estimator's classes that have no label.
    """
    classes = data.labelled.labels
    if keeps_classes and is_fitted(state.estimator):
        own = classes_of(state.estimator, take(data.labelled.rows, slice(1)))
        classes = merge_labels(own, classes)
    is_same = np.array_equal(find_classes(classes), state.classes)
    state = replace(state, pool_shares=state.pool_shares if is_same else None)
    state = state.with_predictor(classes_=find_classes(classes))
    labelled = labelled_targets(state, data)
    opinions = settings.opinions_for(state.encoder.defaults)
    if not opinions:
        return weighed(state.with_predictor(blend=None), labelled, settings)

    has_pool = settings.use_pool and len(data.free) >= FEWEST_POOL_ROWS
    space = state.predictor.space
    if space is None or space.has_pool != has_pool:
        rng = np.random.default_rng(state.seed)
        rows = data.sample(features.SAMPLE_ROWS, rng)
        order = rng.permutation(count(rows))[: features.SAMPLE_ROWS]
        sample = state.encoder.encode(take(rows, order)).numpy()
        families, names = state.encoder.defaults.families, {o.features for o in opinions.values()}
        space = features.FeatureSpace.fitted(families, sample, has_pool, names)
        space = space.keeping({o.features for o in opinions.values() if o.uses_pool and has_pool})
    X, weights = labelled.encoded.numpy(), data.weights
    weights = np.ones(len(X)) if weights is None else weights
    training_set = TrainingSet(X, labelled.codes, weights, len(state.classes), X[:0], state.seed)
    state = state.with_predictor(space=space, blend=fit_blend(opinions, space, training_set))
    return weighed(tested(state, labelled), labelled, settings)


def tested(state: State, labelled: Targets) -> State:
    """With the estimator's word on record for the labelled rows that it has not met."""
    keys = fingerprints(labelled.encoded.numpy())
    new = state.record.lacks(keys)
    if not len(new) or not is_fitted(state.estimator):
        return state
    unseen = labelled[new]
    proba = state.predictor.by_estimator(unseen.rows, unseen.encoded)[0]
    return replace(state, record=state.record.including(keys[new], proba, state.classes))


def _sample_for_encoder(data: TrainingData, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    labelled = take(data.labelled.rows, data.some_labelled(SAMPLE_ROWS, rng))
    unlabelled = data.unlabelled(SAMPLE_ROWS, rng)
    labelled, leftovers = without_leftovers(labelled, unlabelled)
    if leftovers:
        warnings.warn(
            f"X has values in the columns {leftovers} only where there is a label, so they can "
            "tell nothing about other rows. The network and the opinions leave them out.",
            UserWarning,
            stacklevel=4,
        )
    return join([labelled, unlabelled])
