"""The moves that the manager makes itself: `inspect` and `run`."""

from dataclasses import dataclass
from textwrap import indent
from typing import Annotated, NamedTuple

from pydantic import Field

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.files import look_up, reading_price, show_inspected, tokens_in
from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.proof_rules import LONGEST_OUTPUT, changes_of, coder_faults
from forgerl_envs.forge.game.roles import INSPECT_PRICE, RUN_PRICE
from forgerl_envs.forge.game.state import Passage, State
from forgerl_envs.forge.project.model import LONGEST_SCRIPT
from forgerl_envs.sandbox.text import steady

_NO_SCRIPT = "run needs a script. Put it after the move, in a ```python block."
_SCRIPT_SHOWN = 1500


class Look(NamedTuple):
    state: State
    news: str = ""
    refusal: str | None = None


@dataclass(frozen=True, slots=True)
class _Ran:
    passed: bool
    tokens: Annotated[int, Field(ge=0, le=LONGEST_OUTPUT)]


async def look(state: State, order: Order, effects: Effects) -> Look:
    if order.move is Move.RUN:
        return await _run(state, order, effects)
    if state.rules.needs_proof:  # Putting the package's files together takes a while.
        return await effects.runner.compute(_inspect, state, order)
    return _inspect(state, order)


def script_too_long(order: Order) -> str | None:
    if len(order.script) > LONGEST_SCRIPT:
        return f"A script may have {LONGEST_SCRIPT:,} characters."
    return None


def _inspect(state: State, order: Order) -> Look:
    inspected, reason = look_up(state, order.path or order.task or "")
    if inspected is None:
        return Look(state, refusal=reason)
    name, looking = inspected or "the list of files", state._replace(inspected=inspected)
    if not state.rules.needs_proof:
        return Look(looking._replace(spent=state.spent + INSPECT_PRICE), f"Inspected {name}.")
    text = show_inspected(looking)
    owner = next((task.id for task in state.project.tasks if task.path == inspected), None)
    price = INSPECT_PRICE if owner in state.diffs_read else reading_price(text)
    if price > state.left:
        return Look(state, refusal=f"{name} costs {price:,} tokens, and {state.left:,} are left.")
    if owner:
        state = state._replace(diffs_read=state.diffs_read | {owner})
    is_delivery = owner is not None and owner == state.current
    title = f"Inspected in step {state.steps + 1}"
    passage = None if is_delivery else Passage(title, text, inspected)
    return Look(_paid(state, price, passage), f"Inspected {name}, for {price:,} tokens.")


async def _run(state: State, order: Order, effects: Effects) -> Look:
    if reason := script_too_long(order) if order.script else _NO_SCRIPT:
        return Look(state, refusal=reason)
    task = state.project.task(order.task or state.current or "")
    delivered = state.code(), coder_faults(state)
    run = await changes_of(state).run_script(effects, task, *delivered, order.script)
    output = _cut(steady(run.output), LONGEST_OUTPUT)
    ran = effects.keep_verdict(_Ran(run.passed, tokens_in(output)))
    output, price = effects.keep("script", output), min(RUN_PRICE + ran.tokens, state.left)
    ending = f"It {'passed' if ran.passed else 'failed'} on {task.id}"
    script, printed = (_quoted(text) for text in (_cut(order.script, _SCRIPT_SHOWN), output))
    text = f"{script}\n{ending}{f', and printed:{chr(10)}{printed}' if output else '.'}"
    title = f"Script run in step {state.steps + 1}"
    passage = Passage(title, text, script=order.script, output=output, passed=ran.passed)
    return Look(_paid(state, price, passage), f"Ran the script, for {price:,} tokens. {ending}.")


def _paid(state: State, price: int, passage: Passage | None) -> State:
    return state._replace(
        spent=state.spent + price,
        spent_reading=state.spent_reading + price,
        passages=(*state.passages, passage) if passage else state.passages,
    )


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-most // 2 :]}"


def _quoted(text: str) -> str:
    return indent(text, "> ", lambda line: True)
