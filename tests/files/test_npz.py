import numpy as np
import pytest

from ofal_sklearn.files import npz
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset

X = np.arange(3 * 8 * 8, dtype=np.uint8).reshape(3, 8, 8)


@pytest.fixture
def read_arrays(tmp_path):
    def read(arrays, **options):
        np.savez(tmp_path / "data.npz", **arrays)
        return read_dataset(tmp_path / "data.npz", **options)

    return read


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([0, -1, 2], ["0", None, "2"]),
        ([1.0, np.nan, 2.0], ["1", None, "2"]),
        ([[0], [-1], [2]], ["0", None, "2"]),
        (["cat", "-1", ""], ["cat", None, None]),
        ([b"007", b"NA", b""], ["007", "NA", None]),
        ([-1, 1, np.nan], ["-1", "1", None]),
    ],
)
def test_labels_become_text(read_arrays, y, expected):
    assert list(read_arrays({"X": X, "y": y}).y) == expected


def test_rows_keep_their_dtype_and_fingerprints_ignore_it(read_arrays):
    data = read_arrays({"pictures": X, "kind": list("abc"), "ids": [7, 8, 9]}, label="kind")
    np.testing.assert_array_equal(data.X, X, strict=True)
    assert (list(data.y), data.ids) == (["a", "b", "c"], ["7", "8", "9"])
    assert len(set(data.fingerprints)) == 3
    assert read_arrays({"X": X.astype("float32")}).fingerprints == data.fingerprints


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": X}, r"no array is called 'X' \(found: 'a', 'b'\)"),
        ({"X": X, "y": [1, 2]}, "each of the 3 rows"),
        ({"X": X, "y": np.array(["a", None, "b"])}, "not be loaded when allow_pickle=False"),
        ({"X": [1, 2, 3]}, r"shape \(3,\)"),
        ({"X": [[1, 2], [3, np.inf]]}, r"X\[1, 1\] is not finite"),
    ],
)
def test_mistakes_are_named(read_arrays, arrays, message):
    with pytest.raises(DataFileError, match=message):
        read_arrays(arrays)


def test_a_second_file_must_have_the_same_shape(read_arrays):
    schema = read_arrays({"X": X}).schema
    with pytest.raises(DataFileError, match=r"shape \(4, 8\). Bring them to \(8, 8\)"):
        read_arrays({"X": X[:, :4]}, like=schema)


def test_the_unpacked_size_is_limited(read_arrays, monkeypatch):
    monkeypatch.setattr(npz, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(DataFileError, match="over the limit of 100"):
        read_arrays({"X": X})


def test_minus_one_beside_nan_is_refused_until_an_option_settles_it(read_arrays):
    arrays = {"X": X, "y": [-1, 0, np.nan]}
    with pytest.raises(DataFileError, match="may be a class or mean no label.*--unlabelled"):
        read_arrays(arrays)
    for marker, expected in (("?", ["-1", "0", None]), (-1, [None, "0", None])):
        first = read_arrays(arrays, unlabelled=marker)
        assert list(first.y) == list(read_arrays(arrays, like=first.schema).y) == expected


def test_an_ignored_array_is_not_the_ids(read_arrays):
    arrays = {"X": X, "ids": ["secret"] * 3}
    first = read_arrays(arrays, ignore="ids")
    assert first.ids == read_arrays(arrays, like=first.schema).ids == ["1", "2", "3"]
