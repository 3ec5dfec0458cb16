"""What can be checked of a translation without knowing its language."""

import re
from collections.abc import Iterator
from itertools import permutations
from string import Formatter

from babel.messages import Catalog, Message
from babel.messages.plurals import get_plural

from forgerl_envs.variations import traps
from forgerl_envs.variations.language import Locale, locale

MOST_UNCHANGED = 0.1
"""The share of messages that may read as in English: some single words do, such as "no"."""
_TERM_WORDS = 3
_PLACEHOLDER = re.compile(r"\{\w*\}")


def faults(words: Locale, template: Catalog) -> list[str]:
    """Everything that is wrong with a language's catalog; nothing if it is fit to serve."""
    entries = [entry for entry in template if entry.id]
    found = [
        f"{_source(entry)!r}: {fault}" for entry in entries for fault in _of_entry(words, entry)
    ]
    stale = {*words.messages, *words.plurals} - set(map(_source, entries))
    found += [f"{message!r}: no longer in the template" for message in sorted(stale)]
    unchanged = [message for message, text in words.messages.items() if message == text]
    if len(unchanged) > MOST_UNCHANGED * len(entries):
        found.append(f"too many messages are still English: {unchanged}")
    rule = get_plural(words.tag.replace("-", "_"))
    if any(words.plural_form(n) >= rule.num_plurals for n in range(200)):
        found.append(f"the header must say Plural-Forms: {rule.plural_forms}")
    return [*found, *_of_terms(words, entries), *_of_names(words), *_of_alarms(words)]


def _source(entry: Message) -> str:
    return entry.id if isinstance(entry.id, str) else entry.id[0]


def _fields(text: str) -> set[str]:
    return {field for _, field, _, _ in Formatter().parse(text) if field is not None}


def _of_entry(words: Locale, entry: Message) -> Iterator[str]:
    plural, source = not isinstance(entry.id, str), _source(entry)
    sources = entry.id if plural else (source,)
    texts = words.plurals.get(source, ()) if plural else (words.messages.get(source, ""),)
    if not any(texts):
        yield "not translated"
        return
    forms = get_plural(words.tag.replace("-", "_")).num_plurals if plural else 1
    if len(texts) != forms:
        yield f"needs {forms} plural forms, not {len(texts)}"
    for form, text in enumerate(texts):
        wanted = _fields(sources[-1])
        # A form for a single number may spell it out.
        spelt = plural and sum(words.plural_form(n) == form for n in range(1, 200)) <= 1
        try:
            if _fields(text) not in (wanted, wanted - {"n"} if spelt else wanted):
                yield f"has the placeholders {sorted(_fields(text))}, not {sorted(wanted)}"
        except ValueError:
            yield "has an unpaired brace"
        if text in sources and len(re.findall("[a-z]{2,}", _PLACEHOLDER.sub("", text))) > 2:
            yield "is still English"


def _of_terms(words: Locale, entries: list[Message]) -> Iterator[str]:
    """Two terms that meet in a prompt or a reply must not become one."""
    seen: dict[tuple[str, str], str] = {}
    for entry in entries:
        source = _source(entry)
        if source in words.messages and len(source.split()) <= _TERM_WORDS:
            text = words.fold(words.messages[source])
            for package in {path.rpartition("/")[0] for path, _ in entry.locations}:
                if (other := seen.setdefault((package, text), source)).lower() != source.lower():
                    yield f"{source!r} and {other!r} need different words"


def _of_names(words: Locale) -> Iterator[str]:
    names, count = list(map(words.fold, words.names)), len(locale("en").names)
    if len(names) != count or not all(len(name.split()) == 1 for name in names):
        yield f"the list of names needs {count} single words between ASCII commas"
    elif clashes := [pair for pair in permutations(names, 2) if pair[0] in pair[1]]:
        yield f"one name is part of another: {clashes[0]}"


def _of_alarms(words: Locale) -> Iterator[str]:
    for trap in traps.Trap:
        if traps.read_alarms(words, reply := traps.alarm(words, trap)) != [trap]:
            yield f"{reply!r} is not read as {trap} alone"
