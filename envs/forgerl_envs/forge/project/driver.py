"""Makes calls to the service and reports its answers. It never sees the expected ones.

This file runs beside the code under test, in the sandbox and in an exported workspace, so it
imports only the standard library.
"""

import importlib
import json
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any


def run(payload: dict[str, Any]) -> dict[str, Any]:
    """Play each list of requests in `scenarios` against a fresh app made of `modules`."""
    modules: dict[str, ModuleType] = {}
    broken = {}
    for name in payload["modules"]:
        try:
            modules[name] = importlib.import_module(name)
        except BaseException as error:
            broken[name] = describe(error)
    watched = modules.get(payload.get("watch", ""))
    seen = watch(watched) if watched else set()
    try:
        answers = [play(list(modules.values()), requests) for requests in payload["scenarios"]]
    finally:
        sys.settrace(None)
    lines = set(function_lines(watched)) if watched else set()
    coverage = len(seen & lines) / len(lines) if lines else None
    return {"answers": answers, "broken": broken, "coverage": coverage}


def play(modules: list[ModuleType], requests: list[Any]) -> list[Any]:
    """`[status, body]` for each request, ending early with the first uncaught exception."""
    answers: list[Any] = []
    try:
        app = importlib.import_module("app.web").App(modules, secret=b"testing", hash_rounds=1)
        for request in requests:
            method, target, body, headers = fill(request, answers)
            answer = app.handle(method, target, body, headers or {})
            answers.append(json.loads(json.dumps(answer, allow_nan=False)))
    except BaseException as error:
        answers.append(describe(error))
    return answers


def fill(request: Any, answers: list[Any]) -> Any:
    """Replace each `${2.token}` with that key of the second answer."""
    text = json.dumps(request)
    if "${" not in text:
        return request
    head, *tails = text.split("${")
    for tail in tails:
        reference, _, rest = tail.partition("}")
        number, _, key = reference.partition(".")
        try:
            head += json.dumps(str(answers[int(number) - 1][1][key]))[1:-1] + rest
        except (LookupError, TypeError, ValueError):
            head += "${" + tail
    return json.loads(head)


def describe(error: BaseException) -> dict[str, Any]:
    """The traceback through the app's own files, with nothing that differs between runs."""
    lines, module = [], ""
    trace = error.__traceback__
    while trace is not None:
        frame, number = trace.tb_frame, trace.tb_lineno
        if str(name := frame.f_globals.get("__name__")).startswith("app."):
            module = str(name)
            source = linecache.getline(frame.f_code.co_filename, number, frame.f_globals).strip()
            path = module.replace(".", "/") + ".py"
            lines.append(f'  File "{path}", line {number}, in {frame.f_code.co_name}\n    {source}')
        trace = trace.tb_next
    message = str(error)[:500]
    if " at 0x" in message:
        message = re.sub(r" at 0x\w+", "", message)
    lines = [
        "Traceback (most recent call last):",
        *lines[-6:],
        f"{type(error).__name__}: {message}",
    ]
    missing = isinstance(error, ImportError) and (error.name or "").partition(".")[0] == "app"
    return {"traceback": "\n".join(lines), "module": module, "missing": missing}


def watch(module: ModuleType) -> set[int]:
    """Starts to collect the numbers of the module's lines as they run."""
    seen: set[int] = set()
    names = vars(module)

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        seen.add(frame.f_lineno)
        return on_line

    sys.settrace(lambda frame, event, argument: on_line if frame.f_globals is names else None)
    return seen


def function_lines(module: ModuleType) -> Iterator[int]:
    members = [m for m in vars(module).values() if getattr(m, "__module__", "") == module.__name__]
    members += [method for m in members if isinstance(m, type) for method in vars(m).values()]
    codes = [member.__code__ for member in members if hasattr(member, "__code__")]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        yield from (line for _, _, line in code.co_lines() if line and line > code.co_firstlineno)


if __name__ == "__main__":
    # Files, not the standard streams: the code under test may read and print what it likes.
    sys.path.insert(0, sys.argv[1])
    with open(sys.argv[2], "r+", encoding="utf-8") as exchange:  # noqa: PTH123
        result = run(json.load(exchange))
        exchange.seek(0)
        exchange.truncate()
        json.dump(result, exchange)
