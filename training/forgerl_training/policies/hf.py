"""`hf:<model or run folder>`: a local model, acting just as it does in training."""

import sys
from pathlib import Path

from forgerl.rollouts import Choice, Rollout
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.policies import NamedPolicy, PolicySettings
from forgerl_training.run_folder import RunFolder

_RUN_SETTINGS = ("decoding", "load_in_4bit", "lora", "prompts_in_8bit", "omit_sections")
_CHAT_SETTINGS = ("history", "system_prompt", "chat_template_kwargs")


class HFPolicy(NamedPolicy):
    """A run decodes as it was trained and any other model by its size, unless its name ends in
    `#choice` or `#generate`."""

    is_model = True

    def __init__(self, model: str, settings: PolicySettings) -> None:
        name, _, decoding = model.rpartition("#")
        wanted = {"decoding": decoding} if name and decoding in ("choice", "generate") else {}
        model = name if wanted else model
        trained = RunFolder(Path(model)).trained_config()
        kept = {*_RUN_SETTINGS, *_CHAT_SETTINGS}
        given = {name: getattr(settings, name) for name in _CHAT_SETTINGS}
        config = RunConfig(
            model=model,
            max_tokens=settings.max_tokens,
            **(trained.model_dump(include=kept) if trained else {}),
        ).with_changes(**wanted, **{name: v for name, v in given.items() if v is not None})
        self.actor = load_actor(resolve(config)[0], trainable=False)
        self.history, self.system_prompt = config.history, config.system_prompt
        self._decide = self.actor.policy(Key().fold("hf", settings.seed), settings.temperature)
        sources = trained.environments if trained else []
        self._views = {source.env: source.params.get("view", "full") for source in sources}

    async def __call__(self, rollout: Rollout) -> Choice:
        env = rollout.episode.observation.env
        view = self._views.pop(env, None)
        if view and view != rollout.record.params.get("view", "full"):
            note = f"Note: this model was trained on {env}'s {view} view. Add --set view={view}."
            print(note, file=sys.stderr)
        return await self._decide(rollout)

    def close(self) -> None:
        self.actor.clear_cache()
