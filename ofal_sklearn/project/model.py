"""A project's model, the log entry that it was trained up to, and what is stored beside it."""

import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import ofal_sklearn
from ofal_sklearn.data.checks import check_count
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.project.database import Database, pack
from ofal_sklearn.project.log import Entry, Log
from ofal_sklearn.project.source import Source

if TYPE_CHECKING:
    from ofal_sklearn import Audit, OFALActiveLearner

QUEUE_LENGTH, DEFAULT_BATCH = 200, 20


@dataclass(frozen=True)
class Results:
    """What the commands need of a model, so that they start without loading it.

    ``proba`` is of every row, or None without a model. ``queue`` has the rows to ask about next,
    and ``facts`` what the report says.
    """

    entry: int
    classes: list[Any]
    proba: Any
    queue: np.ndarray
    facts: dict[str, Any]


class Model:
    """A generation is one pool with one set of settings. A model and an audit belong to one."""

    def __init__(self, database: Database) -> None:
        self.database, self.log, self.source = database, Log(database), Source(database)

    @property
    def generation(self) -> int:
        return self.database.fact("pool version")

    @property
    def is_due(self) -> bool:
        entry = self.database.fact("trained")
        return entry is None or entry < self.log.read().last_to_train_on

    def start_over(self, **packed: tuple[Any, bytes]) -> None:
        self.database.put(**dict.fromkeys(["model", "results", "audit"], pack(None)) | packed)
        self.database.set_facts(trained=None, audit=None)
        self.database.renew("pool")
        self.database.renew("model")

    def require_generation(self, generation: int | None) -> None:
        if generation not in (None, self.generation):
            problem = "another command has changed its data meanwhile"
            raise DataFileError(self.database.path, problem, "Run this one again.")

    def latest(self) -> dict[int, Entry]:
        """The entry of each answered row that is in the data, by position."""
        with self.database.transaction():
            entries = self.log.read().latest
            rows = self.source.positions_of(entries)
            return {rows[key]: entry for key, entry in entries.items() if key in rows}

    def labels(self) -> dict[int, str | None]:
        latest = self.latest().items()
        return {row: None if one.label == CANNOT_TELL else one.label for row, one in latest}

    def learner(self) -> "OFALActiveLearner":
        """The stored learner, or a new one, told of every answer since."""

        def load() -> "OFALActiveLearner":
            pool = self.source.features()
            return self.database.load("model", X_pool=pool) or ofal_sklearn.OFALActiveLearner(
                X_pool=pool, **self.database.get("settings")
            )

        learner = self.database.cached("model", load)
        known, labels = learner.answers_, self.labels()
        if withdrawn := [row for row in known if row not in labels]:
            learner.forget(withdrawn)
        if new := {row: name for row, name in labels.items() if known.get(row, "") != name}:
            learner.label(list(new), list(new.values()), train=False)
        return learner

    def results(self) -> Results | None:
        if (stored := self.database.get("results")) is None:
            return None
        names = [self.log.read().name_now(name, stored["entry"]) for name in stored["classes"]]
        return Results(**stored | {"classes": names})

    def train(self, dataset: Dataset | None, verbose: bool) -> None:
        """Train without holding the file, and store the model unless a later one is there."""
        from ofal_sklearn.pages.report_facts import gather

        generation, entry, earlier = self.generation, len(self.log.read().entries), self.results()
        learner = copy.copy(self.learner())
        learner.verbose = verbose

        def store(results: Results | None = None) -> None:
            packed = {"model": pack(copy.copy(learner), X_pool=learner.X_pool)}
            packed["results"] = pack(results and vars(results))
            with self.database.transaction(write=True):
                self.require_generation(generation)
                stored = self.database.fact("trained")
                if stored is None or (results and stored < entry):
                    self.database.put(**packed)
                    self.database.set_facts(trained=results and entry, begun=[generation, entry])

        is_first, names = self.database.fact("trained") is None, set(learner.answers_.values())
        is_resumed = self.database.fact("begun") == [generation, entry]
        if is_first and not is_resumed and len(names - {None}) > 1:
            learner.improve(after_round=store)
        else:
            learner.update(after_round=store if is_first else None)
        proba = learner.predict_proba(learner.X_pool).astype("f4") if learner.is_trained else None
        facts = gather(learner, earlier, proba=proba, dataset=dataset)
        results = Results(entry, [], proba, self._queue(learner), facts)
        store(
            replace(results, classes=learner.classes_.tolist()) if learner.is_trained else results
        )

    def query(self, n: int) -> np.ndarray:
        check_count("n", n)
        results, labels = self.results(), self.labels()
        if results:
            queue = results.queue[~np.isin(results.queue, list(labels))]
            # With a model the default strategy is greedy, so the start of its queue is a batch.
            if len(queue) == n or (len(queue) > n and results.proba is not None):
                return queue[:n]
        return self.learner().query(n_instances=n)[0]

    def audit(self) -> "Audit | None":
        """The saved audit, told what the log says now about the rows that it drew."""
        if (state := self.database.get("audit")) is None:
            return None
        audit, labels = ofal_sklearn.Audit.from_state(state), self.labels()
        audit.forget(audit.answers.index.to_numpy())
        since = self.database.fact("audit")["saved"]
        audit = audit.renamed({name: self.log.name_now(name, since) for name in audit.classes})
        if rows := [row for row in audit.asked.tolist() if row in labels]:
            audit.tell(rows, [labels[row] for row in rows])
        return audit

    def check(self, n: int, results: Results, go_on: bool) -> np.ndarray:
        with self.database.transaction(write=True):
            audit, facts = self.audit(), self.database.fact("audit")
            if audit is None or not (go_on or facts["entry"] == results.entry):
                free = np.delete(np.arange(len(results.proba)), list(self.labels()))
                facts = {"entry": results.entry}
                audit = ofal_sklearn.Audit.from_proba(
                    results.proba, results.classes, rows=free, random_state=results.entry
                )
            if len(self.labels()) == len(audit.labels):
                raise ValueError("Every row has an answer, so there is none left to check.")
            rows = audit.pending[:n]
            if len(rows) < n:
                rows = np.concatenate([rows, audit.ask(n - len(rows))])
                self.database.put(audit=pack(audit.get_state()))
                self.database.set_facts(
                    audit=facts
                    | {
                        "saved": len(self.log.entries),
                        "keys": list(map(self.source.key_of, audit.asked)),
                    }
                )
        return rows

    def _queue(self, learner: "OFALActiveLearner") -> np.ndarray:
        if "query_strategy" in self.database.get("settings") or not len(learner.unanswered_):
            return np.array([], int)
        length = QUEUE_LENGTH if learner.is_trained else DEFAULT_BATCH
        return learner.query(n_instances=min(length, len(learner.unanswered_)))[0]
