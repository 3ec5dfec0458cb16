"""Loads the library's datasets, and makes one entry so that it depends on nothing before it."""

import decimal
import importlib
import importlib.util
import random
import sys
from dataclasses import replace
from types import ModuleType
from typing import Any

from forgerl_envs.rg.catalog import TASKS
from forgerl_envs.rg.limits import Abandoned

_SEEDED_ON_CREATION = {"acre", "gsm_symbolic", "list_functions"}
_CACHED_DATASETS = 160
_datasets: dict[tuple[str, str], Any] = {}


def import_lazily() -> None:
    """Leave the packages' `__init__` unrun. Those import all 105 tasks, for 1.5 s."""
    for name in dict.fromkeys(["", *(f".{task.category}" for task in TASKS.values())]):
        spec = importlib.util.find_spec(f"reasoning_gym{name}")
        assert spec is not None
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("reasoning_gym.coaching")  # It is in a cycle with `factory`.
    importlib.import_module("numpy")  # Its global state must be seeded before its first use.


def module_of(task: str) -> ModuleType:
    return importlib.import_module(TASKS[task].module)


def config_type(task: str) -> Any:
    return _factory(task).DATASETS[task][1]


def curriculum(task: str) -> Any | None:
    make = _factory(task).CURRICULA.get(task)
    return make() if make else None


def dataset_for(task: str, config: Any) -> Any:
    """Many datasets read a corpus when made, so they are kept and given a new seed each time."""
    key = task, repr(config)
    dataset = _datasets.pop(key, None)
    if dataset is None:
        dataset = _factory(task).DATASETS[task][0](replace(config, seed=0))
        if task == "codeio":  # 0.1.25 keeps the programs of the latest dataset on the class.
            dataset.programs = type(dataset)._jsonl_data
    _datasets[key] = dataset
    if len(_datasets) > _CACHED_DATASETS:
        del _datasets[next(iter(_datasets))]
    return dataset


def entry(task: str, dataset: Any, seed: int, index: int) -> dict[str, Any]:
    reset_global_state(seed + index)
    if task in _SEEDED_ON_CREATION:
        dataset = type(dataset)(replace(dataset.config, seed=seed))
    elif task == "codeio":
        type(dataset)._jsonl_data = dataset.programs
    dataset.seed = dataset.config.seed = seed
    dataset.size = dataset.config.size
    try:
        made: dict[str, Any] = dataset[index]
    except SystemExit:  # A `codeio` program may call exit().
        raise Abandoned from None
    if task == "gsm_symbolic":
        made["metadata"] |= {"story": dataset.task_indices[index], "story_seed": seed + index}
    return made


def reset_global_state(seed: int) -> None:
    random.seed(seed)
    decimal.setcontext(decimal.Context())
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def _factory(task: str) -> Any:
    module_of(task)
    return importlib.import_module("reasoning_gym.factory")
