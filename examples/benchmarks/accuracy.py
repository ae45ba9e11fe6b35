"""Accuracy with default settings and no oracle, beside the control and scikit-learn's models.

python examples/benchmarks/accuracy.py --data DIR [--part images tables ablation estimators]
"""

import numpy as np
import pandas as pd
from data_sets import IMAGE_SETS, draw_labels, load, skew
from harness import mean_and_spread, parser, run_jobs
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from ofal_sklearn import VAE, OFALAugmenter, OFALClassifier

# name: data set, labels, how they are drawn, seeds
IMAGES = {
    "MNIST 1,000": ("mnist", 1000, "balanced", 3),
    "MNIST 100": ("mnist", 100, "balanced", 3),
    "MNIST 100, perturbation off": ("mnist", 100, "balanced", 3),
    "MNIST 100, pool skewed 20:1": ("mnist", 100, "balanced", 3),
    "Fashion-MNIST 1,000": ("fashion", 1000, "balanced", 3),
    "Fashion-MNIST 100": ("fashion", 100, "balanced", 5),
}
TABLES = {
    "spambase 50": ("spambase", 50, "proportional", 5),
    "digits 50": ("digits", 50, "proportional", 5),
    "satellite 60": ("satellite", 60, "proportional", 5),
    "letter 260": ("letter", 260, "proportional", 5),
    "shuttle 100": ("shuttle", 100, "proportional", 5),
    "CIFAR-10 40": ("cifar10", 40, "balanced", 3),
}
RANDOM_LABELS = {
    f"{name}, random labels": (data, n_labels, "random", n_seeds)
    for name, (data, n_labels, _, n_seeds) in TABLES.items()
}
TASKS = IMAGES | TABLES | RANDOM_LABELS

FOREST = RandomForestClassifier()
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())
METHODS = {
    "OFAL": {},
    "labels only": {"use_pool": False},
    "no walk": {"walk": False},
    "no perturbation": {"perturbation": None},
    "no opinions": {"opinions": None},
    "no smoothing": {"label_smoothing": 0.0},
    "labels' shares": {"class_shares": "labels"},
    "OFAL around a forest": {"estimator": FOREST},
    "forest": {"estimator": FOREST, "use_pool": False, "opinions": None},
    "OFAL around logistic regression": {"estimator": LOGISTIC},
    "logistic regression": {"estimator": LOGISTIC, "use_pool": False, "opinions": None},
}
PARTS = {
    "images": [(IMAGES, ["OFAL", "labels only", "peers"])],
    "tables": [
        (TABLES, ["OFAL", "labels only", "peers"]),
        (RANDOM_LABELS, ["OFAL", "labels only"]),
    ],
    # MNIST without perturbation is a task of its own, and its labels have the pool's shares.
    "ablation": [
        (["MNIST 100"], ["OFAL", "labels only", "no walk", "no opinions", "no smoothing"]),
        (["letter 260"], list(METHODS)[:7]),
    ],
    "estimators": [(TABLES, list(METHODS)[7:])],
}
SMALL = {"n_rounds": 1, "initial_steps": 5, "round_steps": 2}
# Neighbour search and self-training are slow on more, and gain nothing measurable from it.
PEER_POOL_ROWS = 20_000


def measure(args, task, method, seed):
    data, n_labels, how, _ = TASKS[task]
    rng = np.random.default_rng(seed)
    X, y, X_test, y_test = load(data, args.data, seed)
    if "skewed" in task:
        X, y = skew(X, y, 20, rng)
    partial = draw_labels(y, n_labels, how, rng)
    if method == "peers":
        peers = image_peers if data in IMAGE_SETS else table_peers
        return {"peers": peers(X, partial, X_test, y_test, seed)}
    model = OFALClassifier(random_state=seed, **METHODS[method])
    if "perturbation off" in task:
        model.set_params(perturbation=None)
    if args.small:
        model.set_params(augmenter=OFALAugmenter(VAE(n_steps=2), max_tries=1), **SMALL)
    return {"accuracy": model.fit(X, partial).score(X_test, y_test)}


def image_peers(X, y, X_test, y_test, seed):
    pca = PCA(50, random_state=seed).fit(X.reshape(len(X), -1).astype(np.float32))
    X, X_test = (pca.transform(x.reshape(len(x), -1).astype(np.float32)) for x in (X, X_test))
    return {
        "label spreading": label_spreading().fit(X, y).score(X_test, y_test),
        "SVC": SVC(C=10).fit(X[y >= 0], y[y >= 0]).score(X_test, y_test),
    }


def table_peers(X, y, X_test, y_test, seed):
    """Seven peers, each on raw, standardised and log1p columns. The best is picked afterwards."""
    logistic, forest = LogisticRegression(max_iter=300), RandomForestClassifier(random_state=seed)
    supervised = {
        "logistic regression": logistic,
        "SVC": SVC(C=10),
        "random forest": forest,
        "extra trees": ExtraTreesClassifier(random_state=seed),
    }
    with_pool = {
        "self-trained logistic regression": SelfTrainingClassifier(logistic, max_iter=5),
        "self-trained forest": SelfTrainingClassifier(forest, max_iter=5),
        "label spreading": label_spreading(),
    }
    rows = np.r_[np.flatnonzero(y >= 0), np.flatnonzero(y < 0)[:PEER_POOL_ROWS]]
    X, y = X[rows], y[rows]
    scaler, log_scaler = StandardScaler().fit(X), StandardScaler().fit(signed_log(X))
    scalings = {
        "raw": np.asarray,
        "standardised": scaler.transform,
        "log1p": lambda rows: log_scaler.transform(signed_log(rows)),
    }
    scores = {}
    for scaling, scale in scalings.items():
        for name, peer in (supervised | with_pool).items():
            if "forest" in name and scaling != "raw":
                continue  # its splits do not change with a column's scale
            used = y >= 0 if name in supervised else slice(None)
            fitted = clone(peer).fit(scale(X)[used], y[used])
            scores[f"{name}, {scaling}"] = fitted.score(scale(X_test), y_test)
    return scores


def label_spreading():
    return LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.9, max_iter=100)


def signed_log(X):
    return np.sign(X) * np.log1p(np.abs(X))


def summarise(results):
    rows = {}
    for (task, method), runs in results.groupby(["task", "method"], sort=False):
        row = rows.setdefault(task, {})
        if method == "peers":
            scores = pd.DataFrame(runs["peers"].tolist())
            best = scores.mean().idxmax()
            row["best peer"] = f"{mean_and_spread(scores[best])} ({best})"
        else:
            row[method] = mean_and_spread(runs["accuracy"])
            if method == "OFAL":
                row["worst run"] = f"{100 * runs['accuracy'].min():.2f}"
    return pd.DataFrame(rows).T.fillna("").to_string()


def main(argv=None):
    options = parser(__doc__, "accuracy")
    options.add_argument("--part", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--first-seed", type=int, default=0, help="from 100, no test set is used")
    options.add_argument("--methods", nargs="+", choices=[*METHODS, "peers"], help="only these")
    options.add_argument("--tasks", nargs="+", choices=TASKS, help="only these")
    args = options.parse_args(argv)
    for part in args.part:
        jobs = [
            {"task": task, "method": method, "seed": args.first_seed + seed}
            for tasks, methods in PARTS[part]
            for task in tasks
            for method in methods
            for seed in range(TASKS[task][3])
            if method in (args.methods or [method]) and task in (args.tasks or [task])
            if not args.small or (task == "digits 50" and seed == 0)
        ]
        if jobs:
            print(f"\n{part}\n{summarise(run_jobs(measure, jobs, args))}")


if __name__ == "__main__":
    main()
