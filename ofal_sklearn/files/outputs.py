"""Refuse to write output where it would destroy someone's work."""

from collections.abc import Callable
from pathlib import Path

from ofal_sklearn.files.errors import DataFileError, counted
from ofal_sklearn.files.todo import ROW_KEY

#: Gives the number of answers in a to-do file that the project does not have.
CountUntaught = Callable[[Path], int]

FORCE = "Choose another name, or replace it with --force (in Python, overwrite=True)."
_OTHER_NAME = "Choose another name."
# Projects, saved models, workbooks, Parquet files and photos. No output is meant to replace one.
_NOT_TEXT = (b"SQLite format", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\xff\xd8")
_HEADER_BYTES = 2**20


def refuse_needed(destination: Path, *needed: Path) -> None:
    """Refuse an output that would replace one of the files that the job depends on."""
    if destination.exists() and any(one.exists() and destination.samefile(one) for one in needed):
        raise DataFileError(
            destination, "the job needs this file, and it would be lost", _OTHER_NAME
        )


def check_output(path: Path, count_untaught: CountUntaught) -> None:
    """Refuse predictions or a report in place of a project, a workbook or untaught answers."""
    start = _start_of(path, _HEADER_BYTES)
    if start.startswith(_NOT_TEXT):
        raise DataFileError(path, "it exists, and is neither a CSV file nor a page", _OTHER_NAME)
    if _has_row_keys(start) and not _is_page(start):
        _refuse_untaught(path, count_untaught, _OTHER_NAME)


def check_todo_output(path: Path, count_untaught: CountUntaught, overwrite: bool) -> None:
    """Refuse a to-do file and its page in place of anything but earlier ones that are done with."""
    if path.suffix.lower() != ".csv":
        raise DataFileError(path, "a to-do file is CSV", "Choose a name that ends in .csv.")
    if overwrite:
        return
    if _start_of(path, 1):
        _refuse_untaught(path, count_untaught, FORCE)
    page = path.with_suffix(".html")
    if (text := _start_of(page, -1)) and not (_is_page(text) and _has_row_keys(text)):
        raise DataFileError(
            page, f"it exists, and the page for {path.name} would replace it", FORCE
        )


def _refuse_untaught(path: Path, count_untaught: CountUntaught, remedy: str) -> None:
    try:
        n_untaught = count_untaught(path)
    except DataFileError as error:
        problem = f"it exists, and is no to-do file that this project can read ({error.problem})"
        raise DataFileError(path, problem, remedy) from error
    if n_untaught:
        problem = f"it holds {counted(n_untaught, 'answer')} not yet taught"
        raise DataFileError(path, problem, f"Teach it first. Or: {remedy}")


def _start_of(path: Path, n_bytes: int) -> bytes:
    if not path.is_file():
        return b""
    with open(path, "rb") as file:
        return file.read(n_bytes)


def _has_row_keys(content: bytes) -> bool:
    return ROW_KEY.encode() in content.replace(b"\0", b"").lower()  # UTF-16 too


def _is_page(content: bytes) -> bool:
    return content[:20].lower().startswith(b"<!doctype html")
