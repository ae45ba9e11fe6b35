"""Read a folder of images or texts: a subfolder a class, the rest loose or in ``unlabeled``."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ofal_sklearn.data import images
from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.fingerprints import FINGERPRINT_BYTES, fingerprint_table
from ofal_sklearn.files.formats import PARQUET
from ofal_sklearn.files.grid import MAX_CELL_LENGTH
from ofal_sklearn.files.reading import Reading, guess_encoding, is_unicode
from ofal_sklearn.files.spelling import fold, tidy
from ofal_sklearn.files.table import read_table

_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff"}
_IMAGE_SUFFIXES |= {".webp", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".heic", ".heif", ".hif"}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_UNLABELLED = {"unlabeled", "unlabelled"}
_LABELLED = re.compile(r"(?i)^labell?ed(/|$)")  # its subfolders are the classes
_SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_folder(reading: Reading) -> Dataset:
    root, like, skipped, read = reading.path, reading.like, dict[str, str](), {}
    files = sorted((_relative_name(file, root), file) for file in _walk(root, skipped))
    suffixes = [file.suffix.lower() for _, file in files]
    n_images = sum(suffix in _IMAGE_SUFFIXES for suffix in suffixes)
    # Pictures often come with a text file each, of captions or boxes.
    is_table = not n_images or suffixes.count(".txt") > 3 * n_images
    is_table = like.kind == "table" if like else is_table
    if is_table and (parts := [name for name, file in files if file.suffix.lower() in PARQUET]):
        words = {word for name in parts for word in re.split(r"[/_.-]", name.lower())}
        if len(splits := sorted(words & _SPLIT_FOLDERS)) > 1:
            problem = f"its files ({listed(splits)}) are splits of the data, not parts of one table"
            raise reading.error(problem, "Choose the file or the folder of one of them.")
        return read_table(reading)
    for name, file in files:
        try:
            read[name, file] = (_read_text if is_table else _read_image)(reading, file)
        except (images.UnreadableImageError, DataFileError, OSError) as error:
            skipped[name] = getattr(error, "reason", None) or getattr(error, "problem", str(error))
    if "encoding" in reading.found and not (reading.folder_encoding or reading.options.encoding):
        # One short text tells too little, so read them again as they look together.
        texts = (file.read_bytes() for _, file in read)
        others = (text for text in texts if not is_unicode(guess_encoding(text)))
        reading.folder_encoding = guess_encoding(b"\n".join(others))
        return read_folder(reading)
    if not read:
        problem = "no readable image or text" + f", only {listed(skipped, 3)}" * bool(skipped)
        raise reading.error(f"it holds {problem}", "Choose a table, or a folder of such files.")
    ids, contents = [name for name, _ in read], list[Any](read.values())
    places = ids if reading.options.legacy else [_LABELLED.sub("", name) for name in ids]
    _refuse_other_layouts(reading, places)

    # A class folder that is still empty names a class all the same.
    subfolders = sorted(path for path in root.iterdir() if path.is_dir() and _is_visible(path.name))
    folders = [name.partition("/")[0] if "/" in name else "" for name in places]
    folders += [_relative_name(path, root) for path in subfolders if not _LABELLED.match(path.name)]
    labels = ["" if fold(name) in _UNLABELLED else name for name in folders]
    y = reading.read_labels(labels, marker="")[: len(ids)]
    if skipped:
        reading.notes.append(f"Skipped {counted(len(skipped), 'file')}: {listed(skipped)}.")
    if is_table:
        columns = like.columns if like else {"text": "free text"}
        if list(columns.values()) != ["free text"]:
            raise reading.error("this is a folder of texts", "Choose a table, like the first data.")
        reading.found |= {"columns": columns, "label_column": None, "id_column": None}
        cells = pd.DataFrame(contents, columns=list(columns), dtype=object)
        X = cells.map(tidy).astype(object)
        return reading.dataset(X, y, ids, fingerprint_table(X), skipped=skipped, cells=cells)
    if paged := [name for name, facts in zip(ids, contents, strict=True) if facts.n_pages > 1]:
        reading.warnings.append(f"Only the first page or frame is read of {listed(paged)}.")
    extremes = [facts.extremes for facts in contents]
    if span := reading.remembered("value_range") or images.range_of_files(extremes):
        reading.found["value_range"] = list(span)
        reading.notes.append("In deep pictures, {:g} is black and {:g} is white.".format(*span))
    hashes = [facts.digest[:FINGERPRINT_BYTES].hex() for facts in contents]
    return reading.dataset([f.absolute() for _, f in read], y, ids, hashes, skipped=skipped)


def _read_image(reading: Reading, file: Path) -> images.FileFacts:
    facts = file.suffix.lower() in _IMAGE_SUFFIXES and file.is_file() and images.inspect_file(file)
    if not facts or (reading.options.legacy and facts.format == "HEIF"):
        raise reading.error("not a supported image file", "")
    return facts


def _read_text(reading: Reading, file: Path) -> str:
    is_note = file.parent == reading.path and file.stem.lower() in ("readme", "license")
    if file.suffix.lower() != ".txt" or is_note or not file.is_file():
        raise reading.error("not one of the .txt files", "")
    is_short = file.stat().st_size <= MAX_CELL_LENGTH
    if not is_short or not (text := reading.decode(file.read_bytes()).strip()):
        raise reading.error("empty" if is_short else f"over {MAX_CELL_LENGTH:,} bytes", "")
    return text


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


def _refuse_other_layouts(reading: Reading, names: list[str]) -> None:
    paths = [name.split("/") for name in names if "/" in name]
    paths = [path for path in paths if fold(path[0]) not in _UNLABELLED]
    top, nested = {path[0] for path in paths}, [path[0] for path in paths if len(path) > 2]
    if nested and set(map(fold, top)) <= _SPLIT_FOLDERS:
        problem = f"its subfolders ({listed(sorted(top))}) are splits of the data, not classes"
        raise reading.error(problem, f"Choose one of them, such as {reading.path / max(nested)}.")
    if len(top) == 1 and len(nested) == len(paths) and reading.like is None:
        problem = f"its one class would be {nested[0]!r}, which holds only folders"
        raise reading.error(problem, f"Choose {reading.path / nested[0]} if those are the classes.")
