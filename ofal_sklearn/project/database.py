"""A project's SQLite file: its tables, its transactions, and the values stored by name."""

import io
import json
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ofal_sklearn.atomic import replacing
from ofal_sklearn.files.errors import DataFileError
from ofal_sklearn.storage import dumps, loads

APPLICATION_ID, VERSION = int.from_bytes(b"OFAL"), 2
TABLES = f"""
    PRAGMA application_id = {APPLICATION_ID};
    PRAGMA user_version = {VERSION};
    CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT);
    CREATE TABLE blobs (name TEXT, part INTEGER, bytes BLOB, PRIMARY KEY (name, part));
    CREATE TABLE rows (key INTEGER PRIMARY KEY, position INTEGER UNIQUE, id TEXT,
                       fingerprint TEXT, label TEXT);
    CREATE INDEX rows_by_id ON rows (id);
    CREATE TABLE log (entry INTEGER PRIMARY KEY, batch INTEGER, time TEXT, key INTEGER, old TEXT,
                      label TEXT, origin TEXT, file TEXT, query TEXT, undoes INTEGER);
    INSERT INTO facts VALUES ('id', json_quote(lower(hex(randomblob(8)))));
"""
# The default journal, unlike WAL, leaves every commit in the one file that users copy. EXTRA and
# macOS's fullfsync make a commit outlast a power cut. A column that a later fit ignores is erased.
PRAGMAS = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
PART_BYTES = 2**22  # SQLite copies a cell whole, and takes at most 1 GB in one
LARGE_BYTES = 2**20
WAIT_SECONDS = 600


class Database:
    """``code`` is the user's own, as for ``load``. Threads may share an instance."""

    def __init__(self, path: Path, code: dict[str, Any]) -> None:
        self.path, self.code = path, code
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._cache: dict[str, tuple[int, Any]] = {}

    @staticmethod
    def create(path: Path) -> None:
        # A killed writer's journal would be played back into the new file.
        Path(f"{path.resolve()}-journal").unlink(missing_ok=True)
        with closing(sqlite3.connect(":memory:")) as empty, replacing(path) as file:
            empty.executescript(TABLES)
            file.write(empty.serialize())

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing. One that is opened inside another is a part of it."""
        with self._lock:
            if self._connection is not None:
                yield self._connection
                return
            address = f"{self._file(write).as_uri()}?mode=rw"
            try:
                with closing(sqlite3.connect(address, WAIT_SECONDS, uri=True)) as connection:
                    connection.executescript(f"{PRAGMAS} BEGIN {'IMMEDIATE' if write else ''}")
                    self._connection = connection
                    yield connection
                    connection.commit()
            except sqlite3.OperationalError as error:
                raise OSError(None, str(error), str(self.path)) from error
            except sqlite3.DatabaseError as error:
                problem = f"the file is damaged ({error})"
                raise DataFileError(self.path, problem, "Restore it from a copy.") from error
            finally:
                self._connection = None

    def select(self, sql: str, *values: Any) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(sql, values).fetchall()

    def fact(self, name: str) -> Any:
        """A small JSON value, or None."""
        found = self.select("SELECT json FROM facts WHERE name = ?", name)
        return json.loads(found[0][0]) if found else None

    def set_facts(self, **facts: Any) -> None:
        with self.transaction(write=True) as connection:
            texts = [(name, json.dumps(value)) for name, value in facts.items()]
            connection.executemany("REPLACE INTO facts VALUES (?, ?)", texts)

    def cached(self, name: str, read: Callable[[], Any]) -> Any:
        """What ``read`` gave, until any process calls `renew` on that name."""
        with self._lock:
            version = self.fact(f"{name} version")
            if name not in self._cache or self._cache[name][0] != version:
                self._cache[name] = version, read()
            return self._cache[name][1]

    def renew(self, name: str) -> int:
        version = secrets.randbits(48)
        self.set_facts(**{f"{name} version": version})
        return version

    def load(self, name: str, **left_out: Any) -> Any:
        """A large value, or None."""
        sql, whole = "SELECT bytes FROM blobs WHERE name = ? ORDER BY part", io.BytesIO()
        with self.transaction() as connection:
            whole.writelines(part for (part,) in connection.execute(sql, [name]))
        blob = whole.getvalue()
        return loads(blob, self.path, **self.code | left_out) if blob else None

    def get(self, name: str) -> Any:
        return self.cached(name, lambda: self.load(name))

    def put(self, **packed: tuple[Any, bytes]) -> None:
        """Store what `pack` gave. A part that is there already is not written again."""
        sql = """INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT (name, part)
                 DO UPDATE SET bytes = excluded.bytes WHERE bytes != excluded.bytes"""
        with self.transaction(write=True) as connection:
            for name, (value, blob) in packed.items():
                parts = [(name, at, part) for at, part in enumerate(_parts(blob))]
                connection.execute(
                    "DELETE FROM blobs WHERE name = ? AND part >= ?", [name, len(parts)]
                )
                connection.executemany(sql, parts)
                self._cache[name] = self.renew(name), value

    def copy_to(self, path: Path) -> None:
        with replacing(path) as file, self.transaction() as connection:
            file.write(connection.serialize())

    def _file(self, write: bool) -> Path:
        return self.path


def is_database(path: Path) -> bool:
    """Whether the header is that of a project. One from a newer release is refused."""
    with open(path, "rb") as file:
        header = file.read(100)
    is_ours = header.startswith(b"SQLite format 3") and header[68:72] == b"OFAL"
    if is_ours and int.from_bytes(header[60:64]) > VERSION:
        raise DataFileError(path, "a newer release wrote it", "Upgrade ofal-sklearn.")
    return is_ours


def pack(value: Any, **left_out: Any) -> tuple[Any, bytes]:
    """Make a value ready for `Database.put`. This is slow, so do it outside a transaction."""
    return value, b"" if value is None else dumps(value, without=left_out)


def _parts(blob: bytes) -> list[memoryview]:
    """Each large array is cut out. Most outlast a training, and answers wait while it is stored."""
    edges = [0]
    for member, following in pairwise(ZipFile(io.BytesIO(blob)).infolist() if blob else []):
        if member.compress_size >= LARGE_BYTES:
            edges += [following.header_offset - member.compress_size, following.header_offset]
    return [
        memoryview(blob)[at : min(at + PART_BYTES, end)]
        for start, end in pairwise([*edges, len(blob)])
        for at in range(start, end, PART_BYTES)
    ]
