"""One call that reads whatever a user has: a table, a folder or an ``.npz`` file."""

import os
from pathlib import Path
from typing import Any

from ofal_sklearn.files.dataset import Dataset, ReadOptions, Schema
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
    path = Path(data).expanduser() if is_path else Path("DataFrame")
    reading, suffix = Reading(path, ReadOptions(label, **options), like), path.suffix.lower()
    if reading.options.decimal not in (None, ".", ","):
        raise reading.error(f"{options['decimal']!r} is not a decimal mark", "Choose '.' or ','.")
    if is_path and not path.exists():
        raise reading.error("there is no such file or folder", "Check the path.")
    if is_path and path.is_dir() and (like is None or like.kind != "array"):
        return read_folder(reading)
    if is_path and not path.is_dir() and suffix not in (*LOADERS, ".npz"):
        remedy = "Choose a .csv, .tsv, .xlsx, .parquet, .jsonl or .npz file, or a folder."
        raise reading.error("this kind of file is not read", remedy)
    kind = "array" if suffix == ".npz" else "table"
    if like is not None and like.kind != kind:
        remedy = f"Choose {_KINDS[like.kind]}, like the first data."
        raise reading.error(f"this is {'a folder' if path.is_dir() else _KINDS[kind]}", remedy)
    if kind == "array":
        return read_npz(reading)
    return read_table(reading, None if is_path else load_frame(reading, data))
