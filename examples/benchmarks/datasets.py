"""The public data sets of the benchmarks, and how labels are drawn from them.

``folder`` holds MNIST/ and FashionMNIST/ in torchvision's layout (they are downloaded if missing),
cifar10/{train,test}/CLASS/*.jpg, and the UCI tables as NAME.csv with the class in ``label``.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torchvision
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from ofal_sklearn import ImageEmbedder

IMAGE_SETS = {"mnist": "MNIST", "fashion": "FashionMNIST"}
# Settings are chosen on seeds from here up, which never see a test set.
FIRST_TUNING_SEED = 100


def load(name, folder, seed):
    """``X, y, X_test, y_test``. For a tuning seed the "test" rows come from the training set."""
    X, y, X_test, y_test = _load(name, str(folder))
    if seed < FIRST_TUNING_SEED:
        return X, y, X_test, y_test
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=min(10_000, len(y) // 4), stratify=y, random_state=0
    )
    return X, y, X_test, y_test


@cache
def _load(name, folder):
    if name in IMAGE_SETS:
        dataset = getattr(torchvision.datasets, IMAGE_SETS[name])
        parts = [dataset(folder, train=train, download=True) for train in (True, False)]
        return [array.numpy() for part in parts for array in (part.data, part.targets)]
    if name == "cifar10":
        parts = [sorted(Path(folder, name, part).glob("*/*.jpg")) for part in ("train", "test")]
        embed = ImageEmbedder().fit_transform
        return [
            array
            for files in parts
            for array in (embed(files), _codes([file.parent.name for file in files]))
        ]
    if name == "digits":
        X, y = load_digits(return_X_y=True)
    else:
        table = pd.read_csv(Path(folder, f"{name}.csv"))
        X, y = table.drop(columns="label").to_numpy(float), _codes(table["label"])
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    return X, y, X_test, y_test


def _codes(labels):
    return np.unique(labels, return_inverse=True)[1]


def draw_labels(y, n_labels, how, rng):
    """``y`` with -1 in all but about ``n_labels`` rows: "balanced", "proportional" or "random"."""
    if how == "random":
        chosen = rng.choice(len(y), n_labels, replace=False)
    else:
        sizes = np.bincount(y)
        shares = sizes / len(y) if how == "proportional" else np.full(len(sizes), 1 / len(sizes))
        counts = np.clip(np.round(n_labels * shares).astype(int), 1, sizes)
        chosen = np.concatenate(
            [rng.choice(np.flatnonzero(y == c), n, replace=False) for c, n in enumerate(counts)]
        )
    partial = np.full(len(y), -1)
    partial[chosen] = y[chosen]
    return partial


def skew(X, y, ratio, rng):
    """Thin the classes, in random order, to sizes that fall geometrically by ``ratio`` in all."""
    sizes = np.bincount(y).min() * np.geomspace(1, 1 / ratio, y.max() + 1)
    kept = [
        rng.choice(np.flatnonzero(y == c), int(size), replace=False)
        for c, size in enumerate(rng.permutation(sizes))
    ]
    kept = np.sort(np.concatenate(kept))
    return X[kept], y[kept]
