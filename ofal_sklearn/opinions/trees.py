"""Extra trees, which see through irrelevant and oddly scaled columns."""

import warnings
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from ofal_sklearn.opinions.base import Opinion, TrainingSet, floored_log

# Each tree leaves out one fold, which costs less accuracy than a bootstrap's third of the rows.
N_FOLDS = 5
# Half the columns at each split, so that a few good ones are found among many.
SPLIT_SHARE, MAX_SPLIT_COLUMNS = 0.5, 64
MAX_LEAVES = 500
FLOOR = 0.05
# Regression on one-hot classes makes the same splits. Up to this many targets it is the quicker,
# because a small classifier spends half its time checking its labels.
MAX_REGRESSED = 1_000


@dataclass
class Trees(Opinion):
    """Held-out scores come from the trees that left a row out. Each repeat grows five."""

    n_repeats: int = 16

    max_labels = 10_000

    def fit(self, data: TrainingSet) -> Self:
        self.fit_held_out(data)
        return self

    def fit_held_out(self, data: TrainingSet) -> np.ndarray:
        X, random_state = _as_float32(data.X), np.random.RandomState(data.seed)
        n_columns = int(np.clip(SPLIT_SHARE * X.shape[1], 1, MAX_SPLIT_COLUMNS))
        # Every class gets a column in every tree, from a row that weighs nothing.
        classes = np.arange(data.n_classes)
        padded, targets = np.vstack([X, X[np.zeros_like(classes)]]), np.r_[data.codes, classes]
        grower: type[ExtraTreeClassifier | ExtraTreeRegressor] = ExtraTreeClassifier
        if len(data) * data.n_classes <= MAX_REGRESSED:
            grower, targets = ExtraTreeRegressor, np.eye(data.n_classes)[targets]
        max_leaves = MAX_LEAVES if len(data) > MAX_LEAVES else None
        votes, self.trees_ = np.zeros((len(data), data.n_classes)), []
        with config_context(skip_parameter_validation=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            for repeat in range(self.n_repeats):
                folds = data.folds(N_FOLDS, repeat)
                for fold in np.unique(folds):
                    tree = grower(
                        max_features=n_columns, max_leaf_nodes=max_leaves, random_state=random_state
                    )
                    weights = np.concatenate([data.weights * (folds != fold), 0 * classes])
                    self.trees_.append(tree.fit(padded, targets, weights, check_input=False).tree_)
                    votes[folds == fold] += _votes(self.trees_[-1], X[folds == fold])
        return floored_log(votes / self.n_repeats, FLOOR)

    def logits(self, X: np.ndarray) -> np.ndarray:
        X = _as_float32(X)
        votes = reduce(np.add, (_votes(tree, X) for tree in self.trees_))
        return floored_log(votes / len(self.trees_), FLOOR)

    @property
    def importance(self) -> np.ndarray:
        """Of each feature, with a mean of 1."""
        gains = sum(tree.compute_feature_importances(normalize=False) for tree in self.trees_)
        gains = np.maximum(gains, 0)
        return gains / gains.mean() if gains.any() else np.ones_like(gains)


def _votes(tree: Any, X: np.ndarray) -> np.ndarray:
    return np.asarray(tree.predict(X)).reshape(len(X), -1)


def _as_float32(X: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(X, dtype=np.float32)
