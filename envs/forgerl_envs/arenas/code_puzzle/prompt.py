"""A problem as the player reads it. Instructions are translated; what stands in fences is not."""

import re

from forgerl_envs.arenas.code_puzzle.grading import call
from forgerl_envs.arenas.code_puzzle.problem import ATTEMPTS, Problem
from forgerl_envs.arenas.code_puzzle.recipe import written
from forgerl_envs.arenas.code_puzzle.statement import INPUT, Note
from forgerl_envs.core.environment import Part
from forgerl_envs.variations import traps
from forgerl_envs.variations.language import N_, Locale, locale
from forgerl_envs.variations.traps import Trap

# Translators: {language} is Python, JavaScript or Rust. The description follows, in English.
_WRITE = N_("Write a function in {language} that does what this description says.")
# Translators: {language} is Python, JavaScript or Rust. A description and the code follow.
_REPAIR = N_("The {language} code below has a bug. Make it do what this description says.")
# Translators: calls of a function follow, with their results.
_EXAMPLES = N_("Examples:")
# Translators: {count} is a number.
_REPLY = N_("Reply with the complete code in one code block. Attempts left: {count}.")
# Translators: function calls follow, each with "= ?" in place of its result.
_PREDICT = N_("For extra credit, copy these lines into your reply and fill in the results:")
# Translators: the player's own program follows.
_LAST = N_("Your last attempt:")
# Translators: both are numbers.
_SCORE = N_("Hidden tests passed: {passed} of {total}.")
# Translators: {name} is the name of a function.
_NO_CODE = N_("Your reply holds no code that defines {name}.")

TRAP_DEFINITIONS = {
    **traps.DEFINITIONS,
    # Translators: about a program. A string is a piece of text.
    Trap.EDGE_CASE: N_(
        "In an example, the result or a value that it needs is an empty list or string."
    ),
    Trap.CONTRADICTORY_PREMISES: N_("An example contradicts the description."),
}
_MAX_ECHOED_CHARS = 6000
_TITLES: dict[str | None, str] = {"node": "JavaScript (Node.js {})", "rustc": "Rust {}"}


def fenced(text: str, tag: str = "text") -> str:
    """A fence longer than any in the text, so that a player's words stay inside it."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{tag}\n{text}\n{fence}"


def render(problem: Problem) -> str:
    words, statement = locale(problem.draw.params.language), problem.statement
    language, shape = problem.language, problem.submission("")
    code = problem.bug.code if problem.bug else language.signature(shape.takes, shape.gives)
    title = _TITLES.get(language.tool, language.title).format(problem.toolchain)
    examples = "\n".join(f"{call(given)} = {written(value)}" for given, value in statement.examples)
    parts = [
        words.gettext(_REPAIR if problem.bug else _WRITE, language=title),
        fenced(statement.describe()),
        fenced(code, language.tags[0]),
        f"{words.gettext(_EXAMPLES)}\n{fenced(examples)}",
    ]
    if statement.note:
        parts.append(_note(problem, statement.note))
    if problem.attempts:
        echoed = fenced(problem.last_code[:_MAX_ECHOED_CHARS], language.tags[0])
        parts += [f"{words.gettext(_LAST)}\n{echoed}"] if problem.last_code else []
        parts.append(problem.last_feedback)
    elif "explanation_bonus" in problem.draw.weights:
        calls = "\n".join(f"{call(case.given)} = ?" for case in problem.asked)
        parts.append(f"{words.gettext(_PREDICT)}\n{fenced(calls)}")
    parts.append(words.gettext(_REPLY, count=words.number(ATTEMPTS - problem.attempts)))
    return "\n\n".join(parts)


def label(problem: Problem) -> dict[str, Part]:
    """A distractor is the note, or a definition that the result does not use."""
    statement = problem.statement
    question, *rest, _reply = render(problem).split("\n\n")
    predict = locale(problem.draw.params.language).gettext(_PREDICT)
    given = [section for section in rest if not section.startswith(predict)]
    labels = dict.fromkeys("\n".join(given).splitlines(), Part.PREMISES)
    used = statement.leading_to(statement.result)
    definitions = zip(statement.definitions, statement.describe().splitlines()[1:], strict=False)
    labels |= {line: Part.DISTRACTORS for definition, line in definitions if definition not in used}
    if statement.note:
        labels[_note(problem, statement.note)] = Part.DISTRACTORS
    return labels | {question: Part.QUESTION}


def _note(problem: Problem, note: Note) -> str:
    fact = f"`{INPUT} = {written(note.given)}` ⇒ `{note.name} = {written(note.value)}`"
    return traps.note(locale(problem.draw.params.language), fact)


def feedback(words: Locale, log: str, passed: int, total: int) -> str:
    score = words.gettext(_SCORE, passed=words.number(passed), total=words.number(total))
    return f"{fenced(log)}\n{score}"


def no_code(words: Locale) -> str:
    return words.gettext(_NO_CODE, name="`solve`")
