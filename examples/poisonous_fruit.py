"""Fruit is poisonous from some size up. Queries find that size as a binary search would."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from ofal_sklearn import ActiveLearner, strategies


class Threshold(ClassifierMixin, BaseEstimator):
    """Safe up to the largest safe fruit, poisonous from the smallest poisonous, unsure between."""

    def fit(self, X, y):
        self.classes_ = np.array([False, True])
        self.gap_ = X[~y].max(), X[y].min()
        return self

    def predict_proba(self, X):
        poisonous = np.interp(X[:, 0], self.gap_, [0, 1])
        return np.column_stack([1 - poisonous, poisonous])

    def predict(self, X):
        return self.predict_proba(X)[:, 1] > 0.5


def queries_needed(n_fruits, limit):
    sizes = np.linspace(1, 5, n_fruits)[:, None]
    is_poisonous = sizes[:, 0] >= limit
    ends = [0, -1]
    learner = ActiveLearner(
        Threshold(), strategies.margin_sampling, sizes[ends], is_poisonous[ends]
    )
    while (learner.predict_proba(sizes).max(1) < 1).any():
        index, fruit = learner.query(sizes)
        learner.teach(fruit, is_poisonous[index])
    assert learner.score(sizes, is_poisonous) == 1
    return len(learner.y_training) - len(ends)


if __name__ == "__main__":
    for n_fruits in (100, 1_000, 10_000, 100_000):
        most = max(queries_needed(n_fruits, limit) for limit in (1.3, 2.71, 3.14, 4.9))
        print(f"{n_fruits:>7} fruits: at most {most} queries; log2 is {np.log2(n_fruits):.1f}")
