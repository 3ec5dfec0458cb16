"""A live agent: ask the role's model, check its reply, and ask once more if that is unusable."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import PRICES
from forgerl_envs.forge.game.state import call_name
from forgerl_envs.forge.teams.live.asking import Ask, TooDear
from forgerl_envs.forge.teams.live.briefing import briefing
from forgerl_envs.forge.teams.live.replies import Unusable, spoken
from forgerl_envs.llm.endpoint import Completion, Messages, guess_tokens
from forgerl_envs.llm.settings import LlmSettings

_TRIES = 2
_QUOTED_BACK = 6000
"""So much of an unusable reply goes back to its author."""

Reader = Callable[[Job, Completion], Delivery]
"""Turns a reply into a delivery of no tokens, or raises `Unusable`."""
Measure = Callable[[Job, Delivery, Effects], Awaitable[Mapping[str, bool]]]


@dataclass(frozen=True)
class LiveAgent:
    read: Reader
    measure: Measure | None = None
    brief: Callable[[Job], Messages] = briefing
    model_of: Move | None = None
    """The role whose model it asks, if not its own."""

    async def __call__(self, job: Job, effects: Effects) -> Delivery:
        delivery = await self._converse(job, effects)
        # Only a generated project has a reference to measure against.
        if delivery.quote or not (self.measure and job.state.project.generated):
            return delivery
        return replace(delivery, observed=await self.measure(job, delivery, effects))

    async def _converse(self, job: Job, effects: Effects) -> Delivery:
        assert job.state.crew is not None
        nonce, role, compute = (
            job.state.crew.nonce,
            self.model_of or job.role,
            effects.runner.compute,
        )
        messages, spent, problem = await compute(self.brief, job), 0, ""
        for turn in range(_TRIES):
            label = f"{call_name(job.role, job.task_id)} {job.attempt}.{turn}"
            # No more than it can use, so that forks which have spent differently share the answer.
            usable = guess_tokens(messages) + LlmSettings.of(effects.runner.settings).max_tokens
            allowance = min(job.state.left - spent, usable)
            answer = await effects.run(Ask(role, label, nonce, messages, allowance))
            if isinstance(answer, TooDear):
                if problem:
                    break
                summary = f"Not called: that would take {answer.tokens:,} tokens."
                return Delivery(summary, 0, failed=True, quote=answer.tokens)
            spent += answer.tokens
            answer = replace(answer, text=spoken(answer.text))
            try:
                delivery = await compute(self._checked, job, answer)
            except Unusable as error:
                problem = str(error)
                messages = [*messages, *_objection(answer, problem)]
                continue
            # Neither a long prompt nor a padded reply may earn more than a simulated agent's work.
            kept = min(answer.completion_tokens, PRICES[job.role])
            return replace(delivery, tokens=spent, kept_tokens=kept)
        return Delivery(f"Failed. Its reply was unusable: {problem}.", spent, failed=True)

    def _checked(self, job: Job, answer: Completion) -> Delivery:
        try:
            if not answer.text.strip():
                raise Unusable("it is empty")
            return self.read(job, answer)
        except Unusable:
            if answer.cut_off:
                raise Unusable("it was cut off at the token limit") from None
            raise


def _objection(answer: Completion, problem: str) -> list[Mapping[str, str]]:
    shorter = ", and keep it shorter" if answer.cut_off else ""
    again = f"Give the whole answer again, in the format asked for{shorter}."
    return [
        {"role": "assistant", "content": answer.text[:_QUOTED_BACK].strip() or "(nothing)"},
        {"role": "user", "content": f"That reply cannot be used: {problem}. {again}"},
    ]
