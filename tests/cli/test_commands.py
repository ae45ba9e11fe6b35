import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

from ofal_sklearn import Project
from ofal_sklearn.cli.commands import ofal
from ofal_sklearn.encoders.columns import CategoryColumn, TextColumn

IRIS = load_iris()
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
    fit = run("fit flowers.csv --label species --out job.ofal --rounds 1 --steps 30")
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
    assert "Learning curve" in Path("report.html").read_text(encoding="utf-8")


def test_text_columns_reach_the_model_as_categories_and_words():
    table = pd.DataFrame({"zip": [10115, 20095, 80331] * 14, "label": ["a", "b"] * 3 + [""] * 36})
    table["remark"] = [f"parcel {row + 10} came {('late', 'early')[row % 2]}" for row in range(42)]
    table.to_csv("parcels.csv", index=False)
    run("fit parcels.csv --text zip --text remark --out job.ofal --rounds 1 --steps 3")
    columns = Project.open("job.ofal").learner.estimator.encoding_.others
    assert [type(column) for column in columns.values()] == [CategoryColumn, TextColumn]

    run("report job.ofal")
    table.assign(zip=99999, remark="", label="")[:2].to_csv("new.csv", index=False)
    assert run("predict job.ofal new.csv").stdout.count(",model") == 2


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
    accuracies = [float(one) for one in re.findall(r"accuracy ([\d.]+)%", run("demo").stdout)]
    assert accuracies[-1] > accuracies[0] + 3
    assert "Seeds, and what" in Path("ofal-demo/report.html").read_text(encoding="utf-8")
