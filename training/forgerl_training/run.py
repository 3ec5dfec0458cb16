"""A training run from start to end."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import Progress

from forgerl import Client
from forgerl.wire import ALL_FIELDS
from forgerl_envs.catalog.sources import REPOSITORIES
from forgerl_envs.llm.settings import LlmSettings
from forgerl_training.config import RunConfig
from forgerl_training.config_file.mix_members import spread_reward
from forgerl_training.config_file.passwords import with_passwords
from forgerl_training.errors import TrainingError
from forgerl_training.grpo import listed, plan
from forgerl_training.grpo.schedule import Timeline
from forgerl_training.hooks import Hook, Session, by_name
from forgerl_training.hooks.configured import hooks_for
from forgerl_training.learner.experience import Collector
from forgerl_training.learner.monitor import Monitor, logs_of
from forgerl_training.local_server import LocalServer
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.run_folder import EVALUATIONS, JOURNAL, METRICS, WARMUP, RunFolder
from forgerl_training.run_versions import describe_versions, require_same_problems, used_by

# A resumed run may change these. Any other change would make it a different run.
_CHANGEABLE = {
    *(
        "steps",
        "patience",
        "url",
        "output",
        "save_every",
        "save_minutes",
        "keep_checkpoints",
        "report_to",
        "config_file",
    ),
    *("backend", "device", "precision", "batch_tokens", "context", "learning_rate"),
    *("entropy", "temperature", "plugins", "data_dir", "sampler", "vllm", "cache_gib"),
    *("max_invalid_replies", "replace_flat_groups", "max_tokens", "rollouts_gib", "problems"),
}


def train(
    config: RunConfig,
    hooks: Sequence[Hook] = (),
    *,
    resume: bool = False,
    token: str | None = None,
    llm: LlmSettings | None = None,
) -> RunFolder:
    """Train, and return the run's folder. `token` is for the server at `config.url`.

    `llm` is for the run's own server, whose rubrics it scores. By default that server reads the
    `FORGERL_LLM_…` variables.

    Raises `TrainingError` when the run cannot start, or when a guard stops it with a checkpoint.
    """
    config, explanation = resolve(with_passwords(_as_before(config) if resume else config))
    config, problems = listed.load(config)
    if Timeline(config).total == 0:
        raise TrainingError("There is nothing to do: `steps` and `warmup.rounds` are both 0.")
    folder = RunFolder(Path(config.output))
    world = PartialState(cpu=config.device == "cpu")
    console = Console(stderr=True, quiet=not world.is_main_process, markup=False, soft_wrap=True)
    console.print(explanation)
    if problems:
        console.print(problems.summary)
    with ExitStack() as stack:
        url, saved = config.url, {}
        if world.is_main_process:
            stack.enter_context(_claim(folder))
            _check_earlier_run(config, folder, resume)
            if resume:
                folder.rewind_curricula()
            else:
                folder.reserve(logs_of(hooks))
            if url is None:
                url = stack.enter_context(_own_server(config, folder, llm)).url
            if resume:
                with Client(url, token=token) as client:
                    require_same_problems(folder, client.envs(), problems)
                saved = folder.rewind([*logs_of(hooks), JOURNAL, EVALUATIONS])
        url, saved = broadcast_object_list([url, saved])
        client = stack.enter_context(Client(url, token=token, fields=ALL_FIELDS))
        plan.try_resets(config, client)
        config = plan.settle_commits(config, client)
        infos = client.envs()
        for info in used_by(config, infos):
            if preview := getattr(info, "preview", None):
                console.print(preview, highlight=False, emoji=False)
        if config.reward:
            plan.try_resets(spread_reward(config, infos), client)
        added = hooks_for(config, infos)
        hooks = [*added, *hooks]
        if config.warmup.rounds or added:
            config.sources().load()  # Scripted policies and prompt labels are made here.
        actor = load_actor(config)
        config = plan.settle_views(actor.config, client)
        played = spread_reward(config, infos)
        session = Session(played, actor, client, folder, world.process_index, world.num_processes)
        session.problems = problems
        console.print(
            f"Model: {config.model}, decoding by {config.decoding}, in a context of "
            f"{actor.context:,} tokens."
        )
        if session.is_main:
            versions = describe_versions(played, infos, session.processes)
            folder.write("versions.json", versions | {"problems": problems and problems.digest})
            folder.write("config.json", config.to_json())
        _restore(hooks, saved.get("hooks", {}))
        if saved.get("optimizer_steps", 0) < Timeline(config).total:
            _optimise(session, hooks, console)
        if session.is_main:
            _conclude(folder, console)
    return folder


@contextmanager
def _own_server(
    config: RunConfig, folder: RunFolder, llm: LlmSettings | None
) -> Iterator[LocalServer]:
    """Its curricula are the run's own, and its repositories those of `data_dir`."""
    # It finds a plugin's module wherever this process does.
    has_modules = any(not plugin.endswith(".py") for plugin in config.plugins)
    variables = {"PYTHONPATH": os.pathsep.join(sys.path)} if has_modules else {}
    variables |= llm.to_variables() if llm else {}
    datasets = [f"--dataset={dataset}" for dataset in config.sources().datasets]
    link = folder.server_data / REPOSITORIES
    link.unlink(missing_ok=True)
    if (repositories := Path(config.data_dir, REPOSITORIES)).is_dir():
        folder.server_data.mkdir(exist_ok=True)
        link.symlink_to(repositories.resolve())
    try:
        with LocalServer(folder.server_data, config.plugins, datasets, variables) as server:
            yield server
    finally:
        link.unlink(missing_ok=True)


def _restore(hooks: Sequence[Hook], states: dict[str, Any] | list[Any]) -> None:
    named = by_name(hooks)
    states = dict(zip(named, states, strict=False)) if isinstance(states, list) else states
    for name, hook in named.items():
        if name in states:
            hook.restore(states[name])


def _optimise(session: Session, hooks: Sequence[Hook], console: Console) -> None:
    from forgerl_training.learner.trainer import ForgeTrainer

    checkpoint = session.folder.last_checkpoint()
    plain = not (console.is_terminal or console.is_jupyter)
    with (
        Progress(console=console, disable=plain) as progress,
        closing(Collector(session, hooks)) as collector,
    ):
        monitor = Monitor(session, hooks, progress)
        trainer = ForgeTrainer(session, hooks, collector, monitor)
        try:
            trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
            problem = monitor.problem
        except TrainingError as error:
            problem = error.message
            trainer.save_now()
        except torch.OutOfMemoryError:
            advice = "Lower `batch_tokens` or `context`, and go on with --resume."
            raise TrainingError(f"The GPU ran out of memory. {advice}") from None
    if problem:
        raise TrainingError(
            f"Training stopped. {problem} A checkpoint is saved: continue from it with "
            f"`forgerl train --resume --output {session.folder.path}`."
        )


def _conclude(folder: RunFolder, console: Console) -> None:
    weights = folder.publish()
    rows = folder.rows(WARMUP) + folder.rows(METRICS)
    totals = {
        key: sum(r[key] for r in rows) for key in ("seconds", "cpu_seconds", "server_seconds")
    }
    share = totals["server_seconds"] / totals["seconds"]
    folder.write("summary.json", totals | {"server_share": share})
    console.print(
        f"Trained for {totals['seconds']:.0f} s, {share:.0%} of it waiting for the server. "
        f"The {weights.name} is in {weights}."
    )


@contextmanager
def _claim(folder: RunFolder) -> Iterator[None]:
    folder.path.mkdir(parents=True, exist_ok=True)
    file = folder.path / ".lock"
    if file.exists() and file.stat().st_size:  # Locking would empty it.
        raise TrainingError(f"{file} is another program's. Choose another --output.")
    try:
        lock = FileLock(file, timeout=0).acquire()
    except Timeout:
        raise TrainingError(f"Another run is writing to {folder.path}.") from None
    with lock:
        yield


def _check_earlier_run(config: RunConfig, folder: RunFolder, resume: bool) -> None:
    earlier = folder.config()
    if earlier is None:
        if resume:
            raise TrainingError(f"There is no run to resume in {folder.path}.")
        return
    if not resume:
        raise TrainingError(
            f"{folder.path} already holds a run. Continue it with --resume, or choose another "
            "--output."
        )
    old, new = _identity(earlier), _identity(config)
    for was, now in zip(old["environments"], new["environments"], strict=False):
        if "view" in was["params"]:
            now["params"].setdefault("view", was["params"]["view"])
    for key in old:
        if old[key] != new[key]:
            raise TrainingError(
                f"The run in {folder.path} has `{key}` {old[key]!r}, and cannot resume with "
                f"{new[key]!r}. To go on from its weights, start a new run with "
                f"--model {folder.path}."
            )


def _as_before(config: RunConfig) -> RunConfig:
    """What a resume leaves to be chosen stays as the run had it."""
    earlier = RunFolder(Path(config.output)).config()
    keys = ("decoding", "history", "max_tokens", "context")
    open_keys = {key for key in keys if getattr(config, key) in (None, "auto")}
    return config.with_changes(**earlier.model_dump(include=open_keys)) if earlier else config


def _identity(config: RunConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude=_CHANGEABLE)
