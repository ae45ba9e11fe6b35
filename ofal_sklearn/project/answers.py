"""Answers on their way into a project, and to-do files that must not be written over."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ofal_sklearn.files.dataset import Dataset
from ofal_sklearn.files.errors import DataFileError, counted, listed
from ofal_sklearn.files.spelling import name_classes
from ofal_sklearn.files.todo import read_answers
from ofal_sklearn.project.file import log
from ofal_sklearn.project.work import Answers, Work

# Up to this many, labels such as 1.1 and 1.2 may well be the codes of classes.
MOST_NUMBERED_CLASSES = 20


def read_given(
    given: str | os.PathLike[str] | Mapping[int, str | None], work: Work, encoding: str | None
) -> Answers:
    """The answers in a to-do file or a mapping, in the project's spelling of each class."""
    if isinstance(given, str | os.PathLike):
        read = read_answers(
            given, work.id, work.source.fingerprints, work.classes, encoding=encoding
        )
        answers: Answers = {**dict.fromkeys(read.cannot_tell), **read.labels}
        notes = read.notes
        if read.unanswered:
            notes = [*notes, f"Left empty: {counted(len(read.unanswered), 'row')}."]
    else:
        typed = {row: "" if pd.isna(name) else str(name) for row, name in given.items()}
        names, notes = name_classes(typed.values(), work.classes)
        answers = dict(zip(typed, names, strict=True))
    for note in notes:
        log.info("%s", note)
    return answers


def refuse_amounts(dataset: Dataset) -> None:
    """Refuse labels that are measurements. Files hold classes as text, which would hide it."""
    names = pd.Series(dataset.schema.classes, dtype=object)
    numbers = pd.to_numeric(names.str.replace(",", "."), errors="coerce")
    hardly_repeat = len(names) > max(MOST_NUMBERED_CLASSES, pd.notna(dataset.y).sum() / 2)
    if hardly_repeat and numbers.notna().all() and (numbers % 1 != 0).any():
        raise DataFileError(
            dataset.path,
            f"the labels are continuous amounts ({listed(names, 3)}), not classes",
            "Bin them into classes, or choose another label column.",
        )


def check_todo_file(path: Path, work: Work, overwrite: bool) -> None:
    """Refuse a place for the next to-do file where it would destroy someone's labelling."""
    if path.suffix.lower() != ".csv":
        raise DataFileError(path, "a to-do file is CSV", "Choose a name that ends in .csv.")
    if overwrite or not path.exists() or path.stat().st_size == 0:
        return
    otherwise = "choose another name, or replace it with --force (in Python, overwrite=True)."
    try:
        read = read_answers(path, work.id, work.source.fingerprints, work.classes)
    except DataFileError as error:
        problem = f"it exists, and is no to-do file that this project can read ({error.problem})"
        raise DataFileError(path, problem, f"Move it, {otherwise}") from error
    _refuse_untaught(path, read, work, otherwise)


def check_no_answers_at(path: Path, work: Work) -> None:
    """Refuse to write other output over a to-do file with answers that were never taught."""
    try:
        read = read_answers(path, work.id, work.source.fingerprints, work.classes)
    except DataFileError:
        return
    _refuse_untaught(path, read, work, "or choose another name.")


def _refuse_untaught(path: Path, read: Any, work: Work, otherwise: str) -> None:
    given = {**dict.fromkeys(read.cannot_tell), **read.labels}
    if untaught := given.items() - work.learner.answers_.items():
        problem = f"it holds {counted(len(untaught), 'answer')} not yet taught"
        raise DataFileError(path, problem, f"Teach it first, {otherwise}")
