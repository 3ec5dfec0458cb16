"""Named curricula, kept in SQLite.

A curriculum has one track for each environment, and a track stands at one level. Over a window of
results at that level it promotes or demotes, and it mixes in some easier levels.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from forgerl.wire import Rung, Ticket
from forgerl_envs.keyed import Key

T = TypeVar("T")
log = logging.getLogger("forgerl.curriculum")

FILE_NAME = "curriculum.sqlite3"
_FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS tracks (
    curriculum TEXT, track TEXT, level INTEGER NOT NULL, top INTEGER NOT NULL,
    recent TEXT NOT NULL DEFAULT '',  -- results at this level, oldest first, as 0 and 1
    PRIMARY KEY (curriculum, track));
CREATE TABLE IF NOT EXISTS levels (
    curriculum TEXT, track TEXT, level INTEGER, episodes INTEGER NOT NULL,
    successes INTEGER NOT NULL, promotions INTEGER NOT NULL, demotions INTEGER NOT NULL,
    PRIMARY KEY (curriculum, track, level));
CREATE TABLE IF NOT EXISTS counted (ticket TEXT PRIMARY KEY) WITHOUT ROWID;
PRAGMA user_version = {_FORMAT};
"""


@dataclass(frozen=True)
class Rules:
    promote_at: float = 0.70
    demote_at: float = 0.25
    window: int = 32
    easier_share: float = 0.15

    def move(self, recent: str) -> int:
        if len(recent) < self.window:
            return 0
        rate = recent.count("1") / len(recent)
        return 1 if rate >= self.promote_at else -1 if rate <= self.demote_at else 0


class CurriculumStore(Protocol):
    """`Curricula`, or a way to reach one that several servers share."""

    async def pick(self, start: Rung, top: int, key: Key) -> int: ...
    async def count(self, ticket: Ticket, success: bool) -> None: ...
    async def statistics(self) -> dict[str, Any]: ...
    async def aclose(self) -> None: ...


class Curricula:
    """With no `data_dir`, or one that is full or read-only, it carries on in memory."""

    def __init__(self, data_dir: Path | None = None, rules: Rules | None = None) -> None:
        self.rules = rules or Rules()
        self._path = data_dir / FILE_NAME if data_dir else None
        self._db: sqlite3.Connection | None = None
        # One thread: it serialises transactions, and keeps a slow disk off the event loop.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="curriculum")

    async def pick(self, start: Rung, top: int, key: Key) -> int:
        """The level for a new episode on a track, which begins at `start` if it is new."""
        level = await self._transact(lambda db: _enter(db, start, top))
        if level > 1 and key.fold("easier").chance(self.rules.easier_share):
            return 1 + key.fold("easier level").below(level - 1)
        return level

    async def count(self, ticket: Ticket, success: bool) -> None:
        """Learn from a finished episode, unless this ticket has been counted."""

        def count_once(db: sqlite3.Connection) -> None:
            if db.execute("INSERT OR IGNORE INTO counted VALUES (?)", [ticket.id]).rowcount:
                for rung in ticket.rungs:
                    _learn(db, rung, success, self.rules)

        await self._transact(count_once)

    async def statistics(self) -> dict[str, Any]:
        """By curriculum and then by track: the level, and counts, rates and moves by level."""
        if self._db is None and not (self._path and self._path.parent.is_dir()):
            return {}
        return await self._transact(lambda db: _statistics(db, durable=self._path is not None))

    async def aclose(self) -> None:
        if self._db is not None:
            await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown()

    async def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def on_disk_or_in_memory() -> T:
            try:
                return self._commit(work)
            except (sqlite3.DatabaseError, OSError) as error:
                if self._path is None:
                    raise
                self._move_to_memory(self._path, error)
            return self._commit(work)

        return await asyncio.wrap_future(self._thread.submit(on_disk_or_in_memory))

    def _commit(self, work: Callable[[sqlite3.Connection], T]) -> T:
        if self._db is None:
            self._db = _open(self._path)
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            return work(self._db)

    def _move_to_memory(self, path: Path, cause: Exception) -> None:
        log.warning("Cannot write %s (%s). Curricula go on in memory until restart.", path, cause)
        memory = sqlite3.connect(":memory:")
        # Take along what can still be read. `immutable` needs no lock files beside the database.
        with suppress(sqlite3.DatabaseError):
            uri = f"{path.resolve().as_uri()}?immutable=1"
            with closing(self._db or sqlite3.connect(uri, uri=True)) as source:
                if _format_of(source) == _FORMAT:
                    memory.executescript("\n".join(source.iterdump()))
        memory.rollback()
        memory.executescript(_SCHEMA)
        self._db, self._path = memory, None


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _open(path: Path | None) -> sqlite3.Connection:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path or ":memory:", timeout=30)
    try:
        if _format_of(db) > _FORMAT:
            raise sqlite3.DatabaseError("a newer release wrote it")
        # Survives a killed process; only a power cut can lose the last few results.
        db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db


def _enter(db: sqlite3.Connection, start: Rung, top: int) -> int:
    track = (start.curriculum, start.track)
    db.execute(
        "INSERT INTO tracks VALUES (?, ?, ?, ?, '') ON CONFLICT DO UPDATE "
        "SET top = excluded.top, level = min(level, excluded.top) WHERE top != excluded.top",
        [*track, start.level, top],
    )
    query = "SELECT level FROM tracks WHERE curriculum = ? AND track = ?"
    return int(db.execute(query, track).fetchone()[0])


def _learn(db: sqlite3.Connection, rung: Rung, success: bool, rules: Rules) -> None:
    track = (rung.curriculum, rung.track)
    # The episode may have been drawn by another server, on a track that is new to this one.
    db.execute("INSERT OR IGNORE INTO tracks VALUES (?, ?, ?, ?, '')", [*track, *[rung.level] * 2])
    query = "SELECT level, top, recent FROM tracks WHERE curriculum = ? AND track = ?"
    level, top, recent = db.execute(query, track).fetchone()
    move = 0
    if rung.level == level:
        recent = f"{recent}{success:d}"[-rules.window :]
        move = max(1, min(level + rules.move(recent), top)) - level
        db.execute(
            "UPDATE tracks SET level = ?, recent = ? WHERE curriculum = ? AND track = ?",
            [level + move, "" if move else recent, *track],
        )
    db.execute(
        "INSERT INTO levels VALUES (?, ?, ?, 1, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "episodes = episodes + 1, successes = successes + excluded.successes, "
        "promotions = promotions + excluded.promotions, demotions = demotions + excluded.demotions",
        [*track, rung.level, success, move > 0, move < 0],
    )


def _statistics(db: sqlite3.Connection, durable: bool) -> dict[str, Any]:
    report: dict[str, Any] = {}
    for name, track, level, top, recent in db.execute("SELECT * FROM tracks ORDER BY 1, 2"):
        report.setdefault(name, {})[track] = {
            "level": level,
            "highest_level": top,
            "episodes": 0,
            "window": {"episodes": len(recent), "successes": recent.count("1")},
            "durable": durable,
            "levels": [],
        }
    rows = db.execute("SELECT * FROM levels ORDER BY level")
    for name, track, level, episodes, successes, promotions, demotions in rows:
        report[name][track]["episodes"] += episodes
        report[name][track]["levels"].append(
            {
                "level": level,
                "episodes": episodes,
                "successes": successes,
                "success_rate": successes / episodes,
                "promotions": promotions,
                "demotions": demotions,
            }
        )
    return report
