"""The container: a zip of a JSON manifest, NumPy arrays, safetensors and skops parts."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from torch import Tensor

from ofal_sklearn.atomic import replacing
from ofal_sklearn.files.errors import DataFileError, listed
from ofal_sklearn.storage.allowed import trusted_parts

FORMAT, VERSION = "ofal", 1
#: A file may unpack to this many times its size. Those written here are not compressed at all.
MAX_EXPANSION = 100

MANIFEST, TENSORS, PARTS = "manifest.json", "tensors.safetensors", "parts.skops"


@dataclass
class Contents:
    """All that a file holds. ``objects`` refer to each other, and to the rest, by position.

    ``needs`` maps each argument that ``load`` must be given to the name of what was left out.
    """

    root: Any = None
    objects: list[dict[str, Any]] = field(default_factory=list)
    needs: dict[str, str] = field(default_factory=dict)
    arrays: list[np.ndarray] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    parts: list[Any] = field(default_factory=list)


def write_archive(contents: Contents, path: Path) -> None:
    """Write ``contents`` atomically."""
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": version("ofal-sklearn"),
        "needs": contents.needs,
        "n_arrays": len(contents.arrays),
        "n_parts": len(contents.parts),
        "root": contents.root,
        "objects": contents.objects,
    }
    parts = _dump_parts(contents.parts) if contents.parts else None
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False, separators=(",", ":")))
        archive.writestr(TENSORS, safetensors.torch.save(contents.tensors))
        if parts is not None:
            archive.writestr(PARTS, parts)
        for number, array in enumerate(contents.arrays):
            # Streamed, so that a memory-mapped pool is never in memory whole.
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(file: io.BufferedReader, path: Path) -> Contents:
    """Read an open file, checking its version, its size and the checksum of every member."""
    if file.read(2) != b"PK":
        raise _not_ours(path)
    with zipfile.ZipFile(file) as archive:
        _check_expansion(archive, file.seek(0, io.SEEK_END), path)
        manifest = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else {}
        if manifest.get("format") != FORMAT:
            raise _not_ours(path)
        if manifest["version"] > VERSION:
            raise DataFileError(
                path,
                f"it is in format {manifest['version']}, from a newer ofal-sklearn "
                f"({manifest.get('written_by')}), and this one reads up to format {VERSION}",
                "Upgrade ofal-sklearn.",
            )
        return Contents(
            manifest["root"],
            manifest["objects"],
            manifest["needs"],
            [_read_array(archive, number) for number in range(manifest["n_arrays"])],
            safetensors.torch.load(archive.read(TENSORS)),
            _load_parts(archive.read(PARTS), path) if manifest["n_parts"] else [],
        )


def _not_ours(path: Path) -> DataFileError:
    return DataFileError(
        path, "this is not an OFAL file, or it is damaged", "Choose one that fit or save wrote."
    )


def _check_expansion(archive: zipfile.ZipFile, size: int, path: Path) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_EXPANSION * size:
        raise DataFileError(
            path,
            f"it would unpack to {unpacked:,} bytes, over the limit of {MAX_EXPANSION} times its "
            "size",
            "Use the file as it was saved, without compressing its members.",
        )


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with archive.open(f"arrays/{number}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is only compared at the end
            raise ValueError(f"array {number} is longer than its header says")
    return array


def _dump_parts(parts: list[Any]) -> bytes:
    import skops.io  # takes seconds, and most files have no such part

    dumped = skops.io.dumps(parts)
    if unknown := set(skops.io.get_untrusted_types(data=dumped)) - set(trusted_parts()):
        raise ValueError(
            f"The model holds {listed(sorted(unknown))}, which could not be loaded without "
            "running code from the file. Take that out, or use pickle."
        )
    return dumped


def _load_parts(dumped: bytes, path: Path) -> list[Any]:
    import skops.io

    with zipfile.ZipFile(io.BytesIO(dumped)) as archive:
        _check_expansion(archive, len(dumped), path)
    return skops.io.loads(dumped, trusted=trusted_parts())
