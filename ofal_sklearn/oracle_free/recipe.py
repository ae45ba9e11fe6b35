"""The settings of the rounds, and the plans that follow from them."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ofal_sklearn.data.checks import check_choice, check_count, check_range
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.vae import VAE
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter

# What "auto" stands for: rounds, steps before the first round, steps in a round.
IMAGE_SIZES = (10, 200, 220)
TABLE_SIZES = (5, 100, 100)
# The part of each class that is pseudo-labelled in the first round, and in the last.
FIRST_KEPT_IMAGES, FIRST_KEPT_TABLES, LAST_KEPT = 0.75, 0.5, 0.97
# An update of a trained model starts this far down the learning-rate schedule.
UPDATE_START = 0.3


@dataclass(frozen=True)
class Round:
    """One round still to run.

    It trains for ``n_steps`` from ``start`` to ``end`` of the learning-rate schedule. If it
    ``uses_pool``, it first labels the surest ``kept`` part of each class and walks some of that.
    """

    n_steps: int
    start: float
    end: float
    uses_pool: bool = False
    kept: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """See :class:`OFALClassifier` for the meaning of each setting."""

    n_rounds: Any
    initial_steps: Any
    round_steps: Any
    pseudo_labels: str
    use_pool: bool
    walk: bool
    class_shares: Any
    label_smoothing: float
    working_set: int

    @classmethod
    def of(cls, owner: Any) -> "Recipe":
        """The recipe in an estimator's parameters."""
        return cls(**{setting.name: getattr(owner, setting.name) for setting in fields(cls)})

    def __post_init__(self) -> None:
        check_count("n_rounds", self.n_rounds, 0, auto=True)
        check_count("initial_steps", self.initial_steps, auto=True)
        check_count("round_steps", self.round_steps, auto=True)
        check_choice("pseudo_labels", self.pseudo_labels, ["fresh", "frozen"])
        check_range("label_smoothing", self.label_smoothing, 0, 1)
        check_count("working_set", self.working_set)
        if not isinstance(self.class_shares, dict):
            check_choice("class_shares", self.class_shares, ["auto", "labels"], "a dict of shares")

    @property
    def is_frozen(self) -> bool:
        return self.pseudo_labels == "frozen"

    def sized(self, is_image: bool, n_labels: int, n_unlabelled: int) -> "Recipe":
        """This recipe with numbers in place of "auto"."""
        n_rounds, initial_steps, round_steps = IMAGE_SIZES if is_image else TABLE_SIZES
        # Thousands of labels need more steps just to be seen a few times each.
        stretch = float(np.clip(n_labels / 3_000, 1, 10))
        if is_image:
            initial_steps = int(np.clip(n_labels, initial_steps, 5 * initial_steps))
            # A small pool is learnt in fewer.
            stretch *= float(np.clip((n_labels + n_unlabelled) / 5_000, 0.1, 1)) ** 0.5
        usual: dict[str, Any] = {
            "n_rounds": n_rounds,
            "initial_steps": round(initial_steps * max(1, stretch)),
            "round_steps": round(round_steps * stretch),
        }
        return replace(self, **{k: v for k, v in usual.items() if getattr(self, k) == "auto"})

    def first_plan(self, is_image: bool, n_rounds: int) -> list[Round]:
        """Training on the labels alone, then the rounds, all on one falling schedule."""
        n_steps = self.initial_steps + n_rounds * self.round_steps
        end = 1 if self.is_frozen else self.initial_steps / n_steps
        return [Round(self.initial_steps, 0, end), *self._rounds(is_image, n_rounds, end)]

    def later_plan(self, is_image: bool, n_rounds: int) -> list[Round]:
        """Rounds for a model that is already trained; with none, training on what it holds."""
        if n_rounds == 0:
            return [Round(self.round_steps, 0 if self.is_frozen else UPDATE_START, 1)]
        return self._rounds(is_image, n_rounds, UPDATE_START)

    def _rounds(self, is_image: bool, n_rounds: int, start: float) -> list[Round]:
        if self.is_frozen:
            return [Round(self.round_steps, 0, 1, self.use_pool)] * n_rounds
        edges = np.linspace(start, 1, n_rounds + 1).tolist()
        first_kept = FIRST_KEPT_IMAGES if is_image else FIRST_KEPT_TABLES
        kept = np.linspace(LAST_KEPT, first_kept, n_rounds)[::-1].tolist()
        return [
            Round(self.round_steps, edges[i], edges[i + 1], self.use_pool, kept[i])
            for i in range(n_rounds)
        ]


def default_augmenter(estimator: Any, encoding: Encoder, n_classes: int) -> OFALAugmenter:
    """Many short walks with few passes, which is what pays for its time in the rounds."""
    n_walks = 400 if isinstance(estimator, MCDropoutClassifier) else 100
    return OFALAugmenter(
        VAE(n_steps=300 if encoding.is_image else 200),
        n_per_class=max(1, n_walks // n_classes),
        step_size=0.4,
        max_steps=10,
        keep_unfinished=True,
        max_tries=1,
        n_passes=8,
    )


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
