import importlib.util
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

from ofal_sklearn import Project, TextEmbedder
from ofal_sklearn.cli.commands import ofal

IRIS = load_iris()
HEAVY = {"torch", "sklearn", "skorch", "matplotlib", "scipy.stats", "modAL"}
TRUTH = IRIS.target_names[IRIS.target]


def run(line, status=0):
    result = CliRunner().invoke(ofal, shlex.split(line), prog_name="ofal", catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture(autouse=True)
def flowers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(IRIS.data, columns=IRIS.feature_names)
    table = table.assign(id=range(150), species=pd.Series(TRUTH)[::15])
    table.to_csv("flowers.csv", index=False, sep=";", decimal=",")


def test_the_whole_job():
    fit = run("fit flowers.csv --label species --out job.ofal --steps 20 --class-weight balanced")
    assert Project.open("job.ofal").learner.class_weight == "balanced"
    assert "150 rows from flowers.csv, 10 with a label" in fit.stderr
    assert "'id', which is not a feature" in fit.stderr
    assert fit.stdout == ""

    run("query job.ofal -n 5 --out todo.csv")
    todo = pd.read_csv("todo.csv")
    assert todo["label"].isna().tolist() == [True] * 5
    assert "virginica" in Path("todo.html").read_text(encoding="utf-8")
    todo.assign(label=TRUTH[todo["id"]])[::-1].to_excel("todo.xlsx", index=False)
    assert "Stored 5 new answers" in run("teach job.ofal todo.xlsx").stderr

    Path("flowers.csv").rename("moved.csv")
    assert "--data" in run("predict job.ofal", status=1).stderr
    predicted = pd.read_csv(io.StringIO(run("predict job.ofal --data moved.csv --out -").stdout))
    assert predicted["id"].tolist() == list(range(150))
    assert (predicted["label"] == TRUTH).mean() > 0.8
    assert (predicted["source"] == "user").sum() == 15
    assert run("--quiet report job.ofal --out report.html").stderr == ""
    assert "virginica" in Path("report.html").read_text(encoding="utf-8")

    run("query job.ofal --check 60 --out check.csv")
    check = pd.read_csv("check.csv")
    check.assign(label=TRUTH[check["id"]]).to_csv("check.csv", index=False)
    assert "95% interval" in run("teach job.ofal check.csv").stderr
    header = run("predict job.ofal --accept 0.8 --probabilities").stdout.splitlines()[0]
    assert header == "id,label,confidence,source,status,p(setosa),p(versicolor),p(virginica)"
    test = pd.DataFrame(IRIS.data + 0.01, columns=IRIS.feature_names).assign(kind=TRUTH)
    test.to_csv("test.csv", index=False)
    assert "%" in run("predict job.ofal test.csv --label kind --score --out scored.csv").stdout

    script = f"""
import sys
from ofal_sklearn.cli.commands import ofal
for line in ["query", "query --check 5", "predict", "predict --accept 0.8", "report", "history"]:
    ofal([*line.split(), "job.ofal"], standalone_mode=False)
try:
    ofal(["fit", "report.html", "--out", "a.ofal"])
finally:
    print("imported", {HEAVY} & set(sys.modules))
"""
    Path("todo.csv").unlink()
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "this kind of file is not read" in result.stderr
    assert result.stdout.endswith("imported set()\n")


def test_correcting_by_id_and_taking_it_back():
    run("fit flowers.csv --ignore species --out job.ofal")
    run("teach job.ofal --set 7==rose --set 8=?")
    assert "8: '?' -> '=rose'" in run("teach job.ofal --set 8==ROSE").stderr
    assert "8: '=rose' -> '?'" in run("teach job.ofal --undo").stderr
    history = pd.read_csv(io.StringIO(run("history job.ofal").stdout)).dropna(subset="id")
    assert history["label"].tolist() == ["'=rose", "?", "'=rose", "?"]
    assert "no row has the id '777'" in run("teach job.ofal --set 777=a", status=1).stderr


def test_an_empty_to_do_file_points_to_the_download(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    run("fit flowers.csv --ignore species --out job.ofal")
    run("query job.ofal")
    assert "download folder" in run("teach job.ofal todo.csv", status=1).stderr
    Path("Downloads").mkdir()
    Path("Downloads", "todo (1).csv").touch()
    assert "todo (1).csv: teach that file" in run("teach job.ofal todo.csv", status=1).stderr


def test_label_begins_a_project_once_and_serves_it(monkeypatch):
    served = []
    monkeypatch.setattr("ofal_sklearn.web.server.serve", lambda *a, **k: served.append((*a, k)))
    run("label flowers.csv --ignore species --no-browser --port 8123")
    project, options = served[0]
    assert (project.path.name, project.results) == ("flowers.ofal", None)
    assert (options["port"], options["open_browser"]) == (8123, False)
    project.answer({3: "rose"})
    run("label flowers.csv --ignore species")
    run("label flowers.ofal")
    assert [project.labels for project, _ in served] == [{3: "rose"}] * 3


def test_label_drops_no_option_of_a_second_run(monkeypatch):
    served = []
    monkeypatch.setattr("ofal_sklearn.web.server.serve", lambda one, **_: served.append(one))
    run("label flowers.csv")
    assert "species" in served[0].dataset.cells
    again = "label flowers.csv --ignore species --seed 3 --steps 5 --keep-case"
    assert "begins anew" in run(again).stderr
    assert "species" not in served[1].dataset.cells
    served[1].answer({3: "rose"})
    assert "Going on" in run(f"{again} --backbone none").stderr
    refusal = run(f"{again} --label species --merge-case --seed 4 --backbone x", status=2).stderr
    assert "than --label, --keep-case/--merge-case, --seed, --backbone. Leave" in refusal
    assert served[1].labels == {3: "rose"}


def test_one_label_a_class_gives_no_warnings(recwarn):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("abc"))
    table.assign(label=pd.Series(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))).to_csv("a.csv", index=False)
    assert run("-q fit a.csv --out job.ofal --rounds 1 --steps 3").stderr == ""
    assert [str(one.message) for one in recwarn] == []


@pytest.mark.parametrize("has_extra", [False, True])
def test_text_is_found_and_embedded_if_the_extra_is_there(monkeypatch, tmp_path, has_extra):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: (has_extra or None) if "sentence" in name else find_spec(name, *rest),
    )
    monkeypatch.setattr(
        TextEmbedder,
        "transform",
        lambda _, X: np.eye(2, dtype="f4")[X["remark"].str.contains("late").to_numpy(int)],
    )
    table = pd.DataFrame({"zip": [10115, 20095, 80331] * 14, "label": ["a", "b"] * 3 + [""] * 36})
    table["remark"] = [
        f"my parcel {row} came very {('late', 'early')[row % 2]}" for row in range(42)
    ]
    table.to_csv("parcels.csv", index=False)
    notes = run("fit parcels.csv --text zip --out job.ofal --rounds 1 --steps 20").stderr
    assert ("embedded by sentence-transformers" in notes, "[text]" in notes) == (
        has_extra,
        not has_extra,
    )
    features = Project.open("job.ofal").features
    assert isinstance(features, np.ndarray) if has_extra else features["zip"].dtype == "category"

    table.assign(zip=99999, label="")[:2].to_csv("new.csv", index=False)
    lines = run("predict job.ofal new.csv").stdout.splitlines()[1:]
    assert [line.split(",")[1::2] for line in lines] == [["a", "model"], ["b", "model"]]


def test_comparing_takes_a_model():
    run("fit flowers.csv --ignore species --out job.ofal")
    assert "job.ofal: there is no model yet" in run("report job.ofal --compare", status=1).stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit nowhere.csv --out a.ofal", 1, "nowhere.csv: there is no such file"),
        ("fit flowers.csv --label specie --out a.ofal", 1, "Did you mean 'species'?"),
        ("fit flowers.csv --out flowers.csv --force", 1, "flowers.csv: the job needs this file"),
        ("fit flowers.csv --out no/a.ofal", 1, "a.ofal: its folder does not exist"),
        ("fit flowers.csv --out a.ofal --backbone resnet18", 1, "flowers.csv: .*no images"),
        ("fit flowers.csv --out a.ofal --device toaster", 1, "device='toaster'"),
        ("fit flowers.csv", 2, "'--out'.*ofal fit --help"),
        ("predict a.ofal", 1, "a.ofal: No such file or directory. Check the path."),
        ("query flowers.csv", 1, "flowers.csv: this is not an OFAL file"),
        ("query a.ofal -n 0", 2, "'-n'"),
        ("query a.ofal -n 5 --check 5", 2, "-n or --check"),
        ("teach a.ofal", 2, "one of a to-do file"),
        ("predict a.ofal --accept 95", 2, "'--accept'"),
    ],
)
def test_a_mistake_is_one_line(line, status, message):
    (error,) = run(f"--quiet {line}", status).stderr.splitlines()
    assert re.search(message, error)
    assert not Path("a.ofal").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ofal_sklearn", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: ofal fit" in result.stdout
    assert not re.search(r"\| +(torch|sklearn|pandas)$", result.stderr, re.MULTILINE)


@pytest.mark.slow
def test_the_demo_gains_and_leaves_a_report():
    story = run("demo").stdout
    accuracies = [float(one) for one in re.findall(r"accuracy ([\d.]+)%", story)]
    assert accuracies[-1] > accuracies[0] + 3
    assert Path("ofal-demo/report.html").exists()
    assert story.endswith("ofal label ofal-demo/digits.ofal\n")
