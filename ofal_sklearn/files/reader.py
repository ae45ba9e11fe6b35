"""One call that reads whatever a user has: a table, a folder of images or an ``.npz`` file."""

import os
from collections.abc import Sequence
from pathlib import Path

from ofal_sklearn.files.dataset import Dataset, ReadOptions, Schema
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.folder import read_folder
from ofal_sklearn.files.formats import TABLE_SUFFIXES
from ofal_sklearn.files.npz import read_npz
from ofal_sklearn.files.spelling import classes_in
from ofal_sklearn.files.table import read_table

_READERS = {"table": read_table, "images": read_folder, "array": read_npz}
_DESCRIPTIONS = {"table": "a table", "images": "a folder of images", "array": "an .npz file"}


def read_dataset(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    like: Schema | None = None,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    unlabelled: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> Dataset:
    """Read partly labelled data from disk.

    Parameters
    ----------
    path : path
        A CSV, TSV, Excel or Parquet table, of up to 50,000 columns and 500 million cells, whose
        label cell is empty where unknown. Or a folder with a subfolder of images for each class,
        and the unlabelled images loose or under ``unlabeled``. Or an ``.npz`` file, of up to
        32 GiB unpacked, with the arrays ``X`` and, optionally, ``y`` and ``ids``.
    label : str, optional
        The column or array of labels. By default one called label, class or target, if any.
    like : Schema, optional
        The ``schema`` of data read earlier. `X` then has the same columns, order and types,
        classes keep their spelling, and the label column may be absent.
    id_column : str, optional
        The column or array that names the rows. By default one with a name like ``id``, or with
        text that never repeats. Such columns are not features.
    ignore : sequence of str
        Columns to leave out of the features.
    text : sequence of str
        Columns to use as categories, whatever they look like.
    unlabelled : str, optional
        A label that means "no label", besides an empty cell and ``?``. In an ``.npz`` file, NaN
        does, and so does -1 unless the only other label is 1.
    sheet : str, optional
        The sheet of a workbook. By default the largest.
    encoding : str, optional
        The encoding of a text file. Detected by default.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if no cell tells whether ``1,234`` is above a thousand.
    day_first : bool, optional
        Whether ``01/02/2024`` is in February. Needed only if no date in the column tells.

    Returns
    -------
    Dataset

    Raises
    ------
    DataFileError
        For any mistake in the file, with its place and the remedy.
    """
    path = Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise DataFileError(path, f"{decimal!r} is not a decimal mark", "Choose '.' or ','.")
    kind = _kind_of(path)
    if like is not None and like.kind != kind:
        raise DataFileError(
            path,
            f"this is {_DESCRIPTIONS[kind]}",
            f"Choose {_DESCRIPTIONS[like.kind]}, like the first data.",
        )
    options = ReadOptions(
        label=label,
        id_column=id_column,
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        text=(text,) if isinstance(text, str) else tuple(text),
        unlabelled=None if unlabelled is None else str(unlabelled),
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        day_first=day_first,
    )
    dataset = _READERS[kind](path, options, like)
    dataset.notes.insert(0, _summarise(dataset))
    return dataset


def _kind_of(path: Path) -> str:
    if not path.exists():
        raise DataFileError(path, "there is no such file or folder", "Check the path.")
    if path.is_dir():
        return "images"
    if path.suffix.lower() == ".npz":
        return "array"
    if path.suffix.lower() in TABLE_SUFFIXES:
        return "table"
    raise DataFileError(
        path,
        "this kind of file is not read",
        "Choose a .csv, .tsv, .xlsx, .parquet or .npz file, or a folder of images.",
    )


def _summarise(dataset: Dataset) -> str:
    size = counted(len(dataset), "image" if dataset.schema.kind == "images" else "row")
    classes = classes_in(dataset.y)
    if not classes:
        return f"Read {size} from {dataset.path}, none with a label."
    n_labelled = sum(label is not None for label in dataset.y)
    return (
        f"Read {size} from {dataset.path}, {n_labelled:,} with a label, in "
        f"{counted(len(classes), 'class', 'classes')}: {listed(classes, 12)}."
    )
