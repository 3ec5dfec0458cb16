"""The policies that live beside their environments, played through the client."""

from collections import Counter
from weakref import WeakKeyDictionary

from forgerl import Rollout, blocking
from forgerl.tracked import Tracked
from forgerl_envs.catalog import registry
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError, suggest
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.keyed import Key
from forgerl_envs.records.replay import replay
from forgerl_training.policies import NamedPolicy


class EnvironmentPolicy(NamedPolicy):
    """`random`, `oracle`, or one of an environment's own.

    Each episode of one problem gets its own draws, repeatably. For a policy that sees hidden
    state, that state is rebuilt from the episode's record, so no server has to give it away.
    """

    def __init__(self, name: str, seed: int = 0) -> None:
        self._name = name
        self._root = Key().fold("policy", seed)
        self._keys: WeakKeyDictionary[Tracked, Key] = WeakKeyDictionary()
        self._samples: Counter[tuple[str, int, int]] = Counter()
        self._runner = Runner()
        self._rebuilt: WeakKeyDictionary[Tracked, Episode] = WeakKeyDictionary()

    async def __call__(self, rollout: Rollout) -> str:
        seen, key = rollout.observation, self._key(rollout.episode)
        env = registry.get(seen.env)
        if self._name == "oracle":
            return await (await self._rebuild(rollout.episode)).best_reply(self._runner)
        if privileged := env.privileged_policy(self._name):
            rebuilt = await self._rebuild(rollout.episode)
            return await privileged(rebuilt.state, key, Effects(self._runner))
        policies = {"random": env.guess, **env.policies}
        if self._name not in policies:
            hint = suggest(self._name, env.describe().policies)
            models = " A model is hf:<model or run> or openai:<model>." * (":" in self._name)
            message = f"{env.name} has no policy {self._name!r}. {hint}{models}"
            raise RequestError("unknown_policy", message)
        return policies[self._name](seen, key.fold(seen.step_count))

    def close(self) -> None:
        blocking.run(self._runner.aclose())

    def _key(self, episode: Tracked) -> Key:
        if episode not in self._keys:
            seen = episode.observation
            problem = (seen.env, seen.level, seen.seed)
            self._keys[episode] = self._root.fold(*problem, self._samples[problem])
            self._samples[problem] += 1
        return self._keys[episode]

    async def _rebuild(self, episode: Tracked) -> Episode:
        record = episode.record()
        rebuilt = self._rebuilt.get(episode) or await replay(record, self._runner)
        for step in record.steps[len(rebuilt.steps) :]:
            inputs = [item.model_dump() for item in step.inputs]
            rebuilt = await rebuilt.step(step.text, self._runner, inputs)
        self._rebuilt[episode] = rebuilt
        return rebuilt
