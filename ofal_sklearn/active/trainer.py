"""When a learner's model starts over, when it goes on, and for how many rounds."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from ofal_sklearn.data.rows import Rows
from ofal_sklearn.models.any_estimator import is_fitted
from ofal_sklearn.models.classifier import FEW_ROWS, MCDropoutClassifier
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import Material
from ofal_sklearn.oracle_free.recipe import Recipe
from ofal_sklearn.oracle_free.rounds import Rounds

Debt = Literal["nothing", "update", "restart"]


@dataclass(frozen=True)
class Trainer:
    """A learner's training, between two rounds. Every change gives a new trainer.

    ``template`` is the model before any training here, and ``debt`` what the labels have made due
    since the pending rounds were planned.
    """

    template: Any
    augmenter: OFALAugmenter | None
    seed: int
    rounds: Rounds | None = None
    debt: Debt = "nothing"

    @property
    def estimator(self) -> Any:
        return self.rounds.student.estimator if self.rounds else self.template

    @property
    def has_memory(self) -> bool:
        """Whether training goes on from a network that already knows some classes."""
        return isinstance(self.template, MCDropoutClassifier) and is_fitted(self.template)

    def owing(self) -> "Trainer":
        """After new labels."""
        return self if self.debt == "restart" else replace(self, debt="update")

    def starting_over(self) -> "Trainer":
        """After labels were changed or withdrawn, which a warm model would remember."""
        return replace(self, debt="restart")

    def train(
        self,
        material: Material,
        recipe: Recipe,
        rounds_per_update: Any,
        n_rounds: int | str | None,
        keep: Callable[["Trainer"], None],
        verbose: bool,
    ) -> None:
        """Run ``n_rounds``, or what is owed if None, and pass each finished round to ``keep``."""
        if n_rounds is None and self.debt == "nothing":
            if self.rounds is None or not self.rounds.pending:
                return
            rounds = copy.copy(self.rounds)
        else:
            rounds = self._planned(material, recipe, rounds_per_update, n_rounds)
        rounds.run(
            material,
            after_round=lambda: keep(replace(self, rounds=copy.copy(rounds), debt="nothing")),
            verbose=verbose,
        )

    def ready_to_walk(self, material: Material) -> tuple["Trainer", OFALAugmenter, Rows]:
        """This trainer with its VAE trained, the augmenter, and rows to start walks from."""
        assert self.rounds is not None
        rounds = copy.copy(self.rounds)
        augmenter = rounds.prepared_augmenter(material)
        return replace(self, rounds=rounds), augmenter, rounds.sample(material)

    def _planned(
        self, material: Material, recipe: Recipe, rounds_per_update: Any, n_rounds: int | str | None
    ) -> Rounds:
        has_pool = bool(len(material.free)) and recipe.use_pool
        meets_pool = has_pool and not (self.rounds and self.rounds.has_seen_pool)
        # Scaling, perturbation and VAE that were fitted to a handful of rows are fitted anew
        # once there are more. The paper's protocol goes on from its starting model.
        n_rows = len(material.labelled) + len(material.free)
        has_outgrown = self.rounds and self.rounds.n_first_rows < min(FEW_ROWS, n_rows // 2 + 1)
        is_outdated = (meets_pool or has_outgrown) and not recipe.is_frozen
        if self.rounds is None or is_outdated or self.debt == "restart":
            template, augmenter = copy.deepcopy(self.template), copy.copy(self.augmenter)
            rounds = Rounds(template, augmenter, recipe, material, self.seed)
            if self.rounds:
                rounds.history = self.rounds.history
                rounds.n_first_labels = self.rounds.n_first_labels
        else:
            rounds = copy.copy(self.rounds)
            rounds.recipe, rounds.has_seen_pool = recipe, rounds.has_seen_pool or has_pool

        if rounds_per_update == "auto":
            # A table's rounds are short, and its graph is built in two ways.
            rounds_per_update = 1 if rounds.student.encoding.is_image else 2
        if n_rounds is None and self.debt == "restart":
            n_rounds = "auto" if has_pool or not recipe.is_frozen else 0
        elif n_rounds is None and recipe.is_frozen:
            before = rounds.sized_recipe(material).n_rounds if meets_pool else 0
            n_rounds = before + rounds_per_update
        elif n_rounds is None:
            # Someone is waiting to label, so even a first model gets only a few rounds.
            n_rounds = rounds_per_update if rounds.is_trained else 3 * rounds_per_update
        rounds.plan(material, None if n_rounds == "auto" else int(n_rounds))
        return rounds
