import pytest

from ofal_sklearn.files.reader import read_dataset


@pytest.fixture
def read_text(tmp_path):
    """Save text as a CSV file and read it as a data set."""

    def read(content, saved_as="utf-8", **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode(saved_as))
        return read_dataset(path, **options)

    return read
