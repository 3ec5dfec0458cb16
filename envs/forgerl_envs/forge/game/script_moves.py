"""Reads a move that may carry a script: `run`, or a note to the coder with its proof."""

import re
from textwrap import dedent

from forgerl_envs.answers import without_thinking
from forgerl_envs.answers.code_blocks import PYTHON_SYNTAX, fenced_blocks
from forgerl_envs.answers.literals import json_fields
from forgerl_envs.forge.game.moves import Move, Order, read_order, read_run
from forgerl_envs.forge.project.model import LONGEST_SCRIPT
from forgerl_envs.forge.project.review import parse

_LONGEST_REPLY = 4 * LONGEST_SCRIPT
"""Of a longer reply, only the end is searched for a script."""
_FENCED = re.compile(r"(`{3,8})(?!`).*?(?:\1|\Z)", re.DOTALL)
_MOST_LINES = 400
_TAKE_ONE = (Move.RUN, Move.CODER)


def with_script(move: str, script: str) -> str:
    """A reply, as `read_order_with_script` reads it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", script)), default=0))
    return f"{move}\n{fence}python\n{script}\n{fence}"


def read_order_with_script(text: str) -> Order | None:
    """The script is the last block of Python, or else the lines after the move, or a JSON field.

    Nothing in a script is read as a move.
    """
    said = without_thinking(text, code=True)[-_LONGEST_REPLY:].replace("\r\n", "\n")
    said = said.encode(errors="replace").decode().replace("\0", "")
    if order := _from_json(said):
        return order
    blocks = [each for each in fenced_blocks(said) if each.tag in ("", *PYTHON_SYNTAX.tags)]
    if blocks and (order := _read(_FENCED.sub("\n", said))):
        return order._replace(script=blocks[-1].code) if order.move in _TAKE_ONE else order
    if len(blocks) == 1 and not blocks[0].tag:  # The move may be inside the block.
        said = blocks[0].code
    elif blocks:
        return None
    return _with_bare_script(said) or _read(said)


def _read(text: str) -> Order | None:
    """`run` counts unless a later line makes another move."""
    lines = text.strip().split("\n")[-_MOST_LINES:]
    for at in reversed(range(len(lines))):
        if run := read_run(lines[at]):
            last = lines[-1] if at + 1 < len(lines) else ""
            explicit = re.match(r"\W*(?:move|action|answer)\W*:|\W*\w+(?: T\d+)?\W*$", last, re.I)
            return (explicit and read_order(last, inspect=True)) or run._replace(note="")
    return read_order(text, inspect=True)


def _with_bare_script(text: str) -> Order | None:
    lines = text.strip().split("\n")
    starts = (at for at, line in enumerate(lines) if re.search(r"(?i)\b(run|coder)\b", line[:40]))
    for at, _ in zip(starts, range(5), strict=False):
        order = read_run(lines[at]) or read_order(lines[at])
        if order and order.move in _TAKE_ONE:
            after = dedent("\n".join(lines[at + 1 :]))
            for script in (f"{order.note}\n{after}".strip("`\n "), after.strip("\n")):
                if re.search(r"[(=]|\bimport |\bassert ", script) and parse(script):
                    return order._replace(note="" if script != after else order.note, script=script)
    return None


def _from_json(text: str) -> Order | None:
    if not re.match(r"(?:```(?:json)?\s*)?\{", text.strip()):
        return None
    fields = {name: value for name, value, _ in json_fields(text)}
    script = next(filter(None, map(fields.get, ("script", "proof", "code"))), "")
    move = next(filter(None, map(fields.get, ("action", "move", "answer", "text"))), "")
    if not script:
        return read_order_with_script(move) if "\n" in move or read_run(move) else None
    task = fields.get("task") or fields.get("task_id")
    order = _read(f"{move} {task}" if task else move)
    block = next((each.code for each in fenced_blocks(script)), script)
    return order and order._replace(note=fields.get("note", order.note), script=block)
