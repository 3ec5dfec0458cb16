"""The policies that live beside their environments, played through the client."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from forgerl import Episode, blocking
from forgerl.rollouts import together
from forgerl_envs import episode as in_process
from forgerl_envs import registry
from forgerl_envs.errors import RequestError, suggest
from forgerl_envs.keyed import Key
from forgerl_envs.replay import replay
from forgerl_envs.runner import Effects, Runner

PrivilegedPolicy = Callable[[Any, Key, Effects], Awaitable[str]]
"""Chooses a reply from the hidden state. The key is the same for every turn of an episode."""


class ScriptedPolicy:
    """Reads only the observation. Each episode of one problem gets its own draws, repeatably."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self._name = name
        self._root = Key().fold("policy", seed)
        self._keys: WeakKeyDictionary[Episode, Key] = WeakKeyDictionary()
        self._samples: Counter[tuple[str, int, int]] = Counter()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        return [self._reply(episode) for episode in episodes]

    def close(self) -> None:
        pass

    def _reply(self, episode: Episode) -> str:
        seen = episode.observation
        env = registry.get(seen.env)
        policies = {"random": env.guess, **env.policies}
        if self._name not in policies:
            hint = suggest(self._name, env.describe().policies)
            models = " A model is hf:<model or run> or openai:<model>." * (":" in self._name)
            message = f"{env.name} has no policy {self._name!r}. {hint}{models}"
            raise RequestError("unknown_policy", message)
        return policies[self._name](seen, self._key(episode).fold(seen.step_count))

    def _key(self, episode: Episode) -> Key:
        if episode not in self._keys:
            seen = episode.observation
            problem = (seen.env, seen.level, seen.seed)
            self._keys[episode] = self._root.fold(*problem, self._samples[problem])
            self._samples[problem] += 1
        return self._keys[episode]


class EnvironmentPolicy(ScriptedPolicy):
    """Any of an environment's own policies: a scripted one, or one that sees hidden state.

    An environment offers the second kind through a method `privileged_policy(name)`, which
    returns a `PrivilegedPolicy`, or None for a name that it does not know.
    """

    def __init__(self, name: str, seed: int = 0) -> None:
        super().__init__(name, seed)
        self._states = _HiddenStates()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        envs = {episode.observation.env for episode in episodes}
        privileged = {env: self._privileged(env) for env in envs}
        if not any(privileged.values()):
            return super().act(episodes)

        async def reply(episode: Episode) -> str:
            if not (policy := privileged[episode.observation.env]):
                return self._reply(episode)
            key = self._key(episode)
            rebuilt = await self._states.rebuild(episode)
            return await policy(rebuilt.state, key, Effects(self._states.runner))

        return blocking.run(together(map(reply, episodes)))

    def close(self) -> None:
        self._states.close()

    def _privileged(self, env: str) -> PrivilegedPolicy | None:
        look_up = getattr(registry.get(env), "privileged_policy", None)
        return look_up(self._name) if look_up else None


class OraclePolicy:
    """The environment's best reply."""

    def __init__(self) -> None:
        self._states = _HiddenStates()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        return blocking.run(together(map(self._reply, episodes)))

    def close(self) -> None:
        self._states.close()

    async def _reply(self, episode: Episode) -> str:
        return await (await self._states.rebuild(episode)).best_reply(self._states.runner)


class _HiddenStates:
    """Rebuilds each hidden state from the episode's record, so no server has to give it away."""

    def __init__(self) -> None:
        self.runner = Runner()
        self._rebuilt: WeakKeyDictionary[Episode, in_process.Episode] = WeakKeyDictionary()

    async def rebuild(self, episode: Episode) -> in_process.Episode:
        record = episode.record()
        rebuilt = self._rebuilt.get(episode) or await replay(record, self.runner)
        for step in record.steps[len(rebuilt.steps) :]:
            inputs = [item.model_dump() for item in step.inputs]
            rebuilt = await rebuilt.step(step.text, self.runner, inputs)
        self._rebuilt[episode] = rebuilt
        return rebuilt

    def close(self) -> None:
        blocking.run(self.runner.aclose())
