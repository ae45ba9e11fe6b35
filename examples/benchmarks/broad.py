"""The defaults on many data sets: tables, texts and small images, with and without an oracle.

python examples/benchmarks/broad.py --data DIR [--part tables oracle gaussians texts ...]

data_sets.py has the splits and the numbers of labels. Seeds from 100 up were used for tuning.
"""

import numpy as np
import pandas as pd
from data_sets import (
    SMALL_IMAGES,
    TABLES,
    TEXTS,
    UNTUNED_TABLES,
    UNTUNED_TEXTS,
    first_labels,
    load,
    split,
)
from harness import parser, run_jobs
from made_up import table
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from ofal_sklearn import OFALActiveLearner, OFALClassifier, strategies

OURS = {"OFAL": {}, "labels only": {"use_pool": False}, "no walk": {"walk": False}}
PEERS = {
    "extra trees": ExtraTreesClassifier(200),
    "logistic regression": LogisticRegression(max_iter=1_000),
    "logistic regression, C=10": LogisticRegression(C=10, max_iter=1_000),
    "logistic regression, C=100": LogisticRegression(C=100, max_iter=1_000),
    "SVC": SVC(C=10),
}
MARGIN_LEARNERS = {
    "margin, extra trees": ExtraTreesClassifier(100),
    "margin, random forest": RandomForestClassifier(100),
    "margin, logistic regression": LogisticRegression(max_iter=1_000),
}
STRATEGIES = {
    "OFAL": {},
    "OFAL, random rows": {"query_strategy": strategies.uniform_sampling},
    "OFAL, margin": {"query_strategy": strategies.margin_sampling},
    "OFAL, BatchBALD": {"query_strategy": strategies.batch_bald_sampling},
    "OFAL, EPIG": {"query_strategy": strategies.epig_sampling},
}
SMALL_POOLS, SMALL_POOL_ROWS = {f"{name}, small pool": name for name in TABLES}, 150
GAUSSIANS = {"2,000 columns": (10_000, 2_000, 5), "100 classes": (20_000, 50, 100)}
LOGISTIC = [name for name in PEERS if name.startswith("logistic")]
EMBEDDED = [f"{name} embedded" for name in TEXTS]
ALL_TEXTS = [*TEXTS, *UNTUNED_TEXTS]
# part: data sets, methods, whether there is an oracle
PARTS = {
    "tables": (TABLES, [*OURS, "extra trees", "logistic regression"], False),
    "small-pools": (SMALL_POOLS, ["OFAL", "no walk"], False),
    "gaussians": (GAUSSIANS, ["OFAL", "logistic regression"], False),
    "texts": (ALL_TEXTS, ["OFAL", *LOGISTIC], False),
    "embedded": ([f"{name} embedded" for name in ALL_TEXTS], ["OFAL", *LOGISTIC], False),
    "images": (SMALL_IMAGES, ["OFAL", "labels only", "SVC"], False),
    "oracle": (TABLES, ["OFAL", *MARGIN_LEARNERS], True),
    "strategies": (UNTUNED_TABLES, list(STRATEGIES), True),
    "text-queries": (EMBEDDED, ["OFAL", "OFAL, random rows"], True),
    "photo-queries": (["cifar10"], ["OFAL", "OFAL, random rows"], True),
}
SMALL = {"n_rounds": 1, "initial_steps": 6, "round_steps": 2}


def measure(args, data, method, seed, has_oracle):
    rng = np.random.default_rng(seed)
    if data in GAUSSIANS:
        n_rows, n_columns, n_classes = GAUSSIANS[data]
        X, y = table(n_rows + 2_000, n_columns, n_classes, seed)
        X, y, X_test, y_test = X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
        partial = np.where(np.arange(n_rows) < 10 * n_classes, y, -1)
    elif data in SMALL_POOLS:
        X, y, X_test, y_test = split(SMALL_POOLS[data], args.data, seed)
        partial = first_labels(SMALL_POOLS[data], y, rng)
        kept = (partial >= 0) | (np.cumsum(partial < 0) <= SMALL_POOL_ROWS)
        X, y, partial = X[kept], y[kept], partial[kept]
    elif data == "cifar10":
        (X, y, X_test, y_test), partial = load(data, args.data, seed), None
    else:
        X, y, X_test, y_test = split(data, args.data, seed)
        partial = first_labels(data, y, rng, 20 if has_oracle else None)
    settings = {"random_state": seed, **(SMALL if args.small else {})}
    if has_oracle and method in STRATEGIES:
        learner = OFALActiveLearner(X_pool=X, **settings, **STRATEGIES[method])
        return ask_ours(learner, y, partial if data in TABLES else None, X_test, y_test)
    if method in OURS:
        model = OFALClassifier(**settings, **OURS[method]).fit(X, partial)
        return scores(model, X_test, y_test)
    prepare = features_for(data, X).fit(X)
    X, X_test = prepare.transform(X), prepare.transform(X_test)
    peer = clone((PEERS | MARGIN_LEARNERS)[method]).set_params(random_state=seed)
    if has_oracle:
        return ask_by_margin(peer, X, y, partial, X_test, y_test)
    return scores(peer.fit(X[partial >= 0], y[partial >= 0]), X_test, y_test)


def features_for(data, X):
    """What a competent user would give a scikit-learn model."""
    if data in ALL_TEXTS:
        return TfidfVectorizer(sublinear_tf=True)
    if data in SMALL_IMAGES:
        flat = FunctionTransformer(lambda images: images.reshape(len(images), -1) / 255)
        return make_pipeline(flat, PCA(50, random_state=0))
    if not isinstance(X, pd.DataFrame):
        return FunctionTransformer()
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def scores(model, X_test, y_test):
    is_right = model.predict(X_test) == y_test
    found = {
        "accuracy": is_right.mean(),
        "balanced": pd.Series(is_right).groupby(y_test).mean().mean(),
    }
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(X_test).astype(float)
        own = (proba * (y_test[:, None] == model.classes_)).sum(1)
        bins = np.minimum((10 * proba.max(1)).astype(int), 9)
        found["log loss"] = -np.log(own.clip(1e-15)).mean()
        found["calibration"] = np.abs(np.bincount(bins, is_right - proba.max(1))).sum() / len(own)
    return found


def ask_ours(learner, y, partial, X_test, y_test):
    """Tables start from ``partial`` and ask ten batches of 10; the rest ask eight from nothing."""
    n_batches, size = 8, int(np.clip(y.max() + 1, 10, 40))
    if partial is not None:
        n_batches, size = 10, 10
        learner.label(np.flatnonzero(partial >= 0), partial[partial >= 0])
    curve = []
    for _ in range(n_batches):
        indices = learner.query(n_instances=size)[0]
        learner.label(indices, y[indices])
        guess = learner.predict(X_test) if learner.is_trained else y[indices[0]]
        curve.append(float(np.mean(guess == y_test)))
    return {"accuracy": np.mean(curve), "final": curve[-1], "curve": curve}


def ask_by_margin(peer, X, y, partial, X_test, y_test):
    is_known, curve = partial >= 0, []
    peer.fit(X[is_known], y[is_known])
    for _ in range(10):
        proba = np.sort(peer.predict_proba(X))
        margins = np.where(is_known, np.inf, proba[:, -1] - proba[:, -2])
        is_known[np.argsort(margins, kind="stable")[:10]] = True
        curve.append(peer.fit(X[is_known], y[is_known]).score(X_test, y_test))
    return {"accuracy": np.mean(curve), "final": curve[-1], "curve": curve}


def summarise(results):
    """Accuracy by data set, then each score's mean over sets, with its spread over seeds."""
    percents = results.columns.intersection(["accuracy", "balanced", "calibration", "final"])
    results[percents] *= 100
    by_set = results.pivot_table("accuracy", "data", "method", ["mean", "std"], sort=False)
    parts = [by_set.round(2).to_string()]
    columns = results.columns.intersection([*percents, "log loss", "seconds"])
    untuned = results[results["data"].isin(UNTUNED_TABLES)]
    tuned_texts = results[results["data"].isin([*TEXTS, *EMBEDDED])]
    groups = {"all sets": results, "untuned tables": untuned, "the five texts": tuned_texts}
    for name, group in groups.items():
        if len(group):
            by_seed = group.groupby(["method", "seed"], sort=False)[columns].mean()
            means = by_seed.groupby("method", sort=False).agg(["mean", "std"])
            parts.append(f"{name}\n{means.round(3).to_string()}")
    return "\n\n".join(parts)


def main(argv=None):
    options = parser(__doc__, "broad")
    options.add_argument("--part", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--sets", nargs="+", help="only these data sets")
    options.add_argument("--methods", nargs="+", help="only these")
    options.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    args = options.parse_args(argv)
    for part in args.part:
        sets, methods, has_oracle = PARTS[part]
        jobs = [
            {"data": data, "method": method, "seed": seed, "has_oracle": has_oracle}
            for method in methods
            for data in sets
            for seed in args.seeds
            if data in (args.sets or [data]) and method in (args.methods or [method])
        ]
        if jobs:
            print(f"\n{part}\n{summarise(run_jobs(measure, jobs, args))}")


if __name__ == "__main__":
    main()
