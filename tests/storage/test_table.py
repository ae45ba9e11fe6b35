"""The table knows all the state of our classes, and files depend on nothing else of ours."""

import copy
import inspect
import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from skorch import NeuralNetClassifier
from torch import nn

import ofal_sklearn as ofal
from ofal_sklearn import modal, strategies
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.opinions.base import Opinion
from ofal_sklearn.opinions.features import Family
from ofal_sklearn.storage import dumps, loads, objects
from ofal_sklearn.storage.table import TABLE, Entry
from ofal_sklearn.storage.values import VALUE_CODECS

OWN = runpy.run_path(str(Path(__file__).with_name("format_1") / "own.py"))
ROWS, Y = OWN["ROWS"], OWN["Y"]
TEXTS = ROWS["text"]["remark"].tolist()
X, PARTIAL = ROWS["table"], np.where(np.arange(60) < 12, Y, -1)
# What scikit-learn, modAL and torch set on our objects.
LIBRARIES = {"n_features_in_", "feature_names_in_", "force_all_finite", "training", "_modules"}
LIBRARIES |= {"_parameters", "_buffers", "_non_persistent_buffers_set"}


class OwnVAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Linear(X.shape[1], 2), nn.Linear(2, X.shape[1])


def manifest_of(value):
    return zipfile.ZipFile(io.BytesIO(dumps(value))).read("manifest.json").decode()


@pytest.fixture(scope="module")
def everything():
    """Objects that between them hold every class of the table, in every state."""
    walks = {"n_per_class": 2, "max_steps": 2, "max_tries": 1, "keep_unfinished": True}
    augmenter = ofal.OFALAugmenter(ofal.VAE(2, n_steps=3), random_state=0, **walks)
    tiny = {"augmenter": augmenter, "initial_steps": 10, "round_steps": 2, "random_state": 0}
    models = {
        kind: ofal.OFALClassifier(n_rounds=1, **tiny).fit(ROWS[kind], PARTIAL)
        for kind in ("frame", "grey", "wide_sparse")
    }
    models["texts"] = ofal.OFALClassifier(n_rounds=0, **tiny).fit(TEXTS, PARTIAL)
    network = ofal.MCDropoutClassifier(n_steps=30, random_state=0).fit(X[:20], Y[:20])
    fitted = ofal.OFALAugmenter(ofal.VAE(2, n_steps=3), network, **walks).fit(X)
    pooled = ofal.OFALActiveLearner(X_pool=X, rounds_per_update=1, **tiny)
    pooled.run(lambda rows: Y[rows], 6, budget=12)
    interrupted = ofal.OFALActiveLearner(X_pool=X, **tiny).label(range(6), Y[:6], train=False)
    with pytest.raises(KeyboardInterrupt):
        interrupted.update(after_round=Mock(side_effect=KeyboardInterrupt))
    passed = ofal.OFALActiveLearner(LogisticRegression(), rounds_per_update=1, **tiny)
    passed.teach(passed.query(X, n_instances=9)[1], Y[:9])
    learner = ofal.ActiveLearner(LogisticRegression(), strategies.bald_sampling, X, Y, True)
    regressor = ofal.ActiveLearner(Ridge(), modal.max_std_sampling, X, X[:, 0])
    deep = modal.DeepActiveLearner(NeuralNetClassifier(OWN["Net"], max_epochs=1, verbose=0))
    deep.teach(X, Y)
    audit = ofal.Audit(network, X, random_state=0)
    audit.tell(asked := audit.ask(9), Y[asked])
    return models | {
        "augmenter": [fitted, fitted.transform(X), fitted.walk(X[:2])],
        "pooled": pooled,
        "interrupted": interrupted,
        "passed": passed,
        "committee": ofal.Committee([learner, pooled]),
        "regressors": modal.CommitteeRegressor([regressor]),
        "optimizer": modal.BayesianOptimizer(GaussianProcessRegressor(), modal.max_EI, X, X[:, 0]),
        "deep": deep,
        "audit": audit,
        "embedders": [ofal.ImageEmbedder().fit(ROWS["grey"]), ofal.TextEmbedder().fit(["a"])],
        "own vae": ofal.VAE(module=OwnVAE(), n_steps=100, learning_rate=0.1, random_state=0).fit(X),
        "own network": ofal.OFALAugmenter(False, nn.Linear(X.shape[1], 3)).fit(X),
        "folds": ofal.LabelledKFold(),
    }


def test_the_table_knows_every_attribute_and_no_other(everything):
    stored, unknown = defaultdict(set), defaultdict(set)
    for node in json.loads(manifest_of(everything))["objects"]:
        if any(node["kind"] == entry.tag for entry in TABLE):
            stored[node["kind"]].update(node["fields"][0]["named"])
            unknown[node["kind"]].update(node["fields"][1]["named"])
    assert {tag: names - LIBRARIES for tag, names in unknown.items() if names - LIBRARIES} == {}
    explicit = [entry for entry in TABLE if entry.state != "*"]
    assert {entry.tag for entry in explicit} - stored.keys() == set(), "add them to `everything`"
    listed = {word.split("=")[0] for entry in explicit for word in entry.state.split()}
    assert listed - set().union(*stored.values()) == set()
    assert [name for name in listed if name.startswith("_")] == []


def test_every_public_class_encoder_family_and_opinion_has_one_tag():
    public = [getattr(ofal, name) for name in ofal.__all__] + list(vars(modal).values())
    parts = [Encoder, Family, Opinion]
    for part in parts:
        parts += part.__subclasses__()
    public += [part for part in parts if not inspect.isabstract(part) and part.__name__[0] != "_"]
    own = {one for one in public if inspect.isclass(one) and "ofal_sklearn" in one.__module__}
    assert own - {entry.cls for entry in TABLE} == {ofal.Project, Opinion}
    tags = [codec.tag for codec in [*objects.model_codecs(), *VALUE_CODECS]]
    assert len(tags) == len(set(tags))


def test_no_module_of_ours_is_named(everything):
    assert "ofal_sklearn" not in manifest_of(everything)


def test_everything_comes_back(everything):
    again = loads(dumps(everything), "bytes", module=OWN["Net"], module_2=OwnVAE)
    np.testing.assert_array_equal(again["own vae"].transform(X), everything["own vae"].transform(X))
    for name in ("pooled", "passed", "committee", "regressors", "optimizer", "deep"):
        np.testing.assert_array_equal(again[name].predict(X), everything[name].predict(X))
        assert again[name].query_seed == everything[name].query_seed
    for name, rows in [("texts", TEXTS), *((n, ROWS[n]) for n in ("frame", "grey", "wide_sparse"))]:
        before = everything[name].predict_proba(rows)
        np.testing.assert_array_equal(again[name].predict_proba(rows), before)
    assert again["audit"].accuracy == everything["audit"].accuracy
    assert again["audit"].ask(5).tolist() == copy.copy(everything["audit"]).ask(5).tolist()


@pytest.mark.parametrize("module", [strategies, modal])
def test_public_functions_are_stored_by_name(module):
    found = inspect.getmembers(module, inspect.isfunction)
    functions = [one for name, one in found if name == one.__qualname__]
    assert loads(dumps(functions), "bytes") == functions


def test_a_renamed_attribute_and_a_new_parameter(monkeypatch):
    class Later(ofal.ActiveLearner):
        def __init__(self, estimator, query_strategy, patience=3):
            raise AssertionError("loading calls no constructor")

    learner = ofal.ActiveLearner(Ridge(), random_state=0)
    stored = dumps(learner)
    monkeypatch.setattr(objects, "TABLE", [Entry("learner", Later, "seed=_first_draw")])
    again = loads(stored, "bytes")
    assert (type(again), again._first_draw, again.patience) == (Later, learner._seed, 3)


@pytest.mark.slow
def test_files_open_after_classes_have_moved_and_changed_their_names(everything, tmp_path):
    ofal.save(everything["frame"], tmp_path / "model.ofal")
    ofal.save(ROWS["frame"], tmp_path / "rows.ofal")
    package = shutil.copytree(Path(ofal.__file__).parent, tmp_path / "ofal_sklearn")
    (package / "encoders").rename(package / "moved")
    for source in package.rglob("*.py*"):
        if source.suffix != ".pyc":
            text = re.sub(r"(ofal_sklearn|from )\.encoders\b", r"\1.moved", source.read_text())
            source.write_text(text.replace("TableEncoder", "Renamed"))
    program = """
from ofal_sklearn import load, save
model = load("model.ofal")
encoder = type(model.estimator_.encoding_)
save([encoder.__module__, encoder.__name__, model.predict_proba(load("rows.ofal"))], "found.ofal")
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    module, name, proba = ofal.load(tmp_path / "found.ofal")
    assert (module, name) == ("ofal_sklearn.moved.table", "Renamed")
    np.testing.assert_allclose(proba, everything["frame"].predict_proba(ROWS["frame"]), atol=1e-6)
