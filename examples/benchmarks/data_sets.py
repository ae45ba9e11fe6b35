"""The public data sets of the benchmarks, and how labels are drawn from them.

``folder`` holds MNIST/ and FashionMNIST/ in torchvision's layout (they are downloaded if missing),
cifar10/{train,test}/CLASS/*.jpg; spambase, letter, satellite and shuttle as NAME.csv and the other
tables as tables/NAME.csv, with the class in ``label``; text/NAME.csv with ``text`` and ``label``;
and images/NAME.npz with ``X`` and ``y``.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import ofal_sklearn

IMAGE_SETS = {"mnist": "MNIST", "fashion": "FashionMNIST"}
# Settings are chosen on seeds from here up, which never see a test set.
FIRST_TUNING_SEED = 100

TUNING_TABLES = (
    *("adult", "anneal", "authorship", "balance-scale", "cmc", "credit-g", "diabetes"),
    *("ionosphere", "letter", "mammography", "pendigits", "phoneme", "segment", "shuttle"),
    *("spambase", "tic-tac-toe", "vowel"),
)
UNTUNED_TABLES = (
    *("arrhythmia", "car", "credit-a", "dermatology", "kr-vs-kp", "page-blocks", "satellite"),
    *("sick", "waveform"),
)
TABLES = tuple(sorted(TUNING_TABLES + UNTUNED_TABLES))
TEXTS = ("agnews", "banking77", "cr", "sms_spam", "trec6")
UNTUNED_TEXTS = ("clinc150", "gnad_de")
SMALL_IMAGES = ("eurosat", "notmnist", "pneumonia", "usps", "cifar10-pixels")


def split(name, folder, seed):
    """``X, y, X_test, y_test`` of one of the sets above, with classes numbered from 0.

    A stratified third is held out, at most 1,000 rows. The pool is at most 10,000 of the rest, and
    a text set is first cut to 5,000. "NAME embedded" is a text set through ``TextEmbedder()``.
    """
    X, y = _whole(name, str(folder))
    rng = np.random.default_rng(seed)
    is_text = name.removesuffix(" embedded") in TEXTS + UNTUNED_TEXTS
    used = rng.permutation(len(y))[: 5_000 if is_text else None]
    pool, test = train_test_split(
        used, test_size=min(1_000, len(used) // 3), stratify=y[used], random_state=seed
    )
    pool = pool[:10_000]
    rows = X.iloc if hasattr(X, "iloc") else X
    return rows[pool], y[pool], rows[test], y[test]


def first_labels(name, y, rng, n_labels=None):
    """``y`` with -1 in all but the rows that a user of this kind of data would have labelled."""
    n_classes = y.max() + 1
    if name in SMALL_IMAGES:
        return draw_labels(y, n_labels or max(40, 10 * n_classes), "balanced", rng)
    if n_labels is None and name in TABLES:
        n_labels = max(50, 6 * n_classes)
    elif n_labels is None:
        n_labels = max(32, (8 if n_classes < 50 else 4) * n_classes)
    # One row of each class, then rows at random.
    order = rng.permutation(len(y))
    firsts = order[np.unique(y[order], return_index=True)[1]]
    chosen = np.r_[firsts, order[~np.isin(order, firsts)]][: max(n_labels, len(firsts))]
    partial = np.full(len(y), -1)
    partial[chosen] = y[chosen]
    return partial


@cache
def _whole(name, folder):
    if name.endswith(" embedded"):
        texts, y = _whole(name.removesuffix(" embedded"), folder)
        return _kept(folder, name, lambda: ofal_sklearn.TextEmbedder().fit_transform(texts)), y
    if name == "cifar10-pixels":
        files = _photos(folder)
        pixels = np.stack([np.asarray(Image.open(file)) for file in files])
        return pixels, _codes([file.parent.name for file in files])
    if name in SMALL_IMAGES:
        arrays = np.load(Path(folder, "images", f"{name}.npz"))
        return arrays["X"], _codes(arrays["y"])
    (path,) = [*Path(folder).glob(f"{name}.csv"), *Path(folder).glob(f"*/{name}.csv")]
    table = pd.read_csv(path)
    y = _codes(table.pop("label").astype(str))
    return (table if name in TABLES else table["text"].fillna("")), y


def _photos(folder):
    return [
        f for part in ("train", "test") for f in sorted(Path(folder, "cifar10", part).glob("*/*"))
    ]


def _kept(folder, name, embed):
    """Embeddings are kept beside the data, so that parallel jobs do not each load a backbone."""
    path = Path(folder, "embedded", f"{name}.npy")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.save(path, embed())
    return np.load(path).astype(np.float32)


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
        import torchvision

        dataset = getattr(torchvision.datasets, IMAGE_SETS[name])
        parts = [dataset(folder, train=train, download=True) for train in (True, False)]
        return [array.numpy() for part in parts for array in (part.data, part.targets)]
    if name == "cifar10":
        files = _photos(folder)
        X = _kept(folder, name, lambda: ofal_sklearn.ImageEmbedder().fit_transform(files))
        y = _codes([file.parent.name for file in files])
        is_test = np.array([file.parent.parent.name == "test" for file in files])
        return X[~is_test], y[~is_test], X[is_test], y[is_test]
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
