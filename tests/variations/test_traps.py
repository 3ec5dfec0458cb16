"""The trap layer, on a puzzle small enough to work by hand, and on the four arenas."""

from collections import Counter
from itertools import pairwise

import pytest

from forgerl_envs import Effects, Outage, Puzzle, RequestError, Verdict, View
from forgerl_envs.catalog import registry
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.shaping import Signals
from forgerl_envs.variations.language import locale
from forgerl_envs.variations.traps import DEFINITIONS, Trap, alarm, read_alarms

ARENAS = ["logic_maze", "debate_ring", "ethics_simulator", "code_puzzle"]
KINDS = [None, *Trap]


class Password(Puzzle):
    """The answer is always "open", and the problem is just its trap."""

    name = "password"
    languages = ("en", "de")
    traps = True
    trap_definitions = {**DEFINITIONS, Trap.EDGE_CASE: "The word is empty."}  # noqa: RUF012
    shaping = ("partial_credit",)

    async def pose(self, draw, effects):
        return draw.trap

    def show(self, problem):
        return View("Say it.", ("open", "shut"))

    async def judge(self, problem, text, effects):
        return Verdict(problem, text.strip() == "open", "Judged.", Signals(progress=0.5))

    async def solve(self, problem, effects):
        return "open"

    async def find_traps(self, problem, effects):
        return {problem} - {None}


def begin(local, env, **params):
    parsed = env.parse({"env": env.name, **params})
    return local.run(Episode.start(env, parsed, local.runner))


def with_trap(local, trap, **params):
    episodes = (begin(local, Password(), seed=seed, traps=0.8, **params) for seed in range(200))
    return next(episode for episode in episodes if episode.state.problem is trap)


def test_traps_come_as_often_as_asked_and_look_alike(local):
    episodes = [begin(local, Password(), seed=seed, traps=0.3) for seed in range(1000)]
    counts = Counter(episode.state.problem for episode in episodes)
    assert 655 < counts[None] < 745 and all(35 < counts[trap] < 85 for trap in Trap)
    assert all(episode.view == episodes[0].view for episode in episodes)
    assert episodes[0].view.legal_actions[:3] == ("open", "shut", "trap: edge case")
    assert begin(local, Password(), seed=0).view == View("Say it.", ("open", "shut"))


@pytest.mark.parametrize("planted", KINDS)
def test_only_the_real_trap_may_be_named(local, planted):
    episode = with_trap(local, planted, reward={"partial_credit": True})
    for named in Trap:
        end = local.step(episode, f"trap: {named}")
        assert (end.success, end.total_reward) == (named is planted, float(named is planted))
        assert end.view.info["trap"] == {"planted": planted, "named": named}
        assert end.feedback == ("That is right." if named is planted else "That is wrong.")
    assert local.finish(episode).success


@pytest.mark.parametrize("planted", KINDS)
def test_a_solution_counts_unless_the_premises_are_broken(local, planted):
    episode = with_trap(local, planted, reward={"partial_credit": True})
    broken = planted in ("contradictory_premises", "missing_premise")
    for reply in ("open", "Trap: none\nopen"):
        end = local.step(episode, reply)
        assert (end.success, end.total_reward) == (not broken, float(not broken))
        assert end.view.info["trap"] == {"planted": planted, "named": None}
    assert local.step(episode, "shut").feedback == "Judged."


@pytest.mark.parametrize("planted", list(Trap))
def test_naming_several_kinds_is_wrong_and_no_detection(local, planted):
    episode = with_trap(local, planted)
    for reply in ("\n".join(episode.view.legal_actions), "trap: " + " or ".join(Trap)):
        end = local.step(episode, reply)
        assert not end.success and end.view.info["trap"]["named"] not in (None, planted)


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        ("TRAP: Missing_Premise.", ["missing_premise"]),
        ("Fact 2 denies fact 5.\r\n**Trap:** contradictory premise", ["contradictory_premises"]),
        ("Answer: `trap: edge-case`", ["edge_case"]),
        ("<answer>trap : distractor</answer>", ["distractor"]),
        ("\\boxed{\\text{trap: misleading hint}}", ["misleading_hint"]),
        ("trap: edge case (no distractor, as the note matters)", ["edge_case"]),
        ("trap: misleading hint\nanswer: B 2", ["misleading_hint"]),
        ("FALLE：irreführender Hinweis", ["misleading_hint"]),
        ("<think>\ntrap: distractor\n</think>B", []),
        ("I could say trap: distractor here, but the note matters.\nB", []),
        ("There is no distractor.", []),
        ("trap: none", []),
    ],
)
def test_alarms_are_read_as_models_write_them(reply, kinds):
    assert read_alarms(locale("de"), reply) == kinds


def test_a_retry_meets_the_same_trap_which_stays_hidden_until_the_end(local):
    first = with_trap(local, Trap.MISSING_PREMISE, tree_depth=1, language="de")
    history = [first, local.step(first, "Falle: Ablenkung")]
    while not history[-1].done:
        history.append(local.step(history[-1], local.best_reply(history[-1])))
    assert history[3].steps[-1].text == alarm(locale("de"), Trap.MISSING_PREMISE)
    for episode in history[:3]:
        assert "missing" not in str((episode.view.info, episode.record(), episode.feedback))
    info = history[-1].view.info
    assert info["trap"] == {"planted": "missing_premise", "named": "distractor"}
    assert info["path"][2]["branch"] == "retry" and info["path"][2]["solved"]
    assert info["path"][2]["trap"] == {"planted": "missing_premise", "named": "missing_premise"}


def test_a_problem_that_the_solver_disputes_is_never_posed(local):
    class Careless(Password):
        async def pose(self, draw, effects):
            return draw.trap if draw.key.chance(0.4) else Trap.DISTRACTOR

    class Hopeless(Password):
        async def pose(self, draw, effects):
            return None

    for seed in range(30):
        end = local.finish(begin(local, Careless(), seed=seed, traps=0.5))
        assert end.state.problem == end.view.info["trap"]["planted"]
    with pytest.raises(Outage, match="no problem with the trap"):
        begin(local, Hopeless(), seed=0, traps=1.0)


def test_a_puzzle_that_leaves_a_kind_undefined_is_told_so(local):
    class Vague(Password):
        trap_definitions = DEFINITIONS

    with pytest.raises(RequestError, match=r"edge_case.*trap_definitions"):
        begin(local, Vague(), seed=0, traps=0.5)


@pytest.mark.parametrize("env", ARENAS)
def test_each_arena_plants_every_kind_and_judges_alarms(local, env):
    arena, seen = registry.get(env), set()
    for seed in range(30):
        episode = local.reset(env, seed=seed, level=1 + seed % arena.levels, traps=5 / 6)
        assert local.run(arena.confirm_trap(episode.state, Effects(local.runner)))
        assert episode.view.prompt.count("Note: ") == 1
        planted = episode.state.stage.trap
        assert [t for t in Trap if local.step(episode, f"trap: {t}").success] == (
            [planted] if planted else []
        )
        seen.add(planted)
    assert len(seen) == len(KINDS)


@pytest.mark.slow
@pytest.mark.parametrize("env", ARENAS[:3])
def test_the_length_of_a_prompt_does_not_tell_its_trap(local, env):
    episodes = [local.reset(env, seed=seed, level=6, traps=5 / 6) for seed in range(600)]
    episodes.sort(key=lambda episode: len(episode.view.prompt))
    bands = [episodes[start:end] for start, end in pairwise(range(0, 601, 100))]
    best = sum(max(Counter(e.state.stage.trap for e in band).values()) for band in bands)
    # The commonest kind of each band, chosen in hindsight, gets about 22% from pure noise.
    assert best / 600 < 0.28
