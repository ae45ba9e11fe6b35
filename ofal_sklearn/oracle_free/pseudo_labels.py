"""Provisional."""

import numpy as np
import torch
from torch.nn import functional

from ofal_sklearn.data.rows import join
from ofal_sklearn.oracle_free.graph import spread
from ofal_sklearn.oracle_free.seeds import Guesses


def guess_labels(student, labelled, rows, kept, class_shares, rng):
    both = join([labelled.rows, rows])
    n = len(labelled)
    encoded = student.encoding.encode(both)
    proba, hidden = student.look(both, encoded)
    features = functional.normalize(hidden) if hidden is not None else encoded.flatten(1)
    evidence = proba * n / len(proba)
    evidence[:n] += functional.one_hot(
        torch.from_numpy(np.searchsorted(student.classes, labelled.labels)), len(student.classes)
    )
    belief = functional.normalize(spread(features, evidence, 0.99, 40)[n:], p=1)
    g = Guesses.from_proba(np.arange(len(belief)), belief.numpy())
    return g.most_confident(np.ceil(kept * np.bincount(g.codes, minlength=len(student.classes))))
