"""What pass rates add up to: pass@k, the problems never or always solved, and what changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from forgerl_training.evaluation.intervals import pass_at, rate
from forgerl_training.rollouts.pass_rates import PassRates, Player, Problem, Tally


class Change(NamedTuple):
    before: Tally
    after: Tally

    @property
    def difference(self) -> float:
        return self.after.rate - self.before.rate

    @property
    def kind(self) -> str:
        if not self.difference:
            return "unchanged"
        if self.difference > 0:
            return "rose" if self.before.solved else "newly_solved"
        return "fell" if self.after.solved else "no_longer_solved"


class Overview:
    """A change is from the first player to the last. With one, from a first visit to the last."""

    def __init__(self, rates: PassRates) -> None:
        self._rates = rates
        self.players = _named(rates.players)
        self._ends = (rates.players[0], rates.players[-1]) if len(self.players) > 1 else None

    def change(self, problem: Problem) -> Change | None:
        if self._ends is None:
            first, *later = problem.visits.values()
            return Change(first, later[-1]) if later else None
        tallies, (before, after) = problem.by_player(), self._ends
        played = before in tallies and after in tallies
        return Change(tallies[before], tallies[after]) if played else None

    def describe(self, problem: Problem) -> dict[str, Any]:
        """A line of a list of problems."""
        row = {"problem": problem.id, "name": problem.name, **problem.tally.to_json()}
        if self._ends:
            tallies = problem.by_player().items()
            row["policies"] = {self.players[player]: tally.to_json() for player, tally in tallies}
        if change := self.change(problem):
            ends = {"before": change.before.to_json(), "after": change.after.to_json()}
            row["change"] = {"kind": change.kind, **ends}
        return row | {"params": problem.reset}

    def summary(self) -> dict[str, Any]:
        tallies: dict[Player, Counter[Tally]] = {player: Counter() for player in self.players}
        pooled: Counter[Tally] = Counter()
        kinds = dict.fromkeys(("newly_solved", "rose", "unchanged", "fell", "no_longer_solved"), 0)
        for problem in self._rates:
            pooled[problem.tally] += 1
            for player, tally in problem.by_player().items():
                tallies[player][tally] += 1
            if change := self.change(problem):
                kinds[change.kind] += 1
        before, after = map(self.players.get, self._ends) if self._ends else ("first", "last")
        return {
            **_counts(pooled),
            "policies": [
                {"policy": name, **_counts(tallies[player]), **_pass_figures(tallies[player])}
                for player, name in self.players.items()
            ],
            "changes": {"before": before, "after": after, **kinds} if any(kinds.values()) else None,
            "too_long": self._rates.too_long,
            "left_out": dict(self._rates.left_out),
        }


def _counts(tallies: Counter[Tally]) -> dict[str, int]:
    return {
        "distinct_problems": tallies.total(),
        "rollouts": sum(tally.rollouts * count for tally, count in tallies.items()),
        "never_solved": sum(count for tally, count in tallies.items() if tally.rate == 0),
        "always_solved": sum(count for tally, count in tallies.items() if tally.rate == 1),
    }


def _pass_figures(tallies: Counter[Tally]) -> dict[str, Any]:
    curve = list(_pass_at_each_k(tallies))
    first = curve[0]
    return {"pass_rate": first["pass"], "pass_rate_interval": first["interval"], "pass_at_k": curve}


def _pass_at_each_k(tallies: Counter[Tally]) -> Iterator[dict[str, Any]]:
    """Each k is a mean over the problems that have at least k rollouts."""
    longest = max(tally.rollouts for tally in tallies)
    sums, sizes = [0.0] * longest, [0] * longest
    for tally, count in tallies.items():
        for at, chance in enumerate(pass_at(*tally)):
            sums[at] += chance * count
            sizes[at] += count
    for k, (total, size) in enumerate(zip(sums, sizes, strict=True), start=1):
        estimate = rate(total, size)
        assert estimate is not None
        yield {"k": k, "pass": estimate.value, "interval": estimate[1:], "problems": size}


def _named(players: Sequence[Player]) -> dict[Player, str]:
    """A run by its folder, and a policy by its name, with its file where that is needed."""
    policies = Counter(player.policy for player in players)
    sources = Counter(player.source for player in players)

    def name(player: Player) -> str:
        if player.policy is None or (player.source.is_dir() and sources[player.source] == 1):
            return str(player.source)
        alone = policies[player.policy] == 1
        return player.policy if alone else f"{player.policy} in {player.source}"

    return {player: name(player) for player in players}
