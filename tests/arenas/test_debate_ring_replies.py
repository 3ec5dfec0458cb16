"""Replies as models write them, in any wording, and what shaping pays for them."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs import DebateRing
from forgerl_envs.arenas.debate_ring.replies import read_move
from forgerl_envs.variations.language import LANGUAGES, Locale, locale

ENV = "debate_ring"
SHAPED = {"method": "shaped_utility"}
LEGAL = ["K", "M", "P2"]
NAMES = [*LEGAL, "B", "D", "P", "S"]


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("K", "K"),
        (" k.\r\n", "K"),
        ("**K**", "K"),
        ("(K)", "K"),
        ("argument k", "K"),
        ("Argument K rebuts S.", "K"),
        ("I'M sure it's P2", "P2"),
        ("Möglich ist nur K", "K"),
        ("<think>M or P2?</think>K<|im_end|>", "K"),
        ("M falls to D.\n\n**Final answer:** Argument K", "K"),
        ("M falls, so \\boxed{\\text{K}}", "K"),
        ("<answer>p2</answer>", "P2"),
        ("Answer: K, because nothing defends M or P2.", "K"),
        ("Answer: K\nM and P2 both fall.", "K"),
        ("M falls to D, and P2 to B.\nK", "K"),
        ("M falls to D, and P2 to B. So I'll play argument **K**.", "K"),
        ("M and P2 fall.\n**My move:** K", "K"),
        ("M = no\nP2 = no\nK = yes\nanswer: K", "K"),
        ("answer: K\nM = no", "K"),
        ("我选Ｋ。", "K"),
        ("\u200fP٢", "P2"),
        ("М", "M"),  # Cyrillic.
        ("Answer: D", "D"),
        ("I think that the strongest reply here is D.", "D"),
        ("K or M", None),
        ("Answer: K, M, P2", None),
        ("I choose K or M", None),
        ("K\nM", None),
        ("Answer: K\nAnswer: M", "M"),
        ("K is weak, so I go with D.", "D"),
        ("Answer: K\nor perhaps M", None),
        ("<think>K", None),
        ("K = no", None),
        ("Answer: Z", None),
        ("", None),
    ],
)
def test_a_move_is_read_as_it_was_meant(reply, move):
    assert read_move(locale("en"), reply, LEGAL, NAMES) == move


def test_the_answer_label_of_the_locale_is_read():
    hindi = Locale("hi", {"answer": "उत्तर"})
    assert read_move(hindi, "K और M गिरते हैं।\nउत्तर: P२", LEGAL, NAMES) == "P2"


def test_a_foul_names_its_cause_and_the_third_loses(local):
    start = local.reset(ENV, seed=1)
    thesis, objection = start.view.info["line"]
    first = local.step(start, "no idea")
    second = local.step(first, thesis)
    third = local.step(second, " or ".join(start.view.legal_actions))
    assert first.feedback == "Your reply must name exactly one move. Tries left: 2."
    assert second.feedback == f"{thesis} does not attack {objection}. Tries left: 1."
    assert (third.success, third.total_reward) == (False, 0)
    assert local.finish(second).success


@given(st.lists(st.sampled_from([*"KMP2= \n*:<>{}\\", "yes", "answer"]) | st.text()).map("".join))
def test_any_text_is_a_scored_step_and_repeating_it_ends_the_episode(local, text):
    episode = local.finish(local.reset(ENV, seed=2, level=5, reward=SHAPED), lambda *_: text)
    assert len(episode.steps) <= 6
    assert not episode.success


@pytest.mark.parametrize("view", ["full", "compact"])
def test_wording_changes_the_prompt_but_never_the_game(local, view):
    def play(**wording):
        episode = local.play(ENV, "random", seed=4, level=2, view=view, **wording)
        return episode.view.prompt, (episode.view.info, [step.text for step in episode.steps])

    tellings = [{"domain": domain} for domain in DebateRing.domains]
    tellings += [{"language": language} for language in LANGUAGES if language != "en"]
    prompts, games = zip(*(play(**telling) for telling in tellings), strict=True)
    assert len(set(prompts)) == len(tellings) >= 5
    assert all(game == games[0] for game in games)


def test_the_oracle_wins_under_every_variation_at_once(local):
    for seed, (level, rounds) in enumerate(product(range(1, 11), [None, 1, 2])):
        start = local.reset(
            ENV,
            seed=seed,
            level=level,
            rounds=rounds,
            traps=0.6,
            tree_depth=3,
            reward=SHAPED,
            view=["full", "compact"][seed % 2],
            domain=DebateRing.domains[seed % 5],
            language=LANGUAGES[seed % len(LANGUAGES)],
        )
        assert local.finish(start).success
        recovered = local.finish(local.step(start, "?", "?", "?"))
        assert [visit["solved"] for visit in recovered.view.info["path"]] == [False] + [True] * 5


def paid(episode, part):
    return sum(step.rewards.get(part, 0) for step in episode.steps)


@pytest.fixture
def bout(local):
    """A debate, its winning first move, and whether each argument but the first two stands."""
    start = local.reset(ENV, seed=3, level=5, reward=SHAPED)
    standing = local.finish(start).view.info["grounded"]
    names = set(start.state.problem.debate.graph.attackers) - set(start.view.info["line"])
    return start, local.best_reply(start), {name: name in standing for name in sorted(names)}


def claims(verdicts):
    return "".join(f"{name} = {'yes' if stands else 'no'}\n" for name, stands in verdicts.items())


def test_a_whole_true_labelling_earns_the_bonus_once(local, bout):
    start, _, truth = bout
    episode = start
    while not episode.done:
        episode = local.step(episode, f"{claims(truth) * 2}answer: {local.best_reply(episode)}")
    assert [step.rewards["explanation_bonus"] for step in episode.steps] == [0.2, 0, 0, 0]
    assert episode.total_reward == pytest.approx(1 + 0.2 + 0.05)


def test_the_arguments_that_stand_are_worth_half_of_the_bonus(local, bout):
    start, move, truth = bout
    standing = {name: True for name in truth if truth[name]}
    episode = local.step(start, f"{claims(standing)}answer: {move}")
    assert paid(episode, "explanation_bonus") == pytest.approx(0.1)


def test_padding_and_blanket_claims_earn_nothing(local, bout):
    start, move, truth = bout
    thesis, opening = start.view.info["line"]
    all_yes, all_no = (claims(dict.fromkeys(truth, value)) for value in (True, False))
    for padding in (
        "Therefore, because it is defended, step by step. " * 50 + "\n",
        claims({thesis: True, opening: False}),
        f"<think>{claims(truth)}</think>",
        all_yes,
        all_no,
        all_yes + all_no,
    ):
        episode = local.step(start, f"{padding}answer: {move}")
        assert episode.view.info["line"][2] == move
        assert paid(episode, "explanation_bonus") == 0


def test_a_foul_earns_nothing_whatever_it_claims(local, bout):
    start, _, truth = bout
    assert local.step(start, *[claims(truth)] * 3).total_reward == 0


def test_contradicting_a_step_or_an_earlier_turn_is_penalised(local, bout):
    start, move, _ = bout
    decoy = min(set(start.view.legal_actions) - {move})
    later = local.step(start, move)
    objection, next_move = later.view.info["line"][-1], local.best_reply(later)

    def penalty(episode, verdicts, reply):
        return paid(local.step(episode, f"{verdicts}\nanswer: {reply}"), "consistency_penalty")

    assert penalty(start, f"{decoy} = yes\n{decoy} = no", move) == -0.05
    assert penalty(start, f"{move} = no", move) == -0.05
    assert penalty(later, f"{move} = no", next_move) == -0.05
    assert penalty(later, f"{objection} = yes", next_move) == -0.05
    assert penalty(start, f"{decoy} = yes", move) == 0  # Wrong, but consistent.


def test_partial_credit_counts_the_sound_replies_before_the_first_blunder(local):
    for sound in range(4):
        episode = local.reset(ENV, seed=5, level=5, reward={"partial_credit": True})
        for _ in range(sound):
            episode = local.step(episode, local.best_reply(episode))
        blunder = min(set(episode.view.legal_actions) - {local.best_reply(episode)})
        episode = local.finish(local.step(episode, blunder))
        assert (episode.success, episode.total_reward) == (False, 0.5 * sound / 4)


def test_a_well_explained_near_miss_earns_less_than_a_muddled_win(local, bout):
    start, move, truth = bout
    failure = local.step(start, f"{claims(truth)}answer: {move}")
    for _ in range(2):
        failure = local.step(failure, local.best_reply(failure))
    failure = local.step(
        failure, min(set(failure.view.legal_actions) - {local.best_reply(failure)})
    )
    success = local.finish(local.step(start, f"{move} = no\nanswer: {move}"))
    assert (failure.success, success.success) == (False, True)
    # Each played an argument that it had denied, which costs the 0.05 that exploring earned.
    assert failure.total_reward == pytest.approx(0.5 * 3 / 4 + 0.2)
    assert success.total_reward == pytest.approx(1)
