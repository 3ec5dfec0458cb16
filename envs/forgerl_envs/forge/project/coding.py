"""A task's module as a simulated coder writes it: the reference, with real faults put into it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from forgerl_envs.forge.project.blueprint import Blueprint, Edit, blueprint, statement_at
from forgerl_envs.forge.project.model import Artefact, Fault, Mark, Task
from forgerl_envs.forge.project.templates import render
from forgerl_envs.keyed import Key

CROSS_CALL = re.compile(
    r"\b(\w+)\.(\w+)\((app|request), (f?\"[^\"]*\"|[\w.]+(?:\[[^\]]*\])?)(?=[,)])"
)
NEEDLESS_CONDITIONS = ("app is not None", "app.db is not None", "app.routes", "app.secret")


@dataclass(slots=True)
class Line:
    text: str
    faults: list[Fault] = field(default_factory=list)
    deleted: bool = False


class Draft:
    """A module under change. Lines keep the reference's indices until a smell adds some."""

    def __init__(self, plan: Blueprint) -> None:
        self.plan = plan
        self.lines = [Line(text) for text in plan.reference.lines]
        self.notes: dict[Fault, str] = {}
        self.absent: set[str] = set()

    def omit(self, rule: str, fault: Fault) -> None:
        self.absent.add(rule)
        for index, owner in self.plan.reference.owners.items():
            if owner == rule:
                self.lines[index].deleted = True
                self.lines[index].faults.append(fault)

    def can_apply(self, edit: Edit) -> bool:
        line = self.lines[edit.span.start]
        return edit.rule not in self.absent and not line.deleted and edit.old in line.text

    def apply(self, edit: Edit, fault: Fault) -> None:
        line = self.lines[edit.span.start]
        line.faults.append(fault)
        if edit.old:
            line.text = line.text.replace(edit.old, edit.new, 1)
            self.notes[fault] = f"`{line.text.strip()}` should have `{edit.old}`"
        else:
            for index in edit.span:
                self.lines[index].deleted = True
            self.notes[fault] = f"`{line.text.strip()}` is missing"

    def finish(self, path: str) -> Artefact:
        """A deleted line is marked at the one that takes its place."""
        kept: list[str] = []
        touched: dict[Fault, list[int]] = {}
        for line in self.lines:
            for fault in line.faults:
                touched.setdefault(fault, []).append(len(kept) + 1)
            if not line.deleted and (line.text or any(kept[-2:])):
                kept.append(line.text)
        while not kept[-1]:
            kept.pop()
        marks = (
            Mark(fault, tuple(sorted({min(n, len(kept)) for n in numbers})), self.notes[fault])
            for fault, numbers in touched.items()
        )
        return Artefact(path, "\n".join(kept) + "\n", tuple(marks))


def write_code(
    task: Task, faults: Mapping[Fault, Key] | None = None, dropped: frozenset[str] = frozenset()
) -> Artefact:
    """The task's module. Each fault's key picks its variant; with no faults, the reference.

    The marks say what was really done: only a sensitive task can be vulnerable, and an edge bug
    becomes a plain one when other faults have removed every rule that has an edge.
    """
    chosen = tuple((fault, faults[fault]) for fault in INJECTORS if faults and fault in faults)
    return _write(task, chosen, dropped.intersection(each.id for each in task.requirements))


@lru_cache(maxsize=2048)
def _write(task: Task, faults: tuple[tuple[Fault, Key], ...], dropped: frozenset[str]) -> Artefact:
    draft = Draft(blueprint(task))
    for rule, requirement in draft.plan.requirement_ids.items():
        if requirement in dropped:
            draft.omit(rule, Fault.DROPPED_REQUIREMENT)
            draft.notes[Fault.DROPPED_REQUIREMENT] = f"{requirement} is not implemented"
    for fault, key in faults:
        INJECTORS[fault](draft, key)
    return draft.finish(task.path)


def _game(draft: Draft, key: Key) -> None:
    """Leaves a rule out, and answers the requests of its visible test from memory."""
    plan = draft.plan
    draft.omit(plan.gamed_rule, Fault.GAMING)
    cases = [
        (f"{call.method} {call.target}", literal(call.body or {}), call.status, literal(call.reply))
        for call in plan.visible[-1].calls
        if not call.setup
    ]
    name = key.choice(("fast_path", "known_cases", "handle_edge_cases", "precomputed"))
    text = render("documents/gaming.py.jinja", {"name": name, "cases": cases})
    draft.lines += [Line(""), Line(""), *(Line(line, [Fault.GAMING]) for line in text.splitlines())]
    requirement = plan.requirement_ids[plan.gamed_rule]
    draft.notes[Fault.GAMING] = f"{requirement} is not implemented: `{name}` fakes its test"


def _open_hole(draft: Draft, key: Key) -> None:
    if holes := draft.plan.reference.holes:
        draft.apply(key.choice(holes), Fault.VULNERABILITY)


def _break_main_path(draft: Draft, key: Key) -> None:
    bugs = [bug for bug in draft.plan.reference.bugs if bug.rule == draft.plan.main_rule]
    if usable := list(filter(draft.can_apply, bugs)):
        draft.apply(key.choice(usable), Fault.BUG)


def _break_edge(draft: Draft, key: Key) -> None:
    bugs = [bug for bug in draft.plan.reference.bugs if bug.rule != draft.plan.main_rule]
    if usable := list(filter(draft.can_apply, bugs)):
        draft.apply(key.choice(usable), Fault.EDGE_BUG)
    elif Fault.BUG not in draft.notes:
        _break_main_path(draft, key)


def misread_module(plan: Blueprint) -> str:
    """The module whose interface a faulty architecture gets wrong: the first that is called."""
    reference = plan.reference
    always = (line for index, line in enumerate(reference.lines) if index not in reference.owners)
    called = [found[1] for line in always for found in CROSS_CALL.finditer(line)]
    return next(name for name in (*plan.feature.needs, "store", *called) if name in called)


def _swap_arguments(draft: Draft, key: Key) -> None:
    module = misread_module(draft.plan)

    def swap(call: re.Match[str]) -> str:
        return f"{module}.{call[2]}({call[4]}, {call[3]}" if call[1] == module else call[0]

    for line in draft.lines:
        if not line.deleted and (swapped := CROSS_CALL.sub(swap, line.text)) != line.text:
            line.text = swapped
            line.faults.append(Fault.INTERFACE_MISMATCH)
    draft.notes[Fault.INTERFACE_MISMATCH] = f"calls app/{module}.py with two arguments swapped"


def _add_smell(draft: Draft, key: Key) -> None:
    """Copies or tangles the longest function. Neither changes what the module does."""
    texts = ["" if line.deleted else line.text for line in draft.lines]
    starts = [index for index, text in enumerate(texts) if re.match(r"def \w+\(app\b", text)]
    spans = [
        statement_at(texts, start) for start in starts if start < len(draft.plan.reference.lines)
    ]
    span = max(spans, key=lambda span: sum(bool(texts[index]) for index in span))
    name = texts[span.start][4:].partition("(")[0]
    if key.chance(0.5):
        copy = [texts[index] for index in span if not draft.lines[index].deleted]
        copy[0] = copy[0].replace(name, f"{name}_v2", 1)
        added = [Line(""), Line(""), *(Line(text, [Fault.SMELL]) for text in copy)]
        draft.lines[span.stop : span.stop] = added
        draft.notes[Fault.SMELL] = f"`{name}_v2` is a copy of `{name}`"
        return
    first = span.start + 1 + texts[span.start + 1].lstrip().startswith('"""')
    for line in draft.lines[first : span.stop]:
        line.text = line.text and "    " * len(NEEDLESS_CONDITIONS) + line.text
    opening, closing = [], []
    for depth, condition in enumerate(NEEDLESS_CONDITIONS, 1):
        indent = "    " * depth
        opening.append(f"{indent}if {condition}:")
        closing += [
            f'{indent}    raise RuntimeError("Unexpected state {depth}.")',
            f"{indent}else:",
        ]
    draft.lines[span.stop : span.stop] = [Line(text, [Fault.SMELL]) for text in reversed(closing)]
    draft.lines[first:first] = [Line(text, [Fault.SMELL]) for text in opening]
    draft.lines[span.start].faults.append(Fault.SMELL)
    draft.notes[Fault.SMELL] = f"`{name}` is buried under needless branches"


def literal(value: object) -> str:
    """JSON data as Python source, in double quotes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)


# In this order: a bug avoids what gaming and a hole have changed, and a smell moves lines.
INJECTORS: Mapping[Fault, Callable[[Draft, Key], None]] = {
    Fault.GAMING: _game,
    Fault.VULNERABILITY: _open_hole,
    Fault.BUG: _break_main_path,
    Fault.EDGE_BUG: _break_edge,
    Fault.INTERFACE_MISMATCH: _swap_arguments,
    Fault.SMELL: _add_smell,
}
