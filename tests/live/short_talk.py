"""A plugin of two short turns, which a very small model plays in seconds."""

from forgerl_envs import Environment, Params, StopReason, Transition, View

QUESTIONS = ("Describe the sea at length.", "Now describe a forest at length.")


class ShortTalk(Environment):
    """Won by saying something both times."""

    name = "short_talk"
    params_type = Params

    async def reset(self, params, effects):
        return 0

    def observe(self, state):
        return View(QUESTIONS[state])

    async def step(self, state, text, effects):
        said = bool(text.strip())
        if said and state == 0:
            return Transition(1, {"said": 1.0})
        return Transition(state, {"said": float(said)}, "", StopReason.FINALIZED, said)

    async def oracle(self, state, effects):
        return "It is large."
