"""Small environments whose effects are slow, broken or random on demand."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from forgerl_envs import Environment, Outage, Params, StopReason, Transition, View
from forgerl_envs.core.runner import Effect


@dataclass(frozen=True)
class Wait(Effect):
    """Until a file exists."""

    kind = "wait"
    path: str

    def key(self):
        return None

    async def perform(self, runner):
        Path(f"{self.path}.waiting").touch()
        while not Path(self.path).exists():
            await asyncio.sleep(0.005)


class Roll(Effect):
    kind = "roll"
    always_recorded = True

    def key(self):
        return None

    async def perform(self, runner):
        return secrets.randbelow(10**9)

    def to_record(self, result):
        return result

    def from_record(self, data):
        return int(data)


class NotebookParams(Params):
    gate: str | None = None
    """The reset waits until this file exists."""


class Notebook(Environment):
    """Writes each reply down and pays its length. `win` and `lose` end it; see `step` for more."""

    name = "notebook"
    levels = 3
    params_type = NotebookParams

    async def reset(self, params, effects):
        if params.gate:
            await effects.run(Wait(params.gate))
        return (f"seed {params.seed}",)

    async def step(self, state, text, effects):
        verb, _, rest = text.partition(" ")
        line = text
        if verb == "wait":
            await effects.run(Wait(rest))
        elif verb == "roll":
            line = str(await effects.run(Roll()))
        elif verb == "outage" and not Path(rest).exists():
            Path(rest).touch()
            raise Outage("toy_down", "Down, this once.")
        elif verb == "block":
            time.sleep(0.01)
        elif verb == "crash":
            raise ZeroDivisionError("a secret of the server's")
        ends = StopReason.FINALIZED if text in ("win", "lose") else None
        return Transition((*state, line), {"length": float(len(text))}, line, ends, text == "win")

    def observe(self, state):
        return View("\n".join(state), ("win", "lose"))

    async def oracle(self, state, effects):
        return "win"
