"""The two threads that follow the log: one keeps the queue fresh, the other the network."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

from ofal_sklearn.project.project import Project
from ofal_sklearn.web.adviser import Guess, Queue
from ofal_sklearn.web.tabs import Tabs

#: Calls a method by its name, as a `Worker` does.
Remote: TypeAlias = Callable[..., Any]

QUEUE_LENGTH = 10
#: The network trains once the log is this many entries ahead of it, or has been still this long.
TRAIN_AFTER_ENTRIES, TRAIN_AFTER_SECONDS = 10, 4.0
# Other commands write to the log without telling the server.
_POLL_SECONDS = 0.25
# Answers that come faster than the queue is remade would otherwise freeze the page's figures.
_DIAGNOSE_EVERY_SECONDS = 3.0
# Less than the second that requests get to finish in after Ctrl-C.
_WAIT_SECONDS = 0.6
# A queue made for a new model's sake would be in the way of the next answer's, which uses it too.
_NEW_MODEL_AFTER_SECONDS = 3.0
_KEPT_GUESSES, _RECENT_QUEUES = 200, 3

log = logging.getLogger("ofal_sklearn")


class Background:
    """Holds the latest ``queue`` and ``diagnosis``, so that a request never waits for a model.

    ``problems`` says why advising or training last failed. Answers are still stored.
    """

    def __init__(self, project: Project, tabs: Tabs, adviser: Remote, trainer: Remote) -> None:
        self._project, self._tabs, self._adviser, self._trainer = project, tabs, adviser, trainer
        self.queue = Queue()
        self.guesses: dict[int, list[Guess]] = {}
        self.diagnosis: dict[str, Any] = {"hasModel": False, "audit": None, "suspects": []}
        self.is_training = False
        self.problems: dict[str, str] = {}
        self._n_trainings = self._n_trainings_seen = 0
        self._n_taken = deque([0], _RECENT_QUEUES)  # rows that tabs took while a queue was made
        self._queued_for: Any = None
        self._diagnosed_for: Any = None
        self._queued_at = self._diagnosed_at = self._answered_at = 0.0
        self._trained_entry = self._seen_entry = -TRAIN_AFTER_ENTRIES
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._queued = threading.Condition()

    def start(self) -> None:
        for step, pause in ((self.advise, self._woken), (self.train, self._stopped)):
            threading.Thread(target=self._repeat, args=(step, pause), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def wake(self) -> None:
        self._woken.set()

    def wait_for_queue(self, after: int) -> None:
        with self._queued:
            self._queued.wait_for(lambda: self.queue.entry != after, _WAIT_SECONDS)

    def advise(self) -> None:
        """Remake the queue and then the diagnosis, where anything that they rest on has changed."""
        self._woken.clear()
        if time.monotonic() - self._queued_at >= _NEW_MODEL_AFTER_SECONDS:
            self._n_trainings_seen = self._n_trainings
        state = self._project.last_entry, self._n_trainings_seen
        audit = self.diagnosis["audit"]
        passed_over = self._tabs.passed_over() | set(audit["pending"] if audit else ())
        wanted = QUEUE_LENGTH + 2 * len(self._tabs), passed_over
        if (state, wanted) != self._queued_for:
            self._queued_for = state, wanted
            self._remake_queue(*wanted)
        is_overdue = time.monotonic() - self._diagnosed_at > _DIAGNOSE_EVERY_SECONDS
        # Another command's training adds nothing to the log, but makes the audit stale.
        basis = state, self._project.audit_is_current
        if basis != self._diagnosed_for and (is_overdue or not self._woken.is_set()):
            self._diagnosed_for = basis
            self.diagnosis = self._adviser("diagnose")
            self._diagnosed_at = time.monotonic()
            self.problems.pop("advise", None)

    def train(self) -> None:
        """Train if enough is due. A training that failed is not tried again on the same answers."""
        entry, now = self._project.last_entry, time.monotonic()
        if entry != self._seen_entry:
            self._seen_entry, self._answered_at = entry, now
        is_still = now - self._answered_at > TRAIN_AFTER_SECONDS
        if entry - self._trained_entry < (1 if is_still else TRAIN_AFTER_ENTRIES):
            return
        if self.diagnosis["hasModel"] and self._project.is_due:
            self._trained_entry, self.is_training = entry, True
            try:
                self._trainer("train")
                self.problems.pop("train", None)
            finally:
                self._n_trainings += 1
                self.is_training = False

    def _remake_queue(self, n: int, passed_over: set[int]) -> None:
        """A quick person takes more rows while this runs, so the old queue's next ones stay.

        The new queue, if it did not reckon with them, would begin with their near twins.
        """
        waiting = self._waiting(passed_over)
        queue = self._adviser("queue", n, passed_over, waiting[: max(self._n_taken)])
        self._n_taken.append(len(set(waiting) - set(self._waiting(self._tabs.passed_over()))))
        # A row leaves the queue once it is shown, but an undo may bring it back.
        self.guesses = dict(list(self.guesses.items())[-_KEPT_GUESSES:]) | queue.rows
        with self._queued:
            self.queue, self._queued_at = queue, time.monotonic()
            self._queued.notify_all()

    def _waiting(self, passed_over: set[int]) -> list[int]:
        gone = passed_over.union(self._project.labels)
        return [row for row in self.queue.rows if row not in gone]

    def _repeat(self, step: Callable[[], None], pause: threading.Event) -> None:
        while not self._stopped.is_set():
            try:
                step()
            except Exception as error:
                problem = f"The model failed to {step.__name__}, but answers are stored: {error}"
                if not (self._stopped.is_set() or problem in self.problems.values()):
                    self.problems[step.__name__] = problem
                    log.warning("%s", problem)
            pause.wait(_POLL_SECONDS)
