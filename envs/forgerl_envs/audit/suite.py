"""Which checks an environment gets, and running them."""

from collections.abc import AsyncIterator

from forgerl_envs.audit import reasoning_gym
from forgerl_envs.audit.checks import AuditFailure, AuditScope, Check, Outcome
from forgerl_envs.audit.conformance import CONFORMANCE, NEED_ORACLE
from forgerl_envs.audit.variations import variation_checks
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.puzzle import Puzzle
from forgerl_envs.core.runner import Runner
from forgerl_envs.rg import ReasoningGym


def checks_for(env: AnyEnvironment) -> dict[str, Check]:
    variations = variation_checks(env) if isinstance(env, Puzzle) else {}
    judges = reasoning_gym.CHECKS if isinstance(env, ReasoningGym) else {}
    checks = {**CONFORMANCE, **variations, **judges, **env.audit_checks}
    return {name: c for name, c in checks.items() if env.has_oracle or name not in NEED_ORACLE}


async def audit(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> AsyncIterator[Outcome]:
    for name, check in checks_for(env).items():
        try:
            outcome = Outcome(env.name, name, True, await check(env, runner, scope))
        except AuditFailure as failure:
            outcome = Outcome(env.name, name, False, str(failure))
        except Exception as error:  # An environment that raises fails the check, not the audit.
            outcome = Outcome(env.name, name, False, f"It raised {type(error).__name__}: {error}")
        yield outcome
