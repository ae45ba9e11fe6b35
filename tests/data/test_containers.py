"""Frames of other libraries than pandas, and columns in another order."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

from ofal_sklearn import (
    ActiveLearner,
    Audit,
    MCDropoutClassifier,
    OFALActiveLearner,
    OFALClassifier,
)
from ofal_sklearn.data.rows import in_container_of, join, read_rows, take

TYPED = pl.DataFrame(
    {
        "count": pl.Series([1, None, 3], dtype=pl.Int16),
        "size": pl.Series([0.5, 1.5, None], dtype=pl.Float32),
        "zip": ["007", None, "042"],
        "colour": pl.Series(["red", "blue", None], dtype=pl.Categorical),
        "grade": pl.Series(["b", "a", "b"], dtype=pl.Enum(["b", "a"])),
        "paid": [True, None, False],
        "day": [datetime.date(2020, 1, 1), None, datetime.date(2021, 2, 3)],
        "price": [Decimal("1.10"), Decimal("2.25"), None],
    }
)
# Polars numbers its categories without a sign, which older pyarrow cannot give to pandas.
ARROW = TYPED.drop("grade").with_columns(pl.col("colour").cast(pl.String)).to_arrow()
ARROW = ARROW.set_column(3, "colour", pa.array(TYPED["colour"].to_list()).dictionary_encode())
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("frame", [TYPED, ARROW])
@pytest.mark.parametrize("positions", [[2, 0], [1]])
def test_typed_columns_keep_their_types_there_and_back(frame, positions):
    rows = read_rows(frame)
    assert [rows[name].dtype.kind for name in ("count", "size", "day", "price")] == list("ffMf")
    assert rows["zip"].iloc[0] == "007"
    assert rows["colour"].dtype == "category"
    back = in_container_of(frame, take(rows, np.array(positions)))
    assert type(back) is type(frame)
    assert back.schema == frame.schema
    assert pl.DataFrame(back).to_dicts() == pl.DataFrame(frame)[positions].to_dicts()


def test_a_fraction_is_not_cut_to_fit_a_column_of_whole_numbers():
    whole = pl.DataFrame({"a": [1]})
    rows = join([read_rows(whole), read_rows(pl.DataFrame({"a": [2.5]}))])
    assert in_container_of(whole, rows)["a"].to_list() == [1, 2.5]


@pytest.mark.parametrize("container", [pl.Series, lambda texts: pa.chunked_array([texts])])
def test_a_column_of_texts(container):
    texts = container(["a cat", None, "a dog"])
    assert in_container_of(texts, take(read_rows(texts), slice(1, 3))).equals(texts[1:])


def test_a_record_batch_is_read_as_a_table():
    (batch,) = ARROW.combine_chunks().to_batches()
    assert in_container_of(batch, read_rows(batch)).to_pylist() == batch.to_pylist()


def test_a_lazy_frame_is_refused():
    with pytest.raises(ValueError, match="collect"):
        read_rows(TYPED.lazy())


@pytest.fixture
def columns(blobs):
    """The same columns in two orders."""
    forward = dict(zip("abcd", blobs[0][:90].T.copy(), strict=True))
    return forward, dict(reversed(forward.items())), blobs[1][:90]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("kind", ["network", "classifier"])
def test_estimators_match_columns_by_name(columns, quick, hide, frame, kind):
    forward, backward, y = columns
    if kind == "network":
        model = MCDropoutClassifier(n_steps=10, random_state=0).fit(frame(forward), y)
    else:
        model = OFALClassifier(**quick | {"n_rounds": 0}).fit(frame(forward), hide(y, 15))
    assert model.feature_names_in_.tolist() == list("abcd")
    expected = model.predict_proba(pd.DataFrame(forward))
    np.testing.assert_allclose(model.predict_proba(frame(backward)), expected, atol=1e-6)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame(dict(zip("abce", forward.values(), strict=True))))


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("kind", ["plain", "ofal"])
def test_learners_match_columns_by_name_and_give_back_the_container(columns, quick, frame, kind):
    forward, backward, y = columns
    first = {"X_training": frame(forward)[:6], "y_training": y[:6]}
    if kind == "plain":
        learner = ActiveLearner(LogisticRegression(), **first)
    else:
        rounds = {"n_rounds": 0, "rounds_per_update": 0}
        learner = OFALActiveLearner(LogisticRegression(), **first, **quick | rounds)
    expected = learner.query(frame(forward), n_instances=3)[0]
    indices, rows = learner.query(frame(backward), n_instances=3)
    assert indices.tolist() == expected.tolist()
    assert type(rows) is type(frame(backward))
    learner.teach(rows, y[indices])
    assert list(read_rows(learner.X_training)["a"][6:]) == list(forward["a"][indices])
    assert learner.score(frame(backward), y) > 0.9


@pytest.mark.parametrize("frame", FRAMES[1:])
def test_a_kept_pool_and_generated_rows_stay_in_their_library(columns, quick, hide, frame):
    forward, backward, y = columns
    pool = frame(forward)
    learner = OFALActiveLearner(X_pool=pool, **quick | {"n_rounds": 0, "rounds_per_update": 0})
    learner.label(np.arange(9), y[:9], train=False).refresh()
    expected = learner.query(pool, n_instances=3)[0]
    assert learner.query(frame(backward), n_instances=3)[0].tolist() == expected.tolist()
    learner.add_rows(frame(backward))
    _, rows, margins = learner.query(n_instances=2, return_metrics=True)
    assert margins.shape == (2,)
    generated = quick["augmenter"].set_params(estimator=MCDropoutClassifier(n_steps=20))
    for new in (rows, learner.synthesize(2), generated.fit_transform(pool, hide(y, 15)).X):
        assert new.schema == pool.schema


def test_an_audit_matches_columns_by_name(columns):
    forward, backward, y = columns
    model = MCDropoutClassifier(n_steps=10, random_state=0).fit(pl.DataFrame(forward), y)
    labels = Audit(model, pl.DataFrame(backward)).labels
    assert labels.tolist() == model.predict(pl.DataFrame(forward)).tolist()
