"""The three programming languages: how each is written and run."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import jinja2

from forgerl_envs import sandbox
from forgerl_envs.answers.code_blocks import (
    JAVASCRIPT_SYNTAX,
    PYTHON_SYNTAX,
    RUST_SYNTAX,
    Syntax,
)
from forgerl_envs.arenas.code_puzzle.families import Kind, Value
from forgerl_envs.arenas.code_puzzle.recipe import Recipe, Step, written
from forgerl_envs.arenas.code_puzzle.statement import INPUT, NAMES
from forgerl_envs.core.runner import Effects
from forgerl_envs.sandbox import Exit, Limits

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    auto_reload=False,
)
_OUTCOME = re.compile("\x1e([^\n\x1e]*)\n")


@dataclass(frozen=True, slots=True)
class Submission:
    code: str
    takes: Kind
    gives: Kind
    limits: Limits


@dataclass(frozen=True, slots=True)
class Results:
    """For each input, `=` and the JSON returned, or `!` and an error. Or else a `failure`."""

    outcomes: tuple[str, ...] = ()
    failure: str = ""
    printed: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Language:
    """`function` and `binding` are formats."""

    title: str
    syntax: Syntax
    suffix: str
    tool: Literal["node", "rustc"] | None
    types: Mapping[Kind, str]
    function: str
    binding: str
    ending: str
    run: Callable[[Submission, Sequence[Value], Effects], Awaitable[Results]]

    @property
    def tags(self) -> tuple[str, ...]:
        return self.syntax.tags

    def define(self, name: str, argument: str, takes: Kind, gives: Kind, body: str) -> str:
        kinds = {"takes": self.types[takes], "gives": self.types[gives]}
        return self.function.format(name=name, argument=argument, body=body.rstrip(), **kinds)

    def signature(self, takes: Kind, gives: Kind) -> str:
        return self.define("solve", INPUT, takes, gives, "    ...")

    def helper(self, step: Step) -> str:
        """The reference for one step."""
        family = step.family
        macros = _TEMPLATES.get_template(f"references.{self.suffix}.jinja").module
        body = getattr(macros, family.name)(**step.constants)
        return self.define(family.name, "v", family.takes, family.gives, body)

    def main(self, recipe: Recipe) -> str:
        """The `solve` that calls each step's helper in turn."""
        calls = zip(NAMES, recipe, INPUT + NAMES, strict=False)
        lines = [self.binding.format(name, f"{s.family.name}({v})") for name, s, v in calls]
        body = "\n".join([*lines, self.ending.format(NAMES[len(recipe) - 1])])
        return self.define("solve", INPUT, recipe[0].family.takes, recipe[-1].family.gives, body)


@lru_cache(maxsize=1024)
def reference(language: Language, recipe: Recipe) -> str:
    return "\n\n".join([*map(language.helper, recipe), language.main(recipe)])


@cache
def _harness(suffix: str, takes: Kind | None = None) -> str:
    return _TEMPLATES.get_template(f"harness.{suffix}.jinja").render(takes=takes)


async def _run_python(given: Submission, inputs: Sequence[Value], effects: Effects) -> Results:
    files = {"harness.py": _harness("py"), "solution.py": given.code}
    run = await effects.run(sandbox.RunPython(files, "harness:run", inputs, given.limits))
    if run.status != "ok":
        failure = re.sub(r'  File "harness\.py".*\n(    .*\n)*', "", run.error)
        return Results(failure=failure, printed=run.output)
    outcomes = run.value if isinstance(run.value, list) else []
    return _complete([o for o in outcomes if isinstance(o, str)], inputs, run.output)


async def _run_javascript(given: Submission, inputs: Sequence[Value], effects: Effects) -> Results:
    files = {"main.js": _harness("js"), "solution.js": given.code}
    return _read(await sandbox.run_javascript(effects, files, _lines(inputs), given.limits), inputs)


async def _run_rust(given: Submission, inputs: Sequence[Value], effects: Effects) -> Results:
    # `solve` need not be public, so the harness reaches it through a function beside it.
    bridge = "pub " + RUST.define("call_solve", INPUT, given.takes, given.gives, "    solve(x)")
    files = {"main.rs": _harness("rs", given.takes), "solution.rs": f"{given.code}\n\n{bridge}\n"}
    compiled = await sandbox.compile_rust(effects, files)
    if compiled.status != "ok":
        # A linker's complaint opens with a command line full of names that change on each run.
        linking = compiled.stderr.startswith("error: linking with")
        complaint = "error: the program cannot be linked" if linking else compiled.stderr
        return Results(failure=complaint or f"rustc: {compiled.error}")
    ended = await sandbox.run_rust(effects, compiled.kept, _lines(inputs), given.limits)
    return _read(ended, inputs)


def _lines(inputs: Sequence[Value]) -> str:
    return "".join(f"{written(value)}\n" for value in inputs)


def _read(ended: Exit, inputs: Sequence[Value]) -> Results:
    printed = _OUTCOME.sub("", ended.stdout)
    if ended.status != "ok":
        return Results(failure=f"{ended.stderr.strip()}\n{ended.error}".strip(), printed=printed)
    return _complete(_OUTCOME.findall(ended.stdout), inputs, printed + ended.stderr)


def _complete(outcomes: Sequence[str], inputs: Sequence[Value], printed: str) -> Results:
    if len(outcomes) != len(inputs):
        return Results(
            failure="The program did not give one result for each call.", printed=printed
        )
    return Results(tuple(outcomes), printed=printed)


PYTHON = Language(
    "Python",
    PYTHON_SYNTAX,
    "py",
    None,
    {Kind.LIST: "list[int]", Kind.TEXT: "str", Kind.NUMBER: "int"},
    "def {name}({argument}: {takes}) -> {gives}:\n{body}",
    "    {} = {}",
    "    return {}",
    _run_python,
)
JAVASCRIPT = Language(
    "JavaScript",
    JAVASCRIPT_SYNTAX,
    "js",
    "node",
    {Kind.LIST: "number[]", Kind.TEXT: "string", Kind.NUMBER: "number"},
    "/** @type {{({argument}: {takes}) => {gives}}} */\nfunction {name}({argument}) {{\n{body}\n}}",
    "  const {} = {};",
    "  return {};",
    _run_javascript,
)
RUST = Language(
    "Rust",
    RUST_SYNTAX,
    "rs",
    "rustc",
    {Kind.LIST: "Vec<i64>", Kind.TEXT: "String", Kind.NUMBER: "i64"},
    "fn {name}({argument}: {takes}) -> {gives} {{\n{body}\n}}",
    "    let {} = {};",
    "    {}",
    _run_rust,
)
PROGRAMMING_LANGUAGES = {language.tags[0]: language for language in (PYTHON, JAVASCRIPT, RUST)}
