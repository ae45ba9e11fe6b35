"""The models of the audit's benchmark. Only their probabilities are kept, as plain arrays.

A model is an OFALActiveLearner's blend of opinions, refitted by ``refresh()``. With ``network``,
those that are audited or estimated have their network too, and MNIST's always has.
"""

import numpy as np
from data_sets import draw_labels, first_labels, load, split

from ofal_sklearn import OFALActiveLearner

N_NOISY, N_FLIPPED = 200, 10
MAX_QUERIED_POOL, N_BATCHES, BATCH = 2_000, 5, 20
# With under ten labels a class, nothing can be said against any of them.
MOST_NOISY_CLASSES = 50


def fit_models(name, folder, seed, network):
    """The ``audited`` model, the ``estimated`` ones, and those of ``noisy`` labels."""
    (X, y), rng = pool_of(name, folder, seed), np.random.default_rng(seed)
    learner = OFALActiveLearner(X_pool=X, random_state=seed)
    if name == "mnist":
        teach(learner, draw_labels(y, 100, "balanced", rng), network=True)
        return {"audited": predictions(learner, y), "estimated": {}, "noisy": []}
    teach(learner, first_labels(name, y, rng, max(100, 4 * (y.max() + 1))), network)
    audited = predictions(learner, y)
    if network:  # which would remember its labels; the features of the pool know of none
        learner = OFALActiveLearner(X_pool=X, random_state=seed)
    return {
        "audited": audited,
        "estimated": before_and_after_queries(name, X, y, seed, network),
        "noisy": list(with_flipped_labels(learner, y, seed)),
    }


def pool_of(name, folder, seed):
    if name not in ("mnist", "cifar10"):
        return split(name, folder, seed)[:2]
    X, y = load(name, folder, seed)[:2]
    order = np.random.default_rng(seed).permutation(len(y))  # the photos come class by class
    return X[order], y[order]


def teach(learner, labels, network=False):
    """Put `labels`, with -1 for none, in place of the learner's. Its pool's features are kept."""
    rows = np.flatnonzero(labels >= 0)
    learner.label(rows, labels[rows], train=False)
    learner.forget(np.setdiff1d(learner.labelled_, rows))
    return learner.improve() if network else learner.refresh()


def held_out(learner):
    """The arguments of ``Diagnostics``, with no row of the pool."""
    return {
        "classes": learner.classes_,
        "proba": np.zeros((0, len(learner.classes_))),
        "labelled": learner.labelled_,
        "labels": learner.y_training,
        "held_out_proba": learner.held_out_proba_,
    }


def predictions(learner, y):
    """Those arguments with the unlabelled rows' probabilities, and these rows' true classes."""
    free = learner.unanswered_
    return held_out(learner) | {"proba": learner.predict_proba(learner.X_pool)[free]}, y[free]


def before_and_after_queries(name, X, y, seed, network):
    X, y = X[:MAX_QUERIED_POOL], y[:MAX_QUERIED_POOL]
    learner = OFALActiveLearner(X_pool=X, random_state=seed)
    teach(learner, first_labels(name, y, np.random.default_rng(seed)), network)
    first = predictions(learner, y)
    for _ in range(min(N_BATCHES, len(learner.unanswered_) // BATCH - 1)):
        rows = learner.query(n_instances=BATCH)[0]
        learner.label(rows, y[rows], train=False).refresh()
    queried = predictions(learner.update() if network else learner, y)
    return {"First labels": first, "After queries": queried}


def with_flipped_labels(learner, y, seed):
    """The held-out probabilities and the flipped rows: with some, and with none."""
    rng, n_classes = np.random.default_rng(seed), y.max() + 1
    clean = draw_labels(y, N_NOISY, "random", rng)
    for n in (N_FLIPPED, 0) if n_classes <= MOST_NOISY_CLASSES else ():
        labels, flipped = clean.copy(), rng.choice(np.flatnonzero(clean >= 0), n, replace=False)
        labels[flipped] = (y[flipped] + rng.integers(1, n_classes, n)) % n_classes
        yield held_out(teach(learner, labels)), flipped
