import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ofal_sklearn import LabelledKFold, OFALClassifier


@pytest.fixture
def model(quick):
    return OFALClassifier(LogisticRegression(), **quick | {"n_rounds": 0})


WRAPPERS = [
    lambda model: CalibratedClassifierCV(model, cv=LabelledKFold(2)),
    lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False),
    lambda model: VotingClassifier([("ofal", model)]),
    lambda model: VotingClassifier([("ofal", make_pipeline(StandardScaler(), model))]),
    lambda model: StackingClassifier([("ofal", model)]),
    BaggingClassifier,
    OneVsRestClassifier,
    OneVsOneClassifier,
]


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_wrapper_that_takes_the_marker_for_a_class_is_refused(blobs, hide, model, wrap, n_jobs):
    with pytest.raises(ValueError, match="Classifier.* takes .* -1 .*FrozenEstimator"):
        wrap(model).set_params(n_jobs=n_jobs).fit(blobs[0], hide(blobs[1] % 2, 30))


def test_a_wrapper_that_was_refused_can_be_fitted_on_labelled_rows(blobs, hide, model):
    (X, y), wrapper = blobs, VotingClassifier([("ofal", model)])
    with pytest.raises(ValueError, match="VotingClassifier takes"):
        wrapper.fit(X, hide(y, 30))
    assert clone(wrapper).fit(X[:30], y[:30]).score(X, y) > 0.9
    assert wrapper.fit(X[:30], y[:30]).score(X, y) > 0.9


def test_the_remedies_work(blobs, hide, model):
    X, y = blobs[0], (blobs[1] == 0).astype(int)
    frozen = FrozenEstimator(model.fit(X, hide(y, 30)))
    assert CalibratedClassifierCV(frozen).fit(X[30:60], y[30:60]).score(X, y) > 0.9
    signed = CalibratedClassifierCV(model.set_params(unlabelled=None), cv=2)
    assert signed.fit(X[:60], 2 * y[:60] - 1).score(X, 2 * y - 1) > 0.9
