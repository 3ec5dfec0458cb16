"""Compares answers with what a scenario expects, outside the process that gave them.

An exported workspace holds a copy of this file, so it imports only the standard library. The
answers come from the code under test and may have any shape at all.
"""

import json
from collections.abc import Sequence
from typing import Any


def requests_of(calls: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """The part of a scenario that the code under test may see."""
    return [[method, target, body, headers] for method, target, body, _, _, headers, _ in calls]


def answers_in(result: Any, scenarios: int) -> list[list[Any]] | None:
    """The driver's answers by scenario, or None if the result is not the driver's."""
    answers = result.get("answers") if isinstance(result, dict) else None
    if not isinstance(answers, list) or len(answers) != scenarios:
        return None
    return answers if all(isinstance(entry, list) for entry in answers) else None


def matches(expected: Any, actual: Any) -> bool:
    """An object may have more keys than expected. A list must have the same length and order."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and matches(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list):
        same_length = isinstance(actual, list) and len(actual) == len(expected)
        return same_length and all(map(matches, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def first_miss(calls: Sequence[Sequence[Any]], answers: list[Any]) -> tuple[str, Any] | None:
    """What went wrong first, in words, and the answer at fault. None if the scenario passed."""
    for index, (method, target, body, status, reply, _, _) in enumerate(calls):
        answer: Any = answers[index] if index < len(answers) else None
        is_reply = isinstance(answer, list) and len(answer) == 2
        if is_reply and answer[0] == status and (reply is None or matches(reply, answer[1])):
            continue
        request = f"{method} {target} {_short(body)}".rstrip()
        if isinstance(answer, dict) and "traceback" in answer:
            return f"{request}\n{str(answer['traceback'])[-3000:]}", answer
        got = f"{_short(answer[0])} {_short(answer[1])}" if is_reply else _short(answer)
        expected = f"{status} {_short(reply)}".rstrip()
        return f"{request}\n  expected {expected}\n  got      {got.rstrip() or 'nothing'}", answer
    return None


def _short(value: Any) -> str:
    text = "" if value is None else json.dumps(value)
    return text if len(text) <= 240 else text[:237] + "..."
