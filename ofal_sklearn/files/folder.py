"""Read a folder of images: a subfolder for each class, the rest loose or under ``unlabeled``."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ofal_sklearn.data.images import UnreadableImageError, content_digest, open_image
from ofal_sklearn.files.dataset import Dataset, ReadOptions, Schema
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.fingerprints import FINGERPRINT_BYTES
from ofal_sklearn.files.spelling import classes_in, fold, name_classes

_IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff"),
    *(".webp", ".avif", ".jp2", ".pbm", ".pgm", ".ppm"),
}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_UNLABELLED_FOLDERS = {"unlabeled", "unlabelled"}
_SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_folder(root: Path, options: ReadOptions, like: Schema | None) -> Dataset:
    """Read a folder of images. `read_dataset` describes the arguments."""
    files, ids, fingerprints = [], [], []
    skipped: dict[str, str] = {}
    found = sorted((_relative_name(file, root), file) for file in _walk(root, skipped))
    for name, file in found:
        if file.suffix.lower() not in _IMAGE_SUFFIXES or not file.is_file():
            skipped[name] = "not a supported image file"
            continue
        try:
            open_image(file, min_side=1)  # only decoding shows that a file was cut short
            fingerprints.append(content_digest(file)[:FINGERPRINT_BYTES].hex())
        except UnreadableImageError as error:
            skipped[name] = error.reason
        else:
            files.append(file.absolute())
            ids.append(name)
    if not files:
        raise DataFileError(
            root,
            "the folder holds no readable image" + (f", only {listed(skipped, 3)}" * bool(skipped)),
            "Choose a folder of JPEG, PNG or similar files, or a table file.",
        )
    _refuse_split_folders(root, ids)

    # A class folder that is still empty names a class all the same.
    subfolders = [
        _relative_name(entry, root)
        for entry in sorted(root.iterdir())
        if entry.is_dir() and _is_visible(entry.name)
    ]
    folders = [name.partition("/")[0] if "/" in name else "" for name in ids] + subfolders
    known = like.classes if like else []
    unlabelled = options.unlabelled or (like.unlabelled if like else None)
    labels, notes = name_classes(
        ("" if fold(name) in _UNLABELLED_FOLDERS else name for name in folders), known, unlabelled
    )
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'file')}: {listed(skipped)}.")
    schema = Schema("images", classes_in(labels, known), unlabelled=unlabelled)
    return Dataset(root, files, labels[: len(ids)], ids, fingerprints, schema, notes, skipped)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_FILES


def _walk(root: Path, skipped: dict[str, str]) -> Iterator[Path]:
    def record(error: OSError) -> None:
        skipped[_relative_name(Path(error.filename), root)] = error.strerror or str(error)

    for name, subfolders, files in os.walk(root, onerror=record, followlinks=True):
        folder = Path(name)
        if folder.is_symlink() and folder.resolve() in map(Path.resolve, folder.parents):
            subfolders.clear()  # a link back up would never end
            continue
        subfolders[:] = filter(_is_visible, subfolders)
        yield from (folder / file for file in files if _is_visible(file))


def _relative_name(path: Path, root: Path) -> str:
    """Name a file the same way on every system, in text that can be written anywhere."""
    name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")
    return unicodedata.normalize("NFC", name)


def _refuse_split_folders(root: Path, names: list[str]) -> None:
    nested = sorted({name.partition("/")[0] for name in names if name.count("/") > 1})
    top = {fold(name.partition("/")[0]) for name in names if "/" in name} - _UNLABELLED_FOLDERS
    if nested and top and top <= _SPLIT_FOLDERS:
        raise DataFileError(
            root,
            f"its subfolders ({listed(sorted(top))}) are splits of the data, not classes",
            f"Choose the folder that holds the classes, such as {root / nested[-1]}.",
        )
