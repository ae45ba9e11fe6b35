"""Answers on their way into a project, and to-do files that must not be written over."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ofal_sklearn.data.files.errors import DataFileError, counted
from ofal_sklearn.data.files.spelling import name_classes
from ofal_sklearn.data.files.todo import read_answers
from ofal_sklearn.project.file import log
from ofal_sklearn.project.work import Answers, Work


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
    if untaught := {*read.labels, *read.cannot_tell} - work.learner.answers_.keys():
        problem = f"it holds {counted(len(untaught), 'answer')} not yet taught"
        raise DataFileError(path, problem, f"Teach it first, {otherwise}")
