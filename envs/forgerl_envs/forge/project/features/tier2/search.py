"""Searching labels."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Search {items}", constants={"longest_query": range(12, 21)})


@feature.rule(
    "`GET {url}/search?q=X` gives the {items} whose `{label}` contains X as `items`, oldest first."
)
def finds_substrings(s: Script) -> None:
    word = s.word()
    first, _, third = s.record(f"{s.word()} {word}"), s.record(), s.record(f"{word} {s.word()}")
    s.get(f"{s.url}/search?q={word}").gives({"items": [first, third]})


@feature.rule("Search ignores the letter case of X and of the {label}.")
def ignores_case(s: Script) -> None:
    word = s.word()
    found = s.record(word.title())
    s.get(f"{s.url}/search?q={word.upper()}").gives({"items": [found]})


@feature.rule("With `&{group}=Y`, search keeps only the {items} of that {group}.")
def narrows_by_group(s: Script) -> None:
    word = s.word()
    _, wanted = s.record(f"{word} one"), s.record(f"{word} two", group=2)
    s.get(f"{s.url}/search?q={word}&{s.group}={s.groups[2]}").gives({"items": [wanted]})


@feature.rule("An empty search, or one of more than {longest_query} characters, is 422.")
def limits_the_query(s: Script) -> None:
    s.get(f"{s.url}/search?q={s.word().ljust(s.longest_query + 1, 's')}").fails("invalid")
    s.get(f"{s.url}/search?q={'+' * s.number(0, 5)}").fails("invalid")


@feature.attack("Search takes quotes as ordinary characters.")
def resists_injection(s: Script) -> None:
    s.record()
    s.get(f"{s.url}/search?q=x%27)+or+1+--").gives({"items": []})
