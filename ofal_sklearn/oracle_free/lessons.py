"""The two ways to turn a pool into a lesson: labels made afresh, or frozen as in the paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ofal_sklearn.data.rows import affordable, count, map_chunks, sample_positions, take
from ofal_sklearn.encoders.base import Encoder, fingerprints
from ofal_sklearn.oracle_free.augmentation import Augmentation
from ofal_sklearn.oracle_free.augmenter import OFALAugmenter
from ofal_sklearn.oracle_free.examples import Examples, Lesson, Material
from ofal_sklearn.oracle_free.pseudo_labels import guess_labels
from ofal_sklearn.oracle_free.recipe import Recipe
from ofal_sklearn.oracle_free.students import Student


@dataclass
class Holdings:
    """Seeds and what was generated from them, pair by pair; without the walk, seeds alone.

    Frozen labels pile up here. Fresh ones leave only the last round's, to be looked at.
    """

    seeds: Examples
    generated: Examples

    @classmethod
    def empty(cls, like: Examples) -> "Holdings":
        return cls(like[:0], like[:0])

    @classmethod
    def of(cls, augmentation: Augmentation) -> "Holdings":
        examples = Examples(*augmentation)
        is_generated = augmentation.is_generated
        return cls(examples[np.flatnonzero(~is_generated)], examples[np.flatnonzero(is_generated)])

    def __add__(self, other: "Holdings") -> "Holdings":
        return Holdings(self.seeds + other.seeds, self.generated + other.generated)

    def without(self, labelled: Examples, encoding: Encoder) -> "Holdings":
        """Less the seeds that the user has since labelled: the user's label always wins."""
        kept = np.flatnonzero(~_is_among(self.seeds.rows, [labelled], encoding))
        return Holdings(self.seeds[kept], self.generated[kept[kept < len(self.generated)]])

    def lesson(self, labelled: Examples) -> Lesson:
        return Lesson(labelled, self.seeds, self.generated)


def fresh_lesson(
    student: Student,
    augmenter: OFALAugmenter,
    recipe: Recipe,
    material: Material,
    kept: float,
    n_first_labels: int,
    rng: np.random.Generator,
) -> tuple[Lesson, Augmentation]:
    """Label a new working set of the pool, keep the surest part, and walk some of it."""
    size = affordable(material.pool, recipe.working_set, student.encoding.width)
    rows = take(material.pool, sample_positions(material.free, size, rng))
    first_labels = material.labelled.labels[:n_first_labels]
    found = guess_labels(student, material.labelled, rows, kept, recipe, first_labels, rng)
    # A pool that the caller holds may still contain rows that were taught.
    is_new = ~_is_among(rows, [material.labelled], student.encoding)[found.guesses.positions]
    guesses, targets = found.guesses[is_new], found.targets and found.targets[is_new]
    threshold = 0 if augmenter.confidence == "auto" else augmenter.confidence
    seeds = guesses[guesses.confidence >= threshold].shuffled(rng)
    walker = augmenter.walker(student.estimator, rows) if recipe.walk else None
    # Equal numbers would fill the batches with a rare class's doubtful guesses.
    augmentation = augmenter.grow(walker, rows, seeds, student.classes, rng, in_proportion=True)
    pseudo = Examples(take(rows, guesses.positions), student.classes[guesses.codes])
    generated = Holdings.of(augmentation).generated
    return Lesson(material.labelled, pseudo, generated, targets), augmentation


def frozen_seeds(
    student: Student,
    augmenter: OFALAugmenter,
    recipe: Recipe,
    material: Material,
    holdings: Holdings,
    rng: np.random.Generator,
) -> Augmentation:
    """Confident rows that were never seeds before, and their walks."""
    pool, classes = material.pool, student.classes
    seeds = augmenter.find_seeds(student.estimator, pool, material.free, len(classes), rng)
    # Enough for every try, even if all the rows that are spoken for were among them.
    n_spoken_for = len(holdings.seeds) + len(material.labelled)
    enough = augmenter.n_per_class * augmenter.max_tries + n_spoken_for
    seeds = seeds[seeds.first_of_each_class(np.full(len(classes), enough))]
    known = [holdings.seeds, material.labelled]
    seeds = seeds[~_is_among(take(pool, seeds.positions), known, student.encoding)]
    walker = augmenter.walker(student.estimator, material.labelled.rows) if recipe.walk else None
    return augmenter.grow(walker, pool, seeds, classes, rng)


def walk_facts(augmentation: Augmentation | None) -> dict[str, Any]:
    """A round's walks, for ``history_``."""
    if augmentation is None:
        return {"mean_steps": np.nan, "n_set_aside": 0, "shortfall": {}}
    steps = augmentation.n_steps[augmentation.is_generated]
    return {
        "mean_steps": float(steps.mean()) if len(steps) else np.nan,
        "n_set_aside": len(augmentation.set_aside),
        "shortfall": augmentation.shortfall,
    }


def _is_among(rows: Any, known: list[Examples], encoding: Encoder) -> np.ndarray:
    if not count(rows):
        return np.zeros(0, dtype=bool)

    def prints_of(rows: Any) -> np.ndarray:
        return map_chunks(
            lambda chunk: fingerprints(encoding.encode(chunk).numpy()), rows, encoding.width
        )

    return np.isin(prints_of(rows), np.concatenate([prints_of(one.rows) for one in known if one]))
