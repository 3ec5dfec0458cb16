"""Plants a trap in a statement, and finds traps again from the statement alone.

Where traps may be set, every statement has the same parts: two definitions that the result does
not need, one constant left out, and one note. Only working through it shows whether they matter.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from forgerl_envs.arenas.code_puzzle.cases import EXAMPLES, Case, Cases, varied
from forgerl_envs.arenas.code_puzzle.families import FAMILIES, Value
from forgerl_envs.arenas.code_puzzle.recipe import Recipe, Step, apply, trace
from forgerl_envs.arenas.code_puzzle.statement import (
    INPUT,
    NAMES,
    Definition,
    Gap,
    Note,
    Statement,
    plain_statement,
)
from forgerl_envs.variations.traps import Trap


def find(statement: Statement, inputs: Sequence[Value]) -> set[Trap]:
    """The traps in a statement. `inputs` serve to tell two readings of it apart."""
    readings = list(statement.readings())
    recipes = list(dict.fromkeys(reading.recipe() for reading in readings))
    fitting = [r for r in recipes if all(apply(r, x) == y for x, y in statement.examples)]
    possible = [reading for reading in readings if reading.recipe() in (fitting or recipes)]
    found = {
        Trap.CONTRADICTORY_PREMISES: not fitting,
        Trap.MISSING_PREMISE: _differ(fitting, inputs),
        Trap.EDGE_CASE: any(
            _meets_empty(recipe, case) for recipe in fitting for case in statement.examples
        ),
    }
    if note := statement.note:
        true = any(apply(r.recipe(note.name), note.given) == note.value for r in possible)
        needed = note.name in (d.name for d in statement.leading_to(statement.result))
        found |= {Trap.MISLEADING_HINT: not true, Trap.DISTRACTOR: true and not needed}
    return {trap for trap, there in found.items() if there}


def plant(recipe: Recipe, cases: Cases, trap: Trap | None, rng: random.Random) -> Statement | None:
    """None if this recipe and these cases cannot hold just that trap."""
    statement, unused = _padded(recipe, rng)
    needed = statement.leading_to(statement.result)
    gapped = rng.choice(needed) if trap is Trap.MISSING_PREMISE else unused[0]
    gap = Gap(gapped.name, rng.choice(list(gapped.step.constants)))
    noted = (unused[1] if trap is Trap.DISTRACTOR else rng.choice(needed)).name
    statement = replace(statement, gap=gap)
    usable = [case for case in cases.spare if not _meets_empty(recipe, case)]
    if trap is Trap.MISSING_PREMISE:
        usable = _silent_on_gap(statement, noted, usable)
    if len(shown := varied(usable)) <= EXAMPLES:
        return None
    note = Note(shown[0].given, noted, apply(statement.recipe(noted), shown[0].given))
    examples = shown[1 : EXAMPLES + 1]
    if trap is Trap.MISLEADING_HINT:
        note = note._replace(value=_spoiled(note.value, rng))
    elif trap is Trap.CONTRADICTORY_PREMISES:
        examples[0] = Case(examples[0].given, _spoiled(examples[0].expected, rng))
    elif trap is Trap.EDGE_CASE:
        examples[0] = next((c for c in cases.spare if _meets_empty(recipe, c)), examples[0])
    rng.shuffle(examples)
    statement = replace(statement, examples=tuple(examples), note=note)
    inputs = [case.given for case in cases.hidden]
    return statement if find(statement, inputs) == {trap} - {None} else None


def _padded(recipe: Recipe, rng: random.Random) -> tuple[Statement, list[Definition]]:
    """With two unused definitions, anywhere after their sources, and all named in order."""
    plain = plain_statement(recipe, ())
    definitions = list(plain.definitions)
    spare_names = rng.sample("01", 2)
    for name in spare_names:
        branch = rng.choice(plain.definitions)
        taken = {definition.step.family for definition in definitions}
        options = [f for f in FAMILIES.values() if f.takes is branch.step.family.takes]
        family = rng.choice([f for f in options if f not in taken] or options)
        place = rng.randint(definitions.index(branch), len(definitions))
        definitions.insert(place, Definition(name, Step.draw(family, rng), branch.source))
    names = {INPUT: INPUT} | {d.name: new for d, new in zip(definitions, NAMES, strict=False)}
    renamed = {d.name: Definition(names[d.name], d.step, names[d.source]) for d in definitions}
    statement = Statement(tuple(renamed.values()), names[plain.result], ())
    return statement, [renamed[name] for name in spare_names]


def _silent_on_gap(statement: Statement, noted: str, cases: Sequence[Case]) -> list[Case]:
    """The most cases on which the statement agrees with one other reading of it."""

    def seen(reading: Statement, case: Case) -> tuple[Value, Value]:
        return apply(reading.recipe(), case.given), apply(reading.recipe(noted), case.given)

    near = {other for step in statement.recipe() for other in step.neighbours()}
    rivals = (reading for reading in statement.readings() if near.intersection(reading.recipe()))
    agreed = ([c for c in cases if seen(rival, c) == seen(statement, c)] for rival in rivals)
    return max(agreed, key=len, default=[])


def _meets_empty(recipe: Recipe, case: Case) -> bool:
    return any(value in ((), "") for value in trace(recipe, case.given))


def _differ(recipes: Sequence[Recipe], inputs: Sequence[Value]) -> bool:
    return len(recipes) > 1 and any(len({apply(r, x) for r in recipes}) > 1 for x in inputs)


def _spoiled(value: Value, rng: random.Random) -> Value:
    """A value that looks much the same."""
    if isinstance(value, int):
        return value + (rng.choice([-2, -1, 1, 2]) if value else 1)
    place = rng.randrange(len(value))
    if isinstance(value, str):
        other = rng.choice(sorted({*value, "a", "b"} - {value[place]}))
        return value[:place] + other + value[place + 1 :]
    changed = value[place] + (rng.choice([-1, 1]) if value[place] > 1 else 1)
    return (*value[:place], changed, *value[place + 1 :])
