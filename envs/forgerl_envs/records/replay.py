"""Running a record again, and refusing one that does not come out the same.

A record of an older minor version is held to less: its prompts are not compared, and a step that
is now judged otherwise is reported as corrected.

The verdict on model-written code is played back, since such code may use chance or the clock. The
code runs again all the same, and `unconfirmed_steps` names the steps where it did otherwise.
"""

import math
from typing import Any, NamedTuple

from forgerl.wire import (
    COMPACT_FORMAT,
    RECORD_FORMAT,
    Correction,
    Record,
    RecordedInput,
    RecordStep,
)
from forgerl_envs.catalog import registry
from forgerl_envs.core import versions
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode, Inputs, Step
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.params import check
from forgerl_envs.core.runner import VERDICT, Runner


def read_record(data: Any) -> Record:
    known = COMPACT_FORMAT, RECORD_FORMAT
    if isinstance(data, dict) and data.get("format", RECORD_FORMAT) not in known:
        found = quoted(data["format"])
        message = f"This release reads record formats up to {RECORD_FORMAT}, not {found}."
        raise RequestError("record_format", message)
    return check(Record, data, "a record")


class Replay(NamedTuple):
    episode: Episode
    corrections: tuple[Correction, ...] = ()
    """If one ends the episode or changes its course, the record's later steps may go unplayed."""


async def replay(record: Record, runner: Runner) -> Episode:
    """The episode at the record's last step. Raises `RequestError` where the two differ."""
    return (await replay_with_corrections(record, runner)).episode


async def replay_with_corrections(record: Record, runner: Runner) -> Replay:
    env = registry.get(str(record.params.get("env", "forge"))).at_version(record.env_version)
    version = _version_that_plays(record, env)
    pinned = {"version": versions.major(version)} if env.older_versions else {}
    params = env.parse({"env": env.name, **pinned, **env.record_defaults, **record.params})
    if env.version_of(params) != version:
        raise _altered("its 'version' is not that of its 'env_version'")
    if adaptation := env.adaptation(params):
        raise _altered(f"its {adaptation.parameter!r} is not the settled value that a reset stores")
    episode = await Episode.start(env, params, runner, _inputs(record.inputs))
    if versions.minor(record.env_version) < versions.minor(version):
        return await _correct(record, episode, runner)
    first_prompt = episode.view.prompt
    for number, recorded in enumerate(record.steps, start=1):
        if episode.done:
            raise _altered(f"the episode ends at step {number - 1}, but the record goes on")
        answered = episode.view.prompt
        episode = await episode.step(recorded.text, runner, _inputs(recorded.inputs))
        if difference := _difference(recorded, episode.steps[-1]):
            raise _altered(f"at step {number}, {difference}")
        if recorded.prompt not in (None, answered) or (
            recorded.update is not None and recorded.update != episode.update
        ):
            raise _altered(f"at step {number}, its 'prompt' or 'update' is not what was shown")
        await runner.pacer.give_way()  # A long record must not hold up other episodes.
    if record.prompt not in (None, first_prompt):
        raise _altered("its 'prompt' is not the one that its parameters give")
    if "success" in record.model_fields_set and record.success != episode.success:
        raise _altered(f"its success is {record.success}, but its steps give {episode.success}")
    return Replay(episode)


def unconfirmed_steps(episode: Episode) -> list[int]:
    """The steps, from 1, whose rewards rest on the record's word alone."""
    steps = enumerate(episode.steps, start=1)
    return [number for number, step in steps if any("unconfirmed" in item for item in step.inputs)]


def _version_that_plays(record: Record, env: AnyEnvironment) -> str:
    playable = env.playable_versions()
    version = playable.get(versions.major(record.env_version))
    if version is None or versions.minor(record.env_version) > versions.minor(version):
        raise RequestError(
            "record_version",
            f"The record is of {env.name} version {quoted(record.env_version)}, and this is "
            f"version {' or '.join(map(repr, playable.values()))}. {env.version_advice}",
            409,
        )
    return version


async def _correct(record: Record, episode: Episode, runner: Runner) -> Replay:
    corrections: list[Correction] = []
    for number, recorded in enumerate(record.steps, start=1):
        # An older judge's verdicts are what this version may correct.
        inputs = [item for item in recorded.inputs if not item.kind.startswith(VERDICT)]
        try:
            episode = await episode.step(recorded.text, runner, _inputs(inputs))
        except RequestError as error:
            # The episode has ended, or now needs a live agent's reply that was never recorded.
            if error.code not in ("episode_done", "record_altered"):
                raise
            corrections.append(Correction(step=number, recorded=recorded.reward, reward=None))
            break
        reward, last = episode.steps[-1].reward, number == len(record.steps)
        ended_otherwise = "success" in record.model_fields_set and record.success != episode.success
        if not _close(recorded.reward, reward) or (last and ended_otherwise):
            corrections.append(Correction(step=number, recorded=recorded.reward, reward=reward))
        await runner.pacer.give_way()
    return Replay(episode, tuple(corrections))


def _difference(recorded: RecordStep, step: Step) -> str | None:
    if not _close(recorded.reward, step.reward):
        return f"the recorded reward is {recorded.reward:g}, but the reply earns {step.reward:g}"
    if recorded.rewards is not None:
        for name in sorted({*recorded.rewards, *step.rewards}):
            if not _close(recorded.rewards.get(name, 0.0), step.rewards.get(name, 0.0)):
                return f"the reward component {quoted(name)} differs"
    if len(recorded.inputs) > len(step.inputs):
        return "it holds an input that the step does not use"
    if recorded.trace and recorded.trace != step.trace:
        return "the recorded trace is not where the reply leads"
    if recorded.digest not in (None, f"{step.digest:08x}"):
        return "the parameters, the reply or the prompt differ from those that were recorded"
    return None


def _close(recorded: float, computed: float) -> bool:
    return math.isclose(recorded, computed, abs_tol=1e-9)


def _inputs(recorded: list[RecordedInput]) -> Inputs:
    return [item.model_dump(exclude={"unconfirmed"}) for item in recorded]


def _altered(cause: str) -> RequestError:
    return RequestError("record_altered", f"The record does not replay: {cause}.")
