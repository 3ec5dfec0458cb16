"""Keeps a puzzle's splits apart: a problem is drawn again until its split is the right one."""

from collections.abc import Awaitable, Callable

from forgerl_envs.keyed import Key, Split, owning_split

MAX_DRAWS = 200
_SAME_DRAWS = 12
"""A puzzle that gives one problem so many times in a row takes no luck from the key."""


async def owned_key(key: Key, split: Split, identify: Callable[[Key], Awaitable[str]]) -> Key:
    """The first key whose problem the split owns. `key` itself if the split seems to own none."""
    seen = set()
    for attempt in range(MAX_DRAWS):
        candidate = key.fold("split", attempt) if attempt else key
        identity = await identify(candidate)
        if owning_split(identity) == split:
            return candidate
        seen.add(identity)
        if attempt >= _SAME_DRAWS and len(seen) == 1:
            break
    return key
