"""Typed access to two tables: append-only `records`, and `state` for what is in progress.

A value is filed under the name of its class, so those names are part of the stored format.
"""

import gc
import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakSet

import msgspec

from secondsig.core.errors import SetupError
from secondsig.ledger.migrations import MIGRATIONS
from secondsig.system.files import private_dir
from secondsig.system.locks import Lock

T = TypeVar("T", bound=msgspec.Struct)


class Row(NamedTuple, Generic[T]):
    id: int
    at: float
    session: str
    key: str
    value: T


# The standard library's JSON, unlike msgspec's, carries file names that are not UTF-8.
def _encode(value: msgspec.Struct) -> str:
    return json.dumps(msgspec.to_builtins(value))


def _decode(kind: type[T], body: str) -> T:
    return msgspec.convert(json.loads(body), kind)


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._db = sqlite3.connect(path, timeout=20, isolation_level=None, check_same_thread=False)
        if self._version() != len(MIGRATIONS):
            self._migrate()
        self._db.execute("PRAGMA synchronous = NORMAL")
        _OPEN.add(self)

    def close(self) -> None:
        self._db.close()

    def _version(self) -> int:
        return int(self._query("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        # Switching to WAL does not wait for other connections as statements do.
        with Lock(self.path.with_suffix(".migrating")).held():
            if self._version() > len(MIGRATIONS):
                raise SetupError(f"{self.path} was written by a newer secondsig. Upgrade secondsig.")
            self._query("PRAGMA journal_mode = WAL")
            with self.transaction():
                for step in MIGRATIONS[self._version() :]:
                    for statement in step:
                        self._query(statement)
                self._query(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self, *, reading: bool = False) -> Iterator[None]:
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN" if reading else "BEGIN IMMEDIATE")
            with self._db:
                yield

    def add(self, value: msgspec.Struct, key: str = "", *, worktree: str = "", session: str = "") -> None:
        row = (type(value).__name__, worktree, session, key, time.time(), _encode(value))
        self._query("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)

    def rows(self, kind: type[T], *, after: int = 0, limit: int = -1, **where: str) -> list[Row[T]]:
        """Newest first. `where` may name `key`, `worktree` and `session`."""
        conditions = "".join(f" AND {column} = ?" for column in where)
        sql = f"SELECT id, at, session, key, body FROM records WHERE kind = ? AND id > ?{conditions} ORDER BY id DESC"
        found = self._query(f"{sql} LIMIT ?", kind.__name__, after, *where.values(), limit)
        return [Row(id_, at, session, key, _decode(kind, body)) for id_, at, session, key, body in found]

    def last(self, kind: type[T], **where: str) -> Row[T] | None:
        return next(iter(self.rows(kind, after=0, limit=1, **where)), None)

    def position(self) -> int:
        return int(self._query("SELECT coalesce(max(id), 0) FROM records")[0][0])

    def put(self, value: msgspec.Struct, scope: str, key: str = "") -> None:
        self._query("REPLACE INTO state VALUES (?, ?, ?, ?)", type(value).__name__, scope, key, _encode(value))

    def get(self, kind: type[T], scope: str, key: str = "") -> T | None:
        found = self._query(
            "SELECT body FROM state WHERE kind = ? AND scope = ? AND key = ?", kind.__name__, scope, key
        )
        return _decode(kind, found[0][0]) if found else None

    def items(self, kind: type[T], scope: str) -> dict[str, T]:
        found = self._query("SELECT key, body FROM state WHERE kind = ? AND scope = ?", kind.__name__, scope)
        return {key: _decode(kind, body) for key, body in found}

    def scopes(self, kind: type[T]) -> list[str]:
        return [scope for (scope,) in self._query("SELECT DISTINCT scope FROM state WHERE kind = ?", kind.__name__)]

    def worktrees_of(self, kind: type[T], key: str) -> list[str]:
        sql = "SELECT DISTINCT worktree FROM records WHERE kind = ? AND key = ?"
        return [worktree for (worktree,) in self._query(sql, kind.__name__, key)]

    def drop(self, kind: type[T], scope: str, key: str = "") -> None:
        self._query("DELETE FROM state WHERE kind = ? AND scope = ? AND key = ?", kind.__name__, scope, key)

    def once(self, scope: str, key: str) -> bool:
        """True the first time only."""
        with self._lock:
            sql = "INSERT OR IGNORE INTO state VALUES ('Once', ?, ?, '')"
            return self._db.execute(sql, (scope, key)).rowcount == 1

    def happened(self, scope: str, key: str) -> bool:
        return bool(self._query("SELECT 1 FROM state WHERE kind = 'Once' AND scope = ? AND key = ?", scope, key))


_OPEN = WeakSet[Ledger]()


@lru_cache(maxsize=32)
def _connection(path: Path, inode: int) -> Ledger:
    return Ledger(path)


@contextmanager
def temporary_folder(prefix: str, parent: Path | None = None) -> Iterator[str]:
    """For a ledger that is thrown away. Windows deletes no file that is open."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as folder:
        try:
            yield folder
        finally:
            for ledger in [each for each in _OPEN if each.path.resolve().is_relative_to(Path(folder).resolve())]:
                ledger.close()


def close_unused() -> None:
    _connection.cache_clear()
    gc.collect()


def open_ledger(folder: Path) -> Ledger:
    """Connections are kept: closing the last one costs a sync to disk, which a hook cannot afford."""
    path = folder / "ledger.db"
    if not path.exists():
        private_dir(folder)
        sqlite3.connect(path).close()
    return _connection(path, path.stat().st_ino)
