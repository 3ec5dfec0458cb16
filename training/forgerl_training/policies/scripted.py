"""The policies that live beside their environments, played through the client."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from forgerl import Episode, blocking
from forgerl.rollouts import together
from forgerl_envs import episode as in_process
from forgerl_envs import registry
from forgerl_envs.errors import RequestError, suggest
from forgerl_envs.keyed import Key
from forgerl_envs.replay import replay
from forgerl_envs.runner import Runner


class ScriptedPolicy:
    """Reads only the observation. Each episode of one problem gets luck of its own, repeatably."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self._name = name
        self._root = Key().fold("policy", seed)
        self._keys: WeakKeyDictionary[Episode, Key] = WeakKeyDictionary()
        self._samples: Counter[tuple[str, int, int]] = Counter()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        return [self._reply(episode) for episode in episodes]

    def _reply(self, episode: Episode) -> str:
        seen = episode.observation
        env = registry.get(seen.env)
        policies = {"random": env.guess, **env.policies}
        if self._name not in policies:
            hint = suggest(self._name, [*policies, "oracle"])
            raise RequestError("unknown_policy", f"{env.name} has no policy {self._name!r}. {hint}")
        if episode not in self._keys:
            problem = (seen.env, seen.level, seen.seed)
            self._keys[episode] = self._root.fold(*problem, self._samples[problem])
            self._samples[problem] += 1
        return policies[self._name](seen, self._keys[episode].fold(seen.step_count))

    def close(self) -> None:
        pass


class OraclePolicy:
    """Rebuilds each hidden state from the episode's record, so no server has to give it away."""

    def __init__(self) -> None:
        self._runner = Runner()
        self._twins: WeakKeyDictionary[Episode, in_process.Episode] = WeakKeyDictionary()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        return blocking.run(together(map(self._reply, episodes)))

    async def _reply(self, episode: Episode) -> str:
        record = episode.record()
        twin = self._twins.get(episode) or await replay(record, self._runner)
        for step in record.steps[len(twin.steps) :]:
            twin = await twin.step(step.text, self._runner, [i.model_dump() for i in step.inputs])
        self._twins[episode] = twin
        return await twin.best_reply(self._runner)

    def close(self) -> None:
        blocking.run(self._runner.aclose())
