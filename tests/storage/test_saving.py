import errno
import io
import json
import os
import shutil
import zipfile
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import skops.io
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from skorch import NeuralNetClassifier
from skorch.callbacks import GradientNormClipping
from torch import nn

from ofal_sklearn import (
    VAE,
    ActiveLearner,
    Committee,
    ImageEmbedder,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
    Project,
    load,
    save,
    strategies,
)
from ofal_sklearn.data.mapped import is_mapped
from ofal_sklearn.opinions.base import Opinion
from ofal_sklearn.storage import dumps, loads

IMAGES, Y = load_digits().images[:120], load_digits().target[:120] % 3
TABLE = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32) + Y[:, None].astype("f")
PARTIAL = np.where(np.arange(120) < 30, Y, -1)
FRAME = pd.DataFrame(
    {
        "size": TABLE[:, 0],
        "count": pd.array([*Y[:-1], None], dtype="Int64"),
        "colour": pd.Categorical(np.array(["red", "blue", "green"])[Y]),
        "day": pd.date_range("2020-01-01", periods=120, tz="Europe/Paris"),
        "remark": [f"a remark on class{y} number{n}" for n, y in enumerate(Y)],
    },
    index=np.arange(120) // 2,
)
LINEAR = "torch.nn.modules.linear.Linear"
SPARSE = sp.random(120, 600, density=0.05, format="csr", random_state=0)


def tiny(**augmenter):
    return {
        "augmenter": OFALAugmenter(VAE(n_steps=5), n_per_class=3, max_tries=1, **augmenter),
        "n_rounds": 1,
        "initial_steps": 10,
        "round_steps": 3,
        "random_state": 0,
    }


class Net(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.first, self.last = nn.Linear(4, width), nn.Linear(width, 3)

    def forward(self, rows):
        return self.last(nn.functional.dropout(self.first(rows), 0.2, self.training)).softmax(1)


class Majority(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        return self


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ofal"


@pytest.fixture
def reloaded(path):
    def save_and_load(model, **code):
        save(model, path)
        return load(path, **code)

    return save_and_load


def rewrite(path, member, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members.get(member))
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def assert_same_proba(first, second, X):
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize("X", [IMAGES, FRAME, SPARSE], ids=["images", "frame", "sparse"])
def test_a_classifier_predicts_and_draws_as_before(X, reloaded):
    model = OFALClassifier(**tiny()).fit(X, PARTIAL)
    again = reloaded(model)
    assert_same_proba(again, model, X)
    np.testing.assert_array_equal(again.sample_proba(X), model.sample_proba(X))
    pd.testing.assert_frame_equal(again.history_, model.history_)


@pytest.mark.parametrize("module", [None, "paper"])
def test_a_network_trains_on_exactly_as_before(module, reloaded):
    model = MCDropoutClassifier(module, n_steps=4, random_state=0).fit(IMAGES, Y)
    again = reloaded(model).partial_fit(IMAGES[:5], [7] * 5)
    assert_same_proba(again, model.partial_fit(IMAGES[:5], [7] * 5), IMAGES)


def test_an_augmenter_and_its_vae_keep_their_results_and_their_shared_encoding(reloaded):
    network = MCDropoutClassifier(n_steps=30, random_state=0).fit(TABLE, Y)
    augmenter = OFALAugmenter(VAE(n_steps=5), network, keep_unfinished=True).fit(TABLE)
    again = reloaded(augmenter)
    np.testing.assert_array_equal(again.transform(TABLE).X, augmenter.transform(TABLE).X)
    np.testing.assert_array_equal(again.vae_.transform(TABLE), augmenter.vae_.transform(TABLE))
    assert again.vae_.encoding_ is again.estimator_.encoding_


def test_a_learner_keeps_its_pool_and_answers_and_goes_on_as_before(reloaded):
    learner = OFALActiveLearner(X_pool=FRAME, rounds_per_update=1, **tiny())
    learner.label(range(7), ["a", "b", "a", "b", "a", "b", None])
    again = reloaded(learner)
    pd.testing.assert_frame_equal(again.X_pool, FRAME)
    assert again.answers_ == learner.answers_
    assert again.query(n_instances=3)[0].tolist() == learner.query(n_instances=3)[0].tolist()
    assert_same_proba(again.label([9], ["c"]), learner.label([9], ["c"]), FRAME)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_mapped_pool_is_stored_once_and_stays_mapped(order, tmp_path, path, reloaded):
    np.save(tmp_path / "pool.npy", np.asarray(IMAGES, order=order))
    learner = reloaded(OFALActiveLearner(X_pool=np.load(tmp_path / "pool.npy", mmap_mode="r")))
    assert path.stat().st_size < 1.5 * IMAGES.nbytes
    assert isinstance(learner.X_pool, np.memmap)
    learner.add_rows(IMAGES[:3])
    again = reloaded(learner)  # over the file that it came from
    path.write_bytes(b"")
    for pool in (learner.X_pool, again.X_pool):
        assert is_mapped(pool)
        np.testing.assert_array_equal(pool, np.concatenate([IMAGES, IMAGES[:3]]))


def test_damage_to_a_mapped_pool_is_noticed(tmp_path, path):
    np.save(tmp_path / "pool.npy", IMAGES)
    save(np.load(tmp_path / "pool.npy", mmap_mode="r"), path)
    whole = path.read_bytes()
    path.write_bytes(whole[:9_000] + bytes([whole[9_000] ^ 1]) + whole[9_001:])
    with pytest.raises(ValueError, match="damaged.*CRC"):
        load(path)


@pytest.mark.parametrize("pool", [TABLE, FRAME, SPARSE], ids=["array", "frame", "sparse"])
def test_a_learner_as_bytes_without_its_pool(pool):
    learner = OFALActiveLearner(X_pool=pool).label([3, 1], ["a", None], train=False)
    stored = dumps(learner, without={"X_pool": pool})
    assert len(stored) < len(dumps(learner)) - len(dumps(pool)) / 2
    again = loads(stored, "job.ofal", X_pool=pool)
    assert again.X_pool is pool
    assert again.answers_ == {3: "a", 1: None}


def test_a_dask_pool_is_supplied_again(reloaded):
    pool = dask.array.from_array(TABLE, chunks=(50, 4))
    assert reloaded(OFALActiveLearner(X_pool=pool), X_pool=pool).X_pool is pool


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(3, random_state=np.random.RandomState(0)),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2),
        KNeighborsClassifier(),
        SGDClassifier(loss="log_loss"),
        MLPClassifier(4, max_iter=3),
        CalibratedClassifierCV(SVC(), cv=2),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2, scoring="accuracy"),
        GridSearchCV(MCDropoutClassifier(), {"n_steps": [2, 3]}, cv=2),
        CalibratedClassifierCV(MCDropoutClassifier(n_steps=2), cv=2),
        VotingClassifier([("network", MCDropoutClassifier(n_steps=2))], voting="soft"),
        make_pipeline(FunctionTransformer(np.tanh), SelectKBest(k=2), LogisticRegression()),
        make_pipeline(StandardScaler(), OFALClassifier(**tiny())),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_learner_around_scikit_learn(estimator, reloaded):
    learner = ActiveLearner(estimator, strategies.margin_sampling, TABLE, Y)
    again = reloaded(learner)
    assert_same_proba(again, learner, TABLE)
    assert again.query_strategy is strategies.margin_sampling


def test_a_committee_keeps_members_and_strategy_settings(reloaded):
    strategy = partial(strategies.uniform_sampling, n_instances=3)
    members = [ActiveLearner(LogisticRegression(C=C), strategy, TABLE, Y) for C in (0.01, 1)]
    again = reloaded(Committee(members))
    assert_same_proba(again, Committee(members), TABLE)
    assert len(again.learner_list[0].query(TABLE)[0]) == 3


def test_unfitted_and_frozen_models(reloaded):
    embedder = ImageEmbedder(image_size=56).fit(IMAGES)
    assert vars(reloaded(embedder)) == vars(embedder)
    assert repr(reloaded(OFALClassifier.from_paper())) == repr(OFALClassifier.from_paper())
    frozen = FrozenEstimator(LogisticRegression().fit(TABLE, Y))
    assert_same_proba(reloaded(frozen), frozen, TABLE)


@pytest.mark.parametrize("saved_with", [Net(), Net, lambda: Net()])
@pytest.mark.parametrize("supplied", [Net(), Net])
def test_own_module_is_supplied_and_left_unchanged(saved_with, supplied, path):
    model = MCDropoutClassifier(saved_with, n_steps=5).fit(TABLE, Y)
    save(model, path)
    generator = torch.get_rng_state()
    again = load(path, module=supplied)
    assert torch.equal(torch.get_rng_state(), generator)
    assert_same_proba(again, model, TABLE)
    assert again.net_.module_ is not supplied


def test_missing_or_wrong_code_is_named(path):
    def first_rows(learner, X):
        return [0]

    def jitter(rows):
        return rows + 0.01

    def far(z, z0):
        return (z - z0).abs().sum(1)

    network = MCDropoutClassifier(Net(), perturbation=jitter)
    save(OFALActiveLearner(network, first_rows, TABLE, Y, **tiny(distance=far)), path)
    with pytest.raises(ValueError, match=r"perturbation \(.*jitter\).*query_strategy=\.\.\."):
        load(path, module=Net())
    code = {"query_strategy": first_rows, "perturbation": jitter, "distance": far}
    with pytest.raises(ValueError, match="module does not take the saved weights"):
        load(path, module=Net(width=9), **code)
    assert load(path, module=Net(), **code).query(TABLE)[0].tolist() == [0]


def test_different_modules_are_different_arguments(reloaded):
    members = [
        ActiveLearner(MCDropoutClassifier(Net(width), n_steps=2), X_training=TABLE, y_training=Y)
        for width in (4, 4, 6)
    ]
    again = reloaded(Committee(members), module=Net(4), module_2=Net(6))
    assert_same_proba(again, Committee(members), TABLE)


@pytest.mark.parametrize("module", [Net, Net()])
def test_own_skorch_net(module, reloaded):
    net = NeuralNetClassifier(module, max_epochs=1, optimizer=torch.optim.Adam, verbose=0)
    learner = ActiveLearner(net, X_training=TABLE, y_training=Y)
    again = reloaded(learner, module=module)
    assert_same_proba(again, learner, TABLE)
    assert len(again.estimator.partial_fit(TABLE, Y).history) == 2
    assert again.classes_.tolist() == [0, 1, 2]


def test_callbacks_are_supplied_again(reloaded):
    callbacks = [GradientNormClipping(1)]
    net = NeuralNetClassifier(Net, callbacks=callbacks, module__width=5)
    net.remark = "not a setting"
    again = reloaded(net.initialize(), module=Net, callbacks=callbacks)
    assert (again.callbacks, again.module_.first.out_features) == (callbacks, 5)


def test_a_patched_layer_is_the_users_code(reloaded):
    module = nn.Sequential(nn.Linear(4, 3))
    module[0].forward = torch.tanh
    assert reloaded({"module": module}, module=module)["module"][0].forward is torch.tanh


def test_a_subclass_and_attributes_of_the_users(reloaded):
    class Careful(ActiveLearner):
        pass

    learner = Careful(LogisticRegression(), X_training=TABLE, y_training=Y)
    learner.seed = "the user's own"
    again = reloaded(learner, estimator=Careful)
    assert (type(again), again.seed) == (Careful, learner.seed)
    assert again.query_seed == learner.query_seed


def test_own_opinions_are_supplied_as_they_were_passed(reloaded):
    class Nearest(Opinion):
        def fit(self, data):
            self.centres_ = data.one_hot.T @ data.X / (data.one_hot.sum(0)[:, None] + 0.1)
            return self

        def logits(self, X):
            return -np.square(X[:, None] - self.centres_).sum(2)

    opinions = {"nearest": Nearest(prior=50), "trees": None}
    model = OFALClassifier(opinions=opinions, **tiny()).fit(TABLE, PARTIAL)
    assert model.opinions_.loc["nearest", "weight"] > 0
    assert_same_proba(reloaded(model, opinions=opinions), model, TABLE)
    with pytest.raises(ValueError, match="where a Nearest was saved"):
        reloaded(model, opinions={})


def test_own_estimator_class(reloaded):
    again = reloaded(ActiveLearner(Majority(), X_training=TABLE, y_training=Y), estimator=Majority)
    assert again.estimator.counts_.tolist() == np.bincount(Y).tolist()


def test_saved_on_a_gpu_that_is_not_here(path):
    model = MCDropoutClassifier(device="cpu", n_steps=4).fit(IMAGES, Y)
    save(model, path)
    rewrite(path, "manifest.json", lambda text: text.replace(b'"cpu"', b'"cuda:63"'))
    again = load(path)
    assert_same_proba(again, model, IMAGES)
    assert again.partial_fit(IMAGES, Y).net_.device == "cpu"
    assert again.device == "auto"


def test_what_cannot_be_stored_is_refused_before_the_file_is_touched(path):
    model = VAE()
    save(model, path)
    before, model.notes = path.read_bytes(), io.StringIO()
    with pytest.raises(ValueError, match="notes holds a _io.StringIO"):
        save(model, path)
    assert path.read_bytes() == before


def test_a_full_disk_leaves_the_old_file_and_no_other(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(VAE(latent_dim=2), path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left on device.*model.ofal'"):
        save(VAE(latent_dim=3), path)
    assert load(path).latent_dim == 2
    assert list(path.parent.iterdir()) == [path]


def test_a_newer_file(path):
    save(VAE(), path)
    rewrite(path, "manifest.json", lambda text: json.dumps(json.loads(text) | {"version": 3}))
    with pytest.raises(ValueError, match="format 3, from a newer.*Upgrade"):
        load(path)


def test_a_cut_or_changed_file(path):
    save([TABLE, torch.tensor(TABLE)], path)
    whole = path.read_bytes()
    for at in np.linspace(0, len(whole) - 400, 8).astype(int):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="model.ofal: .*damaged"):
                load(path)


def test_a_file_that_unpacks_too_far(path):
    save(VAE(), path)
    rewrite(path, "arrays/0.npy", lambda _: bytes(10**7), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="over 100 times its size"):
        load(path)


@pytest.mark.parametrize(
    "node",
    [
        {"kind": "name", "fields": ["builtins.print"]},
        {"kind": "partial", "fields": ["builtins.print", [], {"named": {}}]},
        {"kind": "library_object", "fields": ["tempfile.TemporaryDirectory", {"named": {}}]},
        {"kind": "library_object", "fields": ["sklearn.pipeline.Memory", {"named": {}}]},
        {"kind": "library_object", "fields": [LINEAR, {"named": {"eval": 1}}]},
        {"kind": "zone", "fields": ["../zone", "dateutil"]},
        {"kind": "other_frame", "fields": [None, "this", False]},
        {"kind": "no_such_kind", "fields": []},
        {"kind": "path", "fields": [{"ref": 0}]},
    ],
)
def test_a_file_cannot_name_other_code(node, path):
    save(VAE(), path)
    changes = {"objects": [node], "root": {"ref": 0}}
    rewrite(path, "manifest.json", lambda text: json.dumps(json.loads(text) | changes))
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_pickled_arrays_and_untrusted_parts_are_refused(path):
    untrusted = np.frombuffer(skops.io.dumps([Majority()]), np.uint8)
    for array, problem in [(np.array([{}]), "allow_pickle"), (untrusted, "Untrusted")]:
        np.save(content := io.BytesIO(), array)
        save(np.random.RandomState(0), path)
        rewrite(path, "arrays/0.npy", lambda _, content=content: content.getvalue())
        with pytest.raises(ValueError, match=problem):
            load(path)


def test_a_project_is_loaded_and_copied(tmp_path, reloaded):
    folder = shutil.copytree(
        Path(__file__).with_name("format_1") / "projects/taught", tmp_path / "a"
    )
    project = load(folder / "job.ofal")
    again = reloaded(project)
    assert type(again) is Project
    assert again.answers.equals(project.answers)
    assert "corrected" in again.answers["label"].tolist()


def test_a_model_does_not_replace_a_project(path):
    project = shutil.copy(Path(__file__).with_name("format_1") / "pets.ofal", path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="is a project, whose answers would be lost"):
        save(VAE(), project)
    assert path.read_bytes() == before
