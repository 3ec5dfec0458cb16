"""The curricula's SQLite file, and a copy in memory for while the file cannot be written."""

import asyncio
import logging
import shutil
import sqlite3
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from forgerl_envs.catalog.curricula import FILE_NAME
from forgerl_envs.core.temporary import TemporaryFolder

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]
log = logging.getLogger("forgerl.curriculum")

_FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS tracks (
    curriculum TEXT, track TEXT, level INTEGER NOT NULL, top INTEGER NOT NULL,
    recent TEXT NOT NULL DEFAULT '',  -- an earlier release's window, until `_upgrade` moves it
    PRIMARY KEY (curriculum, track));
CREATE TABLE IF NOT EXISTS levels (
    curriculum TEXT, track TEXT, level INTEGER, episodes INTEGER NOT NULL,
    successes INTEGER NOT NULL, promotions INTEGER NOT NULL, demotions INTEGER NOT NULL,
    PRIMARY KEY (curriculum, track, level));
CREATE TABLE IF NOT EXISTS windows (  -- the latest problems at a track's level, by rowid
    curriculum TEXT, track TEXT, problem INTEGER, episodes INTEGER NOT NULL,
    successes INTEGER NOT NULL, PRIMARY KEY (curriculum, track, problem));
CREATE TABLE IF NOT EXISTS counted (ticket TEXT PRIMARY KEY) WITHOUT ROWID;
PRAGMA user_version = {_FORMAT};
"""
_TABLES = {"tracks": 5, "levels": 7, "windows": 5, "counted": 1}
"""The number of columns in each."""
_FAILURES = (sqlite3.DatabaseError, OSError)
_LOCK_WAIT_MS = 250
_CLOSING_WAIT_MS = 3000
_RETRY_SECONDS = 1.0
_WRITTEN_AT_ONCE = 1000
_MAX_UNWRITTEN = 200_000


class Database:
    """While the file is locked, full or read-only, changes are made in memory and queued for it.

    One thread does all the work: it serialises transactions, and keeps a slow disk off the loop.
    """

    def __init__(self, data_dir: Path | None) -> None:
        self._path = data_dir / FILE_NAME if data_dir else None
        self._file: sqlite3.Connection | None = None
        self._memory: sqlite3.Connection | None = None
        self._unwritten: dict[Hashable, Work[object]] = {}
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="curriculum")

    @property
    def durable(self) -> bool:
        return self._memory is None

    @property
    def exists(self) -> bool:
        return self._memory is not None or bool(self._path and self._path.parent.is_dir())

    async def transact(self, work: Work[T], change: Hashable = None) -> T:
        """`change` names what `work` writes, if anything. Work of one name is queued once."""
        return await asyncio.wrap_future(self._thread.submit(self._transact, work, change))

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _transact(self, work: Work[T], change: Hashable) -> T:
        if self._memory is None:
            try:
                if self._path:
                    return _commit(self._connect(self._path, _LOCK_WAIT_MS), work)
            except _FAILURES as error:
                log.warning("Cannot write %s (%s). Curricula go on in memory.", self._path, error)
                self._retry_later()
            self._memory = self._copy_to_memory()
        if self._path and change is not None:
            self._unwritten.setdefault(change, work)
            if len(self._unwritten) > _MAX_UNWRITTEN:
                log.warning("Giving up on %s. Curricula stay in memory until restart.", self._path)
                self._path, self._unwritten = None, {}
        return _commit(self._memory, work)

    def _connect(self, path: Path, wait_ms: int) -> sqlite3.Connection:
        self._file = self._file or _open(path, wait_ms)
        self._file.execute(f"PRAGMA busy_timeout = {wait_ms}")
        return self._file

    def _retry_later(self) -> None:
        def submit() -> None:
            with suppress(RuntimeError):  # It has been closed meanwhile.
                self._thread.submit(self._retry)

        timer = threading.Timer(_RETRY_SECONDS, submit)
        timer.daemon = True
        timer.start()

    def _retry(self) -> None:
        if self._path is None or self._memory is None:
            return
        try:
            self._write_queued(self._path, 0)
        except _FAILURES:
            self._retry_later()
        else:
            log.info("%s can be written again, and holds every result.", self._path)
            self._memory.close()
            self._memory = None

    def _write_queued(self, path: Path, wait_ms: int) -> None:
        """In parts, so that a disk that is still full costs little to try."""
        file = self._connect(path, wait_ms)
        while True:
            changes = list(islice(self._unwritten, _WRITTEN_AT_ONCE))
            with file:
                file.execute("BEGIN IMMEDIATE")
                for change in changes:
                    self._unwritten[change](file)
            for change in changes:
                del self._unwritten[change]
            if not self._unwritten:
                return

    def _copy_to_memory(self) -> sqlite3.Connection:
        """With whatever can still be read."""
        memory = sqlite3.connect(":memory:")
        memory.executescript(_SCHEMA)
        if self._path is None:
            return memory
        with suppress(*_FAILURES):
            _copy_rows(f"{self._path.resolve().as_uri()}?mode=ro", memory)
            return memory
        # A reader needs to write beside the file, or else an exclusive lock shuts it out. A copy
        # can be read, with the write-ahead log in which a killed server left its last results.
        if self._file is not None:
            self._file.close()  # Closing any descriptor of the file would drop its locks.
            self._file = None
        with suppress(*_FAILURES), TemporaryFolder("forgerl-curricula-") as folder:
            for source in (self._path, Path(f"{self._path}-wal")):
                if source.exists():
                    shutil.copyfile(source, Path(folder, source.name))
            _copy_rows(Path(folder, FILE_NAME).as_uri(), memory)
            return memory
        with suppress(*_FAILURES):  # With no room for a copy: the file without its log.
            _copy_rows(f"{self._path.resolve().as_uri()}?immutable=1", memory)
        return memory

    def _close(self) -> None:
        if self._path and self._unwritten:
            try:
                self._write_queued(self._path, _CLOSING_WAIT_MS)
            except _FAILURES as error:
                lost = len(self._unwritten)
                log.warning("Cannot write %s (%s): %d changes are lost.", self._path, error, lost)
        for connection in filter(None, (self._file, self._memory)):
            connection.close()
        self._path = self._file = self._memory = None


def _commit(db: sqlite3.Connection, work: Work[T]) -> T:
    with db:
        db.execute("BEGIN IMMEDIATE")
        return work(db)


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _open(path: Path, wait_ms: int) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=wait_ms / 1000)
    try:
        if _format_of(db) > _FORMAT:
            raise sqlite3.DatabaseError("a newer release wrote it")
        # Survives a killed process; only a power cut can lose the last few results.
        db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
        _commit(db, _upgrade)
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db


def _upgrade(db: sqlite3.Connection) -> None:
    """Earlier releases kept a window as a text of 0 and 1. Each result becomes a problem."""
    for *track, recent in db.execute("SELECT curriculum, track, recent FROM tracks").fetchall():
        rows = [(*track, -place, int(result)) for place, result in enumerate(recent, 1)]
        db.executemany("INSERT OR REPLACE INTO windows VALUES (?, ?, ?, 1, ?)", rows)
    db.execute("UPDATE tracks SET recent = '' WHERE recent != ''")


def _copy_rows(uri: str, memory: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(uri, uri=True, timeout=0)) as source, memory:
        source.execute("BEGIN")
        if _format_of(source) == _FORMAT:
            stored = {name for (name,) in source.execute("SELECT name FROM sqlite_master")}
            for table in sorted(stored & _TABLES.keys()):
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * _TABLES[table])})"
                memory.executemany(insert, source.execute(f"SELECT * FROM {table}"))
            _upgrade(memory)
