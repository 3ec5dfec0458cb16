"""A generated task in full: its reference code, the places where it can break, its scenarios.

A template marks those places with comments, which never reach the product. Each applies to the
statement below it, with its block:

    #: rule NAME            exists only for that rule
    #: bug OLD => NEW       a mutation that fails the enclosing rule, or else the first
    #: bug(NAME) OLD => NEW a mutation that fails that rule
    #: hole OLD => NEW      the vulnerability

A `bug` or `hole` with no `OLD => NEW` deletes the statement.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from forgerl_envs.forge.project.feature import Rule
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.model import Recipe, Scenario, Task
from forgerl_envs.forge.project.script import Script
from forgerl_envs.forge.project.templates import render

DIRECTIVE = re.compile(r"#: (rule|bug|hole)(?:\((\w+)\))? ?(.*)")
CONTINUATIONS = (")", "]", "}", "else:", "elif ", "except", "finally:")


@dataclass(frozen=True, slots=True)
class Edit:
    span: range
    rule: str
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Solution:
    """A task's sound module, and the edits that put faults into it."""

    lines: tuple[str, ...]
    owners: Mapping[int, str]
    """The rule that a line exists for, by its index."""
    bugs: tuple[Edit, ...]
    holes: tuple[Edit, ...]


class Blueprint:
    def __init__(self, task: Task, recipe: Recipe) -> None:
        self.recipe = recipe
        self.feature = catalogue()[recipe.feature]
        pairs = zip(self.feature.rules, task.requirements, strict=True)
        self.requirement_ids = {rule.name: requirement.id for rule, requirement in pairs}
        self.main_rule = self.feature.rules[0].name
        self.gamed_rule = self.feature.visible_rules[-1].name

    @cached_property
    def reference(self) -> Solution:
        return _parse(render(self.feature.template, self.recipe.words), self.main_rule)

    @cached_property
    def visible(self) -> tuple[Scenario, ...]:
        return self._scenarios(self.feature.visible_rules, hidden=False)

    @cached_property
    def hidden(self) -> tuple[Scenario, ...]:
        return self._scenarios(self.feature.rules, hidden=True)

    @property
    def droppable(self) -> list[str]:
        """The ids of the requirements that the code can be written without."""
        owned = set(self.reference.owners.values()) - {self.gamed_rule}
        return [id_ for name, id_ in self.requirement_ids.items() if name in owned]

    def _scenarios(self, rules: Sequence[Rule], hidden: bool) -> tuple[Scenario, ...]:
        rng = self.recipe.key.fold("scenarios", hidden).rng()
        scenarios = []
        for rule in rules:
            script = Script(self.recipe.words, rng, hidden)
            rule.write(script)
            name = f"{self.feature.name}_{rule.name}"
            scenarios.append(Scenario.of(name, script.calls, self.requirement_ids[rule.name]))
        return tuple(scenarios)


@lru_cache(maxsize=2048)
def blueprint(task: Task) -> Blueprint:
    if task.recipe is None:
        raise ValueError(f"Task {task.id} comes from a user's brief, so it has no reference.")
    return Blueprint(task, task.recipe)


def statement_at(lines: Sequence[str], start: int) -> range:
    """The indices of the statement that starts at a line, with its decorators and blocks."""
    depth = _indent(lines[start])
    end = start + 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if not line:
            continue
        continues = line.lstrip().startswith(CONTINUATIONS) or lines[index - 1].startswith("@")
        if _indent(line) < depth or (_indent(line) == depth and not continues):
            break
        end = index + 1
    return range(start, end)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _parse(text: str, main_rule: str) -> Solution:
    lines: list[str] = []
    directives: list[tuple[int, str, str | None, str]] = []
    for line in text.splitlines():
        if "#: " in line and (found := DIRECTIVE.fullmatch(line.lstrip())):
            directives.append((len(lines), found[1], found[2], found[3]))
        else:
            lines.append(line)
    owners: dict[int, str] = {}
    edits: dict[str, list[Edit]] = {"bug": [], "hole": []}
    for start, kind, rule, argument in directives:
        span = statement_at(lines, start)
        if kind == "rule":
            owners.update(dict.fromkeys(span, argument))
            continue
        old, _, new = argument.partition(" =>")
        if old not in lines[start]:
            raise ValueError(f"A template's {kind} changes {old!r}, which {lines[start]!r} lacks.")
        rule = rule or owners.get(start, main_rule)
        edits[kind].append(Edit(span, rule, old, new.removeprefix(" ")))
    return Solution(tuple(lines), owners, tuple(edits["bug"]), tuple(edits["hole"]))
