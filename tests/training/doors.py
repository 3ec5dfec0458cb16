"""A two-turn game with short prompts, served as a plugin, whose faults a test can switch on."""

from pathlib import Path

from forgerl_envs.core.environment import Environment, StopReason, Transition, View
from forgerl_envs.core.errors import Outage
from forgerl_envs.core.params import Params

# Several tokens each, and one is the beginning of another.
MOVES = {"A": "go", "B": "go on", "C": "stay"}


class DoorsParams(Params):
    free_text: bool = False
    """No legal moves: a reply earns its share of letters."""
    flat: bool = False
    """Every reply earns the same."""
    odd_seeds_fail: bool = False
    fails_while: str = ""
    """A file: the second turn is an outage while it exists."""


class Doors(Environment):
    name = "doors"
    levels = 5
    params_type = DoorsParams

    async def reset(self, params, effects):
        return params, 0, 0

    def sign(self, state):
        params, turn, _ = state
        return params.key.fold(turn).choice(list(MOVES))

    def observe(self, state):
        return View(f"Sign {self.sign(state)}", [] if state[0].free_text else list(MOVES.values()))

    async def oracle(self, state, effects):
        return MOVES[self.sign(state)]

    async def step(self, state, text, effects):
        params, turn, right = state
        odd = params.odd_seeds_fail and params.seed % 2
        if turn and (odd or (params.fails_while and Path(params.fails_while).exists())):
            raise Outage("jammed", "The door is jammed.", status=500)
        reward = float(text == MOVES[self.sign(state)] or params.flat)
        if params.free_text:
            reward = sum(map(str.isalpha, text)) / max(len(text), 1)
        after = params, turn + 1, right + reward
        stop = StopReason.FINALIZED if turn else None
        feedback = f"Next: sign {self.sign(after)}"
        return Transition(after, {"door": reward}, feedback, stop, success=after[2] == 2)
