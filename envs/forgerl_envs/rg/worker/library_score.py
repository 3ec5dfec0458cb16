"""The library's own score for a reply, where its scorer can be trusted not to do harm."""

import math
import re

from forgerl_envs.answers import unwrap, without_thinking
from forgerl_envs.rg.item import Item

RUN_THE_ANSWER = frozenset(
    {
        *("binary_matrix", "n_queens", "spiral_matrix", "string_insertion"),
        *("countdown", "puzzle24", "polynomial_multiplication"),
        *("intermediate_integration", "simple_integration"),
    }
)
"""These scorers hand the answer to `eval` or to sympy's `parse_expr`. They are never called."""

_COSTLY = {
    "codeio": re.compile(r"\A.{400}", re.DOTALL),
    "coin_flip": re.compile(r"[eE][-+]?[\d_,]{4}"),
    "propositional_logic": re.compile(r"\A.{200}", re.DOTALL),
    "rubiks_cube": re.compile(r"\d\d|\A.{1000}", re.DOTALL),
    "rush_hour": re.compile(r"\d\d"),
    "sokoban": re.compile(r"\A.{1500}", re.DOTALL),
}
_MAX_CHARS = 50_000


def library_score(reply: str, answer: str | None, item: Item) -> float | None:
    text = _as_the_library_reads(reply, answer)
    costly = _COSTLY.get(item.task)
    if item.task in RUN_THE_ANSWER or len(text or "") > _MAX_CHARS:
        return None
    # `codeio` takes a tree edit distance to the stored answer, so that must be short as well.
    weighed = f"{text}{item.entry['answer'] if item.task == 'codeio' else ''}"
    if costly and text != item.entry["answer"] and costly.search(weighed):
        return None
    try:
        score = float(item.dataset.score_answer(text, item.entry))
    except Exception:  # Several raise on odd text. That has no score, and is no part of a reward.
        return None
    return score if math.isfinite(score) else None


def _as_the_library_reads(reply: str, answer: str | None) -> str | None:
    """The last `<answer>` tag or a bare reply, as written. It reads no other form, so then ours."""
    reply = without_thinking(reply)
    before, closed, _ = reply.rpartition("</answer>")
    if closed and "<answer>" in before:
        return before.rpartition("<answer>")[2].strip()
    return (reply.strip() or None) if answer in (None, unwrap(reply)) else answer
