"""ForgeRL's environments. `forgerl_envs.core.environment` is the page to read first."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forgerl_envs.answers.tool_calls import ToolCall, read_tool_call
from forgerl_envs.catalog.registry import register
from forgerl_envs.core.environment import Change, Environment, StopReason, Transition, View
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.params import Params
from forgerl_envs.core.puzzle import Draw, Puzzle, Verdict
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.tool_task import Done, ToolError, ToolTask
from forgerl_envs.keyed import Key

if TYPE_CHECKING:
    from forgerl_envs.arenas.code_puzzle import CodePuzzle
    from forgerl_envs.arenas.debate_ring import DebateRing
    from forgerl_envs.arenas.ethics_simulator import EthicsSimulator
    from forgerl_envs.arenas.logic_maze import LogicMaze
    from forgerl_envs.forge import Forge
    from forgerl_envs.rg import ReasoningGym

_LAZY = {
    "CodePuzzle": "arenas.code_puzzle",
    "DebateRing": "arenas.debate_ring",
    "EthicsSimulator": "arenas.ethics_simulator",
    "Forge": "forge",
    "LogicMaze": "arenas.logic_maze",
    "ReasoningGym": "rg",
}

__all__ = [
    "Change",
    "CodePuzzle",
    "DebateRing",
    "Done",
    "Draw",
    "Effects",
    "Environment",
    "EthicsSimulator",
    "Forge",
    "Key",
    "LogicMaze",
    "Outage",
    "Params",
    "Puzzle",
    "ReasoningGym",
    "RequestError",
    "StopReason",
    "ToolCall",
    "ToolError",
    "ToolTask",
    "Transition",
    "Verdict",
    "View",
    "read_tool_call",
    "register",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
