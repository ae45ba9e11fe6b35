"""How the rounds use the augmenter: through the calls that a user would make."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ofal_sklearn.data.rows import Rows, count, map_chunks, take
from ofal_sklearn.encoders.base import Encoder, fingerprints
from ofal_sklearn.models.any_estimator import is_fitted
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.vae import VAE
from ofal_sklearn.oracle_free.augmentation import Augmentation
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import Targets, TrainingData
from ofal_sklearn.oracle_free.settings import Settings
from ofal_sklearn.oracle_free.state import State

VAE_ROWS = 20_000
# The paper draws its seeds from the whole pool; a sample of this size is as good.
PAPER_POOL_ROWS = 60_000
# Many short walks with few passes are what pays for its time. Any pseudo-label may be a seed.
TUNED = {
    "confidence": 0.0,
    "step_size": 0.4,
    "max_steps": 10,
    "keep_unfinished": True,
    "max_tries": 1,
}
N_PASSES = 8
# Walks a round. Without a gradient, each step costs nine predictions.
NETWORK_WALKS, OTHER_WALKS = 400, 100


def with_vae(state: State, data: TrainingData, settings: Settings) -> State:
    """With the augmenter's VAE trained, on first use."""
    if state.has_vae or state.augmenter.vae is False:
        return state
    vae = VAE() if state.augmenter.vae is None else state.augmenter.vae
    is_left_open = isinstance(vae, VAE) and vae.n_steps == "auto" and not is_fitted(vae)
    if is_left_open and not settings.is_frozen:
        vae = clone(vae).set_params(n_steps=state.encoder.defaults.vae_steps)
    rng = np.random.default_rng(state.seed)
    vae = for_round(state, rng, vae=vae).fit(data.sample(VAE_ROWS, rng)).vae_
    return replace(state, augmenter=_changed(state.augmenter, vae=vae), has_vae=True)


def walked(state: State, pseudo: Targets, effort: float, rng: np.random.Generator) -> Augmentation:
    """Walk a random few of the pseudo-labelled rows. ``seed_index`` counts among all of them."""
    is_network = isinstance(state.estimator, MCDropoutClassifier)
    n_walks = round(effort * (NETWORK_WALKS if is_network else OTHER_WALKS))
    tuned = TUNED | {"n_per_class": max(1, n_walks // len(state.classes))}
    changes = {name: one for name, one in tuned.items() if getattr(state.augmenter, name) == "auto"}
    augmenter = for_round(state, rng, n_passes=state.augmenter.n_passes or N_PASSES, **changes)
    # Rare classes get more than their share, but not all their places: most would be poor guesses.
    n_offered = 2 * int(augmenter.n_per_class) * int(augmenter.max_tries) * len(state.classes)
    chances = np.bincount(pseudo.codes)[pseudo.codes] ** -0.5
    offered = np.sort(
        rng.choice(len(pseudo), min(n_offered, len(pseudo)), False, chances / chances.sum())
    )
    labels = state.classes[pseudo.codes[offered]]
    augmentation = augmenter.fit_transform(take(pseudo.rows, offered), labels)
    augmentation.seed_index = offered[augmentation.seed_index]
    return augmentation


def unused_seeds(
    state: State, data: TrainingData, settings: Settings, rng: np.random.Generator
) -> Augmentation | None:
    """The paper's round: confident rows that were never seeds before, and their walks."""
    rows = data.unlabelled(PAPER_POOL_ROWS, rng)
    used = (state.pairs.seeds + data.labelled).rows
    rows = take(rows, np.flatnonzero(~is_among(rows, used, state.encoder)))
    if not count(rows):
        return None
    if settings.walk:
        return for_round(state, rng).fit_transform(rows)
    return for_round(state, rng, vae=False).fit(rows).select(rows)


def for_round(state: State, rng: np.random.Generator, **changes: Any) -> OFALAugmenter:
    """An augmenter around the state's estimator, to fit and use once."""
    seed = int(rng.integers(2**31))
    usual = {"estimator": state.estimator, "random_state": seed, "unlabelled": None}
    return _changed(state.augmenter, **usual | changes)


def is_among(rows: Rows, known: Rows, encoder: Encoder) -> np.ndarray:
    """Which of ``rows`` the encoder cannot tell from one of ``known``."""
    if not count(rows):
        return np.zeros(0, dtype=bool)
    keys, known_keys = (
        map_chunks(lambda chunk: fingerprints(encoder.encode(chunk).numpy()), one, encoder.width)
        for one in (rows, known)
    )
    return np.isin(keys, known_keys)


def _changed(augmenter: OFALAugmenter, **changes: Any) -> OFALAugmenter:
    return copy.copy(augmenter).set_params(**changes)
