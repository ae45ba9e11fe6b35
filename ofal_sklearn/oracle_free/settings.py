"""The settings of the rounds, and the plans that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from ofal_sklearn.data.checks import check_choice, check_count, check_range
from ofal_sklearn.encoders.defaults import Defaults
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.opinions.base import Opinion
from ofal_sklearn.opinions.features import ENCODED
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import TrainingData

# The part of each class that is pseudo-labelled in the last round.
LAST_KEPT = 0.97
# An update of a trained model starts this far down the learning-rate schedule.
UPDATE_START = 0.3
# Over this range of labels a class, rounds get fewer and longer: labels have less far to spread.
PLENTY_OF_LABELS = (20, 100)


@dataclass(frozen=True)
class RoundPlan:
    """One round still to run.

    It trains for ``n_steps`` from ``start`` to ``end`` of the learning-rate schedule. If it
    ``uses_pool``, it first labels the surest ``kept`` part of each class and walks some of that.
    ``effort`` is the part of the usual rows and walks that it takes.
    """

    n_steps: int
    start: float
    end: float
    uses_pool: bool = False
    kept: float = 0.0
    effort: float = 1.0


@dataclass(frozen=True)
class Settings:
    """See :class:`OFALClassifier` for the meaning of each."""

    n_rounds: Any
    initial_steps: Any
    round_steps: Any
    pseudo_labels: str
    use_pool: bool
    walk: bool
    opinions: Any
    class_shares: Any
    class_weight: Any
    label_smoothing: float
    working_set: Any

    @classmethod
    def of(cls, owner: Any) -> "Settings":
        """The settings in an estimator's parameters."""
        return cls(**{setting.name: getattr(owner, setting.name) for setting in fields(cls)})

    def __post_init__(self) -> None:
        check_count("n_rounds", self.n_rounds, 0, auto=True)
        check_count("initial_steps", self.initial_steps, auto=True)
        check_count("round_steps", self.round_steps, auto=True)
        check_choice("pseudo_labels", self.pseudo_labels, ["fresh", "frozen"])
        check_range("label_smoothing", self.label_smoothing, 0, 1)
        check_count("working_set", self.working_set, auto=True)
        if not isinstance(self.class_shares, dict):
            check_choice("class_shares", self.class_shares, ["auto", "labels"], "a dict of shares")
        weights = self.class_weight
        if weights is not None and not _is_dict_of(
            weights, lambda w: isinstance(w, Real) and float(w) >= 0
        ):
            check_choice("class_weight", weights, ["balanced"], "a dict of weights from 0 up")
        if self.opinions is not None and not _is_dict_of(
            self.opinions, lambda one: one is None or isinstance(one, Opinion)
        ):
            check_choice("opinions", self.opinions, ["auto"], "None, or a dict of Opinions")

    @property
    def is_frozen(self) -> bool:
        return self.pseudo_labels == "frozen"

    def opinions_for(self, defaults: Defaults) -> dict[str, Opinion]:
        """The kind's opinions, with the user's changes. The paper's protocol has none."""
        if self.opinions is None or self.is_frozen:
            return {}
        chosen = {**defaults.opinions, **({} if self.opinions == "auto" else self.opinions)}
        for one in filter(None, chosen.values()):
            check_choice("features", one.features, [ENCODED, *defaults.families])
        return {name: one for name, one in chosen.items() if one is not None}

    def sized(
        self, defaults: Defaults, data: TrainingData, n_classes: int, effort: float = 1.0
    ) -> "Settings":
        """These settings with numbers in place of "auto"."""
        # Thousands of labels need more steps just to be seen a few times each.
        n_labels, plenty = len(data.labelled), 0.0
        initial_steps, stretch = defaults.initial_steps, float(np.clip(n_labels / 3_000, 1, 10))
        if defaults.steps_follow_data:
            initial_steps = int(np.clip(n_labels, initial_steps, 3 * initial_steps))
            stretch *= float(np.clip((n_labels + len(data.free)) / 5_000, 0.1, 1)) ** 0.5
            plenty = float(np.interp(n_labels / n_classes, PLENTY_OF_LABELS, [0, 0.5]))
        usual: dict[str, Any] = {
            "n_rounds": round(defaults.n_rounds * (1 - plenty)),
            "initial_steps": round(initial_steps * max(1, stretch)),
            "round_steps": round(defaults.round_steps * stretch * effort * (1 + plenty)),
        }
        return replace(self, **{k: v for k, v in usual.items() if getattr(self, k) == "auto"})

    def working_rows(self, defaults: Defaults, plan: RoundPlan) -> int:
        """How many unlabelled rows a round labels."""
        is_auto = self.working_set == "auto"
        return round(defaults.working_set * plan.effort) if is_auto else int(self.working_set)

    def first_plan(self, first_kept: float, n_rounds: int) -> list[RoundPlan]:
        """Training on the labels alone, then the rounds, all on one falling schedule."""
        n_steps = self.initial_steps + n_rounds * self.round_steps
        end = 1 if self.is_frozen else self.initial_steps / n_steps
        return [RoundPlan(self.initial_steps, 0, end), *self._rounds(first_kept, n_rounds, end)]

    def later_plan(self, first_kept: float, n_rounds: int) -> list[RoundPlan]:
        """Rounds for a model that is already trained; with none, training on what it holds."""
        if n_rounds == 0:
            return [RoundPlan(self.round_steps, 0 if self.is_frozen else UPDATE_START, 1)]
        return self._rounds(first_kept, n_rounds, UPDATE_START)

    def _rounds(self, first_kept: float, n_rounds: int, start: float) -> list[RoundPlan]:
        if self.is_frozen:
            return [RoundPlan(self.round_steps, 0, 1, self.use_pool)] * n_rounds
        edges = np.linspace(start, 1, n_rounds + 1).tolist()
        kept = np.linspace(LAST_KEPT, first_kept, n_rounds)[::-1].tolist()
        return [
            RoundPlan(self.round_steps, edges[i], edges[i + 1], self.use_pool, kept[i])
            for i in range(n_rounds)
        ]


def paper_settings() -> dict[str, Any]:
    """The protocol of the paper's section 4.1, as parameters of an estimator."""
    return {
        "estimator": MCDropoutClassifier(
            "paper",
            n_passes=16,
            batch_size=64,
            learning_rate=3e-3,
            weight_decay=0.0,
            perturbation=None,
        ),
        "augmenter": OFALAugmenter(
            confidence=0.99,
            stop_margin=0.4,
            n_per_class=20,
            decoding="plain",
            log_uncertainty=False,
        ),
        "n_rounds": 12,
        "initial_steps": 1_000,
        "round_steps": 200,
        "pseudo_labels": "frozen",
        "label_smoothing": 0.0,
    }


def _is_dict_of(value: Any, is_valid: Any) -> bool:
    return isinstance(value, Mapping) and all(map(is_valid, value.values()))
