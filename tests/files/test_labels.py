"""Which cells of the label column are classes."""

import pytest

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.spelling import name_classes


def table(labels):
    return "x,label\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels))


@pytest.mark.parametrize("marker", ["NA", "N/A", "NaN", "nan", "<NA>", "#N/A", "NULL", "\\N"])
def test_a_program_s_missing_value_is_no_class(read_text, marker):
    data = read_text(table(["cat", "dog", marker, marker, marker]))
    assert list(data.y) == ["cat", "dog", None, None, None]
    assert f"Read {marker!r} as no label" in data.warnings[0]
    assert list(read_text(table(["cat", "cat", marker]), like=data.schema).y)[-1] is None


@pytest.mark.parametrize(
    "labels",
    [
        ["EU", "AS", "NA"],
        ["a", "None", "None"],
        ["0", "-1", "-1"],
        ["a", "unknown", "unknown"],
        *(["0", word, word] for word in ("-999", "--", "???", "missing", "(blank)", "#REF!")),
    ],
)
def test_a_doubtful_marker_is_refused_until_an_option_settles_it(read_text, labels):
    with pytest.raises(DataFileError, match="may be a class or mean no label.*--unlabelled"):
        read_text(table(labels))
    assert read_text(table(labels), unlabelled=labels[-1]).y[-1] is None
    kept = read_text(table(labels), unlabelled="?")
    assert list(kept.y) == list(read_text(table(labels), like=kept.schema).y) == labels


@pytest.mark.parametrize("labels", [["EU", "NA", "", ""], ["1", "-1", "-1"], ["a", "b", "None"]])
def test_such_a_name_can_be_a_class(read_text, labels):
    assert list(read_text(table(labels)).y) == [label or None for label in labels]


@pytest.mark.parametrize("classes", [["A", "a", "B", "b"], ["AA", "Aa", "aa"]])
def test_letters_that_differ_by_case_are_different_classes(read_text, classes):
    data = read_text(table(classes * 2))
    assert list(data.y) == classes * 2
    assert list(name_classes(classes[::-1], data.schema.classes)[0]) == classes[::-1]
    assert len(read_text(table(classes * 2), keep_case=False).schema.classes) < len(classes)


@pytest.mark.parametrize("labels", [["Y", "y", "N", "n"] * 2, ["A"] * 9 + ["a", "B"]])
def test_slips_of_case_are_merged(read_text, labels):
    data = read_text(table(labels))
    assert len(data.schema.classes) == 2
    assert "--keep-case" in " ".join(data.notes)


def test_an_option_keeps_the_case_of_classes_and_categories(read_text):
    first = read_text("gene,label\nAb,Polish\naB,polish\n", keep_case=True)
    later = read_text("gene,label\naB,POLISH\n", like=first.schema)
    assert (list(first.y), list(first.X["gene"])) == (["Polish", "polish"], ["Ab", "aB"])
    assert (list(later.y), list(later.X["gene"])) == (["POLISH"], ["aB"])


def test_na_in_most_filled_cells_is_refused_beside_empty_ones(read_text):
    with pytest.raises(DataFileError, match="'NA', in 3 rows, may be a class or mean no label"):
        read_text(table(["cat", "dog", "NA", "NA", "NA", "", ""]))


def test_a_second_marker_is_not_overlooked(read_text):
    data = read_text(table(["cat", "#N/A", "NULL", *["NA"] * 4]))
    assert list(data.y) == ["cat", None, "NULL", *[None] * 4]
    assert "'NULL' is read as a class" in data.warnings[-1]


def test_a_list_of_labels_in_a_cell_is_refused(read_text):
    with pytest.raises(DataFileError, match="is several labels"):
        read_text(table(["\"['a', 'b']\"", "['a']"]))


def test_an_invisible_character_makes_no_class(read_text):
    labels = ["cat\u200b", "\ufeffcat", "cat", "\u200b"]
    assert list(read_text(table(labels)).y) == ["cat", "cat", "cat", None]
    assert list(name_classes(labels[:1], ["cat", "cat\u200b"])[0]) == labels[:1]
