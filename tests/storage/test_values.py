"""Whatever data a model holds comes back equal, and of the same type."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from dateutil import tz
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
    | st.times()
    | st.timedeltas()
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
        ("é", "str"),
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


ZONES = [
    *("dateutil/Europe/Berlin", "dateutil/UTC", "Europe/Paris", "UTC", "+05:30"),
    *(tz.tzutc(), tz.tzoffset("east", 3600), tz.tzlocal()),
]


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_times_in_any_zone(reloaded, zone):
    # The hour that Europe has twice is among them.
    times = pd.date_range("2020-10-24 23:30", periods=4, freq="h", tz="UTC").tz_convert(zone)
    columns = {
        "times": times.insert(1, pd.NaT)[:4],
        "stamps": times.astype(object),
        "datetimes": pd.array(times.to_pydatetime(), object),
        "categories": pd.Categorical(times),
        "spans": pd.arrays.IntervalArray.from_arrays(times, times),
    }
    frame = pd.DataFrame(
        {name: pd.Series(cells, times, cells.dtype) for name, cells in columns.items()}
    )
    again = reloaded(frame)
    assert again.map(str).to_numpy().tolist() == frame.map(str).to_numpy().tolist()
    assert again.index.equals(frame.index)
    assert pd.concat([again, frame])["times"].dtype.kind == "M"


@pytest.mark.parametrize(
    "cells",
    [
        pd.arrays.SparseArray([1.0, 2.0, 1.0], fill_value=1.0),
        pd.arrays.SparseArray([True, False]),
        pd.period_range("2020-01", periods=2, freq="Q-MAR").array,
        pd.array(pd.to_timedelta([1, None], "ns")),
        pd.array(np.array(["1200-01-01", "NaT"], "M8[s]")),
        pd.cut([1, 5, 9], 2),
        pd.array(["a", None], pd.StringDtype("python")),
        pd.array([True, None]),
        pd.Categorical([(1, 2), (3, 4)]),
        np.array([pd.Timedelta(1), datetime.timedelta(days=999_999)], object),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_rarer_columns(reloaded, cells):
    frame = pd.DataFrame({"cells": pd.Series(cells, dtype=cells.dtype), "number": 1})
    pd.testing.assert_frame_equal(reloaded(frame), frame)


def test_other_libraries_frames_stay_theirs(reloaded):
    frame = pl.DataFrame({"day": [datetime.date(2020, 1, 1), None], "text": ["a", None]})
    for rows in (frame, frame["text"], frame.to_arrow(), frame.to_arrow()["text"]):
        assert type(again := reloaded(rows)) is type(rows)
        assert again.equals(rows)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.bool])
def test_tensors(reloaded, dtype):
    tensor = torch.linspace(0, 1, 6).to(dtype).view(2, 3).T
    torch.testing.assert_close(reloaded(tensor), tensor, rtol=0, atol=0)


class Seasonal(datetime.tzinfo):
    def utcoffset(self, moment):
        return moment and datetime.timedelta(hours=moment.month // 6)


@pytest.mark.parametrize(
    "value",
    [
        datetime.datetime(2020, 1, 1, tzinfo=Seasonal()),
        torch.eye(2).to_sparse(),
        pl.LazyFrame({"a": [1]}),
        np.zeros(1, [(f"field{number}", int) for number in range(900)]),
    ],
    ids=["zone", "sparse tensor", "lazy frame", "many fields"],
)
def test_what_could_not_be_loaded_is_not_saved(value, tmp_path):
    with pytest.raises(ValueError, match="notes holds a .* cannot be saved"):
        save({"notes": value}, tmp_path / "value.ofal")
    assert not list(tmp_path.iterdir())
