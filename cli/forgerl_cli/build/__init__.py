"""From a user's own brief to a project folder: one Forge episode with live agents."""

from forgerl_cli.build.brief import read_brief
from forgerl_cli.build.folder import BuildFolder
from forgerl_cli.build.outcome import Ending, Summary
from forgerl_cli.build.session import (
    Decision,
    Manager,
    Order,
    Progress,
    build,
    check_machine,
)
from forgerl_cli.build.target import Target, choose_target
from forgerl_cli.build.user_tests import UserTests, read_tests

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
