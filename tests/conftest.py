import functools
import os
from pathlib import Path
from unittest import mock

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits

from ofal_sklearn import VAE, MCDropoutClassifier, OFALAugmenter

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="let the tests see this machine's GPU")


@pytest.fixture(scope="session", autouse=True)
def on_the_cpu(request):
    """Many tests compare two runs exactly, but a GPU rounds by the batch and sums in any order."""
    if request.config.getoption("--gpu"):
        yield
        return
    # Cached, because torch's compiler looks for the function behind the cache.
    with (
        mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""),  # for subprocesses
        mock.patch("torch.cuda.is_available", functools.cache(lambda: False)),
        mock.patch("torch.backends.mps.is_available", functools.cache(lambda: False)),
    ):
        yield


def frozen(array):
    array.flags.writeable = False
    return array


@pytest.fixture(scope="session")
def digits():
    """scikit-learn's digits as a shuffled, read-only table."""
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return frozen(X[order]), frozen(y[order])


@pytest.fixture(scope="session")
def blobs():
    """300 rows of three well separated classes, which take turns."""
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 4)) + 4 * np.eye(4)[y]
    return frozen(X), frozen(y)


@pytest.fixture(scope="session")
def hide():
    """Keeps the first labels, and marks the rest as unknown."""
    return lambda y, n_labels: np.where(np.arange(len(y)) < n_labels, y, -1)


@pytest.fixture
def quick():
    """Settings for OFALClassifier and OFALActiveLearner that train in a blink."""
    augmenter = OFALAugmenter(
        VAE(3, n_steps=15), n_per_class=3, max_steps=4, max_tries=1, keep_unfinished=True
    )
    return {
        "augmenter": augmenter,
        "n_rounds": 2,
        "initial_steps": 30,
        "round_steps": 8,
        "random_state": 0,
    }


@pytest.fixture(scope="session")
def digit_models(digits):
    """A classifier trained on 150 digits, and a VAE trained on all."""
    X, y = digits
    classifier = MCDropoutClassifier(random_state=0).fit(X[:150], y[:150])
    return classifier, VAE(n_steps=300, random_state=0).fit_with(classifier.encoding_, X)


@pytest.fixture(scope="session")
def messy_table():
    """Every kind of column, with the class told by "size" and "colour"."""
    rng = np.random.default_rng(0)
    y = np.arange(240) % 2
    words = np.array([["late", "broken", "slow", "refund"], ["great", "fast", "happy", "thanks"]])
    table = pd.DataFrame(
        {
            "size": rng.normal(size=240) + 3 * y,
            "visits": rng.lognormal(2, 2, size=240).astype(int),
            "colour": pd.Categorical(np.where(rng.random(240) < 0.8, y, 2)).rename_categories(
                ["red", "green", "blue"]
            ),
            "town": rng.choice(["Oslo", "Lima", None], size=240),
            "paid": rng.random(240) < 0.5,
            "age": pd.array(rng.integers(18, 80, size=240), dtype="Int64"),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=240), "D"),
            "note": [" ".join(rng.choice(words[c], 4)) + f" no{i}" for i, c in enumerate(y)],
            "constant": 7.0,
            "empty": np.nan,
        },
        index=rng.integers(50, size=240),
    )
    table.iloc[::7, 0] = np.nan
    table.iloc[::5, 5] = pd.NA
    table.iloc[101, 0] = 1e300
    return table, np.array(["no", "yes"], dtype=object)[y]


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, where there is one."""
    if "OFAL_DATA" not in os.environ:
        pytest.skip("OFAL_DATA is not set")
    return Path(os.environ["OFAL_DATA"])
