"""Wrote the files in this folder, once. Every later release must open them, so do not run it again.

It ran on the oldest supported versions (``make install-oldest``), so that the tests also cross an
upgrade of scikit-learn and pandas. ``expected.json`` has what each file gave then.
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ofal_sklearn import VAE, OFALActiveLearner, OFALAugmenter, OFALClassifier, Project, save

SETTINGS = {
    "augmenter": OFALAugmenter(VAE(2, n_steps=5), n_per_class=2, max_steps=2, keep_unfinished=True),
    "n_rounds": 1,
    "initial_steps": 30,
    "round_steps": 5,
    "random_state": 0,
}
N_ROWS, N_LABELS = 45, 9


def made_up_table():
    rng, codes = np.random.default_rng(0), np.arange(N_ROWS) % 3
    words = np.array([["tiny", "busy", "hill"], ["sweet", "hive", "buzz"], ["soft", "nap", "purr"]])
    table = pd.DataFrame(rng.normal(4 * np.eye(3)[codes]).round(2), columns=["a", "b", "c"])
    table.loc[::7, "a"] = np.nan
    table["town"] = rng.choice(["Oslo", "Lima"], N_ROWS)
    table["note"] = [" ".join(rng.choice(words[code], 5)) for code in codes]
    return table.assign(truth=np.array(["ant", "bee", "cat"])[codes])


def write_here():
    table = made_up_table()
    table.to_csv("table.csv", index=False)
    X, y = table.drop(columns="truth"), table["truth"]
    known = y.where(y.index < N_LABELS)

    classifier = OFALClassifier(**SETTINGS).fit(X[["a", "b", "c", "town"]], known)
    save(classifier, "classifier.ofal")

    learner = OFALActiveLearner(X_pool=X["note"], walk=False, **SETTINGS)  # a VAE is 0.5 MB
    save(learner.label([*range(N_LABELS), 20], [*y[:N_LABELS], None]), "learner.ofal")

    X[["a", "b", "c"]].assign(label=known).to_csv("data.csv", index_label="id")
    project = Project.fit("data.csv", "project.ofal", settings=SETTINGS)
    project.teach({10: "bee", 11: None})
    project.teach({row: y[row] for row in project.query(12, check=True).index})
    project.query(3).to_csv("todo.csv", index=False)

    expected = {
        "classifier": classifier.predict_proba(X[classifier.feature_names_in_]).tolist(),
        "learner": learner.predict_proba(X["note"]).tolist(),
        "project": project.learner.predict_proba(project.features).tolist(),
        "answers": project.answers.to_numpy().tolist(),
        "accuracy": project.audit.accuracy.value,
    }
    rounded = json.loads(json.dumps(expected), parse_float=lambda text: round(float(text), 5))
    Path("expected.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    with TemporaryDirectory() as scratch, chdir(scratch):  # a project records where its data was
        write_here()
        for file in Path().iterdir():
            shutil.copyfile(file, folder / file.name)
