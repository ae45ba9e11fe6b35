"""Write the small project of format 1 that every later release must open.

Run ``python tests/storage/write_format_1.py`` only until that format is released. After that, a
change that breaks these files needs a new format number and a migration.
"""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from torch import nn

from ofal_sklearn import VAE, MCDropoutClassifier, OFALAugmenter, OFALClassifier, Project, save
from ofal_sklearn.models import autoencoder, networks

FOLDER = Path(__file__).with_name("format_1")
SETTINGS = {
    "augmenter": OFALAugmenter(VAE(2, n_steps=10), n_per_class=2, keep_unfinished=True),
    "n_rounds": 1,
    "initial_steps": 30,
    "round_steps": 5,
    "random_state": 0,
}


def narrow_mlp(shape: tuple[int, ...], n_classes: int) -> nn.Sequential:
    n_inputs = int(np.prod(shape))
    return nn.Sequential(
        nn.Flatten(), nn.Linear(n_inputs, 8), nn.ReLU(), nn.Dropout(0.2), nn.Linear(8, n_classes)
    )


def narrow_cnn(shape: tuple[int, ...], n_classes: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 2, 3, 2, 1), nn.BatchNorm2d(2), *narrow_mlp((2, 4, 4), n_classes)
    )


def write_project() -> list[list[float]]:
    kinds = np.arange(30) % 2
    table = pd.DataFrame(
        {
            "id": [f"pet{row}" for row in range(30)],
            "weight": np.random.default_rng(0).normal(4 + 10 * kinds).round(2),
            "coat": ["short", "long", ""] * 10,
            "label": np.where(np.arange(30) < 6, np.array(["cat", "dog"])[kinds], ""),
        }
    )
    table.to_csv(FOLDER / "pets.csv", index=False)
    with TemporaryDirectory() as scratch:
        project = Project.fit(FOLDER / "pets.csv", Path(scratch, "pets.ofal"), settings=SETTINGS)
        project.teach({6: "cat", 7: None})
    project._work.source = replace(project._work.source, absolute="pets.csv", relative="pets.csv")
    save(project, FOLDER / "pets.ofal")
    return project.learner.predict_proba(project.learner.X_pool[:8]).tolist()


def write_classifier() -> list[list[float]]:
    digits = load_digits(n_class=2)
    X, y = digits.images[:40].astype(np.uint8), digits.target[:40]
    model = OFALClassifier(MCDropoutClassifier(), **SETTINGS)
    save(model.fit(X, np.where(np.arange(40) < 6, y, -1)), FOLDER / "digits.ofal")
    return model.predict_proba(X[:8]).tolist()


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    # The same kinds of layer as in real files, but narrow enough to keep in a repository.
    with (
        patch.object(autoencoder, "HIDDEN", 4),
        patch.dict(networks.NETWORKS, mlp=narrow_mlp, cnn=narrow_cnn),
    ):
        recorded = {"pets": write_project(), "digits": write_classifier()}
    (FOLDER / "probabilities.json").write_text(json.dumps(recorded) + "\n")
