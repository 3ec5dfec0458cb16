"""Which replica holds an episode. The id alone says so, so no directory has to be kept."""

import re
import secrets
import zlib
from typing import Any

_MINTED = re.compile(r"[0-9a-f]{28}([0-9a-f]{4})")


def mint(replica: int) -> str:
    """An unguessable id whose home is the given replica."""
    return f"{secrets.token_hex(14)}{replica:04x}"


def home(episode_id: str, replicas: int) -> int:
    """Every id has one, also a caller's own, or one that another server made."""
    if minted := _MINTED.fullmatch(episode_id):
        return int(minted[1], 16) % replicas
    return zlib.crc32(episode_id.encode(errors="surrogatepass")) % replicas


def named_in(data: Any) -> str | None:
    """The episode that a reset, a step, a record or an item of a batch names, if any."""
    found = data.get("episode_id") if isinstance(data, dict) else data
    return found if isinstance(found, str) else None
