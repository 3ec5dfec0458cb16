"""Runs code that nobody has checked, in a process that can reach nothing but its own input."""

from forgerl_envs.sandbox.command import Exit, RunCommand
from forgerl_envs.sandbox.guards import Isolation
from forgerl_envs.sandbox.limits import Limits, Status
from forgerl_envs.sandbox.pool import isolation, require_isolation
from forgerl_envs.sandbox.pytest.given_files import PytestRun, run_pytest
from forgerl_envs.sandbox.python import Run, RunPython
from forgerl_envs.sandbox.runtime import require_packages
from forgerl_envs.sandbox.tools import compile_rust, run_javascript, run_rust, toolchain

__all__ = [
    "Exit",
    "Isolation",
    "Limits",
    "PytestRun",
    "Run",
    "RunCommand",
    "RunPython",
    "Status",
    "compile_rust",
    "isolation",
    "require_isolation",
    "require_packages",
    "run_javascript",
    "run_pytest",
    "run_rust",
    "toolchain",
]
