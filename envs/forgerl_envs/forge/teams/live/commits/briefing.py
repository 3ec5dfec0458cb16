"""What the coder of a commit is told. It holds neither the real change nor a hidden test."""

from forgerl_envs.forge.agents import Job
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.teams.live.briefing import SECTIONS, fenced, messages_of
from forgerl_envs.forge.teams.live.commits.excerpts import drafts_of, excerpt, named_elsewhere
from forgerl_envs.forge.teams.live.edits import Draft
from forgerl_envs.llm.endpoint import Messages


def briefing(job: Job) -> Messages:
    assert job.task is not None
    has_diff = job.state.work[job.task.id].code is not None
    files = (
        f"{path}\n{fenced(excerpt(draft), 'python') if draft.text else 'It is new, and empty.'}"
        for path, draft in drafts_for(job).items()
    )
    change = changes_of(job.state).changes[job.task.path]
    others = named_elsewhere(change, _asked(job))
    sections = {
        "Task": SECTIONS["Task"](job),
        "Tests": SECTIONS["Tests"](job),
        "Other code, which you cannot edit": "\n\n".join(
            f"{place}\n{fenced(source, 'python')}" for place, source in others
        ),
        "Source": "\n\n".join(files),
        "Your diff so far": SECTIONS["Code, with line numbers"](job) if has_diff else "",
        "Failures": SECTIONS["Failures"](job),
        "Manager's script": job.script and fenced(job.script, "python"),
    }
    return messages_of(job, "commit_coder", sections)


def drafts_for(job: Job) -> dict[str, Draft]:
    """The task's files as they stand, and which of their lines the coder is shown."""
    assert job.task is not None
    code, change = job.state.work[job.task.id].code, changes_of(job.state).changes[job.task.path]
    return drafts_of(change, code.text if code else "", _asked(job))


def _asked(job: Job) -> str:
    return f"{job.note}\n{job.script}"
