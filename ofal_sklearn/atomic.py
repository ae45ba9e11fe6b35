"""Replacing a file so that a kill, a power cut or a full disk leaves the old one or the new one."""

import errno
import glob
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Windows replaces no file while a reader, a backup or a virus scanner has it open.
WINDOWS_WAITS = (0.01, 0.05, 0.2, *[0.5] * 20)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of ``path`` once it is whole and on the disk."""
    path = Path(path)
    if path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))):
        with open(path, "ab") as stream:  # a pipe or a terminal has no earlier version to keep
            yield stream
        return
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "The file is read-only")
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            _flush(file.fileno())
        _rename(draft, target)
    except OSError as error:
        if error.filename not in (None, str(draft), draft):
            raise
        # The user has never heard of the draft.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: str | os.PathLike[str], text: str, encoding: str = "utf-8") -> None:
    """Replace ``path`` with ``text``, whose line ends are written as they are."""
    with replacing(path) as file:
        file.write(text.encode(encoding))


def remove_drafts(path: Path) -> None:
    """Delete what killed writers left beside ``path``. Nobody may be writing it now."""
    target = path.resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'?' * 8}.draft"):
        draft.unlink(missing_ok=True)


def _flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync stops at the drive's own cache
        import fcntl

        with suppress(OSError):  # network drives have no such cache to reach
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _rename(draft: Path, target: Path) -> None:
    is_windows = sys.platform == "win32"
    for seconds in WINDOWS_WAITS if is_windows else ():
        with suppress(PermissionError):
            os.replace(draft, target)
            break
        time.sleep(seconds)
    else:
        os.replace(draft, target)
    # The new name is in the folder, but Windows flushes it with the file. Some drives do neither.
    with suppress(OSError):
        holder = os.open(target, os.O_RDWR) if is_windows else os.open(target.parent, os.O_RDONLY)
        try:
            _flush(holder)
        finally:
            os.close(holder)
