"""What a server that listens beyond loopback must guard with a token."""

import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from forgerl_envs.catalog import registry
from forgerl_envs.catalog.sources import REPOSITORIES
from forgerl_envs.core.errors import RequestError
from forgerl_envs.llm.settings import LlmSettings
from forgerl_server.origins import is_loopback
from forgerl_server.settings import Settings

_TOKEN_FILE = ".forgerl-token"


def guarded(settings: Settings, host: str) -> Settings:
    """The settings for listening on `host`, with a new token if they need one."""
    settings = replace(settings, loopback=is_loopback(host))
    if settings.loopback:
        return settings
    if needs_token(settings):
        settings = replace(settings, token=issue_token(settings.data_dir))
    if LlmSettings.of(settings.runner).url and not settings.token:
        message = f"Live agents on {host} would let anyone spend your model's tokens: set --token."
        raise RequestError("token_required", message)
    return settings


def needs_token(settings: Settings) -> bool:
    """Whether listening beyond loopback would give away a user's own environments."""
    if settings.token or settings.public:
        return False
    repositories = settings.data_dir and any((settings.data_dir / REPOSITORIES).glob("*/"))
    return bool(settings.datasets or repositories or settings.plugins or registry.installed())


def issue_token(data_dir: Path | None) -> str:
    """Make a token and print it. The data folder keeps it, so that clients outlast a restart."""
    token = secrets.token_hex(24)
    if data_dir:
        with suppress(OSError):  # A folder that cannot keep it gives a new token at each start.
            token = _kept(data_dir / _TOKEN_FILE, token)
    print(
        "Your data sets, repositories and plugins need this token beyond loopback (--token sets "
        f"your own, and --public serves them to anyone):\nFORGERL_TOKEN={token}",
        flush=True,
    )
    return token


def _kept(file: Path, new: str) -> str:
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists() and (old := file.read_text().strip()):
        return old
    file.touch(0o600)
    file.write_text(new)
    return new
