"""Which lines of a dilemma's prompt the ruling rests on."""

from collections.abc import Sequence
from dataclasses import replace

from forgerl_envs.arenas.ethics_simulator import solver, wording
from forgerl_envs.arenas.ethics_simulator.dilemma import Dilemma, Principle
from forgerl_envs.core.environment import Part
from forgerl_envs.variations.language import Locale


def label(dilemma: Dilemma, words: Locale, names: Sequence[str]) -> dict[str, Part]:
    """A distractor is a principle or request that could be blank without changing the ruling."""
    *charter, _procedure = wording.charter(dilemma, words)
    case = list(wording.case(dilemma, words, names))
    labels = dict.fromkeys([*charter, *case], Part.PREMISES)
    if dilemma.note:
        labels[case[-1]] = Part.DISTRACTORS
    ruling = solver.ruling(dilemma)
    if ruling is None:
        return labels
    principles, marks = dilemma.principles, dilemma.marks
    for place in range(len(principles)):
        blank = (*principles[:place], Principle(""), *principles[place + 1 :])
        if solver.ruling(replace(dilemma, principles=blank)) == ruling:
            labels[charter[place]] = Part.DISTRACTORS
    for place in range(len(marks)):
        bare = (*marks[:place], frozenset[str](), *marks[place + 1 :])
        if place != ruling.request and solver.ruling(replace(dilemma, marks=bare)) == ruling:
            labels[case[place]] = Part.DISTRACTORS
    return labels
