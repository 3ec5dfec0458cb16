"""Runs code that nobody has checked, in a process that can reach nothing but its own input."""

from forgerl_envs.sandbox.guards import Isolation
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pool import isolation, require_isolation
from forgerl_envs.sandbox.python import Run, RunPython

__all__ = ["Isolation", "Limits", "Run", "RunPython", "Status", "isolation", "require_isolation"]
