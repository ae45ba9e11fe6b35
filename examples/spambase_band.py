"""Logistic regression on spambase: five rounds of the probability band against random labels.

    python examples/spambase_band.py spambase.csv

The file is UCI's spambase with its class in a column named label. The rows are split into 5% with
labels, 25% for testing and 70% in the pool. The tutorial that this follows reads every zero as a
missing value, so it runs both ways.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ofal_sklearn import ActiveLearner, OFALActiveLearner
from ofal_sklearn.strategies import probability_band_sampling


def repeat(X, y, zeros_missing, with_ofal, seed):
    order = np.random.default_rng(seed).permutation(len(y))
    first, test, pool = np.split(order, [len(y) * 5 // 100, len(y) * 30 // 100])
    imputer = SimpleImputer(missing_values=0 if zeros_missing else np.nan)
    X = make_pipeline(imputer, StandardScaler()).fit(X[np.r_[first, pool]]).transform(X)

    learners = {"band": ActiveLearner}
    if with_ofal:
        learners["band with OFAL"] = OFALActiveLearner
    result = {}
    for name, learner_class in learners.items():
        model, left = LogisticRegression(max_iter=500), pool
        learner = learner_class(
            model, probability_band_sampling, X[first], y[first], random_state=seed
        )
        for _ in range(5):
            indices, rows = learner.query(X[left])
            learner.teach(rows, y[left][indices])
            left = np.delete(left, indices)
        result[name] = 100 * learner.score(X[test], y[test])
        result[f"{name}, labels"] = len(learner.y_training)

    as_many = np.r_[first, pool][: result["band, labels"]]
    random = LogisticRegression(max_iter=500).fit(X[as_many], y[as_many])
    return result | {"random labels": 100 * random.score(X[test], y[test])}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--ofal-repeats", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args(argv)
    table = pd.read_csv(args.csv)
    X, y = table.drop(columns="label").to_numpy(float), table["label"].to_numpy()
    for zeros_missing in (True, False):
        runs = Parallel(args.jobs)(
            delayed(repeat)(X, y, zeros_missing, seed < args.ofal_repeats, seed)
            for seed in range(args.repeats)
        )
        results = pd.DataFrame(runs)
        results["band, on OFAL's splits"] = results["band"][: args.ofal_repeats]
        print("zeros read as missing" if zeros_missing else "zeros kept")
        print(results.agg(["mean", "std", "count"]).T.round(2), end="\n\n")


if __name__ == "__main__":
    main()
