"""Self-critique: the model reads the judge's feedback, says what went wrong, and tries again."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Any

from accelerate.utils import gather_object

from forgerl import Decision, Rollout
from forgerl_envs.keyed import Key
from forgerl_training.grpo.groups import Assignment, Group
from forgerl_training.grpo.samples import Sample
from forgerl_training.hooks import Hook, Session

REQUEST = """{prompt}

Your replies were:
{replies}

The attempt failed. The judge said:
{feedback}

In one or two sentences, say what went wrong and what you will do differently."""

PREFACE = """Your earlier attempt at this problem failed. The judge said:
{feedback}

Your critique of it:
{critique}

Try again.

"""
_QUOTED_CHARACTERS = 1200


@dataclass(frozen=True)
class Revision:
    failed: Rollout
    critique: Decision
    retry: Rollout

    @property
    def improved(self) -> bool:
        return self.retry.success or self.retry.total_reward > self.failed.total_reward + 1e-9


def revise(
    session: Session,
    failures: Sequence[Rollout],
    count: int,
    key: Key,
    temperature: float | None = None,
) -> list[list[Revision]]:
    """For each failure, `count` critiques, each with a new attempt at the very same problem.

    One is left out if it has no room in the model's context, or if the server fails its retry.
    """
    room = session.config.meta.critique_tokens
    wanted = [failed for failed in failures if _fits(session, failed) for _ in range(count)]
    requests = [_request(failed) for failed in wanted]
    critiques = session.actor.write(requests, key.fold("critique"), room, temperature)
    # A record's parameters are settled, so the retry meets the same level, opponent and random
    # draws, and no curriculum counts it.
    assignments = [
        Assignment(failed.record.params, _preface(failed, critique.text))
        for failed, critique in zip(wanted, critiques, strict=True)
    ]
    played = session.play(assignments, 1, key.fold("retry"), temperature)
    retries = {id(group.assignment): group.rollouts[0] for group in played.groups}
    revisions = [
        Revision(failed, critique, retries[id(assignment)])
        for failed, critique, assignment in zip(wanted, critiques, assignments, strict=True)
        if id(assignment) in retries
    ]
    return [[r for r in revisions if r.failed is failed] for failed in failures]


def credit(revisions: Sequence[Revision], weight: float) -> list[Sample]:
    """Critiques of one failure, compared by whether their retries improved.

    Where all of them did, or none, nothing sets one apart, and there is no sample.
    """
    gains = [float(revision.improved) for revision in revisions]
    if len(set(gains)) < 2:
        return []
    mean, spread = fmean(gains), pstdev(gains)
    pairs = zip(revisions, gains, strict=True)
    return [Sample(revision.critique, weight * (gain - mean) / spread) for revision, gain in pairs]


def _request(failed: Rollout) -> str:
    replies = "\n".join(turn.decision.text.strip() for turn in failed.turns)
    return REQUEST.format(
        prompt=failed.turns[-1].observation.prompt.rstrip(),
        replies=replies[-_QUOTED_CHARACTERS:],
        feedback=_feedback(failed),
    )


def _preface(failed: Rollout, critique: str) -> str:
    return PREFACE.format(feedback=_feedback(failed), critique=critique.strip())


def _feedback(failed: Rollout) -> str:
    return failed.observation.feedback.strip()[:_QUOTED_CHARACTERS] or "Nothing."


def _fits(session: Session, failed: Rollout) -> bool:
    chat, config = session.actor.chat, session.config
    longest = max(len(session.actor.prompt(turn.observation)) for turn in failed.turns)
    asked, again = len(chat.prompt(_request(failed))), len(chat.prompt(_preface(failed, "")))
    return max(asked, again + longest) + config.meta.critique_tokens < session.actor.context


class SelfCritique(Hook):
    """Only the critique's tokens are trained on. The retry is there to judge them."""

    def __init__(self) -> None:
        self._row: dict[str, Any] = {}

    def samples(self, session: Session, step: int, groups: Sequence[Group]) -> list[Sample]:
        meta, key = session.config.meta, session.key("critique", step, session.rank)
        lost = ([r for r in group.rollouts if not r.success] for group in groups)
        failures = [key.fold(place).choice(some) for place, some in enumerate(lost) if some]
        found = revise(session, failures[: meta.failures], meta.critiques, key)
        samples = [sample for some in found for sample in credit(some, meta.critique_weight)]
        results = gather_object([(r.improved, r.retry.success) for some in found for r in some])
        self._row = {
            "critiques": len(results),
            "improved": fmean(better for better, _ in results) if results else None,
            "retry_success": fmean(solved for _, solved in results) if results else None,
            "trained_on": sum(gather_object([len(samples)])),
        }
        return samples

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        row["critique"] = self._row
