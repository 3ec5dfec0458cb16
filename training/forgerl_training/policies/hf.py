"""`hf:<model or run folder>`: a local model, acting just as it does in training."""

import sys
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from forgerl import Episode
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.model.actor import Actor
from forgerl_training.model.backend import resolve
from forgerl_training.model.decisions import Decision
from forgerl_training.model.loading import load_actor
from forgerl_training.policies import PolicySettings, ReplyCounts
from forgerl_training.run_folder import RunFolder

_CHAT_SETTINGS = ("history", "system_prompt", "chat_template_kwargs")


class ActorPolicy:
    """A loaded model as a policy, greedy by default."""

    def __init__(self, actor: Actor, temperature: float = 0.0, seed: int = 0) -> None:
        self.actor = actor
        self.counts = ReplyCounts()
        self._temperature = temperature
        self._key = Key().fold("hf", seed)
        self._calls = 0
        # By the step that follows it, so that a step made by someone else ends the conversation.
        self._earlier: WeakKeyDictionary[Episode, dict[int, Decision]] = WeakKeyDictionary()

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        self._calls += 1
        keys = [self._key.fold(self._calls, place) for place in range(len(episodes))]
        observations = [episode.observation for episode in episodes]
        earlier = [self._earlier.get(e, {}).get(e.observation.step_count) for e in episodes]
        decisions = self.actor.act(observations, keys, self._temperature, earlier)
        for episode, decision in zip(episodes, decisions, strict=True):
            self._earlier[episode] = {episode.observation.step_count + 1: decision}
            self.counts.add(decision.text, decision.cut_off)
        return [decision.text for decision in decisions]

    def close(self) -> None:
        self.actor.forget()


class HFPolicy(ActorPolicy):
    """A run decodes as it was trained and any other model by its size, unless its name ends in
    `#choice` or `#generate`."""

    def __init__(self, model: str, settings: PolicySettings) -> None:
        name, _, decoding = model.rpartition("#")
        wanted = {"decoding": decoding} if name and decoding in ("choice", "generate") else {}
        model = name if wanted else model
        trained = RunFolder(Path(model)).trained_config()
        kept = {"decoding", "load_in_4bit", "context", *_CHAT_SETTINGS}
        given = {name: getattr(settings, name) for name in _CHAT_SETTINGS}
        config = RunConfig(
            model=model,
            max_tokens=settings.max_tokens,
            **(trained.model_dump(include=kept) if trained else {}),
        ).with_changes(**wanted, **{name: v for name, v in given.items() if v is not None})
        actor = load_actor(resolve(config)[0], trainable=False)
        super().__init__(actor, settings.temperature, settings.seed)
        sources = trained.environments if trained else []
        self._views = {source.env: source.params.get("view", "full") for source in sources}

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        for episode in episodes:
            self._compare_view(episode)
        return super().act(episodes)

    def _compare_view(self, episode: Episode) -> None:
        env = episode.observation.env
        view = self._views.pop(env, None)
        if view and view != episode.record().params.get("view", "full"):
            note = f"Note: this model was trained on {env}'s {view} view. Add --set view={view}."
            print(note, file=sys.stderr)
