"""What a run keeps on disk. Reading it needs no torch."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forgerl_envs.sources import REPOSITORIES
from forgerl_training.config import RunConfig, parse_config
from forgerl_training.errors import TrainingError

METRICS, WARMUP, RECORDS = "metrics.jsonl", "warmup.jsonl", "records.jsonl"
JOURNAL, EVALUATIONS, TRANSFER = "journal.jsonl", "evaluations.jsonl", "transfer.json"
CHECKPOINT_FORMAT = 2
"""Format 1 lists the states of hooks in order, and format 2 names them."""
# Written last: a checkpoint without it was cut short.
_SEAL = "forgerl_state.json"
_TRAINING_STATE = (_SEAL, "server", "*.pt", "*.pth", "trainer_state.json", "training_args.bin")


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
    def server_data(self) -> Path:
        """The data folder of the run's own server, which holds its curricula."""
        return self.path / "server"

    def config(self) -> RunConfig | None:
        """The resolved config, if a run has started here."""
        file = self.path / "config.json"
        return parse_config(_read_json(file)) if file.is_file() else None

    def trained_config(self) -> RunConfig | None:
        """That of the run which this folder is, or is an adapter, model or checkpoint of."""
        path = self.path.resolve()
        inside = path.name == self.model.name or (path / _SEAL).is_file()
        inside = inside or (path / "adapter_config.json").is_file()
        places = [path, *path.parents[:2]] if inside else [path]
        # A model's folder has a `config.json` too, but no `versions.json`.
        runs = (RunFolder(place) for place in places if (place / "versions.json").is_file())
        return next((run.config() for run in runs), None)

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
        sealed = (seal.parent for seal in self.checkpoints.glob(f"checkpoint-*/{_SEAL}"))
        return max(sealed, key=lambda path: int(path.name.rpartition("-")[2]), default=None)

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
        """Complete a checkpoint with `state`, the curricula, and how long each log is."""
        if self.server_data.is_dir():
            ignore = shutil.ignore_patterns(REPOSITORIES)
            shutil.copytree(
                self.server_data, checkpoint / "server", ignore=ignore, dirs_exist_ok=True
            )
        sizes = {log: file.stat().st_size for log in logs if (file := self.path / log).is_file()}
        _write_json(checkpoint / _SEAL, {"format": CHECKPOINT_FORMAT, "logs": sizes, **state})

    def rewind(self, logs: Iterable[str]) -> dict[str, Any]:
        """Undo what happened after the last whole checkpoint, and return that one's state."""
        checkpoint = self.last_checkpoint()
        state: dict[str, Any] = _read_json(checkpoint / _SEAL) if checkpoint else {}
        if state.get("format", CHECKPOINT_FORMAT) > CHECKPOINT_FORMAT:
            raise TrainingError(f"{checkpoint} was written by a later ForgeRL. Upgrade to resume.")
        for folder in self.checkpoints.glob("checkpoint-*"):
            if not (folder / _SEAL).is_file():
                shutil.rmtree(folder)
        for log in logs:
            if (file := self.path / log).is_file():
                with file.open("r+b") as stream:
                    stream.truncate(min(file.stat().st_size, state.get("logs", {}).get(log, 0)))
        shutil.rmtree(self.server_data, ignore_errors=True)
        if checkpoint and (checkpoint / "server").is_dir():
            shutil.copytree(checkpoint / "server", self.server_data)
        return state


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
    """The name of the model that an adapter was trained on."""
    return str(_read_json(adapter / "adapter_config.json")["base_model_name_or_path"])


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise TrainingError(f"{file} is not JSON: {error}.") from None


def _write_json(file: Path, data: Any) -> None:
    draft = file.with_name(file.name + ".part")
    draft.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")
    draft.replace(file)
