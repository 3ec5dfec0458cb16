"""A user's Python function as a reward. It is trusted as a plugin is, and runs in the server."""

import asyncio
import inspect
import json
import logging
import math
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import anyio.to_thread

from forgerl_envs.catalog.registry import import_source
from forgerl_envs.core.errors import Outage, quoted, suggest
from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.data.description import refuse
from forgerl_envs.data.rewards.score import Score, Submission

THREADS = 8
"""How many calls of plain functions run at once."""

log = logging.getLogger("forgerl.data")


def locate(reference: str, base: Path) -> tuple[str, str]:
    """The file or module of `FILE.py:NAME` or `MODULE:NAME`, and the name."""
    source, _, name = (part.strip() for part in reference.rpartition(":"))
    name = name.removesuffix("()")
    if not source or not name.isidentifier():
        form = "FILE.py:NAME, such as mine.py:mentions"
        raise refuse(f"A reward function is given as {form}, and not as {quoted(reference)}.")
    if not source.endswith(".py"):
        return source, name
    if not (path := base / Path(source).expanduser()).is_file():
        raise refuse(f"There is no file {path}, for the reward function {name}.")
    return str(path), name


def load_module(source: str) -> ModuleType:
    try:
        return import_source(source)
    except (Exception, SystemExit) as error:
        raise refuse(f"Cannot load {source}: {_described(error)}") from error


class _Slots:
    """A call waits here for a thread, before its time limit begins."""

    def __init__(self, settings: RunnerSettings) -> None:
        self.free = asyncio.Semaphore(THREADS)

    async def aclose(self) -> None:
        pass


class Function:
    def __init__(self, module: ModuleType, name: str, seconds: float) -> None:
        self.name, self._seconds = name, seconds
        where = getattr(module, "__file__", None) or module.__name__
        if not callable(function := getattr(module, name, None)):
            defined = (name for name, value in vars(module).items() if inspect.isfunction(value))
            raise refuse(f"{where} has no function {quoted(name)}. {suggest(name, defined)}")
        if not _takes_reply_and_row(function):
            raise refuse(f"In {where}, write the function as `def {name}(reply, row)`.")
        self._function: Callable[[str, dict[str, Any]], Any] = function

    async def score(self, submission: Submission, runner: Runner) -> Score:
        if inspect.iscoroutinefunction(self._function):
            value = await self._call(submission)
        else:
            async with runner.resource(_Slots).free:
                value = await self._call(submission)
        if hasattr(value, "__float__") and not isinstance(value, str):
            with suppress(TypeError, ValueError, OverflowError, RuntimeError):
                if math.isfinite(number := float(value)):
                    return Score(score=number)
        raise self._failure(f"returned {quoted(value)}, which is not a finite number.")

    async def _call(self, submission: Submission) -> Any:
        function, arguments = self._function, (submission.reply, json.loads(submission.fields))
        limit = asyncio.timeout(self._seconds)
        try:
            async with limit:
                if inspect.iscoroutinefunction(function):
                    return await function(*arguments)
                # Unlike asyncio's, these threads do not hold up the process if one never ends.
                value = await anyio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)
                return await value if inspect.isawaitable(value) else value
        except (Exception, SystemExit) as error:
            if limit.expired():
                advice = "Its `seconds` in the description sets the limit."
                raise self._failure(f"took over {self._seconds:g} s. {advice}") from None
            log.exception("The reward function %s raised an error.", self.name)
            raise self._failure(f"raised {_described(error)}") from error

    def _failure(self, what: str) -> Outage:
        return Outage("reward_failed", f"The reward function {self.name} {what}", 500)


def _takes_reply_and_row(function: Callable[..., Any]) -> bool:
    try:
        bound = inspect.signature(function).bind("reply", "row")
    except (TypeError, ValueError):
        return False
    return bound.arguments.get("row") != "reply"


def _described(error: BaseException) -> str:
    last = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({Path(last.filename).name}, line {last.lineno})"
    said = f"{type(error).__name__}: {error}"[:300].encode(errors="replace").decode()
    return f"{said}{place * (not last.filename.startswith('<'))}."
