"""``save`` and ``load``."""

import os
from pathlib import Path
from typing import Any

from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.storage.archive import read_archive, write_archive
from ofal_sklearn.storage.graph import Packer, Unpacker
from ofal_sklearn.storage.networks import NETWORK_CODECS, SuppliedCodeError
from ofal_sklearn.storage.objects import OBJECT_CODECS
from ofal_sklearn.storage.values import VALUE_CODECS

CODECS = [*VALUE_CODECS, *NETWORK_CODECS, *OBJECT_CODECS]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, which :func:`load` reads without running code from it.

    A kill or a full disk leaves any earlier file at ``path`` as it was.

    Parameters
    ----------
    model : estimator, learner, committee or pipeline
        Fitted or not. A learner is saved with its labels, its pool and any unfinished training.
        Of your own modules only the weights are saved, and of your own functions only the names.
    path : path

    Raises
    ------
    ValueError
        If the model holds something that can be neither stored nor passed to :func:`load`.
    OSError
        If the file cannot be written.
    """
    if isinstance(model, str | os.PathLike):
        raise ValueError(f"model={model!r} is a path. Write save(model, path).")
    packer = Packer(CODECS)
    try:
        packer.contents.root = packer.pack(model)
    except RecursionError as error:
        raise ValueError(
            f"{packer.attribute} refers back to an object that holds it. Remove that link, or use "
            "pickle."
        ) from error
    write_archive(packer.contents, Path(path).expanduser())


def load(path: str | os.PathLike[str], /, **code: Any) -> Any:
    """Read what :func:`save` or the command line wrote. What was on a GPU needs none.

    Parameters
    ----------
    path : path
    **code
        Whatever of your own the model used, under the name of its parameter: ``module``,
        ``query_strategy``, ``perturbation``, ``distance`` and so on. A module, or a function that
        makes one, gives the architecture; it is copied, and the copy gets the saved weights. If
        any is missing, the error lists them. A ``query_strategy`` also replaces a built-in one.

    Returns
    -------
    object
        The model as it was saved, or a :class:`Project`.

    Raises
    ------
    ValueError
        If the file is damaged or from a newer release, or if ``code`` does not fit it.
    OSError
        If the file cannot be opened.
    """
    path = Path(path).expanduser()
    with open(path, "rb") as file:
        try:
            contents = read_archive(file, path)
            _check_supplied(contents.needs, code, path)
            model = Unpacker(CODECS, contents, code).build()
            if hasattr(type(model), "_loaded_from"):
                model._loaded_from(path, os.fstat(file.fileno()), code)
        except (DataFileError, SuppliedCodeError):
            raise
        # Damage can show as any error of zipfile, json, NumPy, safetensors, skops or torch.
        except Exception as error:
            raise DataFileError(
                path,
                f"the file is damaged ({type(error).__name__}: {error})",
                "Restore it from a copy.",
            ) from error
    is_replaceable = "query_strategy" not in contents.needs and hasattr(model, "query_strategy")
    if is_replaceable and "query_strategy" in code:
        model.query_strategy = code["query_strategy"]
    return model


def _check_supplied(needs: dict[str, str], code: dict[str, Any], path: Path) -> None:
    if missing := {name: was for name, was in needs.items() if code.get(name) is None}:
        arguments = ", ".join(f"{name}=..." for name in needs)
        raise DataFileError(
            path,
            "it was saved without your own code: "
            + ", ".join(f"{name} ({was})" for name, was in missing.items()),
            f"Supply it in Python, with load(path, {arguments}).",
        )
