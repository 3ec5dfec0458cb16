"""The entry that OpenEnv's tools look for. `forgerl serve` is the way to pass all settings."""

from forgerl_server.asgi import app

__all__ = ["app"]
