"""Which columns are features, ids or free text, and which rows are data."""

import numpy as np
import pandas as pd
import pytest

from ofal_sklearn.files.errors import DataFileError

N = 40
LABELS = ["cat", "dog"] * 4 + [None] * (N - 8)
WORDS = np.random.default_rng(0).choice(["card", "Lost", "my", "new", "pin", "why", "fee"], (N, 7))


@pytest.fixture
def read_columns(read_text):
    def read(columns, **options):
        table = pd.DataFrame({**columns, "x": np.arange(N) % 7 / 2, "label": LABELS})
        return read_text(table.to_csv(index=False), **options)

    return read


@pytest.mark.parametrize(
    "code",
    [
        [0, 1] * 4 + [None] * 32,
        [0, 1] * 4 + ["NA"] * 32,
        [0, 1] * 4 + [0] * 32,
        [0, 1] * 4 + [1] + [None] * 31,
        [0, 1] * 7 + [None] * 26,
        ["Ann"] * 8 + [None] * 32,
        ["yes"] * 8 + ["no"] * 32,
        ["2024-01-05"] * 3 + [None] * 37,
    ],
)
def test_a_column_filled_only_beside_labels_is_named_and_left_out(read_columns, code):
    data = read_columns({"code": code})
    assert list(data.X) == ["x"]
    assert data.warnings[0].startswith("Left out 'code'")
    assert list(read_columns({"code": code}, feature="code").X) == ["code", "x"]


def test_rows_with_only_an_id_make_no_column_a_copy_of_the_label(read_text):
    data = read_text("id,x,label\na,1,cat\nb,2,dog\nc,,\nd,,\ne,,\n")
    assert (list(data.X), data.warnings) == (["x"], [])


def test_a_column_with_gaps_everywhere_stays(read_columns):
    assert list(read_columns({"rare": [1, None, None, None] * 10}).X) == ["rare", "x"]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("sample_id", [*map(str, range(N - 1)), "38"]),
        ("PassengerId", [*map(str, range(N - 2)), "", ""]),
        ("code", [f"A-{i}" for i in range(N - 1)] + ["A-0"]),
    ],
)
def test_an_id_that_repeats_stays_an_id(read_columns, name, ids):
    data = read_columns({name: ids})
    assert (data.ids, list(data.X)) == (ids, ["x"])
    assert data.warnings == ["The ids are not unique: 1 repeat."]


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("message", [" ".join(words) for words in WORDS]),
        ("key", [" ".join(words) for words in WORDS]),
        ("item", [f"{words[0]} model{i}" for i, words in enumerate(WORDS)]),
        ("内容", [f"我的卡丢了怎么办{i}" for i in range(N)]),
        ("body", [" ".join(words) for words in WORDS[:-2]] + ["", "12"]),
    ],
)
def test_free_text_is_a_feature_as_written(read_columns, name, texts):
    data = read_columns({name: texts, "channel": ["Very much by mail", "app"] * 20})
    assert data.schema.columns == {name: "free text", "channel": "text", "x": "number"}
    assert (list(data.X[name]), data.schema.id_column) == (texts, None)


def test_single_words_are_free_text_when_there_is_nothing_else(read_text):
    data = read_text("surname\n" + "".join(f"Mc{i}x\n" for i in range(N)))
    assert (data.schema.free_text, data.schema.label_column) == (["surname"], None)


@pytest.mark.parametrize(
    "last", ["#fail my card is gone,", "\nwhere is my card,", "*sigh* not again", "Note: me too"]
)
def test_a_last_message_is_no_footnote(read_text, last):
    data = read_text(f"text,label\nmy card is lost,a\nwhat is the fee,b\n{last}\n")
    assert data.X["text"].iloc[-1] == last.strip("\n,")


def test_double_spaced_words_are_no_footnotes(read_text):
    assert len(read_text("tag,label\r\r\n#a,x\r\r\n" + "#b,\r\r\n" * 9)) == 10


@pytest.mark.parametrize("label", ["", "ham\t"])
def test_messages_without_a_header_are_refused(read_text, label):
    with pytest.raises(DataFileError, match="row 1 holds a sentence where the column names"):
        read_text(f"{label}I have lost my card again\n" + f"{label}what is the fee\n" * 2)


@pytest.mark.parametrize("plain", ["my card is lost\n" * 3, ""])
def test_a_comma_in_a_list_of_messages_makes_no_header(read_text, plain):
    with pytest.raises(DataFileError, match="has more cells than the rows above it. Quote"):
        read_text(f"text\n{plain}hello there, what is the fee\nsorry, it is late\n")


def test_a_question_can_name_a_column(read_text):
    assert read_text("Customer feedback text\nfine\nbad\n").ids == ["1", "2"]
    question = "What do you think of us"
    assert list(read_text(f"{question},class\nfine,a\nbad,b\n").X) == [question]
    assert list(read_text(f"{question}\nfine\nbad\n", text=question).X) == [question]


def test_ignored_columns_appear_nowhere_and_shown_ones_are_not_trained_on(read_columns):
    columns = {"ssn": [f"secret{i}" for i in range(N)], "id": ["secret"] * N, "town": ["Ulm"] * N}
    first = read_columns(columns, ignore=["ssn", "id"], show="town")
    for data in (first, read_columns(columns, like=first.schema)):
        assert (list(data.X), list(data.cells), data.ids[0]) == (["x"], ["town", "x"], "1")
        assert "secret" not in repr(data)


def test_a_blank_row_keeps_its_line_in_the_output(read_text):
    data = read_text("Title\na,b,label\n1,2,cat\n,,\n\n3,4,dog\n5,6,\n,,\n")
    assert (data.ids, list(data.X["a"])) == (["1", "3", "4"], [1, 3, 5])
    lines = data.with_blank_rows(pd.DataFrame({"id": data.ids, "label": list("xyz")}))
    assert lines.to_csv(index=False).split() == ["id,label", "1,x", "2,", "3,y", "4,z"]


@pytest.mark.parametrize(
    ("last", "n_rows"),
    [("average,4,", 5), ("mean,9,", 5), ("total,4,", 5), ("Total,16,", 4)],
)
def test_a_last_row_is_totals_only_if_it_adds_up(read_text, last, n_rows):
    assert (
        len(read_text(f"grade,n,label\ngood,5,a\npoor,3,b\ngood,6,\npoor,2,\n{last}\n")) == n_rows
    )


def test_a_true_average_is_left_out(read_text):
    assert len(read_text("grade,n\ngood,5\npoor,3\ngood,6\nSum,14\nAverage,4.67\n")) == 3


def test_a_unit_in_every_cell_is_refused(read_columns):
    with pytest.raises(DataFileError, match="column 'weight': '0.5 kg' has a unit"):
        read_columns({"weight": [f"{i}.5 kg" for i in range(N)]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,a\nr1,1\n,\nr1,3\n", ["r1,x", ",", "r1,y"]),
        ("a,b\n1,2\na,b\n3,4\n", ["1,x", "2,", "3,y"]),
        ("text\nmy card is lost\n\nwhat is the fee\n", ["1,x", "2,", "3,y"]),
    ],
)
def test_output_lines_match_the_input_s(read_text, text, expected):
    data = read_text(text)
    lines = data.with_blank_rows(pd.DataFrame({"id": data.ids, "label": list("xy")}))
    assert lines.to_csv(index=False, header=False).split() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"Hi" he said', "what is the fee"], ['"Hi" he said', "what is the fee"]),
        (['"Hi he said', "no", 'it is 5"'], ['"Hi he said', "no", 'it is 5"']),
        (['"say ""hi"" now"', "what is it"], ['say "hi" now', "what is it"]),
        (['"two\nlines here"', "what is it"], ["two\nlines here", "what is it"]),
    ],
)
def test_a_quote_in_tab_separated_text_swallows_no_rows(read_text, cells, expected):
    data = read_text("text\tlabel\n" + "".join(f"{cell}\ta\n" for cell in cells))
    assert list(data.cells["text"]) == expected
