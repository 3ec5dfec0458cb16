"""How often each live agent's work was faulty."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from forgerl import Rollout
from forgerl_training.evaluation.intervals import rate
from forgerl_training.evaluation.replies import ReplyCounts


def fault_rates(episodes: Sequence[Rollout], samples: int = 1) -> dict[str, Any]:
    """`reliability` is a value for the reset parameter of that name; `agent_faults` has its counts.

    Empty where no agent was live. A role that was never measured is left out of `reliability`.
    """
    counts: dict[str, dict[str, Any]] = {}
    for played in episodes:
        for role, tally in played.observation.info.get("agent_faults", {}).items():
            total = counts.setdefault(role, {"faults": 0, "trials": 0})
            total["faults"] += tally["faults"]
            total["trials"] += tally["trials"]
    reliability = {}
    for role, total in counts.items():
        # The samples of a seed are forks, which share a model's replies.
        estimate = rate(total["faults"], total["trials"], max(total["trials"] // samples, 1))
        total["interval"] = estimate and [estimate.low, estimate.high]
        if estimate:
            reliability[role] = round(estimate.value, 4)
    if not counts:
        return {}
    replies = asdict(_agent_replies(episodes))
    return {"reliability": reliability, "agent_faults": counts, "agent_replies": replies}


def _agent_replies(episodes: Sequence[Rollout]) -> ReplyCounts:
    counts = ReplyCounts()
    for step in (step for played in episodes for step in played.record.steps):
        for item in step.inputs:
            if item.kind == "llm" and "text" in item.result:
                counts.add(item.result["text"], item.result["cut_off"])
    return counts
