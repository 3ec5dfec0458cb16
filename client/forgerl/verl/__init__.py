"""Adapters for verl. A failure of the server raises `ForgeRLError`: it never becomes a reward.

`ForgeRLAgentLoop` imports verl when it is first used. The rest does not need it.
"""

from importlib import import_module
from typing import Any

from forgerl.verl.rows import compute_score, export_parquet

__all__ = ["compute_score", "export_parquet"]


def __getattr__(name: str) -> Any:
    if name != "ForgeRLAgentLoop":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("forgerl.verl.agent_loop").ForgeRLAgentLoop
