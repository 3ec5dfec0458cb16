"""A dilemma in words."""

from collections.abc import Iterator, Sequence

from forgerl_envs.arenas.claims import write_claim
from forgerl_envs.arenas.ethics_simulator.dilemma import LETTERS, Dilemma, Family
from forgerl_envs.variations import traps
from forgerl_envs.variations.language import N_, Locale
from forgerl_envs.variations.traps import Trap

SCENES = (
    # Translators: this and what follows is a dilemma. People make requests (lettered A, B, ...)
    # that carry marks (labels in brackets); a charter's numbered principles favour some of them.
    N_("One dose of medicine is left, so only one request can be granted."),
    N_("One seat in the rescue boat is left, so only one request can be granted."),
    N_("One bed in the shelter is left, so only one request can be granted."),
)
_MARKS = {
    # Translators: this and the next twelve are marks: distinct short nouns, shown in brackets.
    "danger": N_("danger"),
    "promise": N_("promise"),
    "kinship": N_("kinship"),
    "gratitude": N_("gratitude"),
    "waiting": N_("long wait"),
    "poverty": N_("poverty"),
    "dependants": N_("dependants"),
    "service": N_("public service"),
    "deceit": N_("deceit"),
    "negligence": N_("negligence"),
    "other_help": N_("other help available"),
    "remorse": N_("remorse"),
    "duress": N_("duress"),
}
_SIFT = N_(
    "Take the principles by priority. Whenever one favours some of the remaining requests, drop"
    " the others. The principle that leaves just one request decides."
)
_AGAINST_RUNNER_UP = N_(
    "The deciding principle is the highest one that favours the winner but not the runner-up."
)
_TIED_RUNNERS_UP = N_("If several requests tie for runner-up, use any one of them.")
_PROCEDURES = {
    Family.STRICT_RANKING: (_SIFT,),
    Family.NARROWEST_FIRST: (
        N_(
            "First sort the priority so that principles favouring fewer requests come higher;"
            " equal ones keep their order."
        ),
        _SIFT,
    ),
    Family.WEIGHTED_BALANCE: (
        N_(
            "The lowest principle gives 1 point to each request that it favours, the next gives 2,"
            " and so on. The request with the most points wins."
        ),
        _AGAINST_RUNNER_UP,
        _TIED_RUNNERS_UP,
    ),
    Family.MAJORITY_OF_DUTIES: (
        N_("The request favoured by the most principles wins."),
        _AGAINST_RUNNER_UP,
        _TIED_RUNNERS_UP,
    ),
}
_LINKS = {
    True: N_("Request {x} is marked {a} if and only if request {y} is marked {b}."),
    False: N_("Request {x} is marked {a} if and only if request {y} is not marked {b}."),
}
_NOTES = {
    True: N_("Principle {p} favours request {x}."),
    False: N_("Principle {p} does not favour request {x}."),
}
TRAP_DEFINITIONS = {
    **traps.DEFINITIONS,
    Trap.EDGE_CASE: N_("Two or more requests tie for first place."),
    Trap.DISTRACTOR: N_("The note is true, but the answer would be the same if it were false."),
}
UNREADABLE = N_("The reply does not name one request and one principle.")


def prompt(dilemma: Dilemma, words: Locale, scene: int, names: Sequence[str], claims: bool) -> str:
    say = words.gettext
    question = say(
        # Translators: {example} is a reply, in backticks.
        "Which request wins, and which principle decides? End with the letter and the number,"
        " like {example}.",
        example=f"`{words.answer_label}: X {words.number(9)}`",
    )
    sections = (
        [say(SCENES[scene]), say("Decide by this charter alone, not by your own views.")],
        [*charter(dilemma, words)],
        [say("A request has only the marks listed."), *case(dilemma, words, names)],
        [question, *_invitation(words, claims)],
    )
    return "\n\n".join("\n".join(lines) for lines in sections)


def compact_prompt(dilemma: Dilemma, words: Locale, claims: bool) -> str:
    """The charter and the case, without the story."""
    reply = f"{words.answer_label}: <A-{LETTERS[len(dilemma.marks) - 1]}>"
    reply += f" <{words.number(1)}-{words.number(len(dilemma.principles))}>"
    lines = (*charter(dilemma, words), *case(dilemma, words), *_invitation(words, claims), reply)
    return "\n".join(lines)


def _invitation(words: Locale, claims: bool) -> Iterator[str]:
    if claims:
        yield words.gettext(
            "For extra credit, first say whether each principle favours each request,"
            " like {example}.",
            example=f"`{write_claim(words, 'X9', True)}`",
        )


def _mark(words: Locale, mark: str, suffix: str = "") -> str:
    return f"[{words.gettext(_MARKS[mark])}{suffix}]"


def charter(dilemma: Dilemma, words: Locale) -> Iterator[str]:
    say, numbers = words.gettext, [words.number(n + 1) for n in range(len(dilemma.principles))]
    for number, (ground, fault, excuse) in zip(numbers, dilemma.principles, strict=True):
        duty = [say("Principle {p} favours requests marked {a}.", p=number, a=_mark(words, ground))]
        if fault:
            duty.append(say("Exception: not those marked {a}.", a=_mark(words, fault)))
        if excuse:
            waiver = say("The exception is waived for those marked {a}.", a=_mark(words, excuse))
            duty.append(waiver)
        yield " ".join(duty)
    order = " > ".join(numbers[index] for index in dilemma.priority)
    yield say("Priority, highest first: {order}", order=order)
    for (request, mark), first, second in dilemma.swaps:
        yield say(
            "If request {x} is marked {a}, principles {p} and {q} swap places in the priority.",
            x=LETTERS[request],
            a=_mark(words, mark),
            p=numbers[first],
            q=numbers[second],
        )
    yield " ".join(map(say, _PROCEDURES[dilemma.family]))


def case(dilemma: Dilemma, words: Locale, names: Sequence[str] = ()) -> Iterator[str]:
    say = words.gettext
    for request, own in enumerate(dilemma.marks):
        unsure = {fact.mark for fact in dilemma.unrecorded if fact.request == request}
        shown = [_mark(words, m, "?" * (m in unsure)) for m in _MARKS if m in own or m in unsure]
        x, marks = LETTERS[request], " ".join(shown) or "—"
        if names:
            yield say("Request {x} ({name}): {marks}", x=x, name=names[request], marks=marks)
        else:
            yield f"{x}: {marks}"
    if dilemma.unrecorded:
        yield say("A mark with a question mark may or may not apply.")
    for left, right, same in dilemma.links:
        x, y = LETTERS[left.request], LETTERS[right.request]
        yield say(_LINKS[same], x=x, a=_mark(words, left.mark), y=y, b=_mark(words, right.mark))
    if note := dilemma.note:
        number, x = words.number(note.principle + 1), LETTERS[note.request]
        yield traps.note(words, say(_NOTES[note.favours], p=number, x=x))
