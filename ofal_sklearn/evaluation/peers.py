"""The scikit-learn models that do best with few labels, made to take what OFAL takes."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from ofal_sklearn.data.labels import read_partial_labels
from ofal_sklearn.data.rows import Rows, affordable, count, map_chunks, sample_positions, take
from ofal_sklearn.encoders.base import Encoder
from ofal_sklearn.encoders.choose import fit_encoder
from ofal_sklearn.encoders.columns import TEXT_WEIGHT, TextColumn, as_text
from ofal_sklearn.encoders.text import TextEncoder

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
    """A scikit-learn model on the features that a competent user would give it.

    Those are OFAL's own encoding of a table, images' main components, and for text the main
    components of its words and character n-grams. The linear model and the SVC get all the n-grams
    too.
    """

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
        self.encoding_, self.pca_, self.model_ = fit_encoder(rows), None, clone(self.model)
        if X.ndim > 2:
            pixels = self._features(rows)
            self.pca_ = PCA(min(IMAGE_COMPONENTS, *pixels.shape), random_state=self.random_state)
            self.pca_.fit(pixels)
        if isinstance(self.model_, LabelSpreading):
            self.model_.set_params(n_neighbors=min(self.model_.n_neighbors, count(rows)))
            codes = np.concatenate([codes, np.full(len(pool), -1)])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.model_.fit(self._features(take(rows, slice(len(codes)))), codes)
        return self

    def predict(self, X: Rows) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(1)]

    def predict_proba(self, X: Rows) -> np.ndarray:
        """The SVC has no probabilities, so it gives the softmax of its decision values."""

        def of_chunk(rows: Rows) -> np.ndarray:
            if isinstance(self.model_, SVC):
                scores = self.model_.decision_function(self._features(rows))
                return softmax(np.c_[-scores, scores] if scores.ndim == 1 else scores, axis=1)
            # Label spreading divides by zero for a row whose neighbours no label has reached.
            with np.errstate(invalid="ignore"):
                proba = self.model_.predict_proba(self._features(rows))
            return np.nan_to_num(proba, nan=1 / len(self.classes_))

        return map_chunks(of_chunk, X, self.encoding_.width)

    def _features(self, rows: Rows) -> Any:
        features = self.encoding_.encode(rows).flatten(1).numpy()
        if self.pca_:
            return self.pca_.transform(features)
        takes_ngrams = isinstance(self.model_, LogisticRegression | SVC)
        ngrams = _ngrams(self.encoding_, rows) if takes_ngrams else []
        return sp.hstack([sp.csr_matrix(features), *ngrams], format="csr") if ngrams else features


def _ngrams(encoder: Encoder, rows: Rows) -> list[sp.csr_matrix]:
    columns = {0: encoder.column} if isinstance(encoder, TextEncoder) else {}
    return [
        TEXT_WEIGHT * column.words.transform(as_text(pd.DataFrame(rows).iloc[:, position]))
        for position, column in getattr(encoder, "others", columns).items()
        if isinstance(column, TextColumn)
    ]
