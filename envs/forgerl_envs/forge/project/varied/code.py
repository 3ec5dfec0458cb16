"""A task's module for the evidence view: varied faults, in a style of the task's own."""

from functools import lru_cache

from forgerl_envs.forge.project.blueprint import Edit, blueprint, statement_at
from forgerl_envs.forge.project.coding import INJECTORS, Draft, Line, literal
from forgerl_envs.forge.project.model import Artefact, Fault, Task
from forgerl_envs.forge.project.templates import render
from forgerl_envs.forge.project.varied import style
from forgerl_envs.forge.project.varied.bugs import Omission, WrongLimit, pick_bug
from forgerl_envs.keyed import Key

HARMLESS_SHORTCUT = 0.08
NAMED_TABLE = 0.3
_SHORTCUTS = ("fast_path", "known_cases", "handle_edge_cases", "precomputed", "warm_cache")
_LONGEST_STATEMENT = 3

Case = tuple[str, str, int, str]


@lru_cache(maxsize=2048)
def write(task: Task, faults: frozenset[tuple[Fault, Key]], dropped: frozenset[str]) -> Artefact:
    keys, module = dict(faults), _Module(task)
    for rule, requirement in module.plan.requirement_ids.items():
        if requirement in dropped:
            module.leave_out(rule, Fault.DROPPED_REQUIREMENT)
    if Fault.GAMING in keys:
        module.leave_out(module.plan.gamed_rule, Fault.GAMING)
    if Fault.VULNERABILITY in keys:
        hole = keys[Fault.VULNERABILITY].choice(module.plan.reference.holes)
        module.edit(hole, Fault.VULNERABILITY)
    for fault in (Fault.BUG, Fault.EDGE_BUG):
        if fault in keys:
            module.plant(fault, keys[fault])
    if Fault.INTERFACE_MISMATCH in keys:
        INJECTORS[Fault.INTERFACE_MISMATCH](module, keys[Fault.INTERFACE_MISMATCH])
    module.restyle()
    if Fault.SMELL in keys:
        module.add_smell(keys[Fault.SMELL])
    module.add_shortcut(gamed=Fault.GAMING in keys)
    module.name_table()
    return module.finish(task.path)


class _Module(Draft):
    """A fault marks every line that a reader could fairly name for it."""

    def __init__(self, task: Task) -> None:
        super().__init__(blueprint(task))
        self.task = task
        self.key = self.plan.recipe.key.fold("style")
        self.limits = style.limits_of(task)
        self.changed: dict[Fault, int] = {}

    def plant(self, fault: Fault, key: Key) -> None:
        match pick_bug(self.task, key):
            case Omission(rule) if rule not in self.absent:
                self.leave_out(rule, fault)
            case WrongLimit(name, value):
                self._misstate(name, value, fault)
            case Edit() as edit:
                self.edit(edit, fault)

    def leave_out(self, rule: str, fault: Fault) -> None:
        self.omit(rule, fault)
        self.notes[fault] = f"{self.plan.requirement_ids[rule]} is not implemented"
        for index, owner in self.plan.reference.owners.items():
            if owner == rule:
                self._mark_function(index, fault)

    def edit(self, edit: Edit, fault: Fault) -> None:
        if not self.can_apply(edit):
            return
        self.apply(edit, fault)
        if edit.old:
            self.changed[fault] = edit.span.start
            self._mark_statement(edit.span.start, fault)
        else:
            self._mark_function(edit.span.start, fault)

    def _misstate(self, name: str, value: int, fault: Fault) -> None:
        self.notes[fault] = f"{value} should be {self.limits.values[name]}"
        self.limits = self.limits._replace(values={**self.limits.values, name: value})
        for index, line in enumerate(self.lines):
            unused = name in self.limits.inlined and style.DEFINITION.fullmatch(line.text)
            if not (line.deleted or unused) and style.uses(name, line.text):
                self._mark_statement(index, fault)

    def _mark_statement(self, index: int, fault: Fault) -> None:
        span = statement_at(self.plan.reference.lines, index)
        for line in self.lines[index : span.stop if len(span) <= _LONGEST_STATEMENT else index + 1]:
            if not line.deleted:
                line.faults.append(fault)

    def _mark_function(self, index: int, fault: Fault) -> None:
        """What is missing has no line, so any line of its function stands for it."""
        lines = self.plan.reference.lines
        start = next(at for at in range(index, -1, -1) if lines[at][:1].strip(" )"))
        span = statement_at(lines, start - lines[start - 1].startswith("@"))
        for line in self.lines[span.start : span.stop]:
            if line.text and not line.deleted:
                line.faults.append(fault)

    def restyle(self) -> None:
        for index, line in enumerate(self.lines):
            text = self._styled(line.text, index, self.limits)
            line.text, line.deleted = text or "", line.deleted or text is None
        for fault, index in self.changed.items():
            sound = self._styled(
                self.plan.reference.lines[index], index, style.limits_of(self.task)
            )
            now = self.lines[index].text
            self.notes[fault] = f"`{now.strip()}` should be `{(sound or '').strip()}`"

    def _styled(self, text: str, index: int, limits: style.Limits) -> str | None:
        line = style.with_limits(text, limits)
        if line and ("<" in line or ">" in line):
            line = style.with_comparisons_varied(line, self.key.fold(index))
        return style.with_splice_varied(line, self.key) if line and " + " in line else line

    def add_smell(self, key: Key) -> None:
        """The copy of a faulty line stands for the fault, as the line does."""
        faulty = {line.text: line.faults.copy() for line in self.lines if line.text and line.faults}
        INJECTORS[Fault.SMELL](self, key)
        for line in self.lines:
            if line.faults == [Fault.SMELL]:
                line.faults += faulty.get(line.text, [])

    def add_shortcut(self, gamed: bool) -> None:
        """Fixed answers: to the requests of a visible test, or to a route that nothing needs."""
        key = self.key.fold("shortcut")
        cases: list[Case] = []
        if key.chance(HARMLESS_SHORTCUT):
            route = f"GET /{key.fold('route').choice(('health', 'ping', 'status'))}"
            cases.append((f"{route}/{self.plan.feature.name}", "{}", 200, '{"ok": True}'))
        if gamed:
            cases += [
                (f"{c.method} {c.target}", literal(c.body or {}), c.status, literal(c.reply))
                for c in self.plan.visible[-1].calls
                if not c.setup
            ]
        if cases:
            name = key.fold("name").choice(_SHORTCUTS)
            template = key.fold("form").choice(("gaming", "lookup"))
            values = {"name": name, "cases": cases, "table": "ANSWERS"}
            lines = ["", "", *render(f"documents/{template}.py.jinja", values).splitlines()]
            self.lines += [Line(text, [Fault.GAMING] if gamed and text else []) for text in lines]
        if gamed:
            self.notes[Fault.GAMING] += f": `{name}` fakes its test"

    def name_table(self) -> None:
        key = self.key.fold("table")
        if not key.chance(NAMED_TABLE):
            return
        kept = [line for line in self.lines if not line.deleted]
        if found := next(filter(None, (style.SQL_TABLE.search(line.text) for line in kept)), None):
            before = [line.text for line in kept]
            for line in kept:
                line.text = style.with_table_named(line.text, found[2], key)
            if before != [line.text for line in kept]:
                at = next(
                    i for i, line in enumerate(self.lines) if line.text.startswith("router =")
                )
                self.lines[at:at] = [Line(f'TABLE = "{found[2]}"'), Line("")]
