"""Shell commands on files that exist as values. A folder on disk is only a cache of them."""

from forgerl_envs.sandbox.shell.command import RunShell, ShellRun
from forgerl_envs.sandbox.shell.files import project_tree
from forgerl_envs.sandbox.shell.folder import Source
from forgerl_envs.sandbox.shell.venv import Install

__all__ = ["Install", "RunShell", "ShellRun", "Source", "project_tree"]
