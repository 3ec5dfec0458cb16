"""The coder of real changes. It changes a delivery only for a proof, or for a true finding."""

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.game.roles import AGENTS
from forgerl_envs.forge.game.state import Note
from forgerl_envs.forge.teams.evidence.draws import draw_faults
from forgerl_envs.forge.teams.evidence.makers import fixes, own_faults

_REJECTED = (
    "The script is no proof: it must fail on this delivery, and pass once the change is right."
)
"""The same for a sound delivery and for a flawed one, and whichever way the script went wrong."""
_NO_PROOF = "The note has no proof: put a script after it, in a ```python block."


async def coder(job: Job, effects: Effects) -> Delivery:
    assert job.task is not None
    state, price, note = job.state, AGENTS[job.role].price, None
    before = state.work[job.task.id].code
    faults = own_faults(job) if job.attempt else await draw_faults(job, effects)
    if before and (job.script or job.note):
        proved = bool(job.script) and await changes_of(state).is_proof(
            effects, job.task, faults, job.script
        )
        proved = effects.keep_verdict(proved)
        note = Note(job.role, job.task_id, f"the note of step {state.steps + 1}", proved)
        faults = {} if proved else faults
    faults = {f: key for f, key in faults.items() if all(f is not i.fault for i in job.issues)}
    code = await effects.runner.compute(state.rules.write_code, state, job.task, faults)
    if fixed := fixes(job, before, faults):
        summary = " ".join(fixed)
    elif before is None:
        summary = f"Wrote {code.path}."
    elif job.script:
        summary = _REJECTED
    elif job.issues:
        summary = "Found nothing wrong where the finding points."
    else:
        summary = f"{code.path} is unchanged. {_NO_PROOF if job.note else ''}".rstrip()
    tokens = FIX_PRICE if fixed else price
    return Delivery(summary, tokens, code=code, faults=faults, kept_tokens=price, note=note)
