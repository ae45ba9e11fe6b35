"""``save`` and ``load``, for models and projects alike."""

import os
from pathlib import Path
from typing import Any

from ofal_sklearn import storage
from ofal_sklearn.project.project import Project


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, which :func:`load` reads without running code from it.

    A kill or a full disk leaves any earlier file at ``path`` as it was.

    Parameters
    ----------
    model : estimator, learner, committee, pipeline, Audit or Project
        Fitted or not. A learner is saved with its labels, its pool and any unfinished training.
        Of your own modules only the weights are saved, and of your own functions only the names.
    path : path

    Raises
    ------
    ValueError
        If the model holds something that can be neither stored nor passed to :func:`load`, or if
        it would replace a project.
    OSError
        If the file cannot be written.
    """
    if isinstance(model, str | os.PathLike):
        raise ValueError(f"model={model!r} is a path. Write save(model, path).")
    path = Path(path).expanduser()
    if isinstance(model, Project):
        model.copy_to(path)
    elif path.is_file() and storage.is_project(path):
        raise ValueError(f"{path} is a project, whose answers would be lost. Choose another name.")
    else:
        storage.save(model, path)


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
    return Project.open(path, **code) if storage.is_project(path) else storage.load(path, **code)
