"""The entry that OpenEnv's tools look for. `forgerl serve` is the way to pass settings."""

from forgerl_server import create_app

app = create_app()
