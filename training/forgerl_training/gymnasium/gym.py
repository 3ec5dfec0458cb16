"""`Gymnasium`: a model, a mix of arenas, and a picture of what changed."""

import sys
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Self

from forgerl.wire import EnvInfo
from forgerl_envs.catalog import mix, registry
from forgerl_training.config import DEFAULT_INTERVAL, Curve, Meta, RunConfig, locate_datasets
from forgerl_training.config_file.mix_members import spread_reward
from forgerl_training.errors import TrainingError, require_train_extra
from forgerl_training.gymnasium.sources import Mix, read_mix
from forgerl_training.run_folder import RunFolder

_DEFAULTS = {
    "mix": "progress",
    "meta": {"journal_interval": DEFAULT_INTERVAL},
    "output": "runs/gymnasium",
}


class Gymnasium:
    """Trains `backend_model` on a mix of arena classes, configured instances or names.

    The mix may also be a dict of weights. `settings` are keys of `RunConfig`, or of its `meta`
    section, such as `self_critique`. A mistake raises `RequestError` before any model loads.
    """

    def __init__(
        self,
        backend_model: str | Path | None = None,
        environment_mix: Mix = ("forge",),
        difficulty_curve: Curve | None = "adaptive",
        *,
        token: str | None = None,
        **settings: Any,
    ) -> None:
        sources, plugins = read_mix(environment_mix)
        meta = {key: settings.pop(key) for key in Meta.model_fields if key in settings}
        meta = {**settings.pop("meta", {}), **meta}
        settings |= {key: str(settings[key]) for key in ("output", "data_dir") if key in settings}
        if "datasets" in settings:
            settings["datasets"] = locate_datasets(settings["datasets"], Path())
        self.config = RunConfig.model_validate(_DEFAULTS).with_changes(
            **{"model": backend_model and str(backend_model), "environments": sources}
            | settings
            | {"plugins": [*map(str, settings.get("plugins", ())), *plugins], "meta": meta},
            difficulty_curve=difficulty_curve,
        )
        self.run: RunFolder | None = None
        """The latest run, from the moment that it starts."""
        self._token = token
        self._output_given = "output" in settings
        given = [str(plugin) for plugin in settings.get("plugins", ())]
        replace(self.config.sources(), plugins=given).load()
        self._check(self.config)

    def set_reward_architecture(self, **reward: float | bool | str) -> Self:
        """Add to the reward: `partial_credit`, `explanation_bonus`, `method`, Forge's weights, …

        Each key applies in the arenas that support it. One that none supports is refused.
        """
        config = self.config.with_changes(reward=reward)
        self._check(config)
        self.config = config
        return self

    def train(
        self,
        warmup_rounds: int | None = None,
        max_iterations: int | None = None,
        *,
        resume: bool = False,
    ) -> Self:
        """Supervised rounds, by default none, and then GRPO updates, by default 100.

        A second call goes on from the weights of the first, in a new folder. With `resume`, the
        latest run, or else the one in `output`, goes on from its last checkpoint.
        """
        require_train_extra()
        from forgerl_training.run import train

        config = self._continued() if resume else self._fresh()
        if warmup_rounds is not None:
            config = config.with_changes(warmup={"rounds": warmup_rounds})
        if max_iterations is not None:
            config = config.with_changes(steps=max_iterations)
        folder = RunFolder(Path(config.output))
        try:
            train(config, resume=resume, token=self._token)
        finally:
            self.run = folder if folder.config() else self.run
        return self

    def visualize_progress(self, output: str | Path | None = None) -> Path:
        """Write the latest run's report, show it if this is a notebook, and return its path."""
        from forgerl_training.report import inline, write_report

        run = self.run or RunFolder(Path(self.config.output))
        if self.run is None and not (self._output_given and run.config()):
            raise TrainingError("There is no progress to show yet. Call `train` first.")
        path = write_report([run.path], Path(output) if output else None)
        if _in_a_notebook():
            from IPython.display import display

            display({"text/html": inline(path), "text/plain": f"Report: {path}"}, raw=True)
        else:
            print(f"The report is in {path}.", file=sys.stderr)
        return path

    def _fresh(self) -> RunConfig:
        config = self.config
        if self.run and self.run.last_checkpoint():
            config = config.with_changes(model=str(self.run.path))
        if self._output_given and self.run is None and RunFolder(Path(config.output)).config():
            advice = "Continue it with `train(resume=True)`, or give another `output`."
            raise TrainingError(f"{config.output} already holds a run. {advice}")
        names = (f"{Path(config.output)}{f'-{n}' if n > 1 else ''}" for n in count(1))
        free = next(name for name in names if not Path(name, "config.json").exists())
        return config.with_changes(output=free)

    def _continued(self) -> RunConfig:
        """What `train` was told the first time is in the folder, and need not be said again."""
        folder = self.run or RunFolder(Path(self.config.output))
        config = self.config.with_changes(output=str(folder.path))
        if earlier := folder.config():
            config = config.with_changes(
                steps=earlier.steps, warmup={"rounds": earlier.warmup.rounds}
            )
            if self.run:
                config = config.with_changes(model=earlier.model)
        return config

    def _check(self, config: RunConfig) -> None:
        """What can be told without a server. With a `url`, that server has the last word."""
        if config.url:
            return
        infos: list[EnvInfo] = []
        for source in config.environments:
            names = mix.expand(source.params.get("mix") or {source.env: 1})
            infos += [registry.get(name).describe() for name in names]
        for source in spread_reward(config, infos).environments:
            if "mix" not in source.params:
                own = {k: v for k, v in source.params.items() if k not in ("tier", "curriculum")}
                registry.get(source.env).parse({"env": source.env, "seed": 0, **own})


def _in_a_notebook() -> bool:
    with suppress(KeyError):
        return hasattr(sys.modules["IPython"].get_ipython(), "kernel")
    return False
