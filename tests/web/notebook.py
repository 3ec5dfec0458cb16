"""An environment with tools of every kind of argument, which repeats each call that it gets."""

import json

from forgerl_envs.answers.tool_calls import read_tool_call
from forgerl_envs.core.environment import Environment, StopReason, Transition, View
from forgerl_envs.core.params import Params

ARGUMENTS = {
    "body": {"type": "string", "description": "<b id=bold>What to write.</b>"},
    "page": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "tags": {"type": "array", "items": {"type": "string"}},
    "urgent": {"type": "boolean"},
    "colour": {"type": "string", "enum": ["red", "blue"]},
}
WRITE = {"name": "write", "parameters": {"properties": ARGUMENTS, "required": ["body"]}}
TOOLS = [{"type": "function", "function": function} for function in (WRITE, {"name": "close"})]


class Notebook(Environment):
    name = "notebook"
    params_type = Params

    async def reset(self, params, effects):
        return 0

    async def step(self, state, text, effects):
        call = read_tool_call(text, TOOLS)
        if call and call.tool == "close":
            return Transition(state, {"closed": 1.0}, "Closed.", StopReason.SOLVED, True)
        return Transition(state + 1, {}, json.dumps(call and call.arguments))

    def observe(self, state):
        return View(f"Write, and then close. Calls so far: {state}.")

    def list_tools(self, state):
        return TOOLS

    async def oracle(self, state, effects):
        return "close()"
