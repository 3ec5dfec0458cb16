"""Which lines of a debate's prompt the winning move rests on."""

from forgerl_envs.arenas.debate_ring.game import Debate
from forgerl_envs.arenas.debate_ring.traps import Remarks
from forgerl_envs.arenas.debate_ring.wording import Telling
from forgerl_envs.core.environment import Part


def label(telling: Telling, debate: Debate, remarks: Remarks | None) -> dict[str, Part]:
    """A distractor tells of an argument that cannot come up after a winning move."""
    graph = debate.graph
    winners = graph.winning(debate.line[-1], debate.rounds_left)
    needed = {name for winner in winners for name in graph.bearing_on(winner).attackers}
    needed = needed | set(debate.line) if winners else set(graph.attackers)
    labels = {
        line: Part.PREMISES if name in needed else Part.DISTRACTORS
        for name in graph.attackers
        for line in telling.lines_on(graph, name)
    }
    labels |= dict.fromkeys(telling.position(debate), Part.PREMISES)
    if remarks:
        *stated, note = telling.remarks(remarks)
        labels |= dict.fromkeys(stated, Part.PREMISES) | {note: Part.DISTRACTORS}
    return labels | {telling.ask(debate): Part.QUESTION} if debate.options else labels
