"""A strategy or measure that is meant for another kind of learner says which."""

import pickle

import modAL.disagreement
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from ofal_sklearn import load, modal, save


@pytest.fixture
def learner(blobs):
    return modal.ActiveLearner(LogisticRegression(), X_training=blobs[0], y_training=blobs[1])


@pytest.fixture
def committee(blobs, learner):
    X, y = blobs
    other = modal.ActiveLearner(LogisticRegression(), X_training=X[:9, ::-1], y_training=y[:9])
    return modal.Committee([learner, other])


@pytest.mark.parametrize(
    ("kind", "names", "wanted"),
    [
        ("learner", "vote_entropy vote_entropy_sampling", "a Committee"),
        ("learner", "KL_max_disagreement max_disagreement_sampling", "a Committee"),
        ("learner", "optimizer_PI max_PI optimizer_EI max_EI", "a BayesianOptimizer"),
        ("learner", "max_std_sampling optimizer_UCB max_UCB", "CommitteeRegressor"),
        ("learner", "max_loss mean_max_loss max_score avg_score", "several labels a row"),
        ("committee", "max_std_sampling max_UCB", "CommitteeRegressor"),
        ("committee", "max_loss max_score SVM_binary_minimum mc_dropout_bald", "one learner"),
    ],
)
def test_called_directly_or_by_a_query(request, blobs, kind, names, wanted):
    asked = request.getfixturevalue(kind)
    for name in names.split():
        asked.query_strategy = getattr(modal, name)
        with pytest.raises(ValueError, match=f"needs .*{wanted}"):
            asked.query_strategy(asked, blobs[0])
        with pytest.raises(ValueError, match=f"needs .*{wanted}"):
            asked.query(blobs[0])


def test_a_committee_gets_what_modal_gives(blobs, committee):
    entropy = modal.vote_entropy(X=blobs[0], committee=committee)
    assert entropy.max() == pytest.approx(np.log(2))
    np.testing.assert_array_equal(entropy, modAL.disagreement.vote_entropy(committee, blobs[0]))


@pytest.mark.parametrize("module", [modal, modAL.disagreement])
def test_either_strategy_is_saved_by_name(blobs, committee, module, tmp_path):
    committee.query_strategy = module.max_disagreement_sampling
    save(committee, tmp_path / "committee.ofal")
    for again in (load(tmp_path / "committee.ofal"), pickle.loads(pickle.dumps(committee))):
        assert again.query_strategy is module.max_disagreement_sampling
    scores = committee.query(blobs[0], n_instances=5, return_metrics=True)[2]
    assert scores == pytest.approx(np.sort(modal.KL_max_disagreement(committee, blobs[0]))[:-6:-1])


def test_the_nearest_boundary_of_two_classes(blobs):
    X, y = blobs[0], blobs[1] == 0
    learner = modal.ActiveLearner(LogisticRegression(), modal.SVM_binary_minimum, X, y)
    assert learner.query(X)[0] == np.abs(learner.estimator.decision_function(X)).argmin()
