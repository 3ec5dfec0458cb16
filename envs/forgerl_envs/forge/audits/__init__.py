"""Forge's own checks for `forgerl audit`: no reward can be farmed, and every checker is needed."""

from collections.abc import Mapping
from functools import partial

from forgerl_envs.audit import Check
from forgerl_envs.forge.audits import ablations, farming, single_decisions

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
