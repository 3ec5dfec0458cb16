"""What the report takes from a run's kept rollouts, in one pass over an even sample of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import groupby
from pathlib import Path
from statistics import pvariance

from forgerl import Record
from forgerl_envs.core.errors import RequestError
from forgerl_training.report.logs import Played
from forgerl_training.rollouts.pass_rates import PassRates, Problem, Tally
from forgerl_training.rollouts.sources import RecordFile, files_in, spread

MOST_PROBLEMS = 20
_MOST_BYTES = 8 * 2**20


@dataclass
class Rates:
    """The problems of training, or of the evaluations."""

    files: list[RecordFile] = field(default_factory=list)
    tallies: dict[str, Counter[Tally]] = field(default_factory=lambda: defaultdict(Counter))
    """For each checkpoint, how many problems had each tally."""
    revisited: int = 0
    followed: list[Problem] = field(default_factory=list)
    """Of the problems played at several checkpoints, those whose pass rate moved the most."""


@dataclass
class Kept:
    training: Rates = field(default_factory=Rates)
    held_out: Rates = field(default_factory=Rates)
    groups: list[list[Record]] = field(default_factory=list)
    """From the first, the middle and the last update, the group whose returns differ the most."""
    trees: list[Played] = field(default_factory=list)
    unread: int = 0
    """The files that the sample leaves out."""


def read_kept(folder: Path, complain: Callable[[str], None]) -> Kept:
    files = [file for file in files_in(folder, held_out=True) if file.update is not None]
    sample = spread(files, _MOST_BYTES)
    kept = Kept(unread=len(files) - len(sample))
    trained = [file for file in sample if not file.held_out]
    shown = {trained[at] for at in (0, len(trained) // 2, -1)} if trained else set()
    for held_out, found in ((False, kept.training), (True, kept.held_out)):
        with closing(PassRates()) as rates:
            for file in (file for file in sample if file.held_out == held_out):
                try:
                    records = [record for record in file.records() if record.problem]
                except (RequestError, FileNotFoundError) as error:
                    complain(f"{file.path.relative_to(folder)} is left out: {error}")
                    continue
                found.files.append(file)
                for record in records:
                    rates.add(file, record)
                    if not held_out and any(step.trace for step in record.steps):
                        kept.trees.append(Played.of(record))
                if file in shown and records:
                    kept.groups.append(_most_telling(records))
            _sum_up(rates, found)
    return kept


def _most_telling(records: Sequence[Record]) -> list[Record]:
    groups = [list(members) for _, members in groupby(records, lambda record: record.group)]
    return max(groups, key=lambda g: (not g[0].hook, pvariance([r.total_reward for r in g])))


def _sum_up(rates: PassRates, found: Rates) -> None:
    def movement(problem: Problem) -> tuple[float, int]:
        first, *_, last = problem.visits.values()
        return abs(last.rate - first.rate), len(problem.visits)

    for problem in rates:
        found.revisited += len(problem.visits) > 1
        for moment, tally in problem.visits.items():
            found.tallies[moment.checkpoint][tally] += 1
    revisited = (problem for problem in rates if len(problem.visits) > 1)
    found.followed = nlargest(MOST_PROBLEMS, revisited, key=movement)
