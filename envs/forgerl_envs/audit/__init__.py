"""One checker for every environment, whose failures name the likely fix.

An environment adds checks of its own as `audit_checks`, a mapping from a name to a `Check`.
"""

from forgerl_envs.audit.checks import AuditFailure, AuditScope, Check, Outcome
from forgerl_envs.audit.suite import audit, checks_for

__all__ = ["AuditFailure", "AuditScope", "Check", "Outcome", "audit", "checks_for"]
