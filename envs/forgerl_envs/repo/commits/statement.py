"""What a commit task tells the policy, and which of its failing tests it shows."""

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from forgerl_envs.repo.commits.reading import FileChange, Reading, Unfit
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.demands import Solution, is_message, terms_of, terms_of_test
from forgerl_envs.repo.syntax import Found

_MESSAGE_CHARS, _CHANGELOG_CHARS, _DOC_CHARS, _LINE_CHARS = 3000, 1200, 600, 300
_MOST_NAMED, _MOST_CONSTANTS, _FEWEST_WORDS = 8, 12, 4
_REFERENCE = r"(?:[\w.-]+/[\w.-]+)?(?:#|\bgh-|\bissue ?#?|\bpr ?#?)\d+\b"
_NOISE = [
    r"^(?:diff --git|--- a/)(?s:.*)",
    r"^\W*(?:[\w-]+-by|change-id|git-svn-id|--hg--|cherry.picked from|conflicts):?\s.*",
    r"^merge (?:pull request|branch|remote-tracking|commit|tag|pr)\b.*",
    r"^this reverts commit.*",
    r"(?<=\])\(https?://\S+\)|<?https?://[^\s)>`]+>?(?:`_+)?|<?[\w.+-]+@[\w-]+\.\w+>?",
    r"(?::|\{)(?:issue|pr|user|gh\w*)(?::|\})`[^`]*`,?",
    rf"^\W*(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see)\W*(?:{_REFERENCE}\W*)+$",
    rf"(?:(?<=[(,.;] )|(?<=\())(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see)\W*{_REFERENCE}",
    rf"`?{_REFERENCE}`?_*|\b(?=[a-f]*\d)[0-9a-f]{{40}}\b",
]
"""Patches, trailers, links and references to an issue: they tell a policy nothing, or too much."""
_FILLER = re.compile(r"(?i)fix\w*|bugs?|issues?|tests?|add\w*|update\w*|the|for|and|with|some|more")
_EXPECTS = re.compile(r"(?:raises|warns|assert_?Raises\w*|assertWarns\w*)\(\s*([\w.]+)", re.I)
_FIELD = re.compile(r"\{[\w!:.]*\}|%(?:\(\w+\))?[srd]")
_MOST_FIELDS = 4
_WORD = re.compile(r"\w+")
_ASSERTION = re.compile(r"AssertionError|Failed|It was")


class Posing(NamedTuple):
    statement: str
    hidden: list[int]
    shown: list[int]
    """Of the tests that fail as posed."""


def cleaned(text: str, most: int) -> str:
    text = text.replace("\r", "")
    for pattern in _NOISE:
        text = re.sub(pattern, "\0", text, flags=re.IGNORECASE | re.MULTILINE)
    # What held only those goes too: brackets, and lines with no word.
    text = re.sub(r"[(\[][ ,.#]*\0[\0 ,.#]*[)\]]|\0", "", text)
    text = re.sub(r"(?m)^[-=*~^#.,: ]+$", "", text)
    lines = (re.sub(r" +([.,])(?!\S)", r"\1", line).rstrip() for line in text.split("\n"))
    paragraphs = dict.fromkeys(filter(None, re.split(r"\n\n+", "\n".join(lines).strip("\n"))))
    return _cut(textwrap.dedent("\n\n".join(paragraphs)), most)


def pose(
    reading: Reading, corpus: Corpus, failures: Mapping[int, str], own: Sequence[int]
) -> Posing:
    """`failures` has the error of each test that fails as posed. Raises `Unfit`."""
    can_hide = [at for at in own if at in failures and corpus.tests[at].removable]
    if not can_hide:
        raise Unfit("have no failing test that can be hidden")
    change = reading.change
    story = (
        change.message.strip() if change.is_instance else cleaned(change.message, _MESSAGE_CHARS)
    )
    notes = "" if change.is_instance else cleaned(reading.changelog, _CHANGELOG_CHARS)
    sources = {at: corpus.test_source(corpus.tests[at]) for at in failures}
    posed = {**corpus.sources, **{each.path: each.before.text for each in reading.changed}}
    visible = "\n".join([story, notes, *map(posed.__getitem__, corpus.index.setup.sources)])
    terms = terms_of(node for each in reading.changed for node in each.statements())
    solution = Solution(terms, visible)
    hidden = _hidden({at: sources[at] for at in can_hide}, solution, len(failures))
    shown = sorted(failures.keys() - set(hidden), key=lambda at: (at not in own, at))
    told = "\n".join([story, notes, *(sources[at] for at in shown)])
    asked = "\n".join(sources[at] for at in hidden)
    used = {name for at in failures if at in own for name in terms_of_test(sources[at]).names}
    interface = [line for each in reading.changed for line in _interface(each, used)]
    if not (shown or interface) and _word_count(f"{story}\n{notes}") < _FEWEST_WORDS:
        raise Unfit("say too little, and have no second test to show")
    told = "\n".join([told, *interface])
    names, constants = _spelled_out(
        reading, Solution(terms, f"{told}\n{visible}"), [sources[at] for at in hidden], told
    )
    errors = dict.fromkeys(failures[at] for at in hidden if not _ASSERTION.match(failures[at]))
    hidden_heading = "These hidden tests fail now, and must pass: "
    if shown:
        hidden_heading = "So must these hidden tests: "
    parts = {
        "Make this change to the package:\n\n": story,
        "From its changelog:\n": notes,
        "The tests use these, which are new or have changed:\n": "\n".join(interface),
        "These tests fail now, and must pass: ": _some([corpus.tests[at].name for at in shown]),
        hidden_heading: _some([corpus.tests[at].name.partition("::")[2] for at in sorted(hidden)]),
        "One of the hidden tests now meets this error: ": _cut(next(iter(errors), ""), _LINE_CHARS),
        "They use these new names: ": ", ".join(names),
        "They expect these exceptions or warnings: ": _some(sorted(set(_EXPECTS.findall(asked)))),
        "They look for these texts and values:\n": "\n".join(f"- {text}" for text in constants),
    }
    return Posing(
        "\n\n".join(f"{head}{body}" for head, body in parts.items() if body), hidden, shown
    )


def _hidden(sources: Mapping[int, str], solution: Solution, failing: int) -> list[int]:
    """Which of these tests to hide, where so many fail in all.

    One of several is shown, and so is each that demands what only the solution holds. One stays
    hidden in any case, so that special cases cannot win, and its demands are then spelled out.
    """
    demands = {at: solution.demanded_by(source) for at, source in sources.items()}
    # The longest of the fairest tests is the surest to stay hidden.
    first, *rest = sorted(
        sources, key=lambda at: (demands[at].digest, bool(demands[at]), -len(sources[at]))
    )
    if demands[first].digest:
        raise Unfit("have only tests that demand an exact hash")
    hidden = [first, *(at for at in rest if not demands[at])]
    return hidden[:-1] if len(hidden) == failing > 1 else hidden


def _spelled_out(
    reading: Reading, solution: Solution, tests: Sequence[str], told: str
) -> tuple[list[str], list[str]]:
    """The names and the constants that hidden tests take from the solution."""
    demands = [solution.demanded_by(test) for test in tests]
    names = {name for each in demands for name in each.names}
    constants = [text for each in demands for text in each.constants]
    used = {name for test in tests for name in terms_of_test(test).names}
    sought = {text for test in tests for text in terms_of_test(test).texts if len(text) > 3}
    # Words that occur elsewhere in the package are still no guide to a new attribute or text.
    for each in reading.changed:
        nodes = [node for top in each.statements() for node in ast.walk(top)]
        known = set(re.findall(r"\w+", f"{each.before.text}\n{told}"))
        stored = (n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store))
        assigned = (
            t
            for n in each.statements()
            for t in getattr(n, "targets", [getattr(n, "target", None)])
        )
        names |= (
            {n.attr for n in stored} | {getattr(t, "id", "") for t in assigned}
        ) & used - known
        for text in sorted(terms_of(each.statements()).texts):
            pieces = _FIELD.split(text)
            if is_message(text):
                is_new = max(pieces, key=len) not in f"{each.before.text}\n{told}"
                constants += [text] * (is_new and any(part in text for part in sought))
            elif text in sought and _WORD.fullmatch(text):
                constants += {text} - known
            elif len(pieces) > 1 and any(pieces) and text not in each.before.text:
                form = re.compile(".+".join(map(re.escape, pieces[:_MOST_FIELDS])))
                if any(form.match(part[:100]) for part in sought):
                    constants += {text} - terms_of([each.before.tree]).texts
    constants = list(dict.fromkeys(constants))
    if len(constants) > _MOST_CONSTANTS or any(len(text) > _MESSAGE_CHARS for text in constants):
        raise Unfit("have tests that demand too many texts to list")
    return sorted(names), [text if text.isprintable() else repr(text) for text in constants]


def _interface(change: FileChange, used: set[str]) -> Iterator[str]:
    """The signatures that the tests need, with the docstrings of those that are new."""
    old = {found.name: found for found in change.before.functions}
    classes = {n.name for n in ast.walk(change.before.tree) if isinstance(n, ast.ClassDef)}
    for node in change.after.tree.body:
        if isinstance(node, ast.ClassDef) and node.name in used - classes:
            bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
            yield _entry(change.path, f"class {node.name}{bases}", ast.get_docstring(node) or "")
    for found in change.functions:
        name, was = found.node.name, old.get(found.name)
        called = name in used or (name.startswith("__") and not used.isdisjoint(found.classes))
        added = _parameters(found) - _parameters(was) if was else set()
        if (called and (not was or added)) or added & used:
            marks = "".join(
                f"@{d} " for d in map(ast.unparse, found.node.decorator_list) if d in _KINDS
            )
            keyword = "async def" if isinstance(found.node, ast.AsyncFunctionDef) else "def"
            signature = f"{marks}{keyword} {found.name}({ast.unparse(found.node.args)})"
            yield _entry(change.path, signature, _new_prose(found, was))


_KINDS = ("property", "classmethod", "staticmethod", "contextmanager", "contextlib.contextmanager")


def _parameters(found: Found) -> set[str]:
    return {node.arg for node in ast.walk(found.node.args) if isinstance(node, ast.arg)}


def _new_prose(found: Found, was: Found | None) -> str:
    known = {line.strip() for line in was.doc.split("\n")} if was else set()
    return "\n".join(line for line in found.doc.split("\n") if line.strip() not in known | {""})


def _entry(path: str, signature: str, doc: str) -> str:
    described = textwrap.indent(_cut(textwrap.dedent(doc).strip(), _DOC_CHARS), "    ")
    return f"- {path}: {_cut(signature, _DOC_CHARS)}\n{described}".rstrip()


def _word_count(text: str) -> int:
    return len(
        {word.lower() for word in re.findall(r"\w{3,}", text) if not _FILLER.fullmatch(word)}
    )


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
