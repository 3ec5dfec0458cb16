"""Scenario trees: how many episodes took each branch."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from forgerl_envs.variations.tree import Branch, Node
from forgerl_training.report.logs import Played
from forgerl_training.report.reading import Run


@dataclass
class Tree:
    env: str
    source: str
    episodes: int = 0
    visits: Counter[Node] = field(default_factory=Counter)
    solved: Counter[Node] = field(default_factory=Counter)
    edges: Counter[tuple[Node, Node]] = field(default_factory=Counter)

    @property
    def depth(self) -> int:
        return max(node.depth for node in self.visits)

    @staticmethod
    def place(node: Node) -> tuple[int, int]:
        """Column and row. The trunk runs along the top, and a detour hangs below its problem."""
        return node.depth, {Branch.SIMPLER: 1, Branch.RETRY: 2}.get(node.branch, 0)


def trees(run: Run) -> list[Tree]:
    """Those of the first and latest journal entries, and of each half of the kept episodes."""
    found = []
    for entry in run.journal[:1] + run.journal[1:][-1:]:
        records = (Played.of(probe.record) for probe in entry.probes if probe.record)
        found += _grown(records, f"Probes, {entry.checkpoint.label.lower()}")
    if half := len(run.records) // 2:
        found += _grown(run.records[:half], "Training, first half")
    found += _grown(run.records[half:], "Training, second half" if half else "Training")
    return sorted(found, key=lambda tree: tree.env)


def _grown(records: Iterable[Played], source: str) -> list[Tree]:
    paths = defaultdict(list)
    for record in records:
        traces = (step.trace for step in record.steps)
        if path := [(Node(t.depth or 0, t.branch), t.solved) for t in traces if t.branch]:
            paths[record.env].append(path)
    grown = [Tree(env, source, len(paths[env])) for env in paths]
    for tree in grown:
        for path in paths[tree.env]:
            tree.visits.update(node for node, _ in path)
            tree.solved.update(node for node, solved in path if solved)
            tree.edges.update(pairwise(node for node, _ in path))
    return grown
