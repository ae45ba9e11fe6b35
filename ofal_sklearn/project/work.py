"""What a project file holds, and the changes that it goes through. Nothing here touches a file."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ofal_sklearn.active.ofal_learner import OFALActiveLearner
from ofal_sklearn.data.rows import take
from ofal_sklearn.encoders.image_embedder import ImageEmbedder
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.spelling import classes_in
from ofal_sklearn.pages.report_facts import Batch
from ofal_sklearn.project.source import Source

# The model's guesses on this many rows show how much a batch of answers changed its mind.
WATCHED_ROWS = 2_000

#: From position to class, or to None for "cannot tell".
Answers = dict[int, str | None]


@dataclass
class Work:
    """A learner on the rows of ``source``, and the training that it still owes.

    ``settings`` are the learner's constructor arguments. ``set_aside`` has the answers to rows
    that have left the data, by fingerprint, in case they return.
    """

    source: Source
    settings: dict[str, Any]
    embedder: ImageEmbedder | None
    learner: OFALActiveLearner
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    owed: Literal["nothing", "fit", "rest of fit", "update"] = "fit"
    set_aside: dict[str, str | None] = field(default_factory=dict)
    batches: list[Batch] = field(default_factory=list)
    guesses: np.ndarray | None = None
    n_foreseen: int = 0
    n_checked: int = 0

    @classmethod
    def begun(
        cls, source: Source, rows: Any, settings: dict[str, Any], embedder: ImageEmbedder | None
    ) -> "Work":
        """Untrained, with the labels that came with the data."""
        answers: Answers = {row: name for row, name in enumerate(source.labels) if name is not None}
        return cls(source, settings, embedder, _learner(rows, answers, settings))

    @property
    def classes(self) -> list[str]:
        answers = np.array(list(self.learner.answers_.values()), dtype=object)
        return classes_in(answers, self.source.schema.classes)

    def n_answers_beyond(self, dataset: Dataset) -> int:
        """How many answers would be lost with this work, because ``dataset`` does not hold them."""
        held = set(zip(dataset.fingerprints, dataset.y, strict=True))
        return len(self.set_aside) + sum(
            name is None or (self.source.fingerprints[row], name) not in held
            for row, name in self.learner.answers_.items()
        )

    def store(self, answers: Answers) -> Answers:
        """Take in answers without training. Gives those that were not known already."""
        known = self.learner.answers_
        new = {row: name for row, name in answers.items() if known.get(row, "") != name}
        if not new:
            return new
        unseen = [row for row, name in new.items() if name is not None and row not in known]
        if unseen and self.learner.is_trained:
            guessed = self.learner.predict(take(self.learner.X_pool, np.array(unseen)))
            self.n_foreseen += int(np.sum(guessed == [new[row] for row in unseen]))
            self.n_checked += len(unseen)
        self.learner.label(list(new), list(new.values()), train=False)
        # New labels replace the rounds that were planned, so an unfinished fit is planned again.
        self.owed = "fit" if self.owed in ("fit", "rest of fit") else "update"
        return new

    def train(self, after_round: Callable[[], None]) -> None:
        """Do the training that is owed. The work can be saved whenever a round is done."""

        def round_done() -> None:
            self.owed = "rest of fit" if self.owed == "fit" else self.owed
            after_round()

        labels = [name for name in self.learner.answers_.values() if name is not None]
        if self.owed == "fit" and len(set(labels)) > 1:
            self.learner.improve(after_round=round_done)
        else:
            self.learner.update(after_round=round_done)
        self.owed = "nothing"
        if self.learner.is_trained and (self.n_checked or self.guesses is None):
            self._record_batch(len(labels))

    def move_to(self, source: Source, dataset: Dataset, rows: Any) -> None:
        """Start over on changed data. Answers follow their rows; a label edited there wins."""
        left = self.learner.answers_
        answers: Answers = {}
        for row, old_row in enumerate(self.source.rows_of(dataset).tolist()):
            written = source.labels[row]
            was_written = self.source.labels[old_row] if old_row >= 0 else None
            if old_row in left and left[old_row] != was_written:
                answers[row] = left[old_row]
            elif old_row in left and left[old_row] is None:
                answers[row] = None
            elif old_row < 0 and source.fingerprints[row] in self.set_aside:
                answers[row] = self.set_aside.pop(source.fingerprints[row])
            if written is not None and (written != was_written or row not in answers):
                answers[row] = written
            left.pop(old_row, None)
        self.set_aside |= {
            self.source.fingerprints[row]: name
            for row, name in left.items()
            if name is None or name != self.source.labels[row]
        }
        self.source, self.learner = source, _learner(rows, answers, self.settings)
        self.owed, self.guesses = "fit", None

    def _record_batch(self, n_labels: int) -> None:
        n_rows = len(self.source.ids)
        watched = np.linspace(0, n_rows - 1, min(n_rows, WATCHED_ROWS)).astype(int)
        guesses = self.learner.predict(take(self.learner.X_pool, watched))
        changed = None if self.guesses is None else float(np.mean(guesses != self.guesses))
        self.batches.append(Batch(n_labels, self.n_checked, self.n_foreseen, changed))
        self.guesses, self.n_checked, self.n_foreseen = guesses, 0, 0


def _learner(rows: Any, answers: Answers, settings: dict[str, Any]) -> OFALActiveLearner:
    learner = OFALActiveLearner(X_pool=rows, **settings)
    return learner.label(list(answers), list(answers.values()), train=False) if answers else learner
