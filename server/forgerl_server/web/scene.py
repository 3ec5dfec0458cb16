"""A Forge episode at one step, as the templates want it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from forgerl_envs.episode import Episode
from forgerl_envs.forge.phases import Phase
from forgerl_envs.forge.rewards import REWARDS
from forgerl_envs.forge.snapshot import Snapshot, snapshot
from forgerl_envs.forge.status import Status, status_of
from forgerl_server.web import listing
from forgerl_server.web.trail import Trail

PHASE_GROUPS = [
    (for_each_task, list(phases))
    for for_each_task, phases in groupby(Phase, lambda phase: phase.startswith("task_"))
]


@dataclass(frozen=True, slots=True)
class OpenFile:
    path: str
    lines: list[listing.Line]
    rewritten: bool
    as_diff: bool


@dataclass(frozen=True)
class Scene:
    trail: Trail

    @property
    def episode(self) -> Episode:
        return self.trail.now

    @cached_property
    def shot(self) -> Snapshot:
        return snapshot(self.episode.state)

    @property
    def status(self) -> Status:
        return status_of(self.episode.state)

    @property
    def rewards(self) -> Mapping[str, float]:
        """Every component's total so far."""
        steps = self.episode.steps
        return {r.name: sum(step.rewards.get(r.name, 0.0) for step in steps) for r in REWARDS}

    def open_file(self, path: str | None = None, diff: bool = True) -> OpenFile:
        """By default the file last written. A diff is against the version before this one."""
        files = self.shot.files
        earlier = self.trail.values[: self.trail.at][::-1]
        if path is None or path not in files:
            changed = (
                name
                for value in earlier
                for old in [snapshot(value.state).files]
                for name in files
                if old.get(name) != files[name]
            )
            path = next(changed, next(iter(files)))
        versions = (snapshot(value.state).files.get(path) for value in earlier)
        before = next((text for text in versions if text not in (None, files[path])), None)
        if before is not None and diff:
            return OpenFile(path, listing.changes(before, files[path], path), True, True)
        return OpenFile(path, listing.whole(files[path], path), before is not None, False)
