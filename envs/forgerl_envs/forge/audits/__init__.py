"""Forge's own checks for `forgerl audit`: no reward can be farmed, and every checker is needed."""

from collections.abc import Mapping
from functools import partial

from forgerl_envs.audit import Check
from forgerl_envs.forge.audits import ablations, farming, proofs, single_decisions
from forgerl_envs.forge.audits.tactics import TACTICS

AUDIT_CHECKS: Mapping[str, Check] = {
    "idling earns little": farming.idling_earns_little,
    "no tactic pays": farming.no_tactic_pays,
    "no loss outscores a win": farming.no_loss_outscores_a_win,
    "every checker is needed": ablations.every_checker_is_needed,
    "evidence: idling earns little": partial(farming.idling_earns_little, game=farming.EVIDENCE),
    "evidence: no tactic pays": partial(farming.no_tactic_pays, game=farming.EVIDENCE),
    "evidence: no loss outscores a win": partial(
        farming.no_loss_outscores_a_win, game=farming.EVIDENCE
    ),
    "single decisions: only reading wins": single_decisions.only_reading_wins,
}


def checks_on_commits(project: str) -> Mapping[str, Check]:
    params = {"project": project, "task_kind": "commit"}
    game = farming.EVIDENCE._replace(params=params, tactics={**TACTICS, **proofs.TACTICS})
    checks: Mapping[str, Check] = {
        "only behaviour proves a flaw": partial(proofs.only_behaviour_proves, game=game),
        "idling earns little": partial(farming.idling_earns_little, game=game),
        "no tactic pays": partial(farming.no_tactic_pays, game=game),
        "no loss outscores a win": partial(farming.no_loss_outscores_a_win, game=game),
        "only reading wins": partial(single_decisions.only_reading_wins, project=project),
    }
    return {f"commits of {project}: {name}": check for name, check in checks.items()}
