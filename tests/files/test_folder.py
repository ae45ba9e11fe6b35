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
    with pytest.raises(DataFileError, match="no readable image, only 'data.csv'"):
        read_dataset(tmp_path)
