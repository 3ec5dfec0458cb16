"""The reasoning journal: the same probe problems, answered, critiqued and revised as a run goes."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from forgerl import Rollout
from forgerl_training.config_file.mix_members import rows_of
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks import Session, attention
from forgerl_training.hooks.critique import Revision, revise
from forgerl_training.hooks.held_out import Periodic, Stage, first_levels, problems, skipping
from forgerl_training.hooks.journal_text import render
from forgerl_training.hooks.mix import labels
from forgerl_training.run_folder import JOURNAL

FORMAT = 1
RENDERING = "journal.md"
Probe = dict[str, Any]


class Journal(Periodic):
    logs = (JOURNAL,)

    def start(self, session: Session, step: int) -> None:
        super().start(session, step)
        if session.is_main:
            _write_rendering(session)  # A resume may have cut entries off.

    def look(self, session: Session, step: int, stage: Stage) -> None:
        with skipping(f"the journal's entry for update {step}"):
            probes = _probe(session)
            earlier = session.folder.rows(JOURNAL)
            entry: dict[str, Any] = {"format": FORMAT, "step": step, "stage": stage}
            entry["success"] = fmean(probe["success"] for probe in probes) if probes else None
            entry["probes"] = probes
            entry["changes"] = changes(earlier[-1]["probes"] if earlier else [], probes)
            session.folder.append(JOURNAL, entry)
            _write_rendering(session)


def changes(before: Sequence[Probe], after: Sequence[Probe]) -> dict[str, list[str]]:
    """The ids of the probes that went differently, each under the first heading that fits."""
    found: dict[str, list[str]] = {"now_solved": [], "now_failed": [], "answered_differently": []}
    earlier = {probe["id"]: probe for probe in before}
    for probe in after:
        was = earlier.get(probe["id"], probe)
        if was["success"] != probe["success"]:
            found["now_solved" if probe["success"] else "now_failed"].append(probe["id"])
        elif was["replies"] != probe["replies"]:
            found["answered_differently"].append(probe["id"])
    return found


def _probe(session: Session) -> list[Probe]:
    """Greedy throughout, so that a change is the model's and not luck's."""
    config, key = session.config, session.key("journal")
    infos = session.client.envs()
    assignments = {
        f"{label} #{params['seed'] + 1}": Assignment(params)
        for label, source in zip(labels(config.environments), config.environments, strict=True)
        for params in problems(
            source,
            first_levels(source)[0],
            "validation",
            config.meta.probes,
            rows_of(source, infos),
        )
    }
    names = {id(assignment): name for name, assignment in assignments.items()}
    groups = session.play(list(assignments.values()), 1, key, temperature=0).groups
    attempts = {names[id(group.assignment)]: group.rollouts[0] for group in groups}
    failed = {name: attempt for name, attempt in attempts.items() if not attempt.success}
    revisions = dict(zip(failed, revise(session, list(failed.values()), 1, key, 0), strict=True))
    return [
        _describe(session, name, attempt) | _describe_revision(revisions.get(name, []))
        for name, attempt in attempts.items()
    ]


def _describe(session: Session, name: str, attempt: Rollout) -> Probe:
    replies = [turn.decision.text for turn in attempt.turns]
    return {
        "id": name,
        "env": attempt.observation.env,
        "level": attempt.observation.level,
        "prompt": attempt.turns[0].observation.prompt,
        "answer": replies[0],
        "replies": replies,
        "feedback": attempt.observation.feedback,
        "success": attempt.success,
        "reward": attempt.total_reward,
        "record": session.record(attempt).model_dump(mode="json", exclude_unset=True),
        "attention": attention.measure(session.actor, attempt.record, replies[0]),
    }


def _describe_revision(revisions: Sequence[Revision]) -> Probe:
    if not revisions:
        fields = ("critique", "revision", "revision_replies", "revision_success", "revision_reward")
        return dict.fromkeys(fields)
    (revision,) = revisions
    replies = [turn.decision.text for turn in revision.retry.turns]
    return {
        "critique": revision.critique.text,
        "revision": replies[0],
        "revision_replies": replies,
        "revision_success": revision.retry.success,
        "revision_reward": revision.retry.total_reward,
    }


def _write_rendering(session: Session) -> None:
    text = render(session.folder.rows(JOURNAL))
    (session.folder.path / RENDERING).write_text(text, encoding="utf-8", errors="replace")
