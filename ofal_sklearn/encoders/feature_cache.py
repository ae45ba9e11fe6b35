"""A store on disk for feature vectors that are slow to compute."""

import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

_STORED_DTYPE = "<f4"
_ROUNDED = b" bfloat16"
_LOCK_TIMEOUT_SECONDS = 60


class FeatureCache:
    """Float32 vectors by key, in one SQLite file.

    SQLite's transactions keep the file whole through a kill and under several processes, and
    vectors are stored as raw numbers, so reading runs no code. A cache that cannot be used
    costs time, never the result: it warns once and from then on stays empty.

    Parameters
    ----------
    folder : Path or None
        Where the file lives. With None, nothing is stored.
    """

    def __init__(self, folder: Path | None) -> None:
        self._path = None if folder is None else folder / "features.sqlite"

    def read(self, keys: Sequence[bytes], accept_rounded: bool = False) -> dict[bytes, np.ndarray]:
        """Return the stored vectors among `keys`: exact ones, or failing that rounded ones."""
        found = {}
        query = "SELECT v FROM vectors WHERE k IN (?, ?) ORDER BY k LIMIT 1"
        if self._path is not None:
            with self._giving_up_on_error(), self._transaction(self._path) as database:
                for key in keys:
                    other_key = key + _ROUNDED if accept_rounded else key
                    for (stored,) in database.execute(query, [key, other_key]):
                        found[key] = np.frombuffer(stored, _STORED_DTYPE)
        return found

    def write(self, vectors: Mapping[bytes, np.ndarray], rounded: bool = False) -> None:
        """Store all of `vectors`, or none of them. `rounded` ones were computed in bfloat16."""
        if self._path is not None:
            mark = _ROUNDED if rounded else b""
            rows = [(key + mark, v.astype(_STORED_DTYPE).tobytes()) for key, v in vectors.items()]
            with self._giving_up_on_error(), self._transaction(self._path) as database:
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    @staticmethod
    @contextmanager
    def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (k BLOB PRIMARY KEY, v BLOB)")
            yield database

    @contextmanager
    def _giving_up_on_error(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            warnings.warn(
                f"Features are not being cached: {self._path} cannot be used ({error}). "
                "Delete it, or choose another folder with cache=.",
                stacklevel=2,
            )
            self._path = None
