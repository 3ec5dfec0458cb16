import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs import LogicMaze
from forgerl_envs.arenas.logic_maze.maze import SIGN, Clue, Form, Lock, Room, Secret
from forgerl_envs.arenas.logic_maze.solver import prove
from forgerl_envs.variations.language import LANGUAGES, locale
from support import ROOT

SHAPED = {"method": "shaped_utility"}
SEEDS, LEVELS = st.integers(0, 2**64 - 1), st.integers(1, LogicMaze.levels)
# At level 3, this gate of the first room is open and a dead end.
OPEN_SEED, OPEN_GATE = 1, "C"


def reset(local, **params):
    return local.reset("logic_maze", **{"seed": 0, **params})


def earned(episode, part):
    return sum(step.rewards.get(part, 0) for step in episode.steps)


@given(
    seed=SEEDS,
    level=LEVELS,
    language=st.sampled_from(LANGUAGES),
    domain=st.sampled_from(LogicMaze.domains),
    view=st.sampled_from(LogicMaze.views),
    split=st.sampled_from(["train", "validation", "test"]),
    traps=st.sampled_from([0.0, 0.5]),
    tree_depth=st.integers(0, 3),
    reward=st.sampled_from([{}, SHAPED]),
)
def test_oracle_wins_under_every_combination(local, **params):
    assert local.play("logic_maze", **params).success


@pytest.mark.parametrize("level", [5, 10])
def test_random_play_and_constant_replies_lose(local, level):
    policies = ["random", lambda o, _: o.legal_actions[0], lambda o, _: o.legal_actions[-1]]
    for policy in [*policies, lambda *_: "B"]:
        played = [local.play("logic_maze", policy, seed=seed, level=level) for seed in range(60)]
        assert sum(episode.success for episode in played) <= 1


def test_a_room_that_needs_a_guess_is_not_proven():
    said = Clue(0, Form.WAY, (1,))
    lock = Lock(((0, True), (1, True)), 2)
    room = Room(1, (0,), (said,), (lock,) * 3, 2, False, Secret(1, None, (True,)))
    with pytest.raises(ValueError, match="do not settle"):
        prove(room)
    assert prove(room._replace(clues=(said, Clue(SIGN, Form.HONEST, (0,))))) == 3


def test_splits_share_no_maze_even_at_level_1(local):
    def told(split, seed):
        episode = reset(local, seed=seed, split=split)
        second = local.step(episode, local.best_reply(episode))
        return frozenset(second.view.prompt.splitlines())

    train, validation, test = (
        {told(split, seed) for seed in range(400)} for split in ("train", "validation", "test")
    )
    assert min(map(len, (train, validation, test))) > 50
    assert not (train & validation or train & test or validation & test)


@given(seed=SEEDS, level=LEVELS, language=st.sampled_from(LANGUAGES))
def test_a_maze_and_its_solution_are_the_same_in_every_language_and_domain(
    local, seed, level, language
):
    plain = local.play("logic_maze", seed=seed, level=level)
    prompts = set()
    for domain in LogicMaze.domains:
        twin = reset(local, seed=seed, level=level, language=language, domain=domain)
        prompts.add(twin.view.prompt)
        twin = local.step(twin, *(step.text for step in plain.steps))
        assert twin.success
        assert twin.view.info == plain.view.info
    assert len(prompts) == 5


def test_the_compact_view_is_one_prefix_and_a_short_status(local):
    views = {
        (level, *reset(local, seed=seed, level=level, view="compact").view.prompt.split("\n\n"))
        for level in (1, 2, 10)
        for seed in range(20)
    }
    assert len({prefix for _, prefix, _ in views}) == 1
    assert max(len(status.split()) for level, _, status in views if level <= 2) <= 42


def test_info_holds_the_answer_only_at_the_end(local):
    episode = reset(local)
    assert episode.view.info == {"rooms_passed": 0, "rooms": 2, "moves_left": 2}
    episode = local.finish(episode)
    assert episode.view.info["ways"] == [step.text for step in episode.steps]


@pytest.mark.parametrize("level", [1, 3, 10])
def test_junk_costs_a_move_each_time_until_the_maze_is_lost(local, level):
    episode = reset(local, level=level)
    info = episode.view.info
    episode = local.finish(episode, lambda *_: "no idea \ud800")
    assert (episode.success, episode.total_reward) == (False, 0)
    assert len(episode.steps) == info["moves_left"] - info["rooms"] + 1
    assert "not a legal move. Reply with just one of these: A, B, " in episode.feedback


def test_a_dead_end_costs_two_moves_and_is_remembered(local):
    episode = reset(local, level=3, seed=OPEN_SEED)
    inside = local.step(episode, OPEN_GATE)
    assert inside.view.legal_actions == ("0",)
    assert "right choice" not in inside.view.prompt
    assert "not a legal move" in local.step(inside, "A").feedback
    for reply in ("0", "back", "Go back.", "Move: ٠", "This is a dead end, so I return to Room 1."):
        back = local.step(inside, reply)
        assert f"Known dead ends: Gate {OPEN_GATE}." in back.view.prompt, reply
        assert back.view.info["moves_left"] == episode.view.info["moves_left"] - 2
    assert local.finish(back).success


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("b", "B"),
        ("\ufeff B\r\n", "B"),
        ("**B**.", "B"),
        ("(B)", "B"),
        ("Ｂ", "B"),
        ("В", "B"),
        ("gate b", "B"),
        ("Move: Gate B", "B"),
        ("**Move:** A", "A"),
        ("Answer: C\nExplanation: Gate A is a lie.", "C"),
        ("\\boxed{\\text{B}}", "B"),
        ("<answer>B</answer>", "B"),
        ("```\nB\n```", "B"),
        ('{"move": "B"}', "B"),
        ("<think>A? No, C.</think>\nB", "B"),
        ("B\n\nAda points to Gate A, and she lies.", "B"),
        ("The right choice is Gate A.", "A"),
        ("A good move is B.", "B"),
        ("I'll take Gate B because Gate A is a dead end.", "B"),
        ("Since Ada lies about Gate A, I choose gate b.", "B"),
        ("Ada says Gate A. She lies, so it is not A. Therefore, B.", "B"),
        ("In Room 1 I go through Gate C. Ben is honest.", "C"),
        ("1. Ada lies.\n2. Gate B is right.", "B"),
        ("Ada = no, Ben = yes\nB", "B"),
        ("Ada = no\nMove: 2", "2"),
        ("Turn Switch 2 on to open Gate B.", "2"),
        ("Flip switch 1 back on", "1"),
        ("Turn off switch 1", None),
        ("Move: Switch 1 off", None),
        ("Switch 1 is off, so I flip switch 1.", "1"),
        ("Gate C needs Switch 1 on and Switch 2 off, so flip switch 1.", "1"),
        ("Flip switch 1 so gate C opens", None),
        ("I take **Gate B**. Gate A is a dead end.", "B"),
        ("I take Gate B. Hmm, Gate B is wrong.", None),
        ("Gate A is a lie. Ben is honest.", None),
        ("Gate A, I think, is not right.", None),
        ("Gate C is not right, I take A.", "A"),
        ("Flip switch 1. After that I'll take Gate C.", None),
        ("Plan:\n1. Flip switch 2\n2. Take gate C", None),
        ("Ada: The right choice is Gate A.\nBen lies.", None),
        ("Anything but C", None),
        ("Should I take Gate A?", None),
        ("I choose A, B or C", None),
        ("Move: A (or B)", None),
        ("Move: A\nWait, that fails.\nMove:", None),
        ("Options:\n- A\n- B\n\nI pick C.", "C"),
        ("Move: ٢", "2"),
        ("२", "2"),
        ("C'est B.", "B"),
        pytest.param("Let me think. " * 15_000 + "\nMove: B", "B", id="long-labelled"),
        pytest.param("Let me think. " * 15_000 + "\nB", "B", id="long-bare"),
        pytest.param("x" * 1997 + ". Ada lies." + " Hm." * 600 + "\nB", "B", id="long-cut"),
        ("", None),
        ("A or B", None),
        ("A\nB\nC", None),
        ("Move: A\nMove: B", "B"),
        ("Not Gate B.", None),
        ("Flip Switch 1, then take Gate B.", None),
        ("<think>B", None),
        ("D", None),
        ("12", None),
        ("0", None),
    ],
)
def test_replies_are_read_as_models_write_them(local, reply, move):
    episode = reset(local, level=3)
    after = local.step(episode, reply)
    assert after.feedback.startswith("That is not a legal move") == (move is None)
    if move:
        expected = local.step(episode, move)
        assert (after.feedback, after.view) == (expected.feedback, expected.view)


@pytest.mark.parametrize("language", LANGUAGES)
def test_moves_are_read_in_the_words_and_digits_of_the_language(local, language):
    say, number = locale(language).gettext, locale(language).number
    episode = reset(local, level=3, seed=OPEN_SEED, language=language)
    gate = say("Gate {g}", g=OPEN_GATE)
    for start, replies, move in [
        (episode, [gate, say("The right choice is {a}.", a=gate)], OPEN_GATE),
        (episode, [say("Switch {n}", n=number(2)), number(2)], "2"),
        (local.step(episode, OPEN_GATE), [say("back"), number(0)], "0"),
    ]:
        for reply in (*replies, f"{say('Move')}: {replies[0]}"):
            assert local.step(start, reply).view == local.step(start, move).view, reply
    denial = say("The right choice is not {a}.", a=gate)
    assert local.step(episode, denial).view == local.step(episode, "").view


def test_the_simpler_problem_is_the_first_half_of_the_failed_maze(local):
    whole = local.play("logic_maze", seed=0, level=5)
    episode = reset(local, level=5, tree_depth=1)
    while episode.view.info["branch"] == "root":
        episode = local.step(episode, "")
    assert (episode.view.info["branch"], episode.view.info["rooms"]) == ("simpler", 2)
    moves = []
    while episode.view.info["branch"] == "simpler":
        moves.append(local.best_reply(episode))
        episode = local.step(episode, moves[-1])
    assert moves == [step.text for step in whole.steps][: len(moves)]
    assert episode.view.info["path"][-1]["solved"]


@given(seed=SEEDS, level=LEVELS)
def test_a_tree_with_traps_can_be_failed_at_random_and_never_pays_like_a_success(
    local, seed, level
):
    params = {"seed": seed, "level": level, "traps": 0.7, "tree_depth": 2, "reward": SHAPED}
    played = local.play("logic_maze", "random", **params)
    assert played.success or played.total_reward < local.play("logic_maze", **params).total_reward


def test_a_trap_does_not_show_in_the_size_of_the_room_or_the_move_limit(local):
    for seed in range(30):
        clean, trapped = (reset(local, seed=seed, level=3, traps=p) for p in (1e-9, 1.0))
        assert clean.view.prompt.count("\n") == trapped.view.prompt.count("\n")
        assert clean.view.prompt.count("Note: ") == trapped.view.prompt.count("Note: ") == 1


def test_partial_credit_is_the_share_of_rooms_passed(local):
    episode = reset(local, level=3, reward={"partial_credit": 0.4})
    while episode.view.info["rooms_passed"] < 3:
        episode = local.step(episode, local.best_reply(episode))
    assert local.finish(episode, lambda *_: "").total_reward == pytest.approx(0.4 * 3 / 4)


def test_only_new_places_earn_the_exploration_bonus(local):
    episode = reset(local, level=3, seed=OPEN_SEED, reward={"exploration_bonus": 0.12})
    episode = local.step(episode, OPEN_GATE, "0", OPEN_GATE, "0", "1", "1")
    assert [step.reward for step in episode.steps] == pytest.approx([0.01, 0, 0, 0, 0, 0])


def test_a_full_explanation_earns_the_whole_bonus(local):
    episode = local.play("logic_maze", seed=0, level=7, reward=SHAPED)
    assert earned(episode, "explanation_bonus") == pytest.approx(0.2)
    assert earned(episode, "consistency_penalty") == 0


def test_padding_repeating_copying_and_hedging_earn_nothing(local):
    episode = reset(local, level=3, reward=SHAPED)
    claim = local.best_reply(episode).splitlines()[0]
    name = claim.split()[0]
    ((given_name, verb),) = re.findall(r"Fact: (\w+) (\w+)", episode.view.prompt)

    def bonus(*explanations):
        played = local.step(episode, *(f"{text}\nMove: 1" for text in explanations))
        return earned(played, "explanation_bonus")

    assert bonus(claim) == pytest.approx(0.2 / 4)
    assert bonus(f"{claim}\n" * 9 + "Therefore, because of this. " * 50, claim) == bonus(claim)
    assert bonus("Therefore, step by step, someone lies. " * 50) == 0
    assert bonus(f"{name} = yes\n{name} = no") == 0
    assert bonus(f"{given_name} = {'no' if verb == 'lies' else 'yes'}") == 0
    assert bonus(episode.view.prompt) == 0


def test_contradicting_an_earlier_turn_is_penalised(local):
    episode = reset(local, level=3, reward={"consistency_penalty": 0.05})
    explaining = reset(local, level=3, reward=SHAPED)
    name = local.best_reply(explaining).split()[0]
    episode = local.step(episode, *(f"{name} = {value}\nMove: 1" for value in ("no", "no", "yes")))
    assert [step.reward for step in episode.steps] == [0, 0, -0.05]


def test_the_manual_example_plays_the_same_on_a_server(local, client):
    episode = client.reset("logic_maze", level=4, seed=1)
    room = episode.observation.prompt.partition("\n\n")[2]
    assert f"```\n{room}\n```" in (ROOT / "docs" / "arenas.md").read_text(encoding="utf-8")
    episode.step("2")
    assert episode.step("Ada is honest, so I take Gate C.").observation.info["rooms_passed"] == 1
    for step in local.play("logic_maze", level=4, seed=1).steps[2:]:
        episode.step(step.text)
    assert (episode.observation.success, episode.total_reward) == (True, 1)
