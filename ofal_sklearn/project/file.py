"""A project's file, which one command at a time may change."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ofal_sklearn.atomic import remove_drafts
from ofal_sklearn.files.errors import DataFileError

log = logging.getLogger("ofal_sklearn")

Stamp = tuple[int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    """What tells one version of a file from the next."""
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for other commands that are changing ``path``. A killed one leaves no lock behind."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise DataFileError(path, "its folder does not exist", "Create it, or choose another.")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Waiting for another command to finish with %s.", path)
        lock.acquire()
    try:
        remove_drafts(path)
        yield
    finally:
        lock.release()


def refuse_overwriting(destination: Path, *kept: Path) -> None:
    """Refuse an output that would replace one of the files that the job depends on."""
    for path in kept:
        if destination.exists() and path.exists() and destination.samefile(path):
            raise DataFileError(
                destination, "the job needs this file, and it would be lost", "Choose another name."
            )
