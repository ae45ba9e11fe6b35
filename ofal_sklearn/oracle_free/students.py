"""The model that the rounds train: our network, warm, or any other classifier, anew."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor

from ofal_sklearn.data.rows import Rows, take
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.models.any_estimator import classes_of, fit_seeded, is_fitted
from ofal_sklearn.models.classifier import MCDropoutClassifier
from ofal_sklearn.models.training import Source
from ofal_sklearn.oracle_free.examples import Examples, Lesson, Targets
from ofal_sklearn.oracle_free.recipe import Recipe, Round

# The parts of a batch that go to the user's labels, pseudo-labels and generated rows.
FEW_LABELS_MIX, MANY_LABELS_MIX = (4, 9, 3), (6, 8, 2)
MANY_LABELS = 500
FEW_EXAMPLES = 200


@dataclass
class NetworkStudent:
    """An :class:`MCDropoutClassifier` that each round trains further."""

    estimator: MCDropoutClassifier

    @property
    def encoding(self) -> Encoder:
        return self.estimator.encoding_

    @property
    def classes(self) -> np.ndarray:
        return self.estimator.classes_

    def knowing(self, labelled: Examples) -> "NetworkStudent":
        """This student, ready to be trained on these labels, some of which may be new classes."""
        network = self.estimator.fork()
        network.add_classes(labelled.labels)
        encoded = self.encoding.encode(labelled.rows)
        network.replay_ = network.replay_.without(encoded)
        if not network.replay_:
            network.adapt_perturbation(encoded, labelled.labels)
        return NetworkStudent(network)

    def look(self, rows: Rows, encoded: Tensor) -> tuple[Tensor, Tensor | None]:
        """Class probabilities, and the features that the model has learnt, if any."""
        return self.estimator.look(encoded)

    def taught(
        self, lesson: Lesson, plan: Round, recipe: Recipe, seed: int
    ) -> tuple["NetworkStudent", float]:
        """A copy that has trained on ``lesson``, and its final loss."""
        if not plan.n_steps:
            return self, np.nan
        parts = [lesson.labelled, lesson.pseudo, lesson.generated]
        sizes = np.array([len(part) for part in parts])
        mix, batch_size = sizes, min(self.estimator.batch_size, max(32, sizes.sum()))
        # The paper trains on one growing set; fresh pseudo-labels would drown the labels in it.
        if not recipe.is_frozen:
            mix = np.where(sizes, FEW_LABELS_MIX if sizes[0] < MANY_LABELS else MANY_LABELS_MIX, 0)
            if not sizes[1]:
                batch_size = min(batch_size, self.estimator.batch_size // 2)
        sources = [
            self._source(part, targets, max(1, round(batch_size * weight / mix.sum())), recipe)
            for part, targets, weight in zip(
                parts, [None, lesson.pseudo_targets, None], mix, strict=True
            )
            if len(part)
        ]
        network = self.estimator.fork()
        # A network that came trained brings a sample of its rows, lest a few new labels undo it.
        replayed = self._smoothed(network.replay_.labels[:, None] == self.classes, recipe)
        sources.append(Source(torch.tensor(network.replay_.rows), replayed, batch_size // 2))
        loss = network.train(sources, plan.n_steps, plan.start, plan.end)
        return NetworkStudent(network), loss

    def _source(
        self, examples: Examples, targets: Targets | None, per_batch: int, recipe: Recipe
    ) -> Source:
        proba = examples.labels[:, None] == self.classes if targets is None else targets.proba
        weights = None if targets is None else torch.from_numpy(targets.emphasis)
        rows = self.encoding.encode(examples.rows)
        return Source(rows, self._smoothed(proba, recipe), per_batch, weights)

    def _smoothed(self, proba: np.ndarray, recipe: Recipe) -> Tensor:
        even = torch.tensor(1 / len(self.classes))
        return torch.tensor(proba, dtype=torch.float32).lerp(even, recipe.label_smoothing)


@dataclass
class EstimatorStudent:
    """Any other classifier. It cannot go on from where it was, so each round fits a clone."""

    estimator: Any
    encoding: Encoder
    classes: np.ndarray

    def knowing(self, labelled: Examples) -> "EstimatorStudent":
        return self

    def look(self, rows: Rows, encoded: Tensor) -> tuple[Tensor, Tensor | None]:
        return torch.tensor(np.asarray(self.estimator.predict_proba(rows))).float(), None

    def taught(
        self, lesson: Lesson, plan: Round, recipe: Recipe, seed: int
    ) -> tuple["EstimatorStudent", float]:
        examples: Examples = lesson.labelled + lesson.pseudo + lesson.generated
        try:
            return self._fitted(examples, seed), np.nan
        except ValueError:
            if len(examples) > FEW_EXAMPLES:
                raise
        # Five neighbours, or five folds, need more rows than a first batch of answers may have.
        return self._fitted(examples[np.repeat(np.arange(len(examples)), 5)], seed), np.nan

    def _fitted(self, examples: Examples, seed: int) -> "EstimatorStudent":
        fitted = fit_seeded(clone(self.estimator), examples.rows, examples.labels, seed)
        example = take(examples.rows, slice(1))
        fitted.predict_proba(example)
        return replace(self, estimator=fitted, classes=classes_of(fitted, example))


Student = NetworkStudent | EstimatorStudent


def enrol(estimator: Any, sample: Rows, classes: np.ndarray) -> Student:
    """A student that owns ``estimator``, ready for rows like ``sample``."""
    if not isinstance(estimator, MCDropoutClassifier):
        if is_fitted(estimator):
            classes = classes_of(estimator, take(sample, slice(1)))
        return EstimatorStudent(estimator, fit_encoder(sample), classes)
    if not is_fitted(estimator):
        estimator.start(sample, classes)
    return NetworkStudent(estimator)
