"""Files from the first release of format 2 give the same answers and predictions, and train on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ofal_sklearn import Project, load

FOLDER = Path(__file__).with_name("format_2")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TABLE = pd.read_csv(FOLDER / "table.csv")


def assert_as_then(name, proba):
    np.testing.assert_allclose(proba, EXPECTED[name], atol=1e-3)


def test_a_classifier():
    model, X = load(FOLDER / "classifier.ofal"), TABLE[["a", "b", "c", "town"]]
    assert_as_then("classifier", model.predict_proba(X))
    assert model.fit(X, TABLE["truth"].where(TABLE.index < 9)).score(X, TABLE["truth"]) > 0.8


def test_a_learner():
    learner = load(FOLDER / "learner.ofal")
    assert learner.answers_ == dict(TABLE["truth"][:9]) | {20: None}
    assert not learner.is_due
    assert_as_then("learner", learner.predict_proba(TABLE["note"]))
    indices, _ = learner.query(n_instances=3)
    learner.label(indices, TABLE["truth"][indices])
    assert learner.score(TABLE["note"], TABLE["truth"]) > 0.8


def test_a_project(tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    project = Project.open(tmp_path / "project.ofal")
    assert project.answers.to_numpy().tolist() == EXPECTED["answers"]
    assert project.audit.accuracy.value == pytest.approx(EXPECTED["accuracy"], abs=1e-4)
    assert not project.is_due
    assert_as_then("project", project.predict(probabilities=True).filter(like="p("))
    assert_as_then("project", project.learner.predict_proba(project.features))
    project.report(tmp_path / "report.html")
    todo = pd.read_csv(tmp_path / "todo.csv")
    todo.assign(label=todo["id"].map(TABLE["truth"])).to_csv(tmp_path / "todo.csv", index=False)
    assert project.teach(tmp_path / "todo.csv") == 3
    assert (project.predict()["label"] == TABLE["truth"]).mean() > 0.8
