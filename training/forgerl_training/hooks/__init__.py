"""Where other code joins a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any

from forgerl import Client, Record, Rollout
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.grpo import plan
from forgerl_training.grpo.groups import Assignment, Group, Round, play
from forgerl_training.grpo.listed import ProblemList
from forgerl_training.grpo.samples import Sample
from forgerl_training.grpo.statistics import Outcome
from forgerl_training.run_folder import RunFolder

if TYPE_CHECKING:
    from forgerl_training.model.actor import Actor


@dataclass
class Session:
    """A run in progress, as one of its processes sees it."""

    config: RunConfig
    actor: "Actor"
    client: Client
    folder: RunFolder
    rank: int = 0
    processes: int = 1
    stopping: bool = False
    """Set it, in every process, to end the run in good order after the present step."""
    problems: ProblemList | None = None
    played: list[Round] | None = field(default=None, init=False, repr=False)
    """While it is a list, `play` adds each round to it."""

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def key(self, *purpose: str | int) -> Key:
        """Randomness that is the same in every process, and after a resume."""
        return Key().fold("training", self.config.seed, *purpose)

    def draw(self, count: int, key: Key, start: int | None = None) -> list[Assignment]:
        """Resets from the mix, or from the run's list of problems.

        With `start`, they go on from that place in the list's epochs. Otherwise `key` picks them.
        """
        if self.problems is None:
            return plan.draw(self.config, count, key)
        order = key if start is None else self.key("problems")
        return self.problems.draw(self.config, count, order, start or 0)

    def play(
        self,
        assignments: Sequence[Assignment],
        size: int,
        key: Key,
        temperature: float | None = None,
    ) -> Round:
        """Let the model play a group of `size` episodes for each assignment."""
        policy = self.actor.policy(key, temperature)
        played = play(self.client, policy, assignments, size, self.config.max_invalid_replies)
        if self.played is not None:
            self.played.append(played)
        return played

    def record(
        self, rollout: Rollout, advantages: Sequence[float | None] = (), **labels: Any
    ) -> Record:
        """The record of one of the model's rollouts, with all that the model was shown."""
        config = self.config
        labels |= {"policy": config.model, "system_prompt": config.system_prompt}
        return rollout.labelled_record(advantages, config.history, **labels)


class Hook:
    """Override what you need. `step` counts updates from 1.

    Every process calls every method. Write files only where `session.is_main`.
    """

    logs: tuple[str, ...] = ()
    """Files that the hook appends to in the run folder. A resume cuts them back as well."""

    def start(self, session: Session, step: int) -> None:
        """The model is loaded and has had `step` updates. A new run has had no warm-up yet."""

    def plan(self, session: Session, step: int, planned: list[Assignment]) -> list[Assignment]:
        """What to reset for this update, for all processes together. They must agree.

        It is called again for groups that replace flat ones, and with `vllm.overlap` ahead of time.
        """
        return planned

    def samples(self, session: Session, step: int, groups: Sequence[Group]) -> list[Sample]:
        """More to learn from, given this process's groups. Advantages are in standard units."""
        return []

    def observe(self, session: Session, step: int, outcomes: Sequence[Outcome]) -> None:
        """How the groups of all processes went."""

    def after_warmup_step(self, session: Session, row: dict[str, Any]) -> None:
        """The weights have changed, and `row` is about to be added to `warmup.jsonl`."""

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        """The weights have changed, and `row` is about to be added to `metrics.jsonl`."""

    def state(self) -> Any:
        """JSON for the checkpoint."""
        return None

    def restore(self, state: Any) -> None:
        """Called before `start` when resuming, with what `state` returned."""


def by_name(hooks: Sequence[Hook]) -> dict[str, Hook]:
    """A checkpoint keeps a hook's state under its class's name, numbered if that comes again."""
    named: dict[str, Hook] = {}
    for hook in hooks:
        name = type(hook).__qualname__
        named[next(n for i in count(1) if (n := f"{name} {i}") not in named)] = hook
    return named
