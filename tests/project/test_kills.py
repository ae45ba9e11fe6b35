"""The real command, killed without warning or run out of room, loses no stored answer."""

import multiprocessing
import os
import signal
import zipfile

import numpy as np
import pandas as pd
import pytest

from ofal_sklearn import Project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")]

FIT = ["fit", "data.npz", "--out", "job.ofal", "--rounds", "2", "--steps", "5"]
TEACH = ["teach", "job.ofal", "todo.csv"]
# Run in each process: the command, with a kill on the n-th call of a function or a limit on files.
SCRIPT = """
import os, resource, signal, zipfile
from ofal_sklearn.cli.commands import ofal
from ofal_sklearn.models.training import StepNet

os.chdir(folder)
if max_bytes:
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
if moment:
    owner, name = {
        "writing": (zipfile.ZipFile, "close"),
        "renaming": (os, "replace"),
        "training": (StepNet, "train_steps"),
    }[moment]
    original, calls = getattr(owner, name), []

    def dying(*args, **kwargs):
        if moment != "writing" or (args[0].mode == "w" and args[0].fp):
            calls.append(name)
        if len(calls) == nth:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **kwargs)

    setattr(owner, name, dying)
ofal(arguments)
"""


def start(arguments, moment=None, nth=0, max_bytes=0):
    # A fork server pays for importing torch once.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ofal_sklearn.project.project", "torch._dynamo"])
    names = {"arguments": arguments, "moment": moment, "nth": nth, "max_bytes": max_bytes}
    process = context.Process(target=exec, args=(SCRIPT, names | {"folder": os.getcwd()}))
    process.start()
    return process


def finish(process):
    process.join(120)
    process.kill()
    return process.exitcode


def write_answers(rows, name="todo.csv"):
    todo = Project.open("job.ofal").query(10).iloc[rows]
    todo.assign(label=todo.index % 2).to_csv(name, index=False)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder, truth = tmp_path_factory.mktemp("undisturbed"), np.arange(40) % 2
    X = np.random.default_rng(0).normal(3 * truth[:, None], size=(40, 3))
    np.savez(folder / "data.npz", X=X, y=np.where(np.arange(40) < 6, truth, -1))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert finish(start(FIT)) == 0
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(undisturbed, tmp_path, monkeypatch):
    for name in ("data.npz", "job.ofal"):
        (tmp_path / name).write_bytes((undisturbed / name).read_bytes())
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("moment", "nth", "n_rounds_kept"),
    [("training", 1, 0), ("writing", 2, 0), ("training", 2, 1), ("renaming", 4, 2)],
)
def test_a_killed_fit_goes_on_from_its_last_round(undisturbed, moment, nth, n_rounds_kept):
    os.remove("job.ofal")
    assert finish(start(FIT, moment, nth)) == -signal.SIGKILL
    killed = Project.open("job.ofal")
    assert (len(killed.answers), len(killed.learner.history_)) == (6, n_rounds_kept)
    assert finish(start(FIT)) == 0
    resumed = Project.open("job.ofal")
    assert resumed._work.id == killed._work.id
    pd.testing.assert_frame_equal(
        resumed.predict(), Project.open(undisturbed / "job.ofal").predict()
    )
    assert not [name for name in os.listdir() if name.endswith(".draft")]


@pytest.mark.parametrize(
    ("moment", "nth", "n_stored"),
    [("writing", 1, 6), ("training", 1, 10), ("writing", 2, 10), ("renaming", 3, 10)],
)
def test_a_killed_teach_keeps_every_stored_answer(moment, nth, n_stored):
    write_answers(slice(4))
    assert finish(start(TEACH, moment, nth)) == -signal.SIGKILL
    project = Project.open("job.ofal")
    assert len(project.answers) == n_stored
    assert project.teach("todo.csv") == 10 - n_stored
    assert project.learner.history_["n_labelled"].tolist() == [6, 6, 6, 10, 10]


def test_running_out_of_room():
    write_answers(slice(4))
    assert finish(start(TEACH, max_bytes=10_000)) == 1
    assert zipfile.ZipFile("job.ofal").testzip() is None
    assert Project.open("job.ofal").teach("todo.csv") == 4


def test_two_commands_at_once():
    write_answers(slice(4), "first.csv")
    write_answers(slice(4, 9), "second.csv")
    processes = [start(["teach", "job.ofal", name]) for name in ("first.csv", "second.csv")]
    assert [finish(process) for process in processes] == [0, 0]
    assert len(Project.open("job.ofal").answers) == 6 + 9
