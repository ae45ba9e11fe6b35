"""Whatever data a model holds comes back equal, and of the same type."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from hypothesis.extra import pandas as frames

from ofal_sklearn import OFALActiveLearner, load, save

SEEDED = settings(derandomize=True, database=None, max_examples=25, deadline=None)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | st.dates()
    | st.datetimes().map(lambda moment: moment.replace(fold=0))
    | arrays.scalar_dtypes().flatmap(arrays.from_dtype)
)
NESTED = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=8,
)
FRAMES = frames.data_frames(
    [
        frames.column("number", dtype=float),
        frames.column(7, dtype="uint8"),
        frames.column("mixed", st.none() | st.text() | st.integers(), dtype=object),
        frames.column("nullable", dtype=pd.Int32Dtype()),
    ]
)


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("values") / "value.ofal"

    def save_and_load(value):
        save({"value": value}, path)
        return load(path)["value"]

    return save_and_load


@SEEDED
@given(NESTED)
def test_plain_values(reloaded, value):
    assert repr(reloaded(value)) == repr(value)


@SEEDED
@given(
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_arrays_and_their_views(reloaded, array):
    for again, original in zip(reloaded([array, array.T]), [array, array.T], strict=True):
        np.testing.assert_array_equal(again, original, strict=True)


@SEEDED
@given(FRAMES)
def test_frames(reloaded, frame):
    frame = frame.assign(kind=pd.Categorical(frame[7]), text=frame[7].astype("str"))
    for shaped in (frame, frame.set_index(["text", 7]), frame[["mixed"]], frame[[]]):
        pd.testing.assert_frame_equal(reloaded(shaped), shaped)


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [
        ("a", pd.ArrowDtype(pa.string())),
        ("a", pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        (Decimal("1.5"), pd.ArrowDtype(pa.decimal128(5, 1))),
        ("a", "string[pyarrow]"),
        (datetime.time(9, 30), object),
    ],
)
def test_columns_as_parquet_and_excel_give_them(reloaded, cell, dtype):
    frame = pd.DataFrame({"cells": pd.Series([cell, None, cell], dtype=dtype)})[1:]
    pd.testing.assert_frame_equal(reloaded(frame), frame)


@SEEDED
@given(
    st.sampled_from([st.text(), st.integers(-5, 5)]).flatmap(
        lambda labels: st.dictionaries(st.integers(0, 9), st.none() | labels, min_size=1)
    )
)
def test_answers(reloaded, answers):
    learner = OFALActiveLearner(X_pool=np.eye(10))
    again = reloaded(learner.label(list(answers), list(answers.values()), train=False))
    assert list(again.answers_.items()) == list(answers.items())
    assert again.query_seed == learner.query_seed
