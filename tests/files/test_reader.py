import pickle

import pytest

from ofal_sklearn.files.dataset import Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.xls", "a.parquet", "a.npz", "a.docx"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04" + bytes(range(256)))
    with pytest.raises(DataFileError, match=name):
        read_dataset(tmp_path / name)


def test_a_missing_file_is_named_also_after_pickling(tmp_path):
    with pytest.raises(DataFileError, match="absent.csv: there is no such file") as caught:
        read_dataset(tmp_path / "absent.csv")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_second_data_set_must_be_of_the_same_kind(read_text):
    with pytest.raises(DataFileError, match="this is a table. Choose a folder of images"):
        read_text("x\n1\n", like=Schema("images"))
