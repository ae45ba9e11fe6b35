"""One call that reads whatever a user has: a table, a folder or an ``.npz`` file."""

import os
from pathlib import Path
from typing import Any

from ofal_sklearn.files.dataset import FRAME, Dataset, ReadOptions, Schema
from ofal_sklearn.files.folder import read_folder
from ofal_sklearn.files.formats import LOADERS, load_frame
from ofal_sklearn.files.npz import read_npz
from ofal_sklearn.files.reading import Reading
from ofal_sklearn.files.table import read_table

_KINDS = {"table": "a table", "images": "a folder of images", "array": "an .npz file"}


def read_dataset(
    data: Any, label: str | None = None, *, like: Schema | None = None, **options: Any
) -> Dataset:
    """Read partly labelled data from a path or a data frame, or raise `DataFileError`.

    `options` are those of `ReadOptions`. With `like`, the schema of data read earlier, `X` has the
    same columns and types, and what the file leaves open is settled as it was then.
    """
    for name in ("ignore", "show", "feature", "text"):
        columns = options.get(name) or ()
        options[name] = (columns,) if isinstance(columns, str) else tuple(columns)
    if options.get("unlabelled") is not None:
        options["unlabelled"] = str(options["unlabelled"]) or "?"
    is_path = isinstance(data, str | os.PathLike)
    path = Path(data).expanduser() if is_path else FRAME
    reading, suffix = Reading(path, ReadOptions(label, **options), like), path.suffix.lower()
    if reading.options.decimal not in (None, ".", ","):
        raise reading.error(f"{options['decimal']!r} is not a decimal mark", "Choose '.' or ','.")
    if is_path and not path.exists():
        raise reading.error("there is no such file or folder", "Check the path.")
    is_folder = is_path and path.is_dir()
    if is_folder and (like is None or like.kind != "array"):
        return read_folder(reading)
    if is_path and not is_folder and suffix not in (*LOADERS, ".npz"):
        remedy = "Choose a .csv, .tsv, .xlsx, .parquet, .jsonl or .npz file, or a folder."
        raise reading.error("this kind of file is not read", remedy)
    kind = "array" if suffix == ".npz" else "table"
    if like is not None and like.kind != kind:
        remedy = f"Choose {_KINDS[like.kind]}, like the first data."
        raise reading.error(f"this is {'a folder' if is_folder else _KINDS[kind]}", remedy)
    if is_path:
        return read_npz(reading) if kind == "array" else read_table(reading)
    with reading.loading("Pass a path, or a data frame of numbers, text and dates."):
        grid = load_frame(reading, data)
    return read_table(reading, grid)
