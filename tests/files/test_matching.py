import pytest

from ofal_sklearn.files.matching import match_rows, rows_of


@pytest.fixture
def match(read_text):
    """Rows are written as content, or as id:content."""

    def read(rows):
        header = "id,size" if ":" in rows else "size"
        return read_text("\n".join([header, *rows.replace(":", ",").split()]))

    return lambda old, new: match_rows(rows_of(read(old)), read(new)).tolist()


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("1 5 5 2", "9 1 5 5 2", [-1, 0, 1, 2, 3]),
        ("5 2 5 1", "1 2 5 5", [3, 1, 0, 2]),
        ("1 5 2 3 5 4", "1 2 3 5 4", [0, 2, 3, 4, 5]),
        ("1 2 3 5 4", "1 5 2 3 5 4", [0, -1, 1, 2, 3, 4]),
        ("1 2 3", "1 9 3", [0, -1, 2]),
    ],
)
def test_without_ids_content_decides_and_then_the_neighbours(match, old, new, found):
    assert match(old, new) == found


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("a:5 b:5 c:1", "b:5 c:1 a:5", [1, 2, 0]),
        ("a:1 b:2 c:3", "a:2 b:1 c:3", [0, 1, 2]),
        ("0:7 1:8 2:9", "0:8 1:7 2:9", [0, 1, 2]),
        ("2:5 1:5 3:9", "1:5 2:5 3:9", [1, 0, 2]),
        ("a:5 c:1", "b:5 c:1", [-1, 1]),
        ("1:5 2:7 3:5 4:7", "1:5 2:5 3:5 4:7 5:9", [0, 1, 2, 3, -1]),
        ("a:1 a:2 c:3", "a:2 c:3 a:1", [1, 2, 0]),
    ],
)
def test_an_id_decides_before_content(match, old, new, found):
    assert match(old, new) == found


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("1:7 2:5 3:5", "1:9 2:7 3:5 4:5", [-1, 0, 1, 2]),
        ("0:7 1:8 2:9", "0:7 1:4 2:9", [0, 1, 2]),
        ("2:7 0:8 1:9", "0:7 1:8 2:9", [0, 1, 2]),
        ("1:7 2:8 3:9", "1:7 2:9", [0, 2]),
        ("1:7 2:8 3:9 4:6", "1:5 2:4 3:7 4:9 5:6", [-1, -1, 0, 2, 3]),
        ("1:7 2:8 3:9 4:6", "1:7 2:5 3:4 4:9 5:6", [0, -1, -1, 2, 3]),
        ("a:7 b:8", "x:8 y:7", [1, 0]),
    ],
)
def test_ids_that_were_dealt_anew_do_not_decide(match, old, new, found):
    assert match(old, new) == found
