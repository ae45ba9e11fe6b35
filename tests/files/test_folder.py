import numpy as np
import pytest
from PIL import Image

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.files.reader import read_dataset


def save_images(root, names):
    for shade, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.linear_gradient("L").rotate(20 * shade).resize((40 + shade, 40)).save(root / name)


def test_subfolders_are_classes_and_the_rest_is_unlabelled(tmp_path):
    names = ["007/a.JPG", "Unlabeled/more/b.png", "cat/2024/c.bmp", "cat/d.png", "e.jpeg"]
    save_images(tmp_path, names)
    (tmp_path / "dog").mkdir()
    data = read_dataset(tmp_path)
    assert data.ids == names
    assert [tmp_path / name for name in names] == data.X
    assert list(data.y) == ["007", None, "cat", "cat", None]
    assert data.schema.classes == ["007", "cat", "dog"]


def test_unreadable_files_are_listed_and_system_files_are_not(tmp_path):
    save_images(tmp_path, ["cat/a.png", "cat/cut.jpg", ".thumbnails/a.png", "__MACOSX/a.png"])
    cut = tmp_path / "cat/cut.jpg"
    cut.write_bytes(cut.read_bytes()[:-60])
    for name in (".DS_Store", "cat/Thumbs.db", "cat/._a.png", "cat/empty.png", "notes.txt"):
        (tmp_path / name).touch()
    data = read_dataset(tmp_path)
    assert (data.ids, data.schema.classes) == (["cat/a.png"], ["cat"])
    assert list(data.skipped) == ["cat/cut.jpg", "cat/empty.png", "notes.txt"]
    assert data.notes[-1].startswith("Skipped 3 files")


def test_a_fingerprint_follows_a_moved_file(tmp_path):
    save_images(tmp_path, ["cat/a.png", "z.png"])
    before = read_dataset(tmp_path).fingerprints
    (tmp_path / "z.png").rename(tmp_path / "cat/0.png")
    assert read_dataset(tmp_path).fingerprints == before[::-1] != before


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    save_images(tmp_path, ["data/cat/a.png", "elsewhere/b.png"])
    (tmp_path / "data/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/cat/up").symlink_to(tmp_path / "data")
    assert read_dataset(tmp_path / "data").ids == ["cat/a.png", "dog/b.png"]


def test_train_and_test_are_not_taken_for_classes(tmp_path):
    save_images(tmp_path, ["train/cat/a.png", "test/cat/b.png"])
    with pytest.raises(DataFileError, match=r"splits of the data.*such as .*train"):
        read_dataset(tmp_path)


def test_a_folder_without_images_says_what_it_holds(tmp_path):
    (tmp_path / "data.csv").touch()
    with pytest.raises(DataFileError, match="no readable image or text, only 'data.csv'"):
        read_dataset(tmp_path)


def save_texts(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def test_a_folder_of_texts_is_a_table_of_free_text(tmp_path):
    texts = {"NA/b.txt": "Très bien".encode("utf-16"), "c.TXT": "42", "spam/a.txt": "Win\r\nNOW\n"}
    save_texts(tmp_path / "mail", texts | {"README.txt": "About", "spam/empty.txt": " "})
    data = read_dataset(tmp_path / "mail")
    assert (data.ids, list(data.y)) == (list(texts), ["NA", None, "spam"])
    assert (data.schema.kind, data.schema.free_text) == ("table", ["text"])
    assert list(data.X["text"]) == ["Très bien", "42", "Win NOW"]
    assert list(data.skipped) == ["README.txt", "spam/empty.txt"]
    (tmp_path / "new.csv").write_text("text\nWin NOW\n")
    assert (
        read_dataset(tmp_path / "new.csv", like=data.schema).fingerprints == data.fingerprints[2:]
    )


def test_short_texts_show_their_encoding_together(tmp_path):
    texts = ["è vero", "très bien, où est la crème", "São João"]
    save_texts(tmp_path, {f"{i}.txt": text.encode("cp1252") for i, text in enumerate(texts)})
    save_texts(tmp_path, {"3.txt": "è così".encode()})
    assert list(read_dataset(tmp_path).X["text"]) == [*texts, "è così"]


def test_captions_beside_pictures_do_not_make_a_folder_of_texts(tmp_path):
    save_images(tmp_path, ["cat/a.png", "cat/b.png"])
    save_texts(tmp_path, dict.fromkeys(["cat/a.txt", "cat/b.txt", "classes.txt"], "0 0.5 0.5"))
    assert read_dataset(tmp_path).ids == ["cat/a.png", "cat/b.png"]


def test_a_folder_has_one_value_range_which_later_folders_keep(tmp_path):
    for name, top in (("first/a.png", 300), ("first/b.png", 1023), ("later/c.png", 500)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.array([[0, top]], np.uint16)).save(tmp_path / name)
    schema = read_dataset(tmp_path / "first").schema
    assert schema.value_range == [0, 1023]
    assert read_dataset(tmp_path / "later", like=schema).schema.value_range == [0, 1023]


def test_further_pages_are_mentioned(tmp_path):
    page = Image.new("L", (8, 8))
    page.save(tmp_path / "scan.tif", save_all=True, append_images=[page])
    assert read_dataset(tmp_path).warnings == [
        "Only the first page or frame is read of 'scan.tif'."
    ]


def test_heic_photos_join_no_project_that_was_stored_without_them(tmp_path):
    save_images(tmp_path, ["a.png", "b.HEIC"])
    (tmp_path / "c.jpg").write_bytes((tmp_path / "b.HEIC").read_bytes())
    assert read_dataset(tmp_path).ids == ["a.png", "b.HEIC", "c.jpg"]
    assert read_dataset(tmp_path, legacy=True).ids == ["a.png"]


def test_the_classes_may_lie_in_a_folder_called_labeled(tmp_path):
    save_images(tmp_path, ["labeled/cat/a.png", "labeled/dog/b.png", "unlabeled/c.png"])
    data = read_dataset(tmp_path)
    assert (list(data.y), data.schema.classes) == (["cat", "dog", None], ["cat", "dog"])


def test_a_folder_around_the_classes_is_no_class(tmp_path):
    save_images(tmp_path, ["pets/cat/a.png", "pets/dog/b.png"])
    with pytest.raises(DataFileError, match="one class would be 'pets'.*Choose .*pets"):
        read_dataset(tmp_path)


def test_a_class_folder_that_may_mean_no_label_is_mentioned(tmp_path):
    save_images(tmp_path, ["cat/a.png", "unknown/b.png"])
    assert "'unknown' is read as a class" in read_dataset(tmp_path).warnings[0]
    assert list(read_dataset(tmp_path, unlabelled="unknown").y) == ["cat", None]


@pytest.mark.parametrize("mark", [-9999, -3.4e38, 65535])
def test_a_mark_for_no_data_does_not_stretch_the_value_range(tmp_path, mark):
    pixels = np.linspace(0, 1, 64, dtype=np.float32).reshape(8, 8)
    Image.fromarray(np.where(pixels > 0.9, np.float32(mark), pixels)).save(tmp_path / "a.tif")
    Image.fromarray(np.full_like(pixels, mark)).save(tmp_path / "b.tif")
    assert read_dataset(tmp_path).schema.value_range == [0, 1]
