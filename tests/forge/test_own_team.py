"""The game takes any agents behind its interface, and a project with no reference."""

import pytest

from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import Outage
from forgerl_envs.forge import Forge, Move
from forgerl_envs.forge.agents import Delivery
from forgerl_envs.forge.environment import opening
from forgerl_envs.forge.game.state import Spec
from forgerl_envs.forge.project import Artefact, Call, Plan, Project, Scenario, Suite, Task
from forgerl_envs.forge.teams.simulated import SIMULATED

SOURCE = """\
from app.web import Router

router = Router()


@router.route("GET /ping")
def ping(app, request):
    return 200, {{"answer": "{word}"}}
"""
TASK = Task("T1", "Answer a ping", "app/ping.py")
TESTS = Suite(
    "tests/test_ping.py", (Scenario.of("pong", [Call("GET", "/ping", reply={"answer": "pong"})]),)
)


async def agent(job, effects):
    if job.note == "endpoint down":
        raise Outage("llm_unavailable", "The endpoint is down.")
    if job.note == "give up":
        return Delivery("Gave up.", 50)
    made = {
        Move.INTAKE: {"spec": Spec(Artefact("docs/specification.md", "Ping."))},
        Move.ARCHITECT: {"design": Artefact("docs/architecture.md", "One module.")},
        Move.PLANNER: {"plan": Plan(("T1",)), "tasks": (TASK,)},
        Move.QA: {"tests": TESTS},
        Move.CODER: {"code": Artefact(TASK.path, SOURCE.format(word=job.note or "pang"))},
        Move.RECOVERY: {"code": Artefact(TASK.path, SOURCE.format(word="pong"))},
    }
    return Delivery("Done.\nBudget: low\nStage: done", 700, **made[job.role])


class OwnBrief(Forge):
    async def reset(self, params, effects):
        state = opening(params, Project("ping", "Answer GET /ping with pong."))
        return state._replace(budget=30_000)

    def team(self, state, effects):
        checkers = (Move.SECURITY, Move.OVERSIGHT, Move.REVIEWER)
        return {role: SIMULATED[role] if role in checkers else agent for role in SIMULATED}


@pytest.fixture
def start(local):
    env = OwnBrief()
    return local.run(Episode.start(env, env.parse({"env": "forge", "seed": 0}), local.runner))


@pytest.mark.parametrize("policy", ["expert", "thorough", "oracle"])
def test_foreign_code_goes_from_red_to_green_and_is_judged_by_its_own_tests(local, start, policy):
    end = local.finish(start, policy)
    info = end.view.info
    assert end.success and not end.state.trusted
    assert (info["tests_total"], info["tasks_red"], info["tasks_recovered"]) == (1, 1, 1)
    assert "1 of 1 of the team's own tests" in end.feedback
    assert '"pong"' in Forge.workspace(end.state)["app/ping.py"]


def test_the_note_reaches_the_agent(local, start):
    episode = local.step(start, "intake", "architect", "planner", "qa", "coder: pong")
    assert episode.state.work["T1"].green
    assert local.step(episode, "accept").steps[-1].rewards["token_scaling"] == pytest.approx(0.14)


def test_an_agent_that_fails_costs_tokens_and_earns_nothing(local, start):
    failed = local.step(start, "intake: give up")
    assert failed.steps[-1].rewards == {"step_cost": -0.01}
    assert (failed.view.info["phase"], failed.view.info["tokens_used"]) == ("idle", 50)


def test_an_outage_is_never_a_reward(local, start):
    with pytest.raises(Outage):
        local.step(start, "intake: endpoint down")
    assert local.step(start, "intake").view.info["tokens_used"] == 700
