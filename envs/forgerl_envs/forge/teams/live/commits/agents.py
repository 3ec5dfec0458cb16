"""A model as the coder of a repository's commits. Recovery is that coder, shown the failure."""

import re
from dataclasses import replace

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.project import Artefact
from forgerl_envs.forge.project.changes.diffs import write_diff
from forgerl_envs.forge.teams.live import measures
from forgerl_envs.forge.teams.live.agent import LiveAgent
from forgerl_envs.forge.teams.live.commits.briefing import briefing, drafts_for
from forgerl_envs.forge.teams.live.edits import edited_files, has_edits
from forgerl_envs.forge.teams.live.replies import LONGEST_MODULE, Unusable
from forgerl_envs.forge.teams.simulated import SIMULATED
from forgerl_envs.llm.endpoint import Completion
from forgerl_envs.repo.grading import rules_broken_by

_NO_CHANGE = re.compile(r"(?im)^\W*no[ _]changes?\b|(?-i:\bNO[ _]CHANGE)")


def _read(job: Job, reply: Completion) -> Delivery:
    assert job.task is not None
    path, last = job.task.path, job.state.work[job.task.id].code
    change = changes_of(job.state).changes[path]
    files = edited_files(drafts_for(job), reply)
    diff = write_diff(change.commit.before, files)
    if last and diff == last.text and (has_edits(reply.text) or _NO_CHANGE.search(reply.text)):
        return Delivery(f"{path} is unchanged.", 0, code=last)
    if not diff or (last and diff == last.text):
        raise Unusable("it has no SEARCH and REPLACE block that makes the change")
    if len(diff) > LONGEST_MODULE:
        raise Unusable(f"its diff is longer than {LONGEST_MODULE:,} characters")
    if broken := rules_broken_by(change.corpus, files):
        raise Unusable(f"the code may reach the test runner: {broken[0].rstrip('.')}")
    return Delivery(f"Wrote {path}.", 0, code=Artefact(path, diff), voids_checks=True)


_AGENT = LiveAgent(_read, brief=briefing, model_of=Move.CODER)


async def coder(job: Job, effects: Effects) -> Delivery:
    """A diff that fails a test gets a mark, which is what the simulated checkers can find."""
    assert job.task is not None
    delivery = await _AGENT(job, effects)
    if delivery.quote:
        return delivery
    if (code := delivery.code) and delivery.voids_checks:
        code = await changes_of(job.state).marked(effects, code)
    return replace(delivery, code=code, observed=measures.on_commits(job, code))


async def recovery(job: Job, effects: Effects) -> Delivery:
    """Tests that wait for another task are no fault of the code. The plan is then at fault."""
    assert job.task is not None
    if job.state.first_unwritten(job.task.id):
        return await SIMULATED[Move.RECOVERY](job, effects)
    return await coder(job, effects)
