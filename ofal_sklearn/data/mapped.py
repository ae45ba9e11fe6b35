"""Keeping a memory-mapped pool out of memory when it grows, or comes back from a saved file.

The user's own file is never written to. The rows go to a nameless temporary one, which the system
removes when the last array that maps it is gone.
"""

import math
import mmap
import os
import shutil
import tempfile
import threading
import weakref
from typing import IO, Any

import numpy as np

CHUNK_BYTES = 2**24

# The temporary file behind each mapping made here, so that it can grow instead of being copied.
_FILES: "weakref.WeakKeyDictionary[mmap.mmap, _Scratch]" = weakref.WeakKeyDictionary()
_GROWING = threading.Lock()


class _Scratch:
    def __init__(self) -> None:
        # On Linux /tmp is often memory itself.
        on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
        folder = "/var/tmp" if on_disk else None
        self.file = tempfile.TemporaryFile(prefix="ofal-", dir=folder)  # noqa: SIM115
        self.process = os.getpid()
        weakref.finalize(self, self.file.close)

    def mapped(self, dtype: np.dtype, shape: tuple[int, ...], order: Any = "C") -> np.ndarray:
        self.file.flush()
        array = np.memmap(self.file, dtype, "r", shape=shape, order=order)
        _FILES[_mapping_of(array)] = self
        return array


def is_mapped(rows: Any) -> bool:
    """Whether ``rows`` is a memory-mapped array, or a view of one."""
    return isinstance(rows, np.ndarray) and isinstance(_mapping_of(rows), mmap.mmap)


def append_mapped(pool: np.ndarray, more: np.ndarray) -> np.ndarray:
    """``more`` under ``pool``, mapped. Only the first call copies the pool, a chunk at a time."""
    dtype, shape = np.result_type(pool, more), (len(pool) + len(more), *pool.shape[1:])
    if dtype.hasobject:
        raise ValueError(
            f"X holds {more.dtype} cells, but the pool is numbers on disk. Pass those."
        )
    with _GROWING:
        scratch, parts = _FILES.get(_mapping_of(pool)), [more]
        # A copy of the learner may have added other rows since, and so may a forked process.
        is_whole = scratch and scratch.file.seek(0, os.SEEK_END) == pool.nbytes
        is_alike = pool.flags.c_contiguous and dtype == pool.dtype
        if not (scratch and is_whole and is_alike and scratch.process == os.getpid()):
            scratch, parts = _Scratch(), [pool, more]
        step = max(1, CHUNK_BYTES // (dtype.itemsize * math.prod(shape[1:])))
        for part in parts:
            for start in range(0, len(part), step):
                scratch.file.write(part[start : start + step].astype(dtype, copy=False).tobytes())
        return scratch.mapped(dtype, shape)


def read_mapped(stream: IO[bytes]) -> np.ndarray:
    """The array in a stream of ``.npy`` format 2.0, mapped from a copy of it."""
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise ValueError("an array of objects cannot be mapped")
    scratch = _Scratch()
    shutil.copyfileobj(stream, scratch.file, CHUNK_BYTES)
    return scratch.mapped(dtype, shape, "F" if is_fortran else "C")


def _mapping_of(array: Any) -> Any:
    while isinstance(array, np.ndarray):
        array = array.base
    return array
