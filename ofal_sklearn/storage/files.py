"""An object to a file or to bytes, and back."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from ofal_sklearn.atomic import replacing
from ofal_sklearn.storage.archive import read_archive, reporting_damage, write_archive
from ofal_sklearn.storage.format_1 import Format1Unpacker
from ofal_sklearn.storage.graph import Packer, Unpacker


def save(value: Any, path: Path) -> None:
    """Replace the file at ``path``."""
    with replacing(path) as file:
        _write(value, file, {})


def dumps(value: Any, without: Mapping[str, Any] | None = None) -> bytes:
    """The same as bytes. The objects in ``without`` are left out, for ``loads`` to be given."""
    _write(value, file := io.BytesIO(), without or {})
    return file.getvalue()


def load(path: Path, /, **code: Any) -> Any:
    """Undo :func:`save`, of this release or an earlier one."""
    with open(path, "rb") as file:
        return _read(file, path, code)


def loads(stored: bytes, path: Path, /, **code: Any) -> Any:
    """Undo :func:`dumps`. Errors name ``path``."""
    return _read(io.BytesIO(stored), path, code)


def _write(value: Any, file: BinaryIO, without: Mapping[str, Any]) -> None:
    packer = Packer({name: one for name, one in without.items() if one is not None})
    try:
        packer.contents.root = packer.pack(value, "estimator")
    except RecursionError as error:
        raise ValueError("The model refers back to itself. Remove that link.") from error
    write_archive(packer.contents, file)


def _read(file: BinaryIO, path: Path, code: dict[str, Any]) -> Any:
    with reporting_damage(path):
        contents = read_archive(file, path)
        contents.check_supplied(code, path)
        unpacker = Format1Unpacker if contents.version == 1 else Unpacker
        model = unpacker(contents, code).unpack(contents.root)
    is_built_in = "query_strategy" not in contents.needs and hasattr(model, "query_strategy")
    if is_built_in and "query_strategy" in code:
        model.query_strategy = code["query_strategy"]
    return model
