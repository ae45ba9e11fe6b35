import shutil
from pathlib import Path

import pandas as pd
import pytest

from ofal_sklearn import OFALActiveLearner, Project


@pytest.fixture
def no_training(monkeypatch):
    """For tests of answers and files, which hold whether or not there is a model."""
    for name in ("improve", "update"):
        monkeypatch.setattr(OFALActiveLearner, name, lambda self, **_: self)


@pytest.fixture
def begin(no_training, tmp_path, monkeypatch):
    """Begin job.ofal in the current folder, on a copy of a file in cases/ called data.csv."""
    monkeypatch.chdir(tmp_path)

    def fit(name="base.csv", **options):
        shutil.copy(Path(__file__).with_name("cases") / name, "data.csv")
        return Project.fit("data.csv", "job.ofal", **options)

    return fit


@pytest.fixture(scope="session")
def edit():
    def change_file(path, change, out=None):
        table = pd.read_csv(path, dtype=object, keep_default_na=False)
        change(table).to_csv(out or path, index=False)

    return change_file


@pytest.fixture(scope="session")
def by_id():
    return lambda project: dict(zip(project.answers["id"], project.answers["label"], strict=True))
