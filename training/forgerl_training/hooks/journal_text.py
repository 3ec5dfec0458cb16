"""The journal as Markdown. Whatever a model or an environment wrote stands inside a code fence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_STAGES = {"start": "Before training", "warmup": "After the warm-up", "update": "After update {}"}
_CHANGES = {
    "now_solved": "Now solved",
    "now_failed": "Now failed",
    "answered_differently": "Answered differently",
}


def render(entries: Sequence[Mapping[str, Any]]) -> str:
    blocks = ["# Reasoning journal"]
    for number, entry in enumerate(entries):
        blocks += _entry(entry, first=number == 0)
    prompts = {probe["id"]: probe["prompt"] for entry in entries for probe in entry["probes"]}
    blocks.append("## The probes")
    for name, prompt in prompts.items():
        blocks += [f"### `{name}`", _fenced(prompt)]
    return "\n\n".join(blocks) + "\n"


def _entry(entry: Mapping[str, Any], first: bool) -> Iterator[str]:
    probes = entry["probes"]
    yield f"## {_STAGES[entry['stage']].format(entry['step'])}"
    yield f"Solved {sum(probe['success'] for probe in probes)} of {len(probes)} probes."
    changed = [
        f"- {label}: {', '.join(f'`{name}`' for name in entry['changes'][kind])}"
        for kind, label in _CHANGES.items()
        if entry["changes"][kind]
    ]
    if not first:
        yield "\n".join(changed) or "Nothing has changed since the last entry."
    for probe in probes:
        yield f"### `{probe['id']}`: {_result(probe['success'], probe['reward'])}"
        yield from ("Replies:", _fenced(_turns(probe["replies"])))
        if not probe["success"]:
            yield from ("After the last reply, the judge said:", _fenced(probe["feedback"]))
        if probe["critique"] is not None:
            yield from ("Critique:", _fenced(probe["critique"]))
            yield f"Revision, {_result(probe['revision_success'], probe['revision_reward'])}:"
            yield _fenced(_turns(probe["revision_replies"]))


def _result(success: bool, reward: float) -> str:
    return f"{'solved' if success else 'failed'}, reward {reward:.3g}"


def _turns(replies: Sequence[str]) -> str:
    long = any("\n" in reply.strip() for reply in replies)
    return ("\n\n→\n\n" if long else " → ").join(reply.strip() for reply in replies)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text.strip()}\n{fence}"
