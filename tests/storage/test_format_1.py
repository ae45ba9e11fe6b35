"""Files that 0.1.0 wrote give the same answers and predictions, and train on."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_digits

import ofal_sklearn as ofal
from ofal_sklearn.storage import dumps, is_project, loads, read_format_1_project

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
OWN = runpy.run_path(str(FOLDER / "own.py"))
ROWS, Y = OWN["ROWS"], OWN["Y"]
CODE = OWN["CODE"] | {"X_pool": dask.array.from_array(ROWS["table"], (25, 4))}
HOLD_LOGISTIC_REGRESSION = [
    f"models/learner_{kind}" for kind in ("committee", "committee_subclass", "untrained")
]
needs_pandas_3 = pytest.mark.skipif(
    Version(pd.__version__).major < 3, reason="pandas 2 builds the expected frame with other types"
)


def named(*beginnings):
    return [name for name in EXPECTED if name.startswith(beginnings)]


def code_for(name):
    needs = [need.replace("settings", "query_strategy") for need in EXPECTED[name]["needs"]]
    return {need: CODE[need] for need in needs}


def opened(name):
    if name in HOLD_LOGISTIC_REGRESSION and Version(sklearn.__version__) < Version("1.8"):
        pytest.skip("a LogisticRegression of scikit-learn 1.9 lacks what older versions read")
    if name.startswith("projects/"):
        return read_format_1_project(FOLDER / name / "job.ofal", **code_for(name)).learner
    return ofal.load(FOLDER / f"{name}.ofal", **code_for(name))


def rows_of(name, model):
    if name.startswith("projects/"):
        return model.X_pool[4:12]
    return ROWS[EXPECTED[name]["rows"] or "table"][20:28]


def assert_as_expected(name, model):
    expected = EXPECTED[name]
    assert type(model).__name__ == expected.get("class", "OFALActiveLearner")
    if "answers" in expected:
        assert [list(pair) for pair in model.answers_.items()] == expected["answers"]
    if "y_training" in expected:
        assert np.asarray(model.y_training).tolist() == expected["y_training"]
    if "n_rounds_run" in expected:
        assert len(model.history_) == expected["n_rounds_run"]
        assert model.is_trained == ("predict" in expected)
    if "query_seed" in expected:
        assert model.query_seed == expected["query_seed"]
    X, model = rows_of(name, model), model.estimator_ if "augmenter" in name else model
    for method in expected.keys() & {"predict", "predict_proba", "sample_proba", "transform"}:
        found = np.asarray(getattr(model, method)(X))[: len(expected[method])]
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, expected[method], atol=1e-4, err_msg=method)
        else:
            assert found.tolist() == expected[method]


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_as_it_was_and_again_from_format_2(name):
    model = opened(name)
    assert_as_expected(name, model)
    assert_as_expected(name, loads(dumps(model), name, **CODE))


@pytest.mark.parametrize("name", named("models/pool", "projects/"))
def test_a_learner_with_a_pool_trains_on(name):
    learner = opened(name)
    X, n_rounds = rows_of(name, learner), len(learner.history_)
    known = [] if learner.y_training is None else learner.y_training.tolist()
    new = [7, 8] if known and not isinstance(known[0], str) else ["x", "y"]
    new = known[:2] if "own_code" in name else new  # a user's module has no output to spare
    if learner.X_pool is None:
        learner.teach(learner.query(ROWS["table"][30:], n_instances=2)[1], new)
    else:
        answers, asked = learner.answers_, learner.query(n_instances=2)[0].tolist()
        assert not answers.keys() & asked
        learner.label(asked, new)
        assert learner.answers_ == answers | dict(zip(asked, new, strict=True))
    assert len(learner.history_) > n_rounds
    assert learner.classes_.tolist() == sorted({*known, *new})
    assert learner.predict_proba(X).shape == (8, len(learner.classes_))


@pytest.mark.parametrize(
    "name",
    named("models/pool_pending", "models/pool_corrected", "models/pool_never_trained")
    + named("models/pool_interrupted", "projects/interrupted", "projects/pending"),
)
def test_training_that_was_due_is_still_due(name):
    learner = opened(name)
    assert len(learner.update().history_) > EXPECTED[name]["n_rounds_run"]


@pytest.mark.parametrize("name", ["models/pool_table", "models/pool_paper", "projects/taught"])
def test_training_that_was_done_is_not_repeated(name):
    assert_as_expected(name, opened(name).update())


@pytest.mark.parametrize("name", named("models/learner"))
def test_other_learners_train_on(name):
    learner, X = opened(name), ROWS["table"]
    first = learner.learner_list[0] if "committee" in name else learner
    n_before = len(EXPECTED[name].get("y_training", Y[:12] if "committee" in name else []))
    learner.teach(X[30:36], X[30:36, 0] if is_regressor(first.estimator) else Y[30:36])
    assert len(first.y_training) == n_before + 6
    if name.endswith("partial"):
        assert learner.query_strategy.func is ofal.strategies.probability_band_sampling
        assert learner.query_strategy.keywords == {"n_instances": 2}
    else:
        assert len(learner.query(X)[0]) == 1


@pytest.mark.parametrize(
    "name",
    [name for name in named("models/classifier", "models/network") if EXPECTED[name]["rows"]],
)
def test_a_network_trains_on(name):
    model = opened(name)
    model = model[-1] if "pipeline" in name else model
    network = getattr(model, "estimator_", getattr(model, "estimator", model))
    X = rows_of(name, model)
    if not isinstance(network, ofal.MCDropoutClassifier):
        assert clone(model).fit(ROWS["table"], np.where(np.arange(60) < 12, Y, -1)).predict(X).size
        return
    before = network.predict_proba(X)
    network.set_params(n_steps=4).partial_fit(X[:2], network.classes_[:2])
    assert np.abs(network.predict_proba(X) - before).max() > 0


@pytest.mark.parametrize("name", named("models/augmenter"))
def test_an_augmenter_walks(name):
    augmentation = opened(name).transform(ROWS["table"])
    assert augmentation.is_generated.sum() == len(augmentation.X) / 2 > 0


@needs_pandas_3
def test_what_a_classifier_recorded():
    model = opened("models/classifier_frame")
    assert model.history_["round"].tolist() == [0, 1, 2]
    assert model.transduction_[:12].tolist() == Y[:12].tolist()
    assert len(model.generated_.labels) == len(model.seeds_.rows) > 0
    assert model.get_params()["n_rounds"] == 2
    pd.testing.assert_frame_equal(opened("models/pool_frame").X_pool, ROWS["frame"])


@pytest.mark.parametrize("name", named("projects/"))
def test_a_projects_records(name):
    path, expected = FOLDER / name / "job.ofal", EXPECTED[name]
    old = read_format_1_project(path, **code_for(name))
    assert is_project(path)
    assert [list(pair) for pair in old.answers.items()] == expected["answers"]
    assert [old.ids[row] for row in old.answers] == expected["answered_ids"]
    assert (old.owed, old.set_aside) == (expected["owed"], expected["set_aside"])
    assert old.settings["n_rounds"] == 2
    assert (old.embedder is not None) == (old.schema["kind"] == "images")


def test_the_next_training_brings_opinions_and_tests_the_network_on_new_labels_only():
    learner = opened("models/pool_defaults")
    assert learner.opinions_["weight"].to_dict() == {"network": 1}
    learner.label([20, 21, 22], OWN["NAMES"][20:23])
    assert len(learner.opinions_) > 1
    assert learner.opinions_.loc["network", "n_held_out"] == 3
    assert learner.score(ROWS["table"], OWN["NAMES"]) > 0.9


@needs_pandas_3
def test_rarer_values():
    values, frame = ofal.load(FOLDER / "values.ofal")
    assert repr(values) == repr(OWN["VALUES"])
    pd.testing.assert_frame_equal(frame, OWN["RARE_COLUMNS"])


def test_a_model_is_no_project():
    assert not is_project(FOLDER / "digits.ofal")
    assert read_format_1_project(FOLDER / "digits.ofal") is None


def test_the_oldest_files():
    recorded = json.loads((FOLDER / "probabilities.json").read_text())
    learner = read_format_1_project(FOLDER / "pets.ofal").learner
    proba = learner.predict_proba(learner.X_pool[:8])
    np.testing.assert_allclose(proba, recorded["pets"], atol=1e-4)
    proba = ofal.load(FOLDER / "digits.ofal").predict_proba(load_digits(n_class=2).images[:8])
    np.testing.assert_allclose(proba, recorded["digits"], atol=1e-4)


def test_records_and_plain_values_need_no_torch():
    program = f"""
import sys, pandas as pd
from ofal_sklearn.storage import dumps, loads, read_format_1_project
assert read_format_1_project({str(FOLDER / "projects/taught/job.ofal")!r}).answers
loads(dumps({{"rows": pd.DataFrame({{"text": ["a", None], "number": [1.0, 2.0]}})}}), "bytes")
print([name for name in ("torch", "sklearn", "skops", "scipy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
