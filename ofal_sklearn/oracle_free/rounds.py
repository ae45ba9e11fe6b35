"""The one loop behind OFALClassifier, the paper's protocol, the learner and the command line.

A round labels part of the pool, walks some of it, trains a copy of the estimator on the result, and
keeps that copy unless it has come to harm.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ofal_sklearn.data.labels import rank_in_class
from ofal_sklearn.data.rows import take
from ofal_sklearn.encoders.base import fingerprints
from ofal_sklearn.models.any_estimator import classes_of, is_fitted
from ofal_sklearn.models.classifier import PERTURBATION_SAMPLE, MCDropoutClassifier
from ofal_sklearn.oracle_free import generating
from ofal_sklearn.oracle_free.augmentation import Augmentation
from ofal_sklearn.oracle_free.diagnostics import Diagnostics, find_harm
from ofal_sklearn.oracle_free.examples import Examples, Pairs, Targets, TrainingData
from ofal_sklearn.oracle_free.fitting import ROWS_TO_SPLIT, fitted
from ofal_sklearn.oracle_free.pseudo_labels import WorkingSet, judge, label_pool
from ofal_sklearn.oracle_free.settings import RoundPlan, Settings
from ofal_sklearn.oracle_free.state import State, labelled_targets, tested
from ofal_sklearn.oracle_free.weighing import matched_to_blend, weighed
from ofal_sklearn.threads import one_blas_thread

# The first training meets each class's labels in stages, and is tested on each before it learns it.
STAGES = (0.5, 0.75, 1.0)


def planned(
    state: State, data: TrainingData, settings: Settings, n_rounds: int | None, effort: float = 1.0
) -> State:
    """With the next rounds decided: ``n_rounds`` of them, or the settings' number."""
    defaults, is_trained = informed(state).encoder.defaults, is_fitted(state.estimator)
    settings = settings.sized(defaults, data, len(state.classes), effort)
    planner = settings.later_plan if is_trained else settings.first_plan
    plans = planner(defaults.first_kept, settings.n_rounds if n_rounds is None else n_rounds)
    if not isinstance(state.estimator, MCDropoutClassifier):
        # Refitted from nothing, it needs one fit on the labels as they are now, and no more.
        plans = [RoundPlan(0, 0, 1), *(one for one in plans if one.uses_pool and len(data.free))]
    elif is_trained and not state.history:
        # A model that came trained is round 0, so that it too is on record and can be best.
        plans = [RoundPlan(0, 0, 1), *plans]
    return replace(state, pending=tuple(replace(one, effort=effort) for one in plans))


def informed(state: State) -> State:
    """Before there is a network, the opinions' record chooses its design and its perturbation."""
    if state.predictor.blend is None or is_fitted(state.estimator):
        return state
    weights = state.predictor.blend.families.to_dict()
    return state.with_predictor(encoder=state.encoder.informed_by(weights))


def run_rounds(
    state: State, data: TrainingData, settings: Settings, verbose: bool = False
) -> Iterator[State]:
    """The state after each pending round. It must have met ``data`` through ``with_labels``."""
    state = informed(state)
    labelled, working = labelled_targets(state, data), None
    state = _ready_for(state, data, labelled)
    for _ in tqdm(range(len(state.pending)), desc="rounds", disable=not verbose):
        if state.pending[0].uses_pool and len(data.free) and not settings.is_frozen:
            size = settings.working_rows(state.encoder.defaults, state.pending[0])
            redraws = state.encoder.defaults.redraws and len(data.free) > size
            if working is None or redraws:
                rng = np.random.default_rng(
                    [state.seed, len(labelled), redraws * len(state.history)]
                )
                working = WorkingSet.drawn(state, data, labelled, size, rng)
        state = run_round(state, data, labelled, working, settings)
        yield state


@one_blas_thread()
@torch.inference_mode(False)
def run_round(
    state: State,
    data: TrainingData,
    labelled: Targets,
    working: WorkingSet | None,
    settings: Settings,
) -> State:
    """The state after the first of the pending rounds."""
    plan, before = state.pending[0], replace(state, pending=state.pending[1:])
    rng = np.random.default_rng([state.seed, len(state.history)])
    uses_pool = plan.uses_pool and len(data.free) > 0
    if uses_pool and settings.walk:
        before = generating.with_vae(before, data, settings)
    if settings.is_frozen:
        after, parts, augmentation = _frozen_rows(before, data, uses_pool, settings, rng)
    elif uses_pool and working is not None:
        after, parts, augmentation = _fresh_rows(before, data, working, plan, settings, rng)
    else:
        after, parts, augmentation = before, [labelled[:0], labelled[:0]], None

    seed, was_trained = int(rng.integers(2**31)), is_fitted(state.estimator)
    if was_trained:
        estimator, loss = fitted(
            after.estimator, [labelled, *parts], state.classes, plan, settings, seed
        )
        after = after.with_predictor(estimator=estimator)
    else:
        after, loss = _first_training(after, data, labelled, plan, settings, seed)

    others = parts[0] if len(parts[0]) else labelled
    now = Diagnostics.of(after.estimator, labelled, others, state.classes)
    example = take(labelled.rows, slice(1))
    is_comparable = (
        was_trained and np.isin(state.classes, classes_of(state.estimator, example)).all()
    )
    then = (
        Diagnostics.of(state.estimator, labelled, others, state.classes) if is_comparable else now
    )
    harm = find_harm(then, now)
    if harm and not was_trained:
        raise ValueError(
            f"Training on the labels {harm}. Lower the estimator's learning_rate, and check "
            "that its module and perturbation give finite values."
        )
    entry = {
        "round": len(state.history),
        "n_labelled": len(labelled),
        "n_pseudo": len(parts[0]),
        "n_generated": len(parts[1]),
        **_walk_facts(augmentation),
        "loss": loss,
        "label_accuracy": now.label_accuracy,
        "undone": bool(harm),
        "reason": harm,
    }
    if uses_pool and working is not None:
        after = matched_to_blend(after, working)
    after = replace(before if harm else after, history=(*state.history, entry))
    return weighed(after, labelled, settings)


def _ready_for(state: State, data: TrainingData, labelled: Targets) -> State:
    """A trained network stops replaying these rows, and learns from them which columns matter."""
    if not (isinstance(state.estimator, MCDropoutClassifier) and is_fitted(state.estimator)):
        return state
    network = state.estimator.fork()
    network.replay_ = network.replay_.without(labelled.encoded)
    if not network.replay_:
        network.adapt_perturbation(labelled.encoded, data.labelled.labels)
    return state.with_predictor(estimator=network)


def _first_training(
    state: State,
    data: TrainingData,
    labelled: Targets,
    plan: RoundPlan,
    settings: Settings,
    seed: int,
) -> tuple[State, float]:
    """Training on the labels alone, in stages if there are opinions to be weighed against."""
    rng, estimator = np.random.default_rng(seed), copy.copy(state.estimator)
    if isinstance(estimator, MCDropoutClassifier):
        estimator.start(data.sample(PERTURBATION_SAMPLE, rng), state.classes, state.encoder)
    order = rng.permutation(len(labelled))
    codes = labelled.codes[order]
    rank = rank_in_class(codes)
    if not isinstance(estimator, MCDropoutClassifier):
        rank = np.where(rank < ROWS_TO_SPLIT, 0, rank)  # many models refuse fewer rows of a class
    place = (rank / np.bincount(codes)[codes])[np.argsort(order)]
    stages = STAGES if state.predictor.blend else STAGES[-1:]
    edges = np.linspace(plan.start, plan.end, len(stages) + 1)
    for number, stage in enumerate(stages):
        taught = labelled[np.flatnonzero(place < stage)]
        if number:
            state = tested(weighed(state, labelled, settings), taught)
        else:
            keys = fingerprints(taught.encoded.numpy())
            state = replace(state, record=state.record.including(keys, None, state.classes))
        if isinstance(estimator, MCDropoutClassifier):
            estimator.adapt_perturbation(taught.encoded, taught.codes)
        part = RoundPlan(-(-plan.n_steps // len(stages)), edges[number], edges[number + 1])
        parts = [taught, taught[:0], taught[:0]]
        estimator, loss = fitted(estimator, parts, state.classes, part, settings, seed)
        state = state.with_predictor(estimator=estimator)
    return replace(state, n_labels_at_start=len(labelled)), loss


def _fresh_rows(
    state: State,
    data: TrainingData,
    working: WorkingSet,
    plan: RoundPlan,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[State, list[Targets], Augmentation | None]:
    """New pseudo-labels, and rows that were walked from some of them and then judged."""
    first_labels = data.labelled.labels[: state.n_first_labels]
    pseudo = label_pool(state, working, plan.kept, settings, first_labels)
    if len(pseudo):
        state = replace(state, pool_shares=pseudo.proba.mean(0))
    # A short round walks anew only once the labels have doubled; till then real rows stand in.
    last_walk = next((one["n_labelled"] for one in state.history[::-1] if one["n_generated"]), 0)
    is_due = plan.effort == 1 or len(data.labelled) >= 2 * last_walk
    if not (settings.walk and is_due and len(pseudo)):
        return state, [pseudo, pseudo[:0]], None
    augmentation = generating.walked(state, pseudo, plan.effort, rng)
    pairs = Pairs.of(augmentation)
    if not len(pairs.generated):
        return replace(state, pairs=pairs), [pseudo, pseudo[:0]], augmentation
    encoded = state.encoder.encode(pairs.generated.rows)
    proba = judge(state, encoded, pseudo.proba[augmentation.seed_index[augmentation.is_generated]])
    generated = Targets(pairs.generated.rows, encoded, proba)
    return replace(state, pairs=pairs), [pseudo, generated], augmentation


def _frozen_rows(
    state: State, data: TrainingData, uses_pool: bool, settings: Settings, rng: np.random.Generator
) -> tuple[State, list[Targets], Augmentation | None]:
    """All seeds and walks so far, with this round's. The user's label of a seed always wins."""
    is_labelled = generating.is_among(state.pairs.seeds.rows, data.labelled.rows, state.encoder)
    state = replace(state, pairs=state.pairs[np.flatnonzero(~is_labelled)])
    augmentation = generating.unused_seeds(state, data, settings, rng) if uses_pool else None
    if augmentation is not None:
        state = replace(state, pairs=state.pairs + Pairs.of(augmentation))

    def targets(examples: Examples) -> Targets:
        return labelled_targets(state, replace(data, labelled=examples, weights=None))

    return state, [targets(state.pairs.seeds), targets(state.pairs.generated)], augmentation


def _walk_facts(augmentation: Augmentation | None) -> dict[str, Any]:
    if augmentation is None:
        return {"mean_steps": np.nan, "n_set_aside": 0, "shortfall": {}}
    steps = augmentation.n_steps[augmentation.is_generated]
    return {
        "mean_steps": float(steps.mean()) if len(steps) else np.nan,
        "n_set_aside": len(augmentation.set_aside),
        "shortfall": augmentation.shortfall,
    }
