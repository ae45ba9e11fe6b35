"""When a learner's model starts over, when it goes on, and for how many rounds."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from ofal_sklearn.active.learner_data import LearnerData
from ofal_sklearn.models.any_estimator import is_fitted
from ofal_sklearn.models.classifier import FEW_ROWS, MCDropoutClassifier
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import TrainingData
from ofal_sklearn.oracle_free.rounds import informed, planned
from ofal_sklearn.oracle_free.settings import Settings
from ofal_sklearn.oracle_free.state import State, begin, with_labels

# Someone is waiting to label, so even a first model gets only a few updates' worth of rounds.
FIRST_UPDATES = 3
# From this many new labels, an update is a whole round.
LABELS_FOR_FULL_EFFORT = 50


@dataclass(frozen=True)
class Progress:
    """A learner's training, between two rounds. Every change gives a new one.

    ``template`` is the estimator before any training here. ``refreshed_at`` and ``trained_at`` are
    the last changes of the labels that the opinions and the planned rounds know of.
    """

    template: Any
    augmenter: OFALAugmenter | None
    seed: int
    state: State | None = None
    refreshed_at: int = 0
    trained_at: int = 0

    @property
    def has_memory(self) -> bool:
        """Whether training goes on from a network that already knows some classes."""
        return isinstance(self.template, MCDropoutClassifier) and is_fitted(self.template)

    def is_behind(self, given: LearnerData) -> bool:
        """Whether there are labels that no round was planned for."""
        return self.trained_at < given.n_changes

    def refreshed(self, given: LearnerData, data: TrainingData, settings: Settings) -> "Progress":
        """With the opinions fitted on the labels as they are now."""
        if self.state is not None and self.refreshed_at == given.n_changes:
            return self
        is_corrected = given.last_correction > self.trained_at
        state = self.state or self._begun(data)
        state = with_labels(state, data, settings, self.has_memory or not is_corrected)
        return replace(self, state=state, refreshed_at=given.n_changes)

    def planned(
        self,
        given: LearnerData,
        data: TrainingData,
        settings: Settings,
        rounds_per_update: int | str,
        n_rounds: int | str | None,
    ) -> "Progress":
        """With ``n_rounds`` pending, or with None as many as the new labels call for."""
        old, has_pool = self.state, bool(len(data.free)) and settings.use_pool
        is_corrected = given.last_correction > self.trained_at
        meets_pool = has_pool and not (old and old.has_seen_pool)
        # Scaling, perturbation and VAE that were fitted to a handful of rows are fitted anew
        # once there are more. The paper's protocol goes on from its starting model.
        n_rows = len(data.labelled) + len(data.free)
        has_outgrown = old and old.n_first_rows < min(FEW_ROWS, n_rows // 2 + 1)
        is_outdated = (meets_pool or has_outgrown) and not settings.is_frozen
        state = self._begun(data) if old is None or is_outdated or is_corrected else old
        goes_on = state is old
        if not goes_on or self.refreshed_at != given.n_changes or meets_pool:
            state = with_labels(state, data, settings, keeps_classes=True)
        if self._needs_another_network(state, data):
            space = state.predictor.space
            state = with_labels(self._begun(data).with_predictor(space=space), data, settings, True)
        if not state.history:
            state = replace(state, n_first_labels=len(data.labelled))
        state = replace(state, has_seen_pool=state.has_seen_pool or has_pool)

        defaults = informed(state).encoder.defaults
        per_update = (
            defaults.rounds_per_update if rounds_per_update == "auto" else rounds_per_update
        )
        effort = 1.0
        if n_rounds is None and is_corrected:
            n_rounds = "auto" if has_pool or not settings.is_frozen else 0
        elif n_rounds is None and settings.is_frozen:
            usual = settings.sized(defaults, data, len(state.classes)).n_rounds
            n_rounds = usual * meets_pool + per_update
        elif n_rounds is None and is_fitted(state.estimator):
            # A network that came trained and starts over has all of the labels to take in.
            n_rounds, effort = per_update, _effort(state, len(data.labelled)) if goes_on else 1.0
        elif n_rounds is None:
            n_rounds = int(per_update) * FIRST_UPDATES
        n_planned = None if n_rounds == "auto" else int(n_rounds)
        state = planned(state, data, settings, n_planned, effort)
        return replace(self, state=state, refreshed_at=given.n_changes, trained_at=given.n_changes)

    def _begun(self, data: TrainingData) -> State:
        state = begin(copy.deepcopy(self.template), self.augmenter, data, self.seed)
        if self.state is None:
            return state
        return replace(state, history=self.state.history, n_first_labels=self.state.n_first_labels)

    def _needs_another_network(self, state: State, data: TrainingData) -> bool:
        """Whether twice the labels that chose the network's design now choose another."""
        blend = state.predictor.blend
        if blend is None or self.has_memory or not is_fitted(state.estimator):
            return False
        design = state.encoder.informed_by(blend.families.to_dict()).defaults.network
        has_doubled = len(data.labelled) >= 2 * state.n_labels_at_start
        return has_doubled and design != state.encoder.defaults.network


def _effort(state: State, n_labels: int) -> float:
    """The part of a round that our network needs to take in the labels since its last."""
    if not (state.history and isinstance(state.estimator, MCDropoutClassifier)):
        return 1.0
    n_new = n_labels - int(state.history[-1]["n_labelled"])
    return min(1.0, max(n_new / LABELS_FOR_FULL_EFFORT, state.encoder.defaults.least_effort))
