"""Files of the first format, from ``write_format_1.py``, still open, predict and train."""

import json
import shutil
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from ofal_sklearn import load

FOLDER = Path(__file__).with_name("format_1")
RECORDED = json.loads((FOLDER / "probabilities.json").read_text())


def test_the_project(tmp_path):
    project = load(shutil.copytree(FOLDER, tmp_path / "copy") / "pets.ofal")
    proba = project.learner.predict_proba(project.learner.X_pool[:8])
    np.testing.assert_allclose(proba, RECORDED["pets"], atol=1e-4)
    assert project.answers["label"].tolist() == [*["cat", "dog"] * 3, "cat", None]

    project.teach({project.query(1).index[0]: "rabbit"})
    assert project.learner.classes_.tolist() == ["cat", "dog", "rabbit"]
    assert project.predict()["source"].tolist().count("user") == 8


def test_the_image_classifier():
    model, X = load(FOLDER / "digits.ofal"), load_digits(n_class=2).images[:8]
    np.testing.assert_allclose(model.predict_proba(X), RECORDED["digits"], atol=1e-4)
    network = model.estimator_.set_params(n_steps=5).partial_fit(X[:2], [0, 2])
    assert network.sample_proba(X).shape == (20, 8, 3)
