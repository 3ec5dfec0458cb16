"""The ForgeRL server: `create_app` for HTTP, and `ForgeEnvironment` for use in process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forgerl_server.app import create_app
    from forgerl_server.in_process import ForgeAction, ForgeEnvironment, ForgeObservation
    from forgerl_server.settings import Limits, Settings

# Lazy, because importing openenv takes seconds and a server does not need it to answer.
_LAZY = {
    "ForgeAction": "in_process",
    "ForgeEnvironment": "in_process",
    "ForgeObservation": "in_process",
    "Limits": "settings",
    "Settings": "settings",
    "create_app": "app",
}

__all__ = [
    "ForgeAction",
    "ForgeEnvironment",
    "ForgeObservation",
    "Limits",
    "Settings",
    "create_app",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
