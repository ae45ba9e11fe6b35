"""A project in random use, with kills and full disks, against a dictionary of the last word."""

import itertools
import os
import signal
import sqlite3
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ofal_sklearn import Project

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

LABELS = st.sampled_from(["cat", "dog", "?"])
PICKS = st.integers(0, 99)
MISHAPS = (
    st.none()
    | st.tuples(st.just("kill"), st.integers(1, 12))
    | st.tuples(st.just("full"), st.integers(0, 80_000))
)


def with_mishap(call, kind, size):
    """Run in a child that is killed before its n-th write, or whose files are capped in size."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    connect, count = sqlite3.connect, itertools.count(1)

    def watched(*args, **kwargs):
        connection = connect(*args, **kwargs)

        def before(statement):
            is_write = statement.startswith(("INSERT", "REPLACE", "UPDATE", "DELETE", "COMMIT"))
            if is_write and connection.total_changes and next(count) == size:
                os.kill(os.getpid(), signal.SIGKILL)

        connection.execute("PRAGMA cache_size = 1")  # half-done work reaches the file
        connection.set_trace_callback(before)
        return connection

    status = 2
    try:
        if kind == "kill":
            sqlite3.connect = watched
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        call()
        status = 0
    except OSError:
        status = 1
    finally:
        os._exit(status)


class RandomUse(RuleBasedStateMachine):
    """Rows have names here. Only with ``has_ids`` does the data show them, and have twins."""

    @initialize(has_ids=st.booleans())
    def fit(self, has_ids):
        self.folder, self.has_ids = Path(mkdtemp(dir=".")).resolve(), has_ids
        self.data, self.path = self.folder / "data.csv", self.folder / "job.ofal"
        self.sizes, self.cells, self.order = {}, {"r0": "cat", "r1": "dog"}, []
        for _ in range(8):
            self.add_row(len(self.order))
        self.said = dict(self.cells)
        self.files, self.batches, self.taught, self.undone = {}, [], [], []
        self.write_data()
        self.project = Project.fit(self.data, self.path)

    def add_row(self, place):
        number = len(self.sizes)
        self.sizes[f"r{number}"] = number % 3 if self.has_ids else number
        self.order.insert(place, f"r{number}")

    def write_data(self):
        rows = [(name, self.sizes[name], self.cells.get(name)) for name in self.order]
        table = pd.DataFrame(rows, columns=["id", "size", "label"])
        table.iloc[:, int(not self.has_ids) :].to_csv(self.data, index=False)

    def run(self, call, mishap, is_repeatable=True):
        """A failed command has stored all or nothing, and the user runs it again."""
        before = self.project.last_entry
        status = with_mishap(lambda: call(Project.open(self.path)), *mishap) if mishap else 1
        assert status in (0, 1, -signal.SIGKILL)
        after_mishap = self.project.last_entry
        if status and (is_repeatable or after_mishap == before):
            call(self.project)
        assert after_mishap in (before, self.project.last_entry)

    def say(self, labels):
        batch = {name: (self.said.get(name), labels[name]) for name in labels}
        batch = {name: change for name, change in batch.items() if change[0] != change[1]}
        self.batches += [batch] * bool(batch)
        self.said |= labels
        return batch

    def is_open_again(self, name, batch, older):
        """Whether a line was undone, and nothing has been said of its row since."""
        later = [one for one in self.batches if not any(one is other for other in older)]
        return any(batch is one for one in self.undone) and not any(name in one for one in later)

    @precondition(lambda self: set(self.order) - set(self.said))
    @rule(labels=st.lists(LABELS, min_size=1, max_size=3))
    def query_and_fill_in(self, labels):
        path = self.folder / f"todo{len(self.files)}.csv"
        todo = self.project.query(3, path)
        todo["name"] = [self.order[row] for row in todo.index]
        assert not set(todo["name"]) & set(self.said)
        self.files[path] = todo.assign(label=[*labels, "", ""][: len(todo)])

    @precondition(lambda self: self.files)
    @rule(pick=PICKS, retyped=st.none() | LABELS, mishap=MISHAPS)
    def teach(self, pick, retyped, mishap):
        path, todo = list(self.files.items())[pick % len(self.files)]
        if retyped:
            todo.loc[todo.index[0], "label"] = retyped
        todo.drop(columns="name")[::-1].to_csv(path, index=False)
        last = {
            name: label
            for file, lines, batch, older in self.taught
            for name, label in lines
            if file == path and not self.is_open_again(name, batch, older)
        }
        lines = zip(todo["name"], todo["label"], strict=True)
        new = {name: label for name, label in lines if label and last.get(name) != label}
        older = list(self.batches)
        self.taught.append((path, new.items(), self.say(new), older))
        self.run(lambda project: project.teach(path), mishap)

    @rule(pick=PICKS, label=LABELS, mishap=MISHAPS)
    def correct(self, pick, label, mishap):
        row = pick % len(self.order)
        self.say({self.order[row]: label})
        answer = {self.order[row] if self.has_ids else row: label}
        self.run(lambda project: project.answer(answer), mishap)

    @precondition(lambda self: self.batches)
    @rule(mishap=MISHAPS)
    def undo(self, mishap):
        batch = self.batches.pop()
        self.undone.append(batch)
        for name, (old, new) in batch.items():
            if self.said.get(name) == new:
                self.said[name] = old
        self.said = {name: label for name, label in self.said.items() if label}
        self.run(lambda project: project.undo(), mishap, is_repeatable=False)

    @rule(
        change=st.sampled_from(["reverse", "insert", "remove", "return", "relabel", "edit"]),
        pick=PICKS,
        mishap=MISHAPS,
    )
    def edit_the_data(self, change, pick, mishap):
        row = pick % len(self.order)
        name, gone = self.order[row], sorted(set(self.sizes) - set(self.order))
        if change == "reverse":
            self.order.reverse()
        elif change == "insert":
            self.add_row(row)
        elif change == "remove" and len(self.order) > 4:
            self.order.remove(name)
        elif change == "return" and gone:
            self.order.insert(row, gone[pick % len(gone)])
        elif change == "relabel":
            self.cells[name] = "dog" if self.cells.get(name) == "cat" else "cat"
            self.say({name: self.cells[name]})
        elif change == "edit" and self.has_ids:
            self.sizes[name] += 1
        self.write_data()
        self.run(lambda project: project.use_data(self.data), mishap)

    @rule(mishap=MISHAPS)
    def fit_again(self, mishap):
        def fit(_):
            with suppress(ValueError):  # it holds answers that the data does not
                Project.fit(self.data, self.path)

        self.run(fit, mishap)
        in_data = {name: self.cells[name] for name in self.order if name in self.cells}
        if self.said.items() <= in_data.items():
            self.say(in_data)

    @invariant()
    def labels_are_the_last_word(self):
        expected = {
            row: None if self.said[name] == "?" else self.said[name]
            for row, name in enumerate(self.order)
            if name in self.said
        }
        assert Project.open(self.path).labels == expected
        assert self.project.labels == self.project.learner.answers_ == expected


@pytest.mark.parametrize("n_runs", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_nothing_differs(no_training, tmp_path, monkeypatch, n_runs):
    monkeypatch.chdir(tmp_path)
    run_state_machine_as_test(
        RandomUse, settings=settings(max_examples=n_runs, stateful_step_count=25)
    )
