"""The one loop behind OFALClassifier, the paper's protocol, the learner and the command line.

A round labels part of the pool, walks some of it, trains a copy of the model on the result, and
keeps that copy unless it has come to harm.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ofal_sklearn.data.labels import find_classes
from ofal_sklearn.data.rows import Rows, affordable, join, sample_positions, take
from ofal_sklearn.data.transaction import all_or_nothing
from ofal_sklearn.models.any_estimator import is_fitted
from ofal_sklearn.oracle_free.augmentation import Augmentation
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import Examples, Lesson, Material
from ofal_sklearn.oracle_free.harm import Vitals, find_harm
from ofal_sklearn.oracle_free.lessons import Holdings, fresh_lesson, frozen_seeds, walk_facts
from ofal_sklearn.oracle_free.recipe import Recipe, Round, default_augmenter
from ofal_sklearn.oracle_free.students import EstimatorStudent, enrol

SAMPLE_ROWS = 20_000
VITALS_ROWS = 500


class Rounds:
    """The state of training between any two rounds. Attributes are replaced, never changed.

    ``estimator`` and ``augmenter`` belong to the rounds from here on. If the estimator is fitted,
    training goes on from it.
    """

    def __init__(
        self,
        estimator: Any,
        augmenter: OFALAugmenter | None,
        recipe: Recipe,
        material: Material,
        seed: int,
    ) -> None:
        self.recipe, self.seed = recipe, seed
        self.is_trained = is_fitted(estimator)
        self.student = enrol(
            estimator, self.sample(material), find_classes(material.labelled.labels)
        )
        self.augmenter = augmenter or default_augmenter(
            self.student.estimator, self.student.encoding, len(self.student.classes)
        )
        self.n_first_rows = len(material.labelled) + len(material.free)
        self.has_seen_pool = bool(len(material.free))
        # Labels that come later were chosen by queries, and say nothing of the classes' shares.
        self.n_first_labels = len(material.labelled)
        self.is_prepared = False
        self.holdings = Holdings.empty(material.labelled)
        self.pending: list[Round] = []
        self.history: list[dict[str, Any]] = []

    def plan(self, material: Material, n_rounds: int | None = None) -> None:
        """Decide on the next rounds: ``n_rounds`` of them, or the recipe's number."""
        recipe = self.sized_recipe(material)
        planner = recipe.later_plan if self.is_trained else recipe.first_plan
        n_rounds = recipe.n_rounds if n_rounds is None else n_rounds
        self.pending = planner(self.student.encoding.is_image, n_rounds)
        if isinstance(self.student, EstimatorStudent):
            # Refitted from nothing, it needs one fit on the labels as they are now, and no more.
            with_pool = [plan for plan in self.pending if plan.uses_pool and len(material.free)]
            self.pending = [Round(0, 0, 1), *with_pool]
        elif self.is_trained and not self.history:
            # A model that came trained is round 0, so that it too is on record and can be best.
            self.pending = [Round(0, 0, 1), *self.pending]

    def sized_recipe(self, material: Material) -> Recipe:
        """The recipe, with the numbers that "auto" stands for on this material."""
        is_image = self.student.encoding.is_image
        return self.recipe.sized(is_image, len(material.labelled), len(material.free))

    def run(
        self,
        material: Material,
        validation: Examples | None = None,
        patience: int = 0,
        after_round: Callable[[], None] | None = None,
        verbose: bool = False,
    ) -> None:
        """Run the pending rounds. With ``validation``, stop early and go back to the best one."""
        self.student = self.student.knowing(material.labelled)
        best_score, best, n_worse = -1.0, None, 0
        for _ in tqdm(range(len(self.pending)), desc="rounds", disable=not verbose):
            self._run_next(material, validation)
            if after_round is not None:
                after_round()
            if validation is not None:
                score = self.history[-1]["validation_score"]
                n_worse = 0 if score >= best_score else n_worse + 1
                if n_worse == 0:
                    best_score, best = score, (self.student, self.holdings)
                elif n_worse >= patience:
                    break
        if best is not None:
            (self.student, self.holdings), self.pending = best, []

    def prepared_augmenter(self, material: Material) -> OFALAugmenter:
        """The augmenter, with its VAE trained on first use."""
        if not self.is_prepared:
            augmenter = copy.copy(self.augmenter)
            augmenter.prepare(self.student.estimator, self.sample(material), self.seed)
            self.augmenter, self.is_prepared = augmenter, True
        return self.augmenter

    @all_or_nothing
    def _run_next(self, material: Material, validation: Examples | None) -> None:
        plan, *self.pending = self.pending
        rng = np.random.default_rng([self.seed, len(self.history)])
        lesson, holdings, augmentation = self._lesson(plan, material, rng)
        trained, loss = self.student.taught(lesson, plan, self.recipe, int(rng.integers(2**31)))

        probe = self._probe(material, rng)
        vitals = Vitals.of(trained, *probe)
        is_comparable = self.is_trained and np.array_equal(trained.classes, self.student.classes)
        harm = find_harm(Vitals.of(self.student, *probe) if is_comparable else vitals, vitals)
        if harm and not self.is_trained:
            raise ValueError(
                f"Training on the labels {harm}. Lower the estimator's learning_rate, and check "
                "that its module and perturbation give finite values."
            )
        if not harm:
            self.student, self.holdings, self.is_trained = trained, holdings, True
        record = {
            "round": len(self.history),
            "n_labelled": len(lesson.labelled),
            "n_pseudo": len(lesson.pseudo),
            "n_generated": len(lesson.generated),
            **walk_facts(augmentation),
            "loss": loss,
            "label_accuracy": vitals.label_accuracy,
            "undone": bool(harm),
            "reason": harm,
        }
        if validation is not None:
            predicted = self.student.estimator.predict(validation.rows)
            record["validation_score"] = float(np.mean(predicted == validation.labels))
        self.history = [*self.history, record]

    def _lesson(
        self, plan: Round, material: Material, rng: np.random.Generator
    ) -> tuple[Lesson, Holdings, Augmentation | None]:
        held = Holdings.empty(material.labelled)
        if self.recipe.is_frozen:
            held = self.holdings.without(material.labelled, self.student.encoding)
        if not (plan.uses_pool and len(material.free)):
            return held.lesson(material.labelled), held, None
        augmenter = self.prepared_augmenter(material) if self.recipe.walk else self.augmenter
        if self.recipe.is_frozen:
            augmentation = frozen_seeds(self.student, augmenter, self.recipe, material, held, rng)
            held += Holdings.of(augmentation)
            return held.lesson(material.labelled), held, augmentation
        lesson, augmentation = fresh_lesson(
            self.student, augmenter, self.recipe, material, plan.kept, self.n_first_labels, rng
        )
        return lesson, Holdings.of(augmentation), augmentation

    def sample(self, material: Material) -> Rows:
        """Labelled and unlabelled rows alike, for what needs no label."""
        labelled, unlabelled = self._some_of_each(material, SAMPLE_ROWS, self.seed)
        return join([labelled.rows, unlabelled]) if len(material.free) else labelled.rows

    def _probe(self, material: Material, rng: np.random.Generator) -> tuple[Examples, Rows]:
        return self._some_of_each(material, VITALS_ROWS, int(rng.integers(2**31)))

    @staticmethod
    def _some_of_each(material: Material, size: int, seed: int) -> tuple[Examples, Rows]:
        rng, size = np.random.default_rng(seed), affordable(material.labelled.rows, size)
        labelled = material.labelled[sample_positions(np.arange(len(material.labelled)), size, rng)]
        if not len(material.free):
            return labelled, labelled.rows
        return labelled, take(material.pool, sample_positions(material.free, size, rng))
