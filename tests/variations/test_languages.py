"""Every catalog is complete, and every language tells the same problems."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pytest
from babel import Locale as Cldr
from babel.messages.pofile import read_po

from forgerl_envs.arenas.claims import read_claims, write_claim
from forgerl_envs.arenas.logic_maze.replies import read_move
from forgerl_envs.arenas.logic_maze.wording import voice_for
from forgerl_envs.catalog import registry
from forgerl_envs.locales.review import faults
from forgerl_envs.locales.template import TEMPLATE, extract, messages_in, render
from forgerl_envs.variations.language import CATALOGS, LANGUAGES, Locale, from_catalog, locale
from forgerl_envs.variations.traps import Trap, read_alarms

TRANSLATED = LANGUAGES[1:]
PROSE_ARENAS = ["logic_maze", "debate_ring", "ethics_simulator"]
EVERYTHING = {"traps": 0.3, "tree_depth": 1, "reward": {"method": "shaped_utility"}}


@pytest.fixture(scope="module")
def template():
    with TEMPLATE.open("rb") as file:
        return read_po(file)


def test_the_template_is_current():
    assert TEMPLATE.read_bytes() == render(extract()), "Run: python -m forgerl_envs.locales"


def test_the_four_arenas_speak_at_least_41_languages():
    assert len(LANGUAGES) >= 41
    assert {"en", "de", "es", "hi", "ar", "he", "zh", "ja"} <= set(LANGUAGES)
    for name in (*PROSE_ARENAS, "code_puzzle"):
        assert registry.get(name).describe().languages == list(LANGUAGES)


@pytest.mark.parametrize("tag", TRANSLATED)
def test_the_catalog_is_complete_and_says_how_it_was_made(template, tag):
    assert faults(locale(tag), template) == []
    assert "Model-translated and unreviewed" in (CATALOGS / f"{tag}.po").read_text("utf-8")[:100]


@pytest.mark.parametrize("tag", TRANSLATED)
def test_the_plural_rule_never_joins_numbers_that_the_language_tells_apart(tag):
    category, words = Cldr.parse(tag, sep="-").plural_form, locale(tag)
    pairs = {(words.plural_form(n), category(n)) for n in range(2, 200)}
    assert len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})


def stumble_then_win(local, env, **params):
    """Every episode along a play that fails the first problem and then solves the rest."""
    history = [local.reset(env, **params)]
    while not history[-1].done:
        episode = history[-1]
        lost = episode.view.info["branch"] != "root"
        history.append(local.step(episode, local.best_reply(episode) if lost else "?"))
    return history


def formal(history):
    return [(e.total_reward, len(e.view.legal_actions), e.view.info, e.success) for e in history]


def words_in(text):
    return set(re.findall("[a-z]{3,}", re.sub(r"\{\w+\}", " ", text.lower())))


@pytest.mark.parametrize("tag", TRANSLATED)
def test_the_whole_problem_is_translated_and_nothing_else_changes(local, tag):
    words, turn = locale(tag), TRANSLATED.index(tag)
    lists = [words.join("ABC"[:n], kind) for n in (2, 3) for kind in ("and", "or")]
    plurals = [form for forms in words.plurals.values() for form in forms]
    own = words_in(" ".join([*words.messages.values(), *plurals, *lists]))
    for env in PROSE_ARENAS:
        domains = registry.get(env).domains or [None]
        params = {"seed": turn, "level": 3 + turn % 6, "domain": domains[turn % len(domains)]}
        english = stumble_then_win(local, env, **params, **EVERYTHING)
        told = stumble_then_win(local, env, language=tag, **params, **EVERYTHING)
        assert formal(told) == formal(english)
        shown = " ".join(episode.view.prompt + " " + episode.feedback for episode in told)
        assert words_in(shown) - own == set()
        assert not re.search(r"\{\w*\}", shown)


@pytest.mark.parametrize("tag", TRANSLATED)
def test_answers_in_the_locales_words_and_digits_are_read(local, tag):
    words = locale(tag)
    for value in (True, False):
        assert read_claims(words, write_claim(words, "B2", value), ["B2"]) == [("B2", value)]
    for seed in range(4):
        episode = local.reset("ethics_simulator", seed=seed, level=5, language=tag)
        letter, number = local.finish(episode).view.info["answer"].split()
        name, digits = episode.state.problem.names["ABCD".index(letter)], words.number(int(number))
        assert name in words.names and name in episode.view.prompt
        for request in (letter, name):
            assert local.step(episode, f"{words.answer_label}: {request} {digits}").success


@pytest.mark.parametrize("tag", TRANSLATED)
def test_moves_in_the_locales_words_and_digits_are_read(local, tag):
    words = locale(tag)

    def in_the_maze(move):
        if move.isdigit():
            label = words.gettext("Switch {n}", n=words.number(int(move)))
        else:
            label = words.gettext("Gate {g}", g=move)
        return f"**{words.gettext('Move')}:** {label}"

    def in_the_debate(move):
        return f"{words.answer_label}：{move}"

    for env, spell in (("logic_maze", in_the_maze), ("debate_ring", in_the_debate)):
        episode = local.reset(env, seed=0, level=4, language=tag)
        while not episode.done:
            move = local.best_reply(episode)
            spelt = local.step(episode, spell(move))
            assert spelt.view == local.step(episode, move).view, spell(move)
            episode = spelt
        assert episode.success


@pytest.mark.parametrize("tag", TRANSLATED)
def test_code_puzzle_has_its_instructions_translated(local, tag):
    english, told = (local.reset("code_puzzle", seed=1, language=t) for t in ("en", tag))
    assert told.view.prompt != english.view.prompt
    assert local.best_reply(told) == local.best_reply(english)
    sentences = [text for text in locale(tag).messages if len(text) > 25 and "{" not in text]
    assert [text for text in sentences if text in told.view.prompt] == []


@pytest.mark.parametrize(
    ("asked", "served"),
    [
        ("DE-at", "de"),
        ("no", "nb"),
        ("no_NO", "nb"),
        ("tl", "fil"),
        ("iw-IL", "he"),
        ("in", "id"),
        ("zh-TW", "zh-Hant"),
        ("zh-Hans-HK", "zh"),
        ("zh-CN", "zh"),
    ],
)
def test_a_regional_tag_or_an_alias_resolves_to_its_catalog(local, asked, served):
    found, plain = (local.reset("logic_maze", seed=1, language=t) for t in (asked, served))
    assert found.view.prompt == plain.view.prompt and found.params.language == served


@pytest.mark.parametrize(
    ("tag", "value", "read"),
    [
        ("el", "ΟΧΙ", [False]),
        ("uk", "так, бо її ніхто не атакує", [True]),
        ("uk", "також ні", []),
        ("bg", "неизвестно", []),
        ("cs", "neřešitelné", []),
        ("zh", "是的", [True]),
    ],
)
def test_a_claims_value_is_a_whole_word(tag, value, read):
    assert read_claims(locale(tag), f"B = {value}", ["B"]) == [("B", truth) for truth in read]


def test_greek_capitals_need_no_accents():
    greek = locale("el")
    assert greek.answer("Το A χάνει στην αρχή 1.\nΑΠΑΝΤΗΣΗ: B 2") == "B 2"
    assert read_alarms(greek, "ΠΑΓΙΔΑ: ΟΡΙΑΚΗ ΠΕΡΙΠΤΩΣΗ") == [Trap.EDGE_CASE]


@pytest.mark.parametrize(
    ("tag", "reply", "move"),
    [
        ("el", "ΚΙΝΗΣΗ: Β", "B"),
        ("hu", "Lépés: A kapu", "A"),
        ("hu", "A helyes választás Kapu B.", "B"),
        ("pl", "Wybieram bramę B.", "B"),
        ("cs", "Správná volba není Brána A. Správná volba je Brána B.", "B"),
        ("ru", "Ход: Дверь С", "C"),
        ("ru", "Мне нужна дверь с ключом.", None),
        ("en", "a gate", None),
    ],
)
def test_moves_are_read_as_speakers_write_them(tag, reply, move):
    assert read_move(voice_for(tag, None, "full", False), reply, in_dead_end=False) == move


def test_the_docs_list_every_language():
    page = (Path(__file__).parents[2] / "docs/variations.md").read_text("utf-8")
    count, listing = re.search(r"There are (\d+) languages:(.*?)\n\n", page, re.DOTALL).groups()
    assert int(count) == len(LANGUAGES)
    assert sorted(re.findall("`(.+?)`", listing)) == sorted(LANGUAGES)


def test_a_language_may_put_the_claim_last():
    assert locale("en").argue("C.", "R.") == "C. Reason: R."
    orders = {locale(tag).argue("<C>", "<R>").startswith("<C>") for tag in LANGUAGES}
    assert orders == {True, False}


@pytest.mark.parametrize(
    ("tag", "number", "listing"),
    [
        ("en", "1,234", "A, B, or C"),
        ("de", "1.234", "A, B oder C"),
        ("fa", "۱٬۲۳۴", "A،\u200f B، یا C"),
        ("bn", "১,২৩৪", "A, B, বা C"),
    ],
)
def test_numbers_and_lists_follow_the_locale(tag, number, listing):
    assert (Locale(tag).number(1234), Locale(tag).join("ABC", "or")) == (number, listing)


def test_digits_of_any_script_are_read_but_not_out_of_words():
    text = "٣ ۴ ५ ৬ ７ 第三条 二十一 十 一致"
    assert locale("en").read_digits(text) == "3 4 5 6 7 第3条 21 10 一致"


POLISH = """
msgid ""
msgstr "Language: pl\\n"
"Content-Type: text/plain; charset=utf-8\\n"

msgid "{n} gate"
msgid_plural "{n} gates"
msgstr[0] "jedna brama"
msgstr[1] "{n} bramy"
msgstr[2] "{n} bram"

#, fuzzy
msgid "Open."
msgstr "Zamknij."
"""


def test_plurals_follow_the_catalog_and_fuzzy_entries_do_not_count():
    catalog = read_po(BytesIO(POLISH.encode()))
    words = from_catalog("pl", catalog)
    counted = [words.ngettext("{n} gate", "{n} gates", n) for n in (1, 3, 12, 22)]
    assert counted == ["jedna brama", "3 bramy", "12 bram", "22 bramy"]
    assert faults(words, catalog) == ["'Open.': not translated"]
    short = replace(words, plurals={"{n} gate": ("{n} brama", "bramy")})
    assert "needs 3 plural forms" in faults(short, catalog)[0]
    assert "placeholders" in faults(short, catalog)[1]


@pytest.mark.parametrize(
    ("message", "text", "fault"),
    [
        ("That is wrong.", "", "not translated"),
        ("That is wrong.", "That is wrong.", "still English"),
        ("Note: {sentence}", "Hinweis: {Satz}", "placeholders"),
        ("Note: {sentence}", "Hinweis: {sentence", "unpaired brace"),
        ("no", "JA", "need different words"),
        ("distractor", "Grenzfall zwei", "is not read as"),
        ("Gone.", "Fort.", "no longer in the template"),
        (", ".join(locale("en").names), "Anna, Ben", "12 single words"),
    ],
)
def test_the_review_names_a_damaged_entry(template, message, text, fault):
    german = locale("de")
    damaged = replace(german, messages={**german.messages, message: text})
    assert fault in "\n".join(faults(damaged, template))


def test_extraction_finds_nested_and_interpolated_messages():
    source = """
# Translators: about
# the outer one.
line = say("outer {x}", x=join([f"{words.gettext('inner')}!", ngettext("a", "b", n), say(other)]))
"""
    found = list(messages_in(source))
    assert [message for message, _ in found] == ["outer {x}", "inner", ("a", "b")]
    assert found[0][1] == ["about the outer one."]
