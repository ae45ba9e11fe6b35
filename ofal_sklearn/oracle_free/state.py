"""Training between two rounds, and how new labels reach its opinions and weights."""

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
from ofal_sklearn.opinions.base import Opinion, TrainingSet
from ofal_sklearn.opinions.blend import Blend, fit_blend
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import Pairs, Targets, TrainingData
from ofal_sklearn.oracle_free.predictor import Predictor
from ofal_sklearn.oracle_free.record import Record
from ofal_sklearn.oracle_free.settings import RoundPlan, Settings
from ofal_sklearn.oracle_free.weighing import weighed
from ofal_sklearn.threads import one_blas_thread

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
        The last walk's. Frozen labels pile up here.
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
    record = Record.empty(classes)
    if came_trained:  # it may have been taught these very labels
        keys = fingerprints(encoder.encode(data.labelled.rows).numpy())
        record = record.including(keys, None, classes)
    return State(
        Predictor(estimator, encoder, classes),
        augmenter or OFALAugmenter(),
        seed,
        record,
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


@one_blas_thread()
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
    # A network that came trained may have classes without a label, of which opinions know nothing.
    if not opinions or (state.came_trained and not labelled.proba.any(0).all()):
        return weighed(state.with_predictor(blend=None), labelled, settings)

    has_pool = settings.use_pool and len(data.free) >= FEWEST_POOL_ROWS
    space = state.predictor.space
    n_rows = min(len(labelled) + len(data.free), features.SAMPLE_ROWS)
    if space is None or space.has_pool != has_pool or n_rows >= 2 * space.n_rows:
        rng = np.random.default_rng(state.seed)
        rows = data.sample(features.SAMPLE_ROWS, rng)
        order = rng.permutation(count(rows))[: features.SAMPLE_ROWS]
        sample = state.encoder.encode(take(rows, order)).numpy()
        families, names = state.encoder.defaults.families, {o.features for o in opinions.values()}
        space = features.FeatureSpace.fitted(families, sample, has_pool, names)
        space = space.keeping({o.features for o in opinions.values() if o.uses_pool and has_pool})
        space = replace(space, n_rows=n_rows)
    state = state.with_predictor(space=space, blend=_blend(opinions, space, labelled, state.seed))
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


def _blend(
    opinions: dict[str, Opinion], space: features.FeatureSpace, labelled: Targets, seed: int
) -> Blend:
    """Twins count as one heavier row, since each would give away the other's held-out label."""
    X, codes = labelled.encoded.numpy(), labelled.codes
    merged = pd.factorize(pd.MultiIndex.from_arrays([fingerprints(X), codes]))[0]
    firsts, weights = np.unique(merged, return_index=True)[1], np.bincount(merged, labelled.weights)
    n_classes = labelled.proba.shape[1]
    data = TrainingSet(X[firsts], codes[firsts], weights / weights.mean(), n_classes, X[:0], seed)
    blend = fit_blend(opinions, space, data)
    return replace(blend, held_out=blend.held_out[merged])


def _sample_for_encoder(data: TrainingData, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    labelled = take(data.labelled.rows, data.some_labelled(SAMPLE_ROWS, rng))
    unlabelled = data.unlabelled(SAMPLE_ROWS, rng)
    return join([without_leftovers(labelled, labelled, unlabelled), unlabelled])
