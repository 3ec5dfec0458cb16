"""Plugins with two major versions, and with tools."""

from forgerl_envs import (
    Environment,
    Params,
    Puzzle,
    StopReason,
    Transition,
    Verdict,
    View,
    read_tool_call,
)


class Double(Puzzle):
    """Version 1.0 refused a plus sign, and 2.0 has larger numbers."""

    name = "double"
    version = "2.0"
    older_versions = ("1.1",)

    async def pose(self, draw, effects):
        return draw.params.seed * (1 if draw.params.version == 1 else 100)

    def show(self, problem):
        return View(f"What is twice {problem}?")

    async def judge(self, problem, text, effects):
        return Verdict(problem, text.removeprefix("+") == str(2 * problem))

    async def solve(self, problem, effects):
        return str(2 * problem)


def function(name, description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    described = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": described}


TOOLS = [
    function("add", "Add to the total.", amount={"type": "integer", "description": "How much."}),
    function("stop", "Hand in the total."),
]


class Tally(Environment):
    name = "tally"
    params_type = Params

    async def reset(self, params, effects):
        return 0, 0

    def observe(self, state):
        return View(f"Bring the total to 5, then stop.\nTotal: {state[0]}\nCall one tool.")

    def list_tools(self, state):
        return TOOLS

    async def step(self, state, text, effects):
        total, turns = state
        match read_tool_call(text, TOOLS):
            case ("add", {"amount": int(amount)}) if turns < 5:
                return Transition((total + amount, turns + 1), {"won": 0.0}, "Added.")
            case ("stop", _) if total == 5:
                return Transition(state, {"won": 1.0}, "Right.", StopReason.SOLVED, True)
        return Transition(state, {"won": 0.0}, "Wrong.", StopReason.FAILED)

    async def oracle(self, state, effects):
        return "stop()" if state[0] == 5 else f"add(amount={5 - state[0]})"
