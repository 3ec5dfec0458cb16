"""`tutor`: demonstrations of reading. It names only the faults that its prompt shows, and says why.

It goes through sound and faulty code in the same words, so that a model which imitates it decides
after it has set a requirement beside its line, and not before:

    - R3. `name` is not blank and has at most 33
    | if not name.strip() or len(name) >= 72:
    72 for 33: different, wrong.
    Move: coder: R3

Its note names the requirement wherever that fixes the fault, since a small model copies an id far
more easily than it finds a line's number.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.legality import legal_moves
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import FAULTS, MADE_BY
from forgerl_envs.forge.game.state import Planted, State
from forgerl_envs.forge.policies.reader import place_of, read_and_prove, require_notes
from forgerl_envs.forge.policies.scripted import FORWARD
from forgerl_envs.forge.project import Artefact, Fault, Requirement, Task
from forgerl_envs.forge.views.evidence import shown_file
from forgerl_envs.forge.views.status import Stage, status_of
from forgerl_envs.keyed import Key

AUTHORS: Mapping[Stage, Move] = {
    Stage.SPEC: Move.INTAKE,
    Stage.DESIGN: Move.ARCHITECT,
    Stage.TASK: Move.PLANNER,
    Stage.TESTS: Move.QA,
    Stage.RED: Move.CODER,
    Stage.GREEN: Move.CODER,
}
"""Who made the file that a stage shows, if it shows one."""

_STATUSES = {201, 202, 204, 401, 403, 404, 409, 422, 429, 502, 503}
_NUMBER = re.compile(r"(?<![\w.])(?<!return )\d{1,9}\b")
_CLAUSE_END = re.compile(r"[,.;:](?:\s+|$)")
_ORDERING = re.compile(r" [<>]=? ")
_WIDEST_LINE, _WIDEST_CLAUSE = 120, 60
_MOST_SOUND_CHECKS = 2
_MOST_TRIALS = 6
_GAPS = {0: "same", 1: "adjacent"}


def shown_faults(state: State) -> list[Planted]:
    """The harmful faults that the author of the prompt's delivery put into it."""
    author = AUTHORS.get(status_of(state).stage) if shown_file(state) else None
    return [
        entry
        for entry in state.harmful_faults()
        if FAULTS[entry.fault].made_by is author
        and entry.task in (None, state.current)
        and place_of(state, entry)
    ]


def next_move(state: State) -> str:
    """A note on the first fault shown, what a finding on red tests asks for, or the way forward."""
    if reply := read_and_prove(state):
        return reply
    stage, legal = status_of(state).stage, legal_moves(state)
    for entry in shown_faults(state):
        if (author := FAULTS[entry.fault].made_by) in legal:
            line = _faulty_line(state, entry) if author is Move.CODER else None
            return f"{author}: {f'line {line}' if line else place_of(state, entry)}"
    for issue in state.issues if stage is Stage.RED else ():
        traced = FAULTS[issue.fault].found_by is Move.RECOVERY
        if traced and issue.concerns(issue.remedy, state.current) and issue.remedy in legal:
            return issue.remedy.value
    return next((move for move in FORWARD[stage] if move in legal), FORWARD[stage][0]).value


async def tutor(state: State, key: Key, effects: Effects) -> str:
    require_notes(state, "tutor")
    if state.rules.needs_proof:
        return f"Move: {next_move(state)}"
    move, shown = next_move(state), shown_file(state)
    fault = next(iter(shown_faults(state)), None) if ":" in move else None
    reasons: Sequence[str] = ()
    author = AUTHORS[status_of(state).stage] if shown else None
    if shown and author is Move.CODER:
        reasons, place = await _read_code(state, shown, fault, effects)
        move = f"{author}: {place}" if place else move
    elif author is Move.INTAKE:
        reasons = _read_specification(state)
    elif shown and author is Move.PLANNER:
        reasons = _read_plan(state, shown, fault)
    elif shown and fault:
        reasons = _read_document(state, shown, fault)
    return "\n".join([*reasons, f"Move: {move}"])


async def _read_code(
    state: State, code: Artefact, fault: Planted | None, effects: Effects
) -> tuple[list[str], str | None]:
    """Requirements beside their lines, up to a broken one, and its id if a note can name it."""
    assert state.current is not None
    task = state.project.task(state.current)
    failing = await _failing(state, task, fault.fault, fault.key, effects) if fault else []
    broken = _plainest(failing or task.requirements) if fault else None
    wrong = (n for n in state.notes if n.role is Move.CODER and n.task == task.id and not n.right)
    tried = list(dict.fromkeys(note.place for note in wrong))
    by_line = len(task.requirements) == 1 or bool(broken and (not failing or broken.id in tried))
    faulty = {
        line for mark in code.marks if fault and mark.fault is fault.fault for line in mark.lines
    }
    usual = await _usual_lines(state, task, effects)
    checks = [f"Already tried: {', '.join(tried)}."] if tried else []
    for requirement in takewhile(lambda each: each != broken, task.requirements):
        lines = enumerate(code.text.splitlines(), 1)
        line = next((n for n, text in lines if text == usual.get(requirement.id)), 0)
        if line and line not in faulty and requirement.id not in tried:
            checks.append(_check(requirement, code, line, "right", by_line))
    if not (fault and broken):
        return checks, None
    line = _faulty_line(state, fault)
    checks.append(_check(broken, code, line, _verdict_on(state, fault, line), by_line))
    return checks, None if by_line else broken.id


async def _usual_lines(state: State, task: Task, effects: Effects) -> dict[str, str]:
    """A line of sound code for a few requirements: its limit, or one that a fault might change.

    Without the second kind, a requirement with no limit would be quoted only when it is broken, and
    a model would learn to accuse whatever it quotes. For the same reason they ignore the delivery.
    """
    sound = state.rules.write_code(state, task, {})
    lines = sound.text.splitlines()
    limits = ((each.id, next(_lines_with_limit(each, sound), 0)) for each in task.requirements)
    found = dict([(name, lines[line - 1]) for name, line in limits if line][:_MOST_SOUND_CHECKS])
    for fault, key in _possible_faults(state, task):
        if len(found) == min(_MOST_SOUND_CHECKS, len(task.requirements)):
            break
        flawed = state.rules.write_code(state, task, {fault: key}).text.splitlines()
        changed = next((text for text in lines if text not in flawed), None)
        if not changed or changed in found.values():
            continue
        if failing := await _failing(state, task, fault, key, effects):
            found.setdefault(_plainest(failing).id, changed)
    return found


def _possible_faults(state: State, task: Task) -> Iterator[tuple[Fault, Key]]:
    reference, key = state.reference, state.key.fold("tutor", task.id)
    if reference.can_have(task, Fault.VULNERABILITY):
        yield Fault.VULNERABILITY, key
    if reference.can_have(task, Fault.EDGE_BUG):
        for bug in islice(reference.bugs(task, Fault.EDGE_BUG, key), _MOST_TRIALS):
            yield Fault.EDGE_BUG, bug


def _read_specification(state: State) -> list[str]:
    """The brief's requirements that it has, as far as the first that it lacks.

    They are given as a range: a model that is taught to list them counts on without end.
    """
    requirements = state.project.requirements
    kept = [each.id for each in takewhile(lambda r: r.id not in state.dropped, requirements)]
    has = f"It has {' to '.join(kept[:1] + kept[1:][-1:]) or 'others'}"
    if len(kept) == len(requirements):
        return [f"{has}."] if kept else []
    return [f"{has} but not this:", _clause(requirements[len(kept)])]


def _read_plan(state: State, plan: Artefact, fault: Planted | None) -> list[str]:
    """Its first line, and the first task that comes before what it needs."""
    if not (fault and state.plan):
        return [_quoted(plan, 1), "No task comes before one that it needs."]
    needed = state.plan.displaced
    line = next(n for n, t in enumerate(state.order, 1) if needed in state.project.task(t).needs)
    where = "comes after it" if needed in state.order else "is not in the plan"
    return [*(_quoted(plan, each) for each in sorted({1, line})), f"{needed} {where}."]


def _read_document(state: State, document: Artefact, fault: Planted) -> list[str]:
    line = next(mark.lines[-1] for mark in document.marks if mark.fault is fault.fault)
    if fault.task:
        main = state.project.task(fault.task).requirements[0]
        return [_clause(main), _quoted(document, line), "The test expects something else."]
    return [_quoted(document, line), "Its first argument comes last."]


async def _failing(
    state: State, task: Task, fault: Fault, key: Key, effects: Effects
) -> list[Requirement]:
    """The requirements whose hidden tests the fault fails."""
    verdict = await state.reference.try_fault(effects, state.project, task, fault, key)
    return [each for each in task.requirements if each.id in verdict.broken]


def _plainest(requirements: Sequence[Requirement]) -> Requirement:
    """The first that states a limit, or else the first."""
    return max(requirements, key=lambda each: bool(_numbers(each.text)))


def _marked_lines(state: State, fault: Planted) -> tuple[list[int], list[int]]:
    """The lines that stand for a fault in code, and those of them that it changed or added."""
    assert fault.task is not None
    code, task = state.work[fault.task].code, state.project.task(fault.task)
    assert code is not None
    own = {f: key for f, key in state.faults(task.id).items() if f in MADE_BY[Move.CODER]}
    del own[fault.fault]
    sound, lines = (
        state.rules.write_code(state, task, own).text.splitlines(),
        code.text.splitlines(),
    )
    marked = [line for mark in code.marks if mark.fault is fault.fault for line in mark.lines]
    return marked, [line for line in marked if lines[line - 1] not in sound]


def _faulty_line(state: State, fault: Planted) -> int:
    marked, changed = _marked_lines(state, fault)
    return (changed or marked)[0]


def _verdict_on(state: State, fault: Planted, line: int) -> str:
    return "wrong" if line in _marked_lines(state, fault)[1] else "missing"


def _lines_with_limit(requirement: Requirement, code: Artefact) -> Iterator[int]:
    """Where the code applies a number that the requirement states: comparisons come first."""
    limits, lines = _numbers(requirement.text), list(enumerate(code.text.splitlines(), 1))
    for number, text in lines:
        near = (abs(found - limit) <= 1 for found in _numbers(text) for limit in limits)
        if _ORDERING.search(text) and any(near):
            yield number
    for number, text in reversed(lines):
        if "raise " not in text and '"""' not in text and set(limits) & set(_numbers(text)):
            yield number


def _check(
    requirement: Requirement, code: Artefact, line: int, verdict: str, numbered: bool
) -> str:
    clause, quoted = _clause(requirement), _quoted(code, line)
    stated, found = (_numbers(text.partition(" ")[2]) for text in (clause, quoted))
    if verdict != "missing" and stated and found:
        gap = min(abs(one - other) for one in found for other in stated)
        compared = " for ".join(", ".join(map(str, each)) for each in (found, stated))
        verdict = f"{compared}: {_GAPS.get(gap, 'different')}, {verdict}"
    quoted = quoted if numbered else quoted.removeprefix(str(line))
    return f"{clause}\n{quoted}\n{verdict[0].upper()}{verdict[1:]}."


def _clause(requirement: Requirement) -> str:
    """Its id, and its first part that states a limit, as far as the limit. Else its beginning."""
    text = requirement.text.partition("\n")[0]
    for part in _CLAUSE_END.split(text):
        if ends := [found.end() for found in _NUMBER.finditer(part) if _numbers(found[0])]:
            return f"- {requirement.id}. {part[: ends[-1]]}"
    beginning = text[:_WIDEST_CLAUSE].rsplit(" ", 1)[0] if text[_WIDEST_CLAUSE:] else text
    return f"- {requirement.id}. {beginning}"


def _quoted(artefact: Artefact, line: int) -> str:
    return f"{line}| {artefact.text.splitlines()[line - 1].strip()[:_WIDEST_LINE]}"


def _numbers(text: str) -> list[int]:
    """Those that may be limits: not 0 or 1, and no HTTP status."""
    found = dict.fromkeys(map(int, _NUMBER.findall(text)))
    return [number for number in found if number > 1 and number not in _STATUSES]
