"""What holds for every estimator: scikit-learn's checks, and our own."""

import copy
import pickle
import random
from inspect import signature

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from ofal_sklearn import (
    VAE,
    ActiveLearner,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALAugmenter,
    OFALClassifier,
)
from ofal_sklearn.data import limits
from ofal_sklearn.models import draws


def network():
    return MCDropoutClassifier(n_passes=3, n_steps=25, learning_rate=0.01, random_state=0)


def augmenter(**changes):
    settings = {"n_per_class": 2, "max_steps": 2, "max_tries": 1, "keep_unfinished": True}
    return OFALAugmenter(VAE(2, n_steps=3), random_state=0, n_clusters=2, **settings | changes)


ROUNDS = {"n_rounds": 1, "initial_steps": 20, "round_steps": 5, "random_state": 0}
ESTIMATORS = [
    network(),
    VAE(2, n_steps=3, random_state=0),
    augmenter(estimator=network()),
    OFALClassifier(network(), augmenter(), **ROUNDS),
]
ADDS_ROWS = "transform returns new labelled rows, not one row for each row of X"
DRAWS_ROWS = "as in a forest, repeating a row changes the random draws, and weighting it does not"
EXPECTED_FAILURES = {
    OFALAugmenter: dict.fromkeys(
        [
            "check_estimators_pickle",
            "check_fit_idempotent",
            "check_methods_sample_order_invariance",
            "check_methods_subset_invariance",
            "check_pipeline_consistency",
            "check_transformer_data_not_an_array",
            "check_transformer_general",
        ],
        ADDS_ROWS,
    ),
    OFALClassifier: {
        "check_classifiers_classes": "it uses -1 as a class, our unlabelled marker",
        "check_sample_weight_equivalence_on_dense_data": DRAWS_ROWS,
        "check_sample_weight_equivalence_on_sparse_data": DRAWS_ROWS,
    },
}


# scikit-learn 1.6 has no xfail_strict.
STRICT = (
    {"xfail_strict": True}
    if "xfail_strict" in signature(parametrize_with_checks).parameters
    else {}
)


@parametrize_with_checks(
    ESTIMATORS,
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
    **STRICT,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def learner_answer(learner, X):
    return np.r_[learner.predict_proba(X).ravel(), learner.query(X, n_instances=3)[0]]


def augmenter_answer(fitted, X):
    new = fitted.transform(X)
    rows = new.X.toarray() if sp.issparse(new.X) else np.asarray(new.X, dtype=float)
    return np.c_[rows, new.y]


# How to make each one, how many of the rows it is given labels for, and what it answers.
SUBJECTS = {
    "network": (network, 90, lambda model, X: model.sample_proba(X)),
    "vae": (lambda: clone(ESTIMATORS[1]), 90, lambda model, X: model.transform(X)),
    "augmenter": (lambda: clone(ESTIMATORS[2]), 15, augmenter_answer),
    "classifier": (lambda: clone(ESTIMATORS[3]), 15, lambda model, X: model.predict_proba(X)),
    "learner": (lambda: ActiveLearner(network(), random_state=0), 90, learner_answer),
    "ofal learner": (
        lambda: OFALActiveLearner(network(), augmenter=augmenter(), **ROUNDS),
        90,
        learner_answer,
    ),
}


@pytest.fixture(params=SUBJECTS)
def subject(request, blobs, hide):
    make, n_labels, answer = SUBJECTS[request.param]
    X = (10 * blobs[0][:90] + 40).round().clip(0)
    X.flags.writeable = False
    return make, X, hide(blobs[1][:90], n_labels), answer


def global_state():
    return joblib.hash([random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()])  # noqa: NPY002


def test_one_seed_gives_one_result_and_global_state_is_left_alone(subject):
    make, X, y, answer = subject
    before = global_state()
    fitted = make().fit(X, y)
    first = answer(fitted, X)
    assert global_state() == before
    torch.rand(3)
    np.testing.assert_array_equal(answer(make().fit(X, y), X), first)
    np.testing.assert_array_equal(answer(pickle.loads(pickle.dumps(fitted)), X), first)


def test_every_dtype_and_container_gives_the_same_answer(subject, tmp_path):
    make, X, y, answer = subject
    np.save(tmp_path / "X.npy", X)
    expected = answer(make().fit(X, y), X)
    for same in (
        X.astype(np.uint8),
        X.astype(np.float16),
        np.asfortranarray(X),
        X.tolist(),
        torch.tensor(X, requires_grad=True),
        pd.DataFrame(X, columns=list("abcd"), index=np.arange(90)[::-1] // 2),
        sp.coo_matrix(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
    ):
        found = answer(
            make().fit(same, pd.Series(y)), same.detach() if torch.is_tensor(same) else same
        )
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=str(type(same)))


def test_chunk_size_changes_nothing(subject, monkeypatch):
    make, X, y, answer = subject
    expected = answer(make().fit(X, y), X)
    monkeypatch.setattr(limits, "CHUNK_VALUES", 100)
    monkeypatch.setattr(draws, "CPU_BATCH_VALUES", 4_000)
    np.testing.assert_allclose(answer(make().fit(X, y), X), expected, atol=1e-4)


def test_a_failed_call_leaves_the_object_as_it_was(subject):
    make, X, y, answer = subject
    fitted = make().fit(X, y)
    expected = answer(fitted, X)
    with pytest.raises(ValueError, match="infinity in row 0"):
        fitted.fit(np.full((90, 2), np.inf), y)
    if not isinstance(fitted, VAE):
        with pytest.raises(ValueError, match="continuous"):
            fitted.fit(X[:, :2], y + 0.5)
    with pytest.raises(ValueError, match="features|shape"):
        answer(fitted, X[:, :2])
    np.testing.assert_array_equal(answer(fitted, X), expected)


def test_the_callers_fitted_models_are_untouched(blobs, hide):
    X, y = blobs
    classifier, vae = network().fit(X[:30], y[:30]), VAE(2, n_steps=30, random_state=0).fit(X)
    weights = [copy.deepcopy(model.net_.module_.state_dict()) for model in (classifier, vae)]
    walker = augmenter(estimator=classifier).set_params(vae=vae)
    walker.fit_transform(X)
    OFALClassifier(classifier, walker, **ROUNDS).fit(X, hide(y, 30))
    OFALActiveLearner(classifier, augmenter=walker, X_pool=X, **ROUNDS).label([0, 1], [0, 5])
    for model, before in zip((classifier, vae), weights, strict=True):
        torch.testing.assert_close(model.net_.module_.state_dict(), before, rtol=0, atol=0)
        assert all(weight.grad is None for weight in model.net_.module_.parameters())
    assert classifier.classes_.tolist() == [0, 1, 2]
