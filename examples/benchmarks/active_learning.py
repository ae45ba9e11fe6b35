"""MNIST from no labels: OFALActiveLearner beside three other libraries' query strategies.

    python examples/benchmarks/active_learning.py --data DIR

The peers choose rows for the same network, perturbation and steps, trained on the labels alone.
All start from the same 20 rows, then ask 5 at a time up to 100 labels, and 10 at a time from there.
"""

import numpy as np
from baal.active.heuristics import BALD
from data_sets import load
from harness import parser, run_jobs
from modAL.uncertainty import margin_sampling
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import Badge

from ofal_sklearn import LearningCurve, OFALActiveLearner, plot

SCORED_ROWS = 10_000
LEVELS = (0.95, 0.98)


class Embedding(SkactivemlClassifier):
    """Shows a trained network to scikit-activeml, which passes images as flat rows."""

    def __init__(self, network=None, shape=None):
        super().__init__(classes=None, missing_label=np.nan)
        self.network, self.shape = network, shape

    def fit(self, X, y, sample_weight=None):
        raise NotImplementedError("the learner trains the network")

    def predict_proba(self, X):
        images = X.reshape(-1, *self.shape)
        return self.network.predict_proba(images), self.network.hidden_features(images)


def badge(learner, X, n_instances):
    sample = np.random.permutation(len(X))[:SCORED_ROWS]  # noqa: NPY002 - seeded by the learner
    picks = Badge(random_state=learner.query_seed).query(
        X[sample].reshape(len(sample), -1),
        np.full(len(sample), np.nan),
        Embedding(learner.estimator, X.shape[1:]),
        fit_clf=False,
        batch_size=n_instances,
    )
    return sample[picks]


def bald(learner, X, n_instances):
    sample = np.random.permutation(len(X))[:SCORED_ROWS]  # noqa: NPY002 - seeded by the learner
    draws = learner.estimator.sample_proba(X[sample])
    return sample[BALD()(draws.transpose(1, 2, 0))[:n_instances]]


NETWORK_ALONE = {"use_pool": False, "opinions": None}
METHODS = {
    "OFALActiveLearner": {},
    "modAL margin": {"query_strategy": margin_sampling, **NETWORK_ALONE},
    "scikit-activeml BADGE": {"query_strategy": badge, **NETWORK_ALONE},
    "baal BALD": {"query_strategy": bald, **NETWORK_ALONE},
}


def measure(args, method, seed):
    X, y, X_test, y_test = load("digits" if args.small else "mnist", args.data, seed)
    small = {"initial_steps": 5, "round_steps": 2, "walk": False} if args.small else {}
    learner = OFALActiveLearner(X_pool=X, random_state=seed, **METHODS[method], **small)
    batches = [20] + [5] * 16 + ([] if learner.use_pool else [10] * 20)
    n_labels, scores = [], []
    for size in batches[: 2 if args.small else None]:
        indices, _ = learner.query(n_instances=size)
        learner.label(indices, y[indices])
        n_labels.append(len(learner.y_training))
        scores.append(learner.score(X_test, y_test))
    return {"scores": scores, "n_labels": n_labels}


def labels_to_stay_above(level, n_labels, scores):
    stays = np.minimum.accumulate(scores[::-1])[::-1] >= level
    return n_labels[stays.argmax()] if stays.any() else f"more than {n_labels[-1]}"


def main(argv=None):
    options = parser(__doc__, "active_learning")
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    args = options.parse_args(argv)
    jobs = [{"method": method, "seed": seed} for method in args.methods for seed in args.seeds]
    curves = {}
    for method, runs in run_jobs(measure, jobs, args).groupby("method", sort=False):
        curves[method] = list(map(LearningCurve, runs["n_labels"], runs["scores"]))
        n_labels, scores = runs["n_labels"].iloc[0], np.array(runs["scores"].tolist())
        needed = {level: labels_to_stay_above(level, n_labels, scores.mean(0)) for level in LEVELS}
        print(f"{method}: labels needed {needed}")
        for at in np.flatnonzero(np.isin(n_labels, [100, 200, 300])):
            print(f"  {n_labels[at]} labels: {scores[:, at].mean():.2%}, runs {scores[:, at]}")
    ax = plot.learning_curves(curves)
    ax.set(ylim=(88, 100), title="MNIST from no labels: mean and range of the seeds")
    ax.grid(alpha=0.3)
    ax.figure.savefig(args.out.with_suffix(".png"), dpi=90, bbox_inches="tight")


if __name__ == "__main__":
    main()
