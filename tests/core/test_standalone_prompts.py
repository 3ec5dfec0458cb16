"""The audit's check that `prompt` holds all that a player needs."""

import pytest

from forgerl.actions import tool_call
from forgerl_envs import Transition, View
from forgerl_envs.audit import AuditFailure, AuditScope
from forgerl_envs.audit.standalone import prompt_stands_alone
from plugins.shop import Shop
from plugins.versioned import Tally


def check(local, env):
    return local.run(prompt_stands_alone(env, local.runner, AuditScope()))


def test_a_prompt_that_lists_the_results_passes(local):
    assert check(local, Shop()).endswith("steps")


@pytest.mark.parametrize("oracle_looks", [True, False])
@pytest.mark.parametrize("counts_calls", [True, False])
def test_tools_that_answer_only_through_feedback_fail(local, oracle_looks, counts_calls):
    class Forgetful(Shop):
        def observe(self, state):
            counter = f"\nCalls: {len(state.results)}" * counts_calls
            return View(super().observe(state._replace(results=())).prompt + counter)

        async def oracle(self, state, effects):
            seeing = state if oracle_looks else state._replace(results=(str(state.cents),))
            return await super().oracle(seeing, effects)

    with pytest.raises(AuditFailure, match=r"only `feedback`.*Keep each result in the state"):
        check(local, Forgetful())


def test_a_prompt_that_drops_a_result_before_it_is_needed_fails(local):
    class LastOnly(Shop):
        def observe(self, state):
            return super().observe(state._replace(results=state.results[-1:]))

        async def oracle(self, state, effects):
            if len(state.results) == 1:
                return tool_call("price", {"item": "other"})
            return await super().oracle(state, effects)

    with pytest.raises(AuditFailure, match="step 3 needs"):
        check(local, LastOnly())


def test_hints_that_only_feedback_gives_fail_without_tools_too(local):
    class HigherOrLower(Tally):
        async def reset(self, params, effects):
            return params.seed * 40, 0

        def list_tools(self, state):
            return ()

        def observe(self, state):
            return View("Guess my number. I will say higher or lower.")

        async def step(self, state, text, effects):
            secret, turns = state
            if int(text) == secret or turns == 5:
                return Transition(state, {}, "Over.", "failed")
            return Transition((secret, turns + 1), {}, "higher" if int(text) < secret else "lower")

        async def oracle(self, state, effects):
            return str(state[0])

    with pytest.raises(AuditFailure, match=r"only `feedback` says '(higher|lower)'"):
        check(local, HigherOrLower())


def test_feedback_that_is_the_same_for_every_problem_need_not_be_repeated(local):
    assert int(check(local, Tally()).split()[0]) > 0
