"""An arena that puts each reply wherever a page could show one."""

from forgerl_envs.core.environment import Environment, Transition, View
from forgerl_envs.core.params import Params


class Parrot(Environment):
    name = "parrot"
    params_type = Params

    async def reset(self, params, effects):
        return "Say something."

    async def step(self, state, text, effects):
        return Transition(text, {text: 1.0}, feedback=text)

    def observe(self, state):
        return View(f"{state}\n```\n{state}\n```", [state], {"heard": state})

    async def oracle(self, state, effects):
        return state
