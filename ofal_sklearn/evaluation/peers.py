"""The scikit-learn models that do best with few labels, made to take what OFAL takes."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from ofal_sklearn.data.labels import read_partial_labels
from ofal_sklearn.data.rows import Rows, affordable, count, map_chunks, sample_positions, take
from ofal_sklearn.encoders.choose import fit_encoder

# Neighbour search is quadratic, so label spreading gets a sample of a larger pool.
MAX_POOL_ROWS = 20_000
IMAGE_COMPONENTS = 50


def default_peers(seed: int, unlabelled: Any) -> dict[str, "Peer"]:
    """Three supervised models and one that uses the pool."""
    models = {
        "logistic regression": LogisticRegression(max_iter=500),
        "SVC": SVC(C=10),
        "extra trees": ExtraTreesClassifier(200, random_state=seed),
        "label spreading": LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.8, max_iter=100),
    }
    return {name: Peer(model, unlabelled, seed) for name, model in models.items()}


class Peer(ClassifierMixin, BaseEstimator):
    """A scikit-learn model on OFAL's own encoding of a table, or on images' main components."""

    def __init__(self, model: Any, unlabelled: Any, random_state: int) -> None:
        self.model = model
        self.unlabelled = unlabelled
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> "Peer":
        is_labelled, labels = read_partial_labels(y, count(X), self.unlabelled)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        rng = np.random.default_rng(self.random_state)
        pool = sample_positions(np.flatnonzero(~is_labelled), affordable(X, MAX_POOL_ROWS), rng)
        rows = take(X, np.concatenate([np.flatnonzero(is_labelled), pool]))
        self.encoding_ = fit_encoder(rows)
        features = self.encoding_.encode(rows).flatten(1).numpy()
        self.pca_ = None
        if X.ndim > 2:
            self.pca_ = PCA(min(IMAGE_COMPONENTS, *features.shape), random_state=self.random_state)
            features = self.pca_.fit_transform(features)
        self.model_ = clone(self.model)
        if isinstance(self.model_, LabelSpreading):
            self.model_.set_params(n_neighbors=min(self.model_.n_neighbors, len(features)))
            codes = np.concatenate([codes, np.full(len(pool), -1)])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.model_.fit(features[: len(codes)], codes)
        return self

    def predict(self, X: Rows) -> np.ndarray:
        def codes(rows: Rows) -> np.ndarray:
            features = self.encoding_.encode(rows).flatten(1).numpy()
            # Label spreading divides by zero for a row whose neighbours no label has reached.
            with np.errstate(invalid="ignore"):
                return self.model_.predict(self.pca_.transform(features) if self.pca_ else features)

        return self.classes_[map_chunks(codes, X, self.encoding_.width)]
