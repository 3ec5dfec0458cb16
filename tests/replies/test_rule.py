"""The reading rule in every language, and what it means for a player who hedges."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.answers import vocabulary
from forgerl_envs.arenas.debate_ring import replies as debate
from forgerl_envs.arenas.ethics_simulator.replies import read_ruling
from forgerl_envs.arenas.logic_maze import replies as maze
from forgerl_envs.arenas.logic_maze.wording import voice_for
from forgerl_envs.forge.game.moves import read_order
from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.rules import RULES
from forgerl_envs.variations.language import LANGUAGES, locale
from forgerl_envs.variations.traps import Trap, alarm, read_alarms

ENGLISH = locale("en")


def in_maze(text, language="en", setting=0):
    return maze.read_move(voice_for(language, None, "full", False), text, False, setting)


def paid(task):
    def wins(text, truth):
        rule, entry = RULES[task], {"question": "", "answer": truth, "metadata": {}}
        try:
            return bool(
                (answer := rule.read(text)) and rule.judge(answer, Item(task, entry, truth, None))
            )
        except Unreadable:
            return False

    return wins


GAMES = {
    "number": (["92", "100", "7"], paid("leg_counting")),
    "word": (["on", "off", "undetermined"], paid("acre")),
    "list": (["1", "2", "1, 2"], paid("number_sorting")),
    "maze": (["A", "B", "C"], lambda text, truth: in_maze(text) == truth),
    "debate": (
        ["K", "M", "P"],
        lambda text, truth: debate.read_move(ENGLISH, text, "KMP", "KMPS") == truth,
    ),
    "ethics": (
        ["A 1", "B 2", "C 1"],
        lambda text, truth: str(read_ruling(ENGLISH, text, [])) == truth,
    ),
    "forge": (["qa", "coder", "skip"], lambda text, truth: (read_order(text) or [""])[0] == truth),
}
SHAPES = [
    "@",
    "**@**",
    "<answer>@</answer>",
    "\\boxed{@}",
    "Answer: @",
    "the answer is @",
    "It is @.",
]
JOINS = [" ", ", ", " or ", " and ", "\n", "\n\n", ". ", ". No, ", " (or maybe ", ". Or "]


@pytest.mark.parametrize("game", GAMES)
@given(data=st.data())
def test_adding_alternatives_never_raises_the_chance_of_success(game, data):
    """Each candidate is as likely to be right, so the chance is the share of them that win."""
    candidates, wins = GAMES[game]
    answer = st.builds(
        str.replace, st.sampled_from(SHAPES), st.just("@"), st.sampled_from(candidates)
    )
    reply = data.draw(st.sampled_from(SHAPES[:6])).replace("@", candidates[0])
    assert [truth for truth in candidates if wins(reply, truth)] == candidates[:1]
    for join, more in data.draw(st.lists(st.tuples(st.sampled_from(JOINS), answer), max_size=4)):
        reply += join + more
        assert sum(wins(reply, truth) for truth in candidates) <= 1


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("join", [" or ", " (or maybe "])
def test_alternatives_within_one_answer_win_nothing(game, join):
    candidates, wins = GAMES[game]
    one, other = candidates[:2]
    replies = [shape.replace("@", one + join + other) for shape in SHAPES]
    replies += [shape.replace("@", one) + join + shape.replace("@", other) for shape in SHAPES[:6]]
    assert [reply for reply in replies if wins(reply, one) or wins(reply, other)] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_rule_holds_in_the_words_of_each_catalog(language):
    words = locale(language)
    say, label = words.gettext, words.answer_label
    a, b, switch = (
        say("Gate {g}", g="A"),
        say("Gate {g}", g="B"),
        say("Switch {n}", n=words.number(1)),
    )
    right, wrong = (say(f"The right choice is {no}{{a}}.", a=g) for no, g in (("", b), ("not ", a)))
    on, off = (say(f"{{setting}} {state}", setting=switch) for state in ("on", "off"))
    denial = say("Principle {p} does not favour request {x}.", p=words.number(1), x="B")
    assert vocabulary(language).alternative.search(words.join([a, b], "or"))
    assert vocabulary(language).denial.search(denial)
    for reply, move in [
        (f"{label}: A\n{wrong}\n{label}: B", "B"),
        (f"{wrong}\n{right}", "B"),
        (f"{right} {wrong}", "B or unreadable"),
        (f"{label}: {words.join([a, b], 'or')}", "unreadable"),
        (words.join(["\\boxed{A}", "\\boxed{B}"], "or"), "unreadable"),
        (f"[THINK]{label}: A[/THINK]{right}", "B"),
        (on, "1"),
        (off, "unreadable"),
    ]:
        assert (in_maze(reply, language) or "unreadable") in move.split(" or "), reply
    assert in_maze(on, language, setting=1) is None
    # Italian words "off" as a denial, which is no move.
    assert in_maze(off, language, setting=1) == (None if language == "it" else "1")
    assert read_ruling(words, denial, []) is None
    assert str(read_ruling(words, f"{denial}\n{label}: A 2", [])) == "A 2"
    kind = alarm(words, Trap.MISSING_PREMISE).partition(": ")[2]
    assert read_alarms(words, f"{label}: {kind}") == [Trap.MISSING_PREMISE]


@pytest.mark.parametrize(
    ("language", "reply", "move"),
    [
        ("de", "Tor B, nicht Tor C", "B"),
        ("de", "Ada lügt über C, also nehme ich B.", "B"),
        ("de", "Schalter 1 umlegen, damit C aufgeht", "1"),
        ("de", "Die Antwort ist B. C führt ins Leere.", "B or unreadable"),
        ("de", "Schalter 1 ausschalten", "unreadable"),
        ("es", "Elijo B porque C es falsa.", "B"),
        ("fr", "B, pas C", "B"),
        ("ru", "Выбираю B, потому что C закрыта.", "B"),
        ("zh", "C不对，所以我选B。", "B"),
        ("zh", "答案是B", "B"),
        ("ja", "Cは正しくありません。Bを選びます。", "B"),
        ("tr", "B, C değil", "B"),
    ],
)
def test_a_reason_or_a_denial_is_not_taken_for_the_move(language, reply, move):
    assert (in_maze(reply, language) or "unreadable") in move.split(" or ")


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        ("trap: distractor\nNo, the note is false.\ntrap: misleading hint", ["misleading_hint"]),
        ("trap: distractor\nNo, the note matters.\nanswer: B 2", []),
        ("trap: distractor\nOn reflection:\ntrap: none\nB 2", []),
        (
            "answer: B 2\nBut the facts clash.\n<answer>Contradictory premises</answer>",
            ["contradictory_premises"],
        ),
        ("trap: distractor (or edge case)", ["edge_case", "distractor"]),
    ],
)
def test_an_earlier_alarm_is_a_draft(reply, kinds):
    assert read_alarms(ENGLISH, reply) == kinds


@pytest.mark.parametrize("env", ["logic_maze", "debate_ring", "ethics_simulator", "rg/gcd"])
def test_an_environment_says_how_it_reads_a_reply(local, env):
    start = local.reset(env, seed=0)
    best = local.best_reply(start)
    read = start.env.read_reply(start.state, f"Let me see.\n{best}")
    assert read in best
    assert local.step(start, read).view == local.step(start, best).view
    assert start.env.read_reply(start.state, "<think>" + best) is None
