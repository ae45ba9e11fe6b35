"""The part of a project that keeps its model, and the log entry that it was trained up to."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import ofal_sklearn
from ofal_sklearn.data.checks import check_count
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.project.answers import Answering
from ofal_sklearn.project.database import pack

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


def features_of(dataset: Dataset, embedder: Any = None, verbose: bool = False) -> Any:
    """The rows as the learner takes them."""
    X, types = dataset.X, dataset.schema.columns
    if dataset.schema.kind == "table":
        # As plain text, codes such as 10115 would be taken for amounts.
        X = X.astype({name: "category" for name in types if types[name] == "text"})
    return X if embedder is None else copy.copy(embedder).set_params(verbose=verbose).transform(X)


class Modelling(Answering):
    """A generation is one pool with one set of settings. A model and an audit belong to one."""

    @property
    def options(self) -> dict[str, Any]:
        """The reading options and the learner's settings that it began with."""
        return self._source.facts["options"] | self._database.get("settings")

    @property
    def embedder(self) -> Any:
        """What turns its photos or texts into features, or None."""
        return self._database.get("embedder")

    @property
    def features(self) -> Any:
        """The learner's pool: the data's rows, or their embeddings."""

        def read() -> Any:
            if (stored := self._database.get("features")) is not None:
                return stored
            return features_of(self._source.stored(Path()))

        return self._database.cached("pool", read)

    @property
    def learner(self) -> "OFALActiveLearner":
        """The stored learner, told of every answer. Getting it trains nothing."""

        def load() -> "OFALActiveLearner":
            pool, settings = self.features, self._database.get("settings")
            stored = self._database.load("model", X_pool=pool)
            return stored or ofal_sklearn.OFALActiveLearner(X_pool=pool, **settings)

        learner = self._database.cached("model", load)
        known, labels = learner.answers_, self.labels
        if withdrawn := [row for row in known if row not in labels]:
            learner.forget(withdrawn)
        if new := {row: name for row, name in labels.items() if known.get(row, "") != name}:
            learner.label(list(new), list(new.values()), train=False)
        return learner

    @property
    def is_due(self) -> bool:
        """Whether the log is ahead of the model. Answers to checks do not count."""
        entry = self._database.fact("trained")
        return entry is None or self._log.read().needs_training(entry)

    @property
    def results(self) -> Results | None:
        """The ``proba``, ``classes``, ``queue`` and ``facts`` that the last training stored."""
        if (stored := self._database.get("results")) is None:
            return None
        names = [self._log.read().name_now(name, stored["entry"]) for name in stored["classes"]]
        return Results(**stored | {"classes": names})

    @property
    def audit(self) -> "Audit | None":
        """The audit that ``query(check=True)`` began, with the answers so far."""
        if (state := self._database.get("audit")) is None:
            return None
        audit, labels = ofal_sklearn.Audit.from_state(state), self.labels
        audit.forget(audit.answers.index.to_numpy())
        since = self._database.fact("audit")["saved"]
        audit = audit.renamed({name: self._log.name_now(name, since) for name in audit.classes})
        if rows := [row for row in audit.asked.tolist() if row in labels]:
            audit.tell(rows, [labels[row] for row in rows])
        return audit

    @property
    def audit_is_current(self) -> bool:
        """Whether there is an audit, and the model has not been trained since it began."""
        audit = self._database.fact("audit")
        return audit is not None and audit["entry"] == self._database.fact("trained")

    def train(self) -> None:
        """Do any training that is due. Others can store answers meanwhile."""
        if self.is_due:
            self._train(self.generation, self.dataset)

    def check(self, n: int) -> np.ndarray:
        """``n`` rows for the audit, which begins anew after training."""
        with self._database.transaction(write=True):
            results = self._trained()
            free = np.delete(np.arange(len(results.proba)), list(self.labels))
            if not len(free):
                raise ValueError("Every row has an answer, so there is none left to check.")
            if (audit := self.audit) is None or not self.audit_is_current:
                audit = ofal_sklearn.Audit.from_proba(
                    results.proba, results.classes, rows=free, random_state=results.entry
                )
            if len(rows := audit.pending[:n]) < n:
                rows = np.concatenate([rows, audit.ask(n - len(rows))])
                keys = list(map(self._source.key_of, audit.asked))
                self._database.put(audit=pack(audit.get_state()))
                self._database.set_facts(
                    audit={"entry": results.entry, "saved": self.last_entry, "keys": keys}
                )
        return rows

    def _trained(self) -> Results:
        if (results := self.results) is None or results.proba is None:
            problem = "there is no model yet, which takes labels of two classes"
            raise DataFileError(self.path, problem, "Use query and teach first.")
        return results

    def _start_over(self, **packed: tuple[Any, bytes]) -> None:
        self._database.put(**dict.fromkeys(["model", "results", "audit"], pack(None)) | packed)
        self._database.set_facts(trained=None, audit=None)
        self._database.renew("pool")
        self._database.renew("model")

    def _train(self, generation: int, dataset: Dataset | None) -> None:
        """Train without holding the file, and store the model unless a later one is there."""
        from ofal_sklearn.pages.report_facts import gather, rows_shown

        database, entry, earlier = self._database, self.last_entry, self.results
        learner = copy.copy(self.learner)
        learner.verbose = self.verbose

        def store(results: Results | None = None) -> None:
            packed = {"model": pack(copy.copy(learner), X_pool=learner.X_pool)}
            packed["results"] = pack(results and vars(results))
            with database.transaction(write=True):
                self._require_generation(generation)
                stored = database.fact("trained")
                if stored is None or (results and stored < entry):
                    database.put(**packed)
                    database.set_facts(trained=results and entry, begun=[generation, entry])

        is_first, names = database.fact("trained") is None, set(learner.answers_.values())
        is_resumed = database.fact("begun") == [generation, entry]
        if is_first and not is_resumed and len(names - {None}) > 1:
            learner.improve(after_round=store)
        else:
            learner.update(after_round=store if is_first else None)
        proba = learner.predict_proba(learner.X_pool).astype("f4") if learner.is_trained else None
        classes = learner.classes_.tolist() if learner.is_trained else []
        facts = gather(learner, earlier, proba=proba, dataset=dataset)
        queue = self._queue(learner)
        store(Results(entry, classes, proba, queue, facts))
        self._source.keep_excerpt([*queue, *rows_shown(facts)])

    def _queue(self, learner: "OFALActiveLearner") -> np.ndarray:
        if "query_strategy" in self._database.get("settings") or not len(learner.unanswered_):
            return np.array([], int)
        length = QUEUE_LENGTH if learner.is_trained else DEFAULT_BATCH
        return learner.query(n_instances=min(length, len(learner.unanswered_)))[0]

    def _rows_to_ask(self, n: int) -> np.ndarray:
        check_count("n", n)
        results, labels = self.results, self.labels
        if results:
            queue = results.queue[~np.isin(results.queue, list(labels))]
            # With a model the default strategy is greedy, so the start of its queue is a batch.
            if len(queue) == n or (len(queue) > n and results.proba is not None):
                return queue[:n]
        return self.learner.query(n_instances=n)[0]
