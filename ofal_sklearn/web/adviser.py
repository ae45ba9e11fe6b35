"""All that the live page asks of the model. It refits the cheap opinions, and never trains."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ofal_sklearn.data.rows import take
from ofal_sklearn.evaluation.diagnostics import Batch, Diagnostics
from ofal_sklearn.project.project import Project

if TYPE_CHECKING:
    from ofal_sklearn import OFALActiveLearner

#: A class, and the model's probability of it.
Guess = tuple[str, float]

N_GUESSES, LEAST_GUESS = 3, 0.03
_CHUNK_ROWS = 2_000


@dataclass(frozen=True)
class Queue:
    """The rows to ask about, best first, as chosen with the log read up to ``entry``."""

    entry: int = -1
    rows: dict[int, list[Guess]] = field(default_factory=dict)


class Adviser:
    """Answers from the project's latest model and every answer logged since."""

    def __init__(self, path: Path) -> None:
        self._project = Project.open(path)
        self._refreshed: tuple[Any, int] = (None, -1)
        self._features: np.ndarray | None = None
        self._rng = np.random.default_rng(0)

    def queue(self, n: int, passed_over: Collection[int], head: Sequence[int] = ()) -> Queue:
        """``head``, then the ``n`` rows most worth labelling beside it and ``passed_over``."""
        learner = self._learner()
        entry, free = self._refreshed[1], learner.unanswered_
        if len(known := free[np.isin(free, [*passed_over, *head])]):
            # A query avoids rows like the labelled ones. No model sees these stand-in labels,
            # since the copy is never refreshed.
            learner = copy.copy(learner).label(known, ["-"] * len(known), train=False)
        n = min(n, len(free) - len(known))
        rows = [*head, *(learner.query(n_instances=n)[0].tolist() if n else [])]
        guesses = _guesses(learner, rows) if rows and learner.is_trained else [[] for _ in rows]
        return Queue(entry, dict(zip(rows, guesses, strict=True)))

    def diagnose(self) -> dict[str, Any]:
        """The ``estimate`` of accuracy, whether more labels pay, the ``suspects`` and the audit."""
        learner, results = self._learner(), self._project.results
        found: dict[str, Any] = {
            "hasModel": learner.is_trained,
            "audit": self.audit(),
            "suspects": [],
        }
        if not learner.is_trained:
            return found
        batches = [Batch(**one) for one in results.facts["batches"]] if results else []
        diagnostics = Diagnostics.of(learner, batches=batches)
        # To correct only the checks that the model disagrees with would flatter it in the audit.
        checks = [row for row, origin in self._project.origins.items() if origin == "check"]
        suspects = diagnostics.suspects
        return found | {
            "estimate": _finite(diagnostics.accuracy),
            "baseline": _finite(diagnostics.baseline),
            "advice": diagnostics.advice._asdict(),
            "suspects": suspects[~suspects["row"].isin(checks)].to_dict("records"),
        }

    def audit(self) -> dict[str, Any] | None:
        """What the project's audit has found, and the rows that it waits for."""
        if (audit := self._project.audit) is None:
            return None
        found = {
            "pending": audit.pending.tolist(),
            "nChecked": audit.n_checked,
            "isCurrent": self._project.audit_is_current,
        }
        if not audit.n_checked:
            return found
        accuracy = audit.accuracy
        return found | {
            "accuracy": [accuracy.value, accuracy.low, accuracy.high],
            "baseline": _finite(audit.baseline.value),
            "promise": audit.promise(0.95).text,
            "byClass": {
                str(name): {column: _finite(value) for column, value in line.items()}
                for name, line in audit.by_class.iterrows()
            },
        }

    def predicted_as(self, name: str, n: int, passed_over: Collection[int]) -> dict[int, float]:
        """Up to ``n`` unanswered rows that the model puts in a class, with its confidence.

        They are drawn at random and then sorted: the surest alone would teach it nothing.
        """
        learner, found = self._learner(), dict[int, float]()
        if not learner.is_trained or name not in learner.classes_:
            return found
        free = self._rng.permutation(np.setdiff1d(learner.unanswered_, list(passed_over)))
        for start in range(0, len(free), _CHUNK_ROWS):
            rows = free[start : start + _CHUNK_ROWS]
            proba = learner.predict_proba(take(learner.X_pool, rows))
            is_in = learner.classes_[proba.argmax(1)] == name
            found.update(zip(rows[is_in].tolist(), proba.max(1)[is_in].tolist(), strict=True))
            if len(found) >= n:
                break
        return dict(sorted(list(found.items())[:n], key=lambda pair: -pair[1]))

    def similar(self, row: int, n: int) -> list[int]:
        """The ``n`` unanswered rows nearest to ``row``."""
        learner = self._learner()
        if self._features is None:
            self._features = learner.embed(learner.X_pool)
        features, free = self._features, np.setdiff1d(learner.unanswered_, [row])
        distances = np.einsum("ij,ij->i", features, features) - 2 * features @ features[row]
        return free[np.argsort(distances[free], kind="stable")[:n]].tolist()

    def _learner(self) -> "OFALActiveLearner":
        entry = self._project.last_entry  # read first: the learner may then be ahead, not behind
        learner = self._project.learner
        if learner is not self._refreshed[0] or entry != self._refreshed[1]:
            learner.refresh()
            self._refreshed = learner, entry
        return learner


def _guesses(learner: "OFALActiveLearner", rows: list[int]) -> list[list[Guess]]:
    return [
        [
            (str(learner.classes_[code]), float(proba[code]))
            for code in np.argsort(-proba)[:N_GUESSES]
            if proba[code] >= LEAST_GUESS
        ]
        for proba in learner.predict_proba(take(learner.X_pool, np.array(rows)))
    ]


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
