"""The rows, and the user's own code, that the files here were written with. Never change them."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits
from skorch.callbacks import GradientNormClipping
from torch import nn

from ofal_sklearn import OFALActiveLearner

Y = np.arange(60) % 3
NAMES = np.array(["ant", "bee", "cat"], dtype=object)[Y]
_NOISE = np.sin(np.arange(60)[:, None] * np.arange(1, 5) * 1.7)
_WORDS = [["late", "broken", "slow"], ["great", "fast", "happy"], ["blue", "round", "heavy"]]
_DIGITS = load_digits(n_class=3)
_ORDER = np.column_stack([np.flatnonzero(_DIGITS.target == y)[:20] for y in range(3)]).ravel()

TABLE = (_NOISE + 3 * np.eye(4)[Y]).astype(np.float32)
FRAME = pd.DataFrame(
    {
        "size": np.where(np.arange(60) % 11 == 7, np.nan, TABLE[:, 0]),
        "visits": (np.exp(4 * _NOISE[:, 1] ** 9) * 10).astype(int),
        "count": pd.array([*Y[:-1] * 5, None], dtype="Int64"),
        "paid": TABLE[:, 1] > 1,
        "colour": pd.Categorical(np.array(["red", "blue", "green"])[Y]),
        "town": ["Oslo", "Lima", None, "Pune"] * 15,
        "digits": [str(n * 3) for n in range(60)],
        "day": pd.date_range("2020-01-01", periods=60, tz="Europe/Paris"),
        "remark": [f"it was {_WORDS[y][n % 2]} and {_WORDS[y][2]} no{n}" for n, y in enumerate(Y)],
    },
    index=np.arange(60) // 2,
)
GREY = _DIGITS.images[_ORDER].astype(np.uint8)
_COLUMNS = (np.arange(60)[:, None] * np.arange(1, 5) % 7 + 200 * Y[:, None]).ravel()
ROWS = {
    "table": TABLE,
    "frame": FRAME,
    "text": FRAME[["remark"]],
    "categories": FRAME[["colour"]],
    "objects": FRAME[["size", "colour"]].to_numpy(object),
    "tensor": torch.tensor(TABLE),
    "grey": GREY,
    "colour": np.stack([GREY, GREY[:, ::-1], 16 - GREY], axis=3) / np.float32(16),
    "wide_sparse": sp.csr_matrix((np.ones(240), (np.arange(240) // 4, _COLUMNS)), (60, 3_000)),
    "narrow_sparse": sp.csr_array(TABLE * (TABLE > 0.5)),
    "embedding": np.sin(TABLE @ np.cos(np.arange(4 * 96).reshape(4, 96)) / 4) / np.float32(7),
}
_MOMENT = datetime.datetime(2020, 5, 6, 7, 8, 9, tzinfo=datetime.UTC)
VALUES = [
    *(_MOMENT, _MOMENT.date(), _MOMENT.time(), pd.Timedelta(90, "m"), pd.Period("2020-05", "M")),
    *(Decimal("1.50"), b"ab", Path("a/b"), slice(1, 2), range(3), {1}, float("inf"), pd.NaT),
    *(
        np.dtype("<f4"),
        np.float32,
        np.datetime64("2020-05-06"),
        torch.Size([2]),
        torch.device("cpu"),
    ),
]
RARE_COLUMNS = pd.DataFrame(
    {
        "arrow": pd.array([Decimal("1.5"), None], pd.ArrowDtype(pa.decimal128(5, 1))),
        "spans": pd.cut([1, 9], 2),
        "waits": pd.to_timedelta([1, 2], "h"),
        # Commit 5c3feb5 wrote this zone, and could not read it.
        "berlin": pd.date_range("2020-05-06", periods=2, tz="dateutil/Europe/Berlin"),
    },
    index=pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["letter", "number"]),
)


class Careful(OFALActiveLearner):
    pass


class Net(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.first, self.drop, self.last = nn.Linear(4, width), nn.Dropout(0.2), nn.Linear(width, 3)

    def forward(self, rows):
        return self.last(self.drop(self.first(rows).relu())).softmax(1)


class Centroids(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centres_ = np.array([X[y == name].mean(0) for name in self.classes_])
        return self

    def predict_proba(self, X):
        nearness = np.exp(-np.linalg.norm(X[:, None] - self.centres_, axis=2))
        return nearness / nearness.sum(1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(1)]


def last_rows(learner, X_pool, n_instances=1):
    return np.arange(len(X_pool))[::-1][:n_instances]


def jitter(rows):
    return rows + 0.01 * torch.randn_like(rows)


def manhattan(z, z0):
    return (z - z0).abs().sum(1)


CODE = {
    "module": Net,
    "callbacks": [GradientNormClipping(1)],
    "learner_list": Careful,
    "module_2": Net(6),
    "estimator": Centroids,
    "query_strategy": last_rows,
    "settings": last_rows,  # what format 1 calls a function among the settings of a project
    "perturbation": jitter,
    "distance": manhattan,
}
