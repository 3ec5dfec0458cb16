"""Named curricula, kept in SQLite.

A curriculum has one track for each environment, and a track stands at one level. Over a window of
distinct problems at that level it promotes or demotes, and it mixes in some easier levels.
"""

import sqlite3
from pathlib import Path
from typing import Any, Protocol

from forgerl.wire import Rung, Ticket
from forgerl_envs.catalog.curricula import Rules
from forgerl_envs.keyed import Key
from forgerl_server.curriculum.database import Database

_OF_TRACK = "WHERE curriculum = ? AND track = ?"


class CurriculumStore(Protocol):
    """`Curricula`, or a way to reach one that several servers share."""

    async def pick(self, start: Rung, top: int, key: Key) -> int: ...
    async def count(self, ticket: Ticket, success: bool, problem: int) -> None: ...
    async def statistics(self) -> dict[str, Any]: ...
    async def aclose(self) -> None: ...


class Curricula:
    """With no `data_dir`, or while its file cannot be written, it carries on in memory."""

    def __init__(self, data_dir: Path | None = None, rules: Rules | None = None) -> None:
        self.rules = rules or Rules()
        self._database = Database(data_dir)

    async def pick(self, start: Rung, top: int, key: Key) -> int:
        """The level for a new episode on a track, which begins at `start` if it is new."""
        track = (start.curriculum, start.track, top)
        level = await self._database.transact(lambda db: _enter(db, start, top), change=track)
        if level > 1 and key.fold("easier").chance(self.rules.easier_share):
            return 1 + key.fold("easier level").below(level - 1)
        return level

    async def count(self, ticket: Ticket, success: bool, problem: int) -> None:
        """Learn from a finished episode, unless this ticket has been counted.

        `problem` is not negative, and is the same for all episodes of one problem.
        """

        def count_once(db: sqlite3.Connection) -> None:
            if db.execute("INSERT OR IGNORE INTO counted VALUES (?)", [ticket.id]).rowcount:
                for rung in ticket.rungs:
                    _learn(db, rung, success, problem, self.rules)

        await self._database.transact(count_once, change=ticket.id)

    async def statistics(self) -> dict[str, Any]:
        """By curriculum and then by track: the level, and counts, rates and moves by level."""
        database = self._database
        if not database.exists:
            return {}
        return await database.transact(lambda db: _statistics(db, database.durable))

    async def aclose(self) -> None:
        await self._database.aclose()


def _enter(db: sqlite3.Connection, start: Rung, top: int) -> int:
    track = (start.curriculum, start.track)
    # SQLite before 3.35 needs each conflict's columns named.
    db.execute(
        "INSERT INTO tracks VALUES (?, ?, ?, ?, '') ON CONFLICT (curriculum, track) DO UPDATE "
        "SET top = excluded.top, level = min(level, excluded.top) WHERE top != excluded.top",
        [*track, start.level, top],
    )
    query = f"SELECT level FROM tracks {_OF_TRACK}"
    return int(db.execute(query, track).fetchone()[0])


def _learn(db: sqlite3.Connection, rung: Rung, success: bool, problem: int, rules: Rules) -> None:
    track = (rung.curriculum, rung.track)
    # The episode may have been drawn by another server, on a track that is new to this one.
    db.execute("INSERT OR IGNORE INTO tracks VALUES (?, ?, ?, ?, '')", [*track, *[rung.level] * 2])
    query = f"SELECT level, top FROM tracks {_OF_TRACK}"
    level, top = db.execute(query, track).fetchone()
    move = 0
    if rung.level == level:
        problems, rate = _add_to_window(db, track, problem, success, rules.window)
        move = max(1, min(level + rules.move(problems, rate), top)) - level
    if move:
        db.execute(f"UPDATE tracks SET level = ? {_OF_TRACK}", [level + move, *track])
        db.execute(f"DELETE FROM windows {_OF_TRACK}", track)
    db.execute(
        "INSERT INTO levels VALUES (?, ?, ?, 1, ?, ?, ?) "
        "ON CONFLICT (curriculum, track, level) DO UPDATE SET "
        "episodes = episodes + 1, successes = successes + excluded.successes, "
        "promotions = promotions + excluded.promotions, demotions = demotions + excluded.demotions",
        [*track, rung.level, success, move > 0, move < 0],
    )


def _add_to_window(
    db: sqlite3.Connection, track: tuple[str, str], problem: int, success: bool, size: int
) -> tuple[int, float]:
    """The problems now in the window, and the mean of their success rates."""
    db.execute(
        "INSERT INTO windows VALUES (?, ?, ?, 1, ?) ON CONFLICT (curriculum, track, problem) DO "
        "UPDATE SET episodes = episodes + 1, successes = successes + excluded.successes",
        [*track, problem, success],
    )
    older = f"SELECT rowid FROM windows {_OF_TRACK} ORDER BY rowid DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM windows WHERE rowid IN ({older})", [*track, size])
    query = f"SELECT count(*), avg(1.0 * successes / episodes) FROM windows {_OF_TRACK}"
    problems, rate = db.execute(query, track).fetchone()
    return problems, rate


def _statistics(db: sqlite3.Connection, durable: bool) -> dict[str, Any]:
    report: dict[str, Any] = {}
    for name, track, level, top, _ in db.execute("SELECT * FROM tracks ORDER BY 1, 2"):
        query = f"SELECT total(episodes), total(successes) FROM windows {_OF_TRACK}"
        played, won = db.execute(query, (name, track)).fetchone()
        report.setdefault(name, {})[track] = {
            "level": level,
            "highest_level": top,
            "episodes": 0,
            "window": {"episodes": int(played), "successes": int(won)},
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
