"""Each problem's pass rate, counted in a temporary database so that memory stays bounded."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from forgerl import Record
from forgerl_envs.records.problem_lists import Reset, reset_of
from forgerl_training.rollouts.labels import is_unconfirmed, problem_name
from forgerl_training.rollouts.sources import RecordFile

_SCHEMA = """
CREATE TABLE problem (id TEXT UNIQUE, name TEXT, reset TEXT);
CREATE TABLE visit (
    problem TEXT, moment INTEGER, solved INTEGER, rollouts INTEGER, PRIMARY KEY (problem, moment)
) WITHOUT ROWID;
"""
_COUNT = """
INSERT INTO visit VALUES (?, ?, ?, 1)
ON CONFLICT DO UPDATE SET solved = solved + excluded.solved, rollouts = rollouts + 1
"""
_LIST = """
SELECT id, name, reset, moment, solved, rollouts
FROM problem CROSS JOIN visit ON visit.problem = id ORDER BY problem.rowid, moment
"""


class Tally(NamedTuple):
    solved: int
    rollouts: int

    @property
    def rate(self) -> float:
        return self.solved / self.rollouts

    @classmethod
    def pooled(cls, tallies: Iterable["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*tallies, strict=True)))

    def to_json(self) -> dict[str, Any]:
        return {"rollouts": self.rollouts, "solved": self.solved, "pass_rate": self.rate}


class Player(NamedTuple):
    """A run, or one policy in one file of records."""

    source: Path
    policy: str | None


class Moment(NamedTuple):
    player: Player
    checkpoint: str
    """Empty outside a run."""


@dataclass(frozen=True)
class Problem:
    id: str
    name: str
    reset: Reset
    visits: Mapping[Moment, Tally]
    """In the order in which they were read."""

    @property
    def tally(self) -> Tally:
        return Tally.pooled(self.visits.values())

    def by_player(self) -> dict[Player, Tally]:
        tallies: dict[Player, list[Tally]] = {}
        for moment, tally in self.visits.items():
            tallies.setdefault(moment.player, []).append(tally)
        return {player: Tally.pooled(some) for player, some in tallies.items()}


class PassRates:
    """Close it after use."""

    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()
        self.too_long = 0
        """Episodes that outgrew a model's context. As in an evaluation, they are unsolved."""
        self._moments: dict[Moment, int] = {}
        self._latest = ""
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    @property
    def moments(self) -> Sequence[Moment]:
        return list(self._moments)

    @property
    def players(self) -> Sequence[Player]:
        return list(dict.fromkeys(moment.player for moment in self._moments))

    def add(self, file: RecordFile, record: Record) -> None:
        """Count a record that has a `problem`."""
        assert record.problem is not None
        if reason := _reason_to_leave_out(record):
            self.left_out[reason] += 1
            return
        self.too_long += record.success is None
        if record.problem != self._latest:
            reset = json.dumps(reset_of(record.env_version, record.params))
            row = record.problem, problem_name(record), reset
            self._database.execute("INSERT OR IGNORE INTO problem VALUES (?, ?, ?)", row)
            self._latest = record.problem
        moment = Moment(Player(file.source, record.policy), file.checkpoint)
        number = self._moments.setdefault(moment, len(self._moments))
        self._database.execute(_COUNT, (record.problem, number, bool(record.success)))

    def __iter__(self) -> Iterator[Problem]:
        """In the order in which they were first played."""
        moments = self.moments
        for (key, name, reset), rows in groupby(self._database.execute(_LIST), itemgetter(0, 1, 2)):
            visits = {moments[row[3]]: Tally(*row[4:]) for row in rows}
            yield Problem(key, name, json.loads(reset), visits)


def _reason_to_leave_out(record: Record) -> str | None:
    if record.hook and record.preface:
        return "retries with a hint"
    if is_unconfirmed(record):
        return "with an unconfirmed verdict"
    if record.success is None and record.policy is None:
        return "saved before their end"
    return None
