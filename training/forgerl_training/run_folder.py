"""What a run keeps on disk. Reading it needs no torch."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forgerl_envs.catalog import curricula
from forgerl_training.config import RunConfig, parse_config
from forgerl_training.errors import TrainingError
from forgerl_training.rollout_store import ROLLOUTS, RolloutStore

METRICS, WARMUP, RECORDS = "metrics.jsonl", "warmup.jsonl", "records.jsonl"
JOURNAL, EVALUATIONS, TRANSFER = "journal.jsonl", "evaluations.jsonl", "transfer.json"
CHECKPOINT_FORMAT = 2
"""Format 1 lists the states of hooks in order, and format 2 names them."""
# Written last: a checkpoint without it was cut short.
_SEAL = "forgerl_state.json"
_TRAINING_STATE = (_SEAL, "server", "*.pt", "*.pth", "trainer_state.json", "training_args.bin")
_WRITTEN = (
    *(METRICS, WARMUP, RECORDS, JOURNAL, EVALUATIONS, TRANSFER, "journal.md", "summary.json"),
    *("config.json", "versions.json", "checkpoints", "server", "adapter", "model", ROLLOUTS),
)
# It tells the `server/` of a run that failed as it started from a folder of the user's.
_OWN_SERVER = ".forgerl-run"
_CURRICULA = [curricula.FILE_NAME + end for end in ("", "-wal", "-shm", "-journal")]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def adapter(self) -> Path:
        return self.path / "adapter"

    @property
    def model(self) -> Path:
        """In place of `adapter`, after full fine-tuning."""
        return self.path / "model"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def rollouts(self) -> RolloutStore:
        return RolloutStore(self.path)

    @property
    def server_data(self) -> Path:
        """The data folder of the run's own server, which holds its curricula."""
        return self.path / "server"

    def config(self) -> RunConfig | None:
        """The resolved config, if a run has started here."""
        file = self.path / "config.json"
        # Models and other programs have a `config.json` too, but no `versions.json`.
        started = file.is_file() and (self.path / "versions.json").is_file()
        return parse_config(_read_json(file)) if started else None

    def versions(self) -> dict[str, Any]:
        """Of the packages, the environments and the list of problems that the run has used."""
        return dict(_read_json(self.path / "versions.json"))

    def reserve(self, logs: Iterable[str]) -> None:
        """Take the folder for a new run, unless it has a name that a run or its hooks write."""
        names = {*_WRITTEN, *logs}
        if (self.server_data / _OWN_SERVER).is_file():
            names.remove(self.server_data.name)
        if taken := sorted(name for name in names if os.path.lexists(self.path / name)):
            raise TrainingError(
                f"{self.path} already has {', '.join(taken)}, which a run would overwrite. "
                "Choose another --output."
            )
        self.server_data.mkdir(exist_ok=True)
        (self.server_data / _OWN_SERVER).touch()

    def trained_config(self) -> RunConfig | None:
        """That of the run which this folder is, or is an adapter, model or checkpoint of."""
        path = self.path.resolve()
        inside = path.name == self.model.name or (path / _SEAL).is_file()
        inside = inside or (path / "adapter_config.json").is_file()
        places = [path, *path.parents[:2]] if inside else [path]
        return next(filter(None, (RunFolder(place).config() for place in places)), None)

    def rows(self, log: str = METRICS) -> list[dict[str, Any]]:
        """The whole lines of a log, also of a run that is still writing it."""
        file = self.path / log
        lines = file.read_bytes().split(b"\n")[:-1] if file.is_file() else []
        return [json.loads(line) for line in lines]

    def append(self, log: str, row: Any) -> None:
        with (self.path / log).open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, allow_nan=False) + "\n")

    def write(self, name: str, data: Any) -> None:
        _write_json(self.path / name, data)

    def last_checkpoint(self) -> Path | None:
        return next(reversed(self._sealed()), None)

    def _sealed(self) -> list[Path]:
        """Oldest first. A copy such as `checkpoint-best` is the user's."""
        sealed = (seal.parent for seal in self.checkpoints.glob(f"checkpoint-*/{_SEAL}"))
        numbers = {path: path.name.removeprefix("checkpoint-") for path in sealed}
        numbered = {path: int(number) for path, number in numbers.items() if number.isdecimal()}
        return sorted(numbered, key=numbered.__getitem__)

    def publish(self) -> Path:
        """Copy the last checkpoint's weights and tokenizer to a fixed name, and return that."""
        checkpoint = self.last_checkpoint()
        if checkpoint is None:
            raise TrainingError(f"The run in {self.path} has saved no checkpoint yet.")
        target = self.adapter if (checkpoint / "adapter_config.json").is_file() else self.model
        shutil.copytree(
            checkpoint, target, ignore=shutil.ignore_patterns(*_TRAINING_STATE), dirs_exist_ok=True
        )
        return target

    def seal(self, checkpoint: Path, state: dict[str, Any], logs: Iterable[str]) -> None:
        """Complete a checkpoint with `state`, the curricula, and how long each log is.

        Then remove the run's older ones. transformers would count any `checkpoint-N` as one.
        """
        _copy_curricula(self.server_data, checkpoint / "server")
        sizes = {log: file.stat().st_size for log in logs if (file := self.path / log).is_file()}
        _write_json(checkpoint / _SEAL, {"format": CHECKPOINT_FORMAT, "logs": sizes, **state})
        config = self.config()
        for old in self._sealed()[: -config.keep_checkpoints] if config else ():
            shutil.rmtree(old)

    def rewind_curricula(self) -> None:
        """Put back those of the last whole checkpoint. Call it before the run's server starts."""
        checkpoint = self.last_checkpoint()
        _saved_state(checkpoint)  # Refuses a later format.
        _copy_curricula(checkpoint and checkpoint / "server", self.server_data)

    def rewind(self, logs: Iterable[str]) -> dict[str, Any]:
        """Cut the logs and rollouts back to the last whole checkpoint, and return that one's state.

        A checkpoint that was cut short stays, unread, until its step is saved again.
        """
        state = _saved_state(self.last_checkpoint())
        self.rollouts.rewind(state.get("step", 0))
        for log in logs:
            if (file := self.path / log).is_file():
                with file.open("r+b") as stream:
                    stream.truncate(min(file.stat().st_size, state.get("logs", {}).get(log, 0)))
        return state


def _saved_state(checkpoint: Path | None) -> dict[str, Any]:
    state: dict[str, Any] = _read_json(checkpoint / _SEAL) if checkpoint else {}
    if state.get("format", CHECKPOINT_FORMAT) > CHECKPOINT_FORMAT:
        raise TrainingError(f"{checkpoint} was written by a later ForgeRL. Upgrade to resume.")
    return state


def _copy_curricula(source: Path | None, target: Path) -> None:
    """Replace the database in `target`, with its write-ahead log, and touch nothing else there."""
    for name in _CURRICULA:
        (target / name).unlink(missing_ok=True)
        if source and (source / name).is_file():
            target.mkdir(exist_ok=True)
            shutil.copyfile(source / name, target / name)


def find_adapter(path: Path) -> Path | None:
    """The newest adapter in a run folder, or an adapter folder itself; `None` for anything else."""
    run = RunFolder(path)
    for folder in (path, run.last_checkpoint(), run.adapter):
        if folder is not None and (folder / "adapter_config.json").is_file():
            return folder
    if (path / "versions.json").is_file() and not find_full_model(path):
        raise TrainingError(f"The run in {path} has saved no checkpoint yet.")
    return None


def find_full_model(path: Path) -> Path | None:
    """The newest weights of a run that trained all of them; `None` for anything else."""
    run = RunFolder(path)
    for folder in (run.last_checkpoint(), run.model) if (path / "versions.json").is_file() else ():
        if folder is not None and (folder / "config.json").is_file():
            return folder
    return None


def base_model(adapter: Path) -> str:
    """The name of the model that an adapter was trained on.

    Unsloth swaps a well-known model for its own copy, often in 4 bits, and the first release's
    adapters name that. The original is then the model in the run's config. If the config is gone,
    or names an earlier run, Unsloth's 16-bit copy stands in for it.
    """
    name = str(_read_json(adapter / "adapter_config.json")["base_model_name_or_path"])
    if not (copy := re.fullmatch(r"unsloth/(.+?)(-unsloth)?(-bnb-4bit)?", name)):
        return name
    config = RunFolder(adapter).trained_config()
    asked = str(config.model) if config else ""
    is_original = copy[1].lower() in asked.lower() and not find_adapter(Path(asked))
    return asked if is_original else f"unsloth/{copy[1]}"


def acts_on_replies(adapter: Path) -> bool:
    """Whether it is an activated LoRA, as `lora.tokens: reply` makes."""
    return bool(_read_json(adapter / "adapter_config.json").get("alora_invocation_tokens"))


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise TrainingError(f"{file} is not JSON: {error}.") from None


def _write_json(file: Path, data: Any) -> None:
    draft = file.with_name(file.name + ".part")
    draft.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")
    draft.replace(file)
