"""Reads a step frame's data as a reply.

verifiers decodes a reply that is valid JSON before it sends it: a list arrives as `text`, and an
object arrives in place of the action. Those are answers in several tasks, so they are spelt again.
"""

from difflib import get_close_matches
from typing import Any

from forgerl.actions import spelling
from forgerl_envs.core.params import check
from forgerl_server.episodes.requests import Action

_MEANT_AS_ACTION = ("text", "tool", "action", "message", "type", "metadata")
"""An object with such a key, or a misspelling of one, is the caller's mistake and is not scored."""


def read_action(data: Any) -> str:
    if isinstance(data, dict) and type(data.get("text")) is not str:
        if data.keys() == {"text"} and isinstance(data["text"], list):
            return spelling(data["text"])
        if data and not any(map(_meant_as_action, [*data][:8])):
            return spelling(data)
    return check(Action, data, 'a step\'s data, which is {"text": "..."},').reply


def _meant_as_action(key: str) -> bool:
    return bool(get_close_matches(key[:20].lower(), _MEANT_AS_ACTION, cutoff=0.75))
