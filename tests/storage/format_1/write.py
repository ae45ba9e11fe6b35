"""Wrote the files in this folder, once, with commit 5c3feb5 on the path. It runs with no other.

Every later release must open them. ``expected.json`` has what that commit said after loading each,
about rows 20 to 27 of a model's ``ROWS`` and rows 4 to 11 of a project's pool.
``pets.ofal`` and ``digits.ofal`` are older still; ``probabilities.json`` has their values.
"""

import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import dask.array
import numpy as np
import pandas as pd
import torch
from modAL.disagreement import max_disagreement_sampling
from ofal_sklearn.project.work import Work
from own import (
    CODE,
    FRAME,
    GREY,
    NAMES,
    RARE_COLUMNS,
    ROWS,
    TABLE,
    VALUES,
    Careful,
    Centroids,
    Net,
    Y,
    jitter,
    last_rows,
)
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier
from torch import nn

import ofal_sklearn as ofal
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
    strategies,
)
from ofal_sklearn.models import autoencoder, networks
from ofal_sklearn.models.perturbations import TablePerturbation
from ofal_sklearn.project.source import Source

FOLDER = Path(__file__).parent
PARTIAL = np.where(np.arange(60) < 12, Y, -1)
EXPECTED = {}


def tiny(**changes):
    augmenter = OFALAugmenter(
        VAE(2, n_steps=10), n_per_class=2, max_steps=3, max_tries=1, keep_unfinished=True
    )
    steps = {"n_rounds": 2, "initial_steps": 40, "round_steps": 5}
    return {"augmenter": augmenter, **steps, "random_state": 0, **changes}


def narrow_mlp(shape, n_classes):
    n_inputs = int(np.prod(shape))
    return nn.Sequential(
        nn.Flatten(), nn.Linear(n_inputs, 8), nn.ReLU(), nn.Dropout(0.2), nn.Linear(8, n_classes)
    )


def narrow_cnn(shape, n_classes):
    first = [nn.Conv2d(shape[0], 2, 3, 2, 1), nn.BatchNorm2d(2)]
    return nn.Sequential(*first, *narrow_mlp((2, 4, 4), n_classes))


def plain(values):
    return np.asarray(values).round(6).tolist() if np.asarray(values).dtype.kind == "f" else values


def describe(model, X):
    """What a user can see of a model."""
    seen = {}
    if isinstance(model, OFALActiveLearner):
        seen["n_rounds_run"] = len(model.history_)
        if model.X_pool is not None:
            seen["answers"] = list(model.answers_.items())
    if getattr(model, "y_training", None) is not None:
        seen["y_training"] = np.asarray(model.y_training).tolist()
    if hasattr(model, "query_seed"):
        seen["query_seed"] = model.query_seed
    if isinstance(model, OFALAugmenter) and hasattr(model, "classes_"):
        model = model.estimator_
    if isinstance(getattr(model, "estimator", None), Ridge):
        seen["predict"] = plain(model.predict(X).tolist())
    elif X is not None:
        for method in ("predict", "predict_proba", "sample_proba", "transform"):
            if hasattr(model, method):
                seen[method] = plain(np.asarray(getattr(model, method)(X)).tolist())
        if "sample_proba" in seen:
            seen["sample_proba"] = seen["sample_proba"][:2]
    return seen


def needs_of(path):
    with zipfile.ZipFile(path) as archive:
        return list(json.loads(archive.read("manifest.json"))["needs"])


def keep(name, model, rows=None):
    path = FOLDER / "models" / f"{name}.ofal"
    ofal.save(model, path)
    needs, code = needs_of(path), CODE | {"X_pool": dask.array.from_array(TABLE, (25, 4))}
    model = ofal.load(path, **{need: code[need] for need in needs})
    X = None if rows is None else ROWS[rows][20:28]
    about = {"class": type(model).__name__, "rows": rows, "needs": needs}
    EXPECTED[f"models/{name}"] = about | describe(model, X)


def network(module=None, **settings):
    return MCDropoutClassifier(module, n_steps=30, batch_size=32, random_state=0, **settings)


def forest():
    return RandomForestClassifier(3, random_state=0)


def interrupt():
    raise KeyboardInterrupt


def write_estimators():
    for name, X in ROWS.items():
        keep(f"classifier_{name}", OFALClassifier(**tiny()).fit(X, PARTIAL), name)
    fitted = network().fit(TABLE, Y)
    fitted_vae = VAE(2, n_steps=10, random_state=0).fit(TABLE)
    for name, model in {
        "forest": OFALClassifier(forest(), **tiny()),
        "own_module": OFALClassifier(network(Net()), **tiny(perturbation=jitter)),
        "own_estimator": OFALClassifier(Centroids(), **tiny()),
        "frozen": OFALClassifier(FrozenEstimator(fitted), **tiny()),
        "control": OFALClassifier(**tiny(use_pool=False, class_shares={0: 0.4, 1: 0.3, 2: 0.3})),
        "no_walk": OFALClassifier(**tiny(walk=False)),
        "pipeline": make_pipeline(StandardScaler(), OFALClassifier(**tiny())),
    }.items():
        keep(f"classifier_{name}", model.fit(TABLE, PARTIAL), "table")
    names = np.where(PARTIAL < 0, None, NAMES)
    model = OFALClassifier(**tiny()).fit(TABLE, names, TABLE[40:], NAMES[40:])
    keep("classifier_validated", model, "table")
    paper = tiny(augmenter=OFALAugmenter(VAE(2, n_steps=10), confidence=0.4, n_per_class=2))
    keep("classifier_paper", OFALClassifier.from_paper(**paper).fit(GREY, PARTIAL), "grey")
    keep("classifier_unfitted", OFALClassifier.from_paper())
    folds = {"cv": ofal.LabelledKFold(2), "scoring": "accuracy"}
    search = GridSearchCV(OFALClassifier(**tiny()), {"walk": [False]}, **folds)
    keep("search", search.fit(TABLE, PARTIAL), "table")

    keep("network", fitted, "table")
    keep("network_few_rows", network().fit(FRAME[:9], NAMES[:9]), "frame")
    keep("network_late_class", network().fit(GREY, Y + 1).partial_fit(GREY[:3], [0] * 3), "grey")
    keep("network_factory", network(Net).fit(TABLE, Y), "table")
    layers = nn.Sequential(nn.Linear(4, 6), nn.LayerNorm(6), nn.Dropout(), nn.Linear(6, 5))
    keep("network_plain_layers", network(layers).fit(TABLE, Y), "table")
    keep("network_frozen", FrozenEstimator(fitted), "table")
    keep("network_unfitted", network("mlp"))
    for name in ("table", "frame", "grey"):
        keep(f"vae_{name}", VAE(2, n_steps=10, random_state=0).fit(ROWS[name]), name)

    walks = {"n_per_class": 2, "max_steps": 3, "keep_unfinished": True, "random_state": 0}
    augmenter = OFALAugmenter(fitted_vae, fitted, distance=CODE["distance"], **walks).fit(TABLE)
    keep("augmenter", augmenter, "table")
    keep("augmentation", augmenter.transform(TABLE))
    keep("walks", augmenter.walk(TABLE[:3], return_paths=True))
    keep("augmenter_forest", OFALAugmenter(False, forest(), **walks).fit(TABLE, PARTIAL), "table")
    clusters = OFALAugmenter(VAE(2, n_steps=10), n_clusters=3, **walks)
    keep("augmenter_clusters", clusters.fit(TABLE), "table")
    keep("embedder", ImageEmbedder("test_resnet", image_size=32, pretrained=False).fit(GREY))


def write_learners():
    known = {"X_training": TABLE[:12], "y_training": Y[:12], "random_state": 0}
    net = NeuralNetClassifier(Net, max_epochs=2, optimizer=torch.optim.Adam, train_split=None)
    band = partial(strategies.probability_band_sampling, n_instances=2)
    for name, learner in {
        "forest": ActiveLearner(forest(), bootstrap_init=True, **known),
        "network": ActiveLearner(network(), strategies.bald_sampling, **known),
        "skorch": ActiveLearner(net.set_params(verbose=0), **known),
        "own_code": ActiveLearner(Centroids(), last_rows, **known),
        "partial": ActiveLearner(make_pipeline(StandardScaler(), forest()), band, **known),
        "regressor": ActiveLearner(Ridge(), last_rows, TABLE, TABLE[:, 0], random_state=0),
        "committee": Committee(
            [ActiveLearner(network(Net(width)), **known) for width in (8, 6)]
            + [ActiveLearner(LogisticRegression(), **known), OFALActiveLearner(**tiny(**known))],
            max_disagreement_sampling,
        ),
    }.items():
        keep(f"learner_{name}", learner, "table")
    keep("learner_untrained", ActiveLearner(LogisticRegression(), random_state=0))

    def taught(rows="table", learner=OFALActiveLearner, X_pool=None, **changes):
        pool = ROWS[rows] if X_pool is None else X_pool
        made = learner(X_pool=pool, **tiny(rounds_per_update=1, **changes))
        return made.label([5, 0, 1, 2, 3, 4, 6], [*NAMES[[5, 0, 1, 2, 3, 4]], None])

    for name in ("table", "frame", "tensor", "grey", "wide_sparse"):
        keep(f"pool_{name}", taught(name).label([9, 10], NAMES[9:11]), name)
    keep("pool_dask", taught(X_pool=dask.array.from_array(TABLE, (25, 4))), "table")
    keep("pool_forest", taught(estimator=forest()), "table")
    keep("pool_own_code", taught(estimator=network(Net), query_strategy=last_rows), "table")
    keep("pool_pretrained", taught(estimator=network().fit(TABLE[30:], NAMES[30:])), "table")
    keep("pool_and_taught", taught(X_training=TABLE[50:], y_training=NAMES[50:]), "table")
    paper = OFALAugmenter(VAE(2, n_steps=10), confidence=0.4, n_per_class=2, keep_unfinished=True)
    keep("pool_paper", taught("grey", OFALActiveLearner.from_paper, augmenter=paper), "grey")
    keep("pool_pending", taught().label([7, 8], ["bee", "new"], train=False), "table")
    keep("pool_corrected", taught().label([0], ["bee"], train=False), "table")
    keep("pool_empty", OFALActiveLearner(X_pool=TABLE, **tiny()))
    keep("pool_one_class", OFALActiveLearner(X_pool=TABLE, **tiny()).label([0, 3], ["ant"] * 2))
    learner = OFALActiveLearner(X_pool=TABLE, **tiny()).label(range(6), Y[:6], train=False)
    keep("pool_never_trained", learner)
    with suppress(KeyboardInterrupt):
        learner.update(after_round=interrupt)
    keep("pool_interrupted", learner, "table")
    learner.add_rows(TABLE[:5] + 1)
    learner.run(lambda rows: Y[rows % 60], 2, budget=4, X_val=TABLE, y_val=Y)
    keep("pool_run", learner, "table")
    learner = OFALActiveLearner(**tiny(**known))
    asked, rows = learner.query(TABLE[12:], n_instances=2)
    learner.teach(rows, Y[12:][asked])
    keep("pool_passed", learner, "table")


def write_rarer_kinds():
    ofal.save([VALUES, RARE_COLUMNS], FOLDER / "values.ofal")
    defaults = OFALActiveLearner(X_pool=TABLE, random_state=0).label(range(9), NAMES[:9])
    keep("pool_defaults", defaults, "table")
    noisy = OFALClassifier(**tiny(perturbation=TablePerturbation(swap=0.2)))
    keep("classifier_perturbation", noisy.fit(TABLE, PARTIAL), "table")
    known = {"X_training": TABLE[:12], "y_training": Y[:12], "random_state": 0}
    net = NeuralNetClassifier(Net, callbacks=CODE["callbacks"], train_split=None, verbose=0)
    keep("learner_callbacks", ActiveLearner(net, **known), "table")
    members = [Careful(**tiny(**known)), ActiveLearner(LogisticRegression(), **known)]
    keep("learner_committee_subclass", Committee(members), "table")


def table_in(name, n_labels=6, ids=True):
    folder = FOLDER / "projects" / name
    folder.mkdir(parents=True)
    table = FRAME[["size", "colour", "remark"]].round(2).reset_index(drop=True)
    table["label"] = np.where(np.arange(60) < n_labels, NAMES, "")
    if ids:
        table.insert(0, "id", [f"r{row}" for row in range(60)])
    table.to_csv(folder / "data.csv", index=False)
    return folder, table


def begin(folder, data="data.csv", settings=None, **options):
    settings = tiny(rounds_per_update=1, **settings or {})
    return Project.fit(folder / data, folder / "job.ofal", settings=settings, **options)


def fill_in(project, name, n=4):
    """Query, and answer as a user would: rightly, but for one "?" and one line left empty."""
    path = project.path.with_name(name)
    rows = project.query(n, path).index.tolist()
    path.with_suffix(".html").unlink()
    todo = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    todo["label"] = [*NAMES[rows[:-2]], "?", ""]
    todo.to_csv(path, index=False)
    return [*zip(rows[:-2], NAMES[rows[:-2]], strict=True), (rows[-2], None)]


def keep_project(folder, **about):
    path = folder / "job.ofal"
    needs = needs_of(path)
    project = ofal.load(path, **{need: CODE[need] for need in needs})
    work, learner = project._work, project.learner
    about |= {"needs": needs, "owed": work.owed, "set_aside": work.set_aside}
    about["answered_ids"] = project.answers["id"].tolist()
    X = learner.X_pool[4:12] if learner.is_trained else None
    EXPECTED[f"projects/{folder.name}"] = about | describe(learner, X)
    folder.joinpath(".job.ofal.lock").unlink(missing_ok=True)


def write_projects():
    folder, _ = table_in("taught")
    project = begin(folder)
    first = fill_in(project, "taught.csv")
    project.teach(folder / "taught.csv")
    project.teach({first[0][0]: "corrected", 0: "bee"})
    keep_project(folder, taught=first, untaught=fill_in(project, "untaught.csv"))

    folder, table = table_in("twins", ids=False)
    table.iloc[21:27] = table.iloc[[20] * 6].to_numpy()
    table.to_csv(folder / "data.csv", index=False)
    project = begin(folder)
    project.teach({21: "ant", 23: "bee"})
    keep_project(folder, untaught=fill_in(project, "untaught.csv"))

    folder, table = table_in("set_aside")
    project = begin(folder)
    project.teach({0: "bee", 10: "bee", 11: None, 12: "ant"})
    table.to_csv(folder / "whole.csv", index=False)
    table.drop([0, 10, 11]).to_csv(folder / "data.csv", index=False)
    project.use_data(folder / "data.csv")
    project.predict()
    keep_project(folder, returning={"r0": "bee", "r10": "bee", "r11": None})

    folder, table = table_in("options")
    table = table.rename(columns={"label": "kind", "id": "key"}).replace({"kind": {"": "none"}})
    table.to_csv(folder / "data.csv", index=False, sep=";", decimal=",")
    options = {"id_column": "key", "ignore": ["remark"], "decimal": ",", "unlabelled": "none"}
    begin(folder, label="kind", **options)
    keep_project(folder)

    folder, _ = table_in("own_code")
    words = ["colour", "remark"]
    begin(folder, settings={"estimator": forest(), "query_strategy": last_rows}, ignore=words)
    keep_project(folder)

    folder, _ = table_in("no_labels", n_labels=0)
    keep_project(folder, untaught=fill_in(begin(folder), "untaught.csv", 6))

    folder, _ = table_in("interrupted")
    train = Work.train

    def one_round(work, after_round):
        train(work, lambda: (after_round(), interrupt()))

    with patch.object(Work, "train", one_round), suppress(KeyboardInterrupt):
        begin(folder)
    keep_project(folder)

    folder, _ = table_in("pending")
    project = begin(folder)
    with patch.object(Work, "train", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        project.teach({9: "ant", 10: "bee"})
    keep_project(folder)

    folder = FOLDER / "projects" / "array"
    folder.mkdir()
    np.savez_compressed(folder / "data.npz", X=GREY, y=PARTIAL)
    begin(folder, "data.npz").teach({13: "1"})
    keep_project(folder)

    folder = FOLDER / "projects" / "photos"
    for row, image in enumerate(GREY[:12]):
        path = folder / "photos" / (NAMES[row] if row < 6 else "") / f"{row:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image * 15).save(path)
    embedder = ImageEmbedder("test_resnet", image_size=32, pretrained=False, cache=False)
    project = begin(folder, "photos", embedder=embedder)
    project.teach({int(project.query(1).index[0]): "ant"})
    keep_project(folder, untaught=fill_in(project, "untaught.csv", 3))


def moved(dataset, options, project, of=Source.of):
    """As if the folder had been written elsewhere and then moved."""
    source = of(dataset, options, project)
    return replace(source, absolute=f"/moved/{source.relative}")


if __name__ == "__main__":
    (FOLDER / "models").mkdir()
    torch.manual_seed(0)
    keep("network_full_size", network().fit(TABLE, Y), "table")
    # The same kinds of layer as in real files, but narrow enough to keep in a repository.
    with (
        patch.object(autoencoder, "HIDDEN", 4),
        patch.dict(networks.NETWORKS, mlp=narrow_mlp, cnn=narrow_cnn, paper=narrow_cnn),
        patch.object(Source, "of", moved),
    ):
        write_projects()
        write_estimators()
        write_learners()
        write_rarer_kinds()
    lines = [f"{json.dumps(name)}: {json.dumps(seen)}" for name, seen in EXPECTED.items()]
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
