"""`hf:<model or run folder>`: a local model, acting just as it does in training."""

import sys
from collections.abc import Sequence
from pathlib import Path

from forgerl import Episode
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.policies import PolicySettings
from forgerl_training.run_folder import RunFolder


class HFPolicy:
    """A run decodes as it was trained and any other model by its size, unless its name ends in
    `#choice` or `#generate`."""

    def __init__(self, model: str, settings: PolicySettings) -> None:
        name, _, decoding = model.rpartition("#")
        wanted = {"decoding": decoding} if name and decoding in ("choice", "generate") else {}
        model = name if wanted else model
        trained = RunFolder(Path(model)).trained_config()
        kept = {"decoding", "load_in_4bit", "context"}
        config = RunConfig(
            model=model,
            max_tokens=settings.max_tokens,
            **(trained.model_dump(include=kept) if trained else {}),
        ).with_changes(**wanted)
        self.actor = load_actor(resolve(config)[0], trainable=False)
        self._temperature = settings.temperature
        self._key = Key().fold("hf", settings.seed)
        self._calls = 0
        sources = trained.environments if trained else []
        self._views = {source.env: source.params.get("view", "full") for source in sources}

    def act(self, episodes: Sequence[Episode]) -> list[str]:
        self._calls += 1
        for episode in episodes:
            self._compare_view(episode)
        keys = [self._key.fold(self._calls, place) for place in range(len(episodes))]
        observations = [episode.observation for episode in episodes]
        return [d.text for d in self.actor.act(observations, keys, self._temperature)]

    def close(self) -> None:
        self.actor.forget()

    def _compare_view(self, episode: Episode) -> None:
        env = episode.observation.env
        view = self._views.pop(env, None)
        if view and view != episode.record().params.get("view", "full"):
            note = f"Note: this model was trained on {env}'s {view} view. Add --set view={view}."
            print(note, file=sys.stderr)
