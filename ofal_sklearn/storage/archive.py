"""The container: a zip of a JSON manifest and NumPy arrays."""

import errno
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ofal_sklearn.data.mapped import is_mapped, read_mapped
from ofal_sklearn.files.errors import DataFileError

FORMAT, VERSION, MANIFEST = "ofal", 2, "manifest.json"
#: A file may unpack to this many times its size. Those written here are not compressed at all.
MAX_EXPANSION = 100


class SuppliedCodeError(ValueError):
    """What was passed to ``load`` is not what was saved."""


@dataclass
class Contents:
    """All that a file holds. ``needs`` maps each argument of ``load`` to what was left out."""

    version: int = VERSION
    root: Any = None
    objects: list[dict[str, Any]] = field(default_factory=list)
    needs: dict[str, str] = field(default_factory=dict)
    arrays: list[np.ndarray] = field(default_factory=list)
    other_members: dict[str, bytes] = field(default_factory=dict)  # only format 1 has any

    def check_supplied(self, code: dict[str, Any], path: Path) -> None:
        """Refuse to load without all that was left out."""
        if missing := [f"{n} ({was})" for n, was in self.needs.items() if code.get(n) is None]:
            arguments = ", ".join(f"{name}=..." for name in self.needs)
            problem = f"it was saved without your own code: {', '.join(missing)}"
            raise DataFileError(path, problem, f"Supply it in Python: load(path, {arguments}).")


def write_archive(contents: Contents, file: BinaryIO) -> None:
    """Write ``contents``, a chunk at a time, so that a mapped pool is never in memory whole."""
    mapped = [n for n, array in enumerate(contents.arrays) if is_mapped(array) and array.size]
    manifest = {"format": FORMAT, "version": VERSION, "written_by": version("ofal-sklearn")}
    manifest |= {"needs": contents.needs, "n_arrays": len(contents.arrays), "mapped": mapped}
    manifest |= {"root": contents.root, "objects": contents.objects}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False, separators=(",", ":")))
        for number, array in enumerate(contents.arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (2, 0), allow_pickle=False)


def read_archive(file: BinaryIO, path: Path) -> Contents:
    """Read an open file, checking its version, its size and the checksum of every member."""
    foreign = "this is not an OFAL file, or it is damaged", "Choose one that fit or save wrote."
    if file.read(2) != b"PK":
        raise DataFileError(path, *foreign)
    with open_zip(file) as archive:
        names = [name for name in archive.namelist() if not name.startswith("arrays/")]
        members = {name: archive.read(name) for name in names} if MANIFEST in names else {}
        manifest = json.loads(members.pop(MANIFEST, "{}"))
        if manifest.get("format") != FORMAT:
            raise DataFileError(path, *foreign)
        if (found := manifest["version"]) > VERSION:
            problem = f"it is in format {found}, from a newer release ({manifest['written_by']})"
            raise DataFileError(path, problem, "Upgrade ofal-sklearn.")
        mapped = set(manifest.get("mapped", ()))
        arrays = [_read_array(archive, n, n in mapped) for n in range(manifest["n_arrays"])]
    root, objects, needs = (manifest[name] for name in ("root", "objects", "needs"))
    return Contents(found, root, objects, needs, arrays, members)


def open_zip(file: BinaryIO) -> zipfile.ZipFile:
    """A zip archive that cannot exhaust the memory."""
    archive = zipfile.ZipFile(file)
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_EXPANSION * file.seek(0, io.SEEK_END):
        raise ValueError(f"it would unpack to over {MAX_EXPANSION} times its size")
    return archive


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Damage can show as any error of zipfile, json, NumPy, pandas, skops or torch."""
    try:
        yield
    except (DataFileError, SuppliedCodeError, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise  # of the temporary file behind a mapped pool
        problem = f"the file is damaged ({type(error).__name__}: {error})"
        raise DataFileError(path, problem, "Restore it from a copy.") from error


def _read_array(archive: zipfile.ZipFile, number: int, mapped: bool) -> np.ndarray:
    with archive.open(f"arrays/{number}.npy") as member:
        array = read_mapped(member) if mapped else np.lib.format.read_array(member, False)
        if member.read(1):  # the checksum is only compared at the end
            raise ValueError(f"array {number} is longer than its header says")
    return array
