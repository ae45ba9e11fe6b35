import dataclasses
import datetime
import json

import numpy as np
import pandas as pd
import pytest

from ofal_sklearn.files import grid
from ofal_sklearn.files.dataset import Schema
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset

CLEAN = """\
id,size,weight,colour,day,label
a1,1.5,1200.5,grün,2024-03-01,Käse
a2,2.125,30,weiß,2024-03-15,
a3,,4500,grün,2024-04-20,Brötchen
"""
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
TYPED = pd.DataFrame(
    {
        "id": ["a1", "a2", "a3"],
        "size": [1.5, 2.125, None],
        "weight": [1200.5, 30, 4500],
        "colour": pd.Categorical(["grün", "weiß", "grün"]),
        "day": [datetime.date(2024, *day) for day in ((3, 1), (3, 15), (4, 20))],
        "label": ["Käse", None, "Brötchen"],
    }
)
VARIANTS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("4500", "4.500"),
    "thousands spaces": GERMAN.replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("4500", '"4,500"'),
    "currency": CLEAN.replace("1200.5", "$1200.50").replace(",30,", ",30 €,"),
    "other currencies": GERMAN.replace("1200", "R$ 1.200")
    .replace(";30", ";₹30")
    .replace("4500", "CHF 4500"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": "Shop survey, 2024\n\n" + CLEAN,
    "padded title": "Shop survey;;;;;\n;;;;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "About,Measures,,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\na2", "\n\n  \n,,,,,\na2") + "\n,,,,,\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("15,\n", "15\n"),
    "totals": CLEAN + "Total,3.625,5730.5,,,\n\nSource: the shop\n",
    "header twice": CLEAN.replace("a2", CLEAN.split()[0] + "\na2"),
    "split accents": CLEAN.replace("ä", "a\u0308").replace("ü", "u\u0308", 1),
    "category case": CLEAN.replace("grün", "Grün", 1),
    "no value": CLEAN.replace("a3,", "a3,#N/A"),
    "day first": CLEAN.replace("2024-03-01", "01/03/2024").replace("2024-03-15", "15/03/2024"),
    "month first": CLEAN.replace("2024-03-01", "3/1/2024").replace("2024-03-15", "3/15/24"),
    "dotted date": CLEAN.replace("2024-03-01", "01.03.2024"),
    "month name": CLEAN.replace("2024-03-01", "1 Mar 2024"),
    "day number": CLEAN.replace("2024-03-01", "45352"),
}


def assert_is_the_sample(data):
    expected = {
        "size": [1.5, 2.125, np.nan],
        "weight": [1200.5, 30, 4500],
        "colour": pd.Series(["grün", "weiss", "grün"], dtype=object),
        "day": [45352.0, 45366, 45402],
    }
    pd.testing.assert_frame_equal(data.X, pd.DataFrame(expected), check_exact=True)
    assert list(data.y) == ["Käse", None, "Brötchen"]
    assert data.ids == ["a1", "a2", "a3"]
    # Projects store these, so they must never change.
    assert data.fingerprints == ["7c2ca53400e3033c", "5714fcd9fa2636da", "841e8751e3205801"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them_read_alike(read_text, variant):
    assert_is_the_sample(read_text(VARIANTS[variant]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_read_alike(read_text, encoding):
    assert_is_the_sample(read_text(GERMAN, encoding))


def test_a_guessed_encoding_is_reported_and_can_be_overruled(read_text):
    text = "x,label\n1,кошка\n2,собака\n"
    guessed = read_text(text, "cp1251")
    assert list(guessed.y) == ["кошка", "собака"]
    assert any("1251" in note for note in guessed.notes)
    assert list(read_text(text, "koi8-r", encoding="koi8-r").y) == ["кошка", "собака"]


def test_a_workbook_reads_alike(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Cover")
        TYPED.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Shop survey"
        TYPED.head(2).to_excel(book, sheet_name="Part", index=False)
    assert_is_the_sample(read_dataset(tmp_path / "data.xlsx"))
    assert read_dataset(tmp_path / "data.xlsx", sheet="part").ids == ["a1", "a2"]
    with pytest.raises(DataFileError, match="no sheet 'x'.*'Cover', 'Data', 'Part'"):
        read_dataset(tmp_path / "data.xlsx", sheet="x")


def test_a_workbook_tells_typed_numbers_from_stored_ones(tmp_path):
    pd.DataFrame({"x": [1.234, "1.234", "2,5", 0.5]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert list(read_dataset(tmp_path / "a.xlsx").X["x"]) == [1.234, 1234, 2.5, 0.5]


def test_parquet_reads_alike(tmp_path):
    TYPED.assign(tags=[[1], [2], []]).set_index("id").to_parquet(tmp_path / "data.PARQUET")
    assert_is_the_sample(read_dataset(tmp_path / "data.PARQUET"))


def test_class_names_are_text_with_one_spelling(read_text):
    typed = ["Cat", "cat ", "cat", "1", "1.0", "NA", "007", "7", "?", "", "-1", "None"]
    data = read_text("x,label\n" + "".join(f"{i},{label}\n" for i, label in enumerate(typed)))
    assert list(data.y) == [*["cat"] * 3, "1", "1", "NA", "007", "7", None, None, "-1", "None"]
    assert "Read 'Cat' as the class 'cat'." in data.notes
    assert list(read_text("x,label\n1,-1.0\n2,a\n", unlabelled=-1).y) == [None, "a"]


def test_the_notes_say_what_was_read(read_text):
    data = read_text(CLEAN, ignore=["WEIGHT"])
    assert data.notes == [
        f"Read 3 rows from {data.path}, 2 with a label, in 2 classes: 'Brötchen', 'Käse'.",
        "Labels: the column 'label'.",
        "Ids: the column 'id', which is not a feature.",
        "Numbers: 'size'.",
        "Dates: 'day'.",
        "Categories: 'colour'.",
        "Not used: 'weight'.",
    ]


def test_a_table_needs_neither_labels_nor_ids(read_text):
    data = read_text("0,1,2\n5,6,7\n8,9,1\n")
    assert (list(data.X), list(data.y), data.ids) == (["0", "1", "2"], [None, None], ["1", "2"])


@pytest.mark.parametrize("name", ["", "ID", "PassengerId", "sample_id", "Unnamed: 0"])
def test_an_id_column_is_no_feature(read_text, name):
    data = read_text(f"{name},store_id,paid,kind\n007,1,2,a\n008,1,3,b\n", label="Kind")
    assert (data.ids, list(data.X), list(data.y)) == (
        ["007", "008"],
        ["store_id", "paid"],
        ["a", "b"],
    )


def test_text_that_never_repeats_names_the_rows(read_text):
    data = read_text("who,x,country\n" + "".join(f"person {i},{i},NA\n" for i in range(30)))
    assert data.ids[-1] == "person 29"
    assert data.schema.columns == {"x": "number", "country": "text"}
    assert set(data.X["country"]) == {"na"}


def test_a_few_words_do_not_turn_measurements_into_a_category(read_text):
    with pytest.raises(DataFileError, match="row 42, column 'x': '<5' is not a number"):
        read_text("x,y\n" + "".join(f"{i},1\n" for i in range(40)) + "<5,1\n" * 3)


def test_frequent_words_among_numbers_make_a_category(read_text):
    data = read_text("doors,x\n2,1\n3,1\n4.0,1\n5more,1\n5more,1\n")
    assert list(data.X["doors"]) == ["2", "3", "4", "5more", "5more"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x,y\n1.234,1\n30,1\n", {}, [1.234, 30]),
        ("x;y\n1.234;1,5\n30;1\n", {}, [1234, 30]),
        ("x;y\n1,234;1\n30;1\n", {"decimal": ","}, [1.234, 30]),
        ("x;y\n1,234;1\n30;1\n", {"decimal": "."}, [1234, 30]),
        ("x;y\n12,5%;1\n-1,5E-3;1\n", {}, [0.125, -0.0015]),
        ("x,y\n01/02/2024,1\n01/02/2024 12:00,1\n", {"day_first": True}, [45323, 45323.5]),
        ("x,y\n1/31/2024 6:00 PM,1\n2024-01-31T07:00+01:00,1\n", {}, [45322.75, 45322.25]),
        ("x,y\n-6:00,1\n-1 days +18:00:00,1\nP1DT12H0M0S,1\n", {}, [-0.25, -0.25, 1.5]),
        ("x,y\n1,1\n2,1\nmany,1\n", {"text": "x"}, ["1", "2", "many"]),
    ],
)
def test_doubtful_cells_follow_their_table_or_an_option(read_text, text, options, expected):
    assert list(read_text(text, **options).X["x"]) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "the file is empty"),
        ("x,label\n", {}, "no row of data"),
        ("id,label\n1,a\n", {}, "no column among 'id', 'label' can be a feature"),
        ("5.1,3.5,cat\n4.9,3.0,dog\n", {}, "row 1 holds numbers where the column names should be"),
        ("x,x,label\n1,2,a\n", {}, "the header repeats the column name 'x'"),
        ("x,label\n1,a\n2,b\n2,5,b\n", {}, "row 4 has a cell in column 3, which has no name"),
        ('x,label\n1,a\n2,"b\n3,c\n', {}, "row 3 has a misplaced or unclosed quote"),
        ("x,y\n1,1\n\n2,1\nabout 3,1\n", {}, "row 5, column 'x': 'about 3' is not a number"),
        ("x,y\n1,1\n2,-inf\n", {}, "row 3, column 'y': '-inf' is not a finite number"),
        ("x;y\n1.234;1\n", {}, "row 2, column 'x': '1.234' may have a decimal mark or a thousands"),
        ("x,y\n01/02/2024,1\n", {}, "row 2, column 'x': '01/02/2024' may start with the day"),
        ("x,y\n13/02/2024,1\n02/14/2024,1\n", {}, "row 3, column 'x': '02/14/2024' is not a date"),
        (CLEAN, {"label": "color"}, "no column 'color'. Did you mean 'colour'?"),
        (CLEAN, {"encoding": "ascii"}, "cannot be read as text"),
    ],
)
def test_a_mistake_gives_one_line_with_its_place(read_text, text, options, message):
    with pytest.raises(DataFileError) as caught:
        read_text(text, **options)
    assert "data.csv: " in str(caught.value)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_the_size_limit_is_enforced(read_text, monkeypatch):
    monkeypatch.setattr(grid, "MAX_COLUMNS", 5)
    with pytest.raises(DataFileError, match="6 columns are over the limit of 5"):
        read_text(CLEAN)


def test_a_second_table_is_read_against_the_first(read_text):
    first = read_text("x,code,kind\n1.5,a,Cat\n2,7,Dog\n3,b,\n", label="kind")
    schema = Schema(**json.loads(json.dumps(dataclasses.asdict(first.schema))))

    second = read_text("extra;CODE;X;kind\nz;7;2,0;DOG\n", like=schema)
    pd.testing.assert_frame_equal(second.X, first.X.iloc[[1]].reset_index(drop=True))
    assert second.fingerprints == first.fingerprints[1:2]
    assert list(second.y) == ["Dog"]
    assert list(read_text("x,code\n,a\n", like=schema).y) == [None]
    with pytest.raises(DataFileError, match="lacks 'code'"):
        read_text("x,other\n1,2\n", like=schema)
    with pytest.raises(DataFileError, match="row 2, column 'x': 'big' is not a number"):
        read_text("x,code\nbig,a\n", like=schema)


def test_fingerprints_follow_the_features_alone(read_text):
    before = read_text("x,n,label\n0.30000000000000004,1700000001,a\n-0.0,2,\n5,3,\n").fingerprints
    after = read_text("n,x,label\n2,0,b\n1700000001,0.3,\n3,5.001,\n1700000002,0.3,\n").fingerprints
    assert after[:2] == before[1::-1]
    assert not set(after[2:]) & set(before)
