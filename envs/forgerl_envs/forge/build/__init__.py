"""From a user's own brief to a project folder: one Forge episode with live agents."""

from forgerl_envs.forge.build.brief import read_brief
from forgerl_envs.forge.build.folder import BuildFolder
from forgerl_envs.forge.build.outcome import Ending, Summary
from forgerl_envs.forge.build.session import (
    Decision,
    Manager,
    Order,
    Progress,
    build,
    check_machine,
)
from forgerl_envs.forge.build.target import Target, choose_target
from forgerl_envs.forge.build.user_tests import UserTests, read_tests

__all__ = [
    "BuildFolder",
    "Decision",
    "Ending",
    "Manager",
    "Order",
    "Progress",
    "Summary",
    "Target",
    "UserTests",
    "build",
    "check_machine",
    "choose_target",
    "read_brief",
    "read_tests",
]
