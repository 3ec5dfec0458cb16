"""An environment's version is `MAJOR.MINOR`, and `"1"` is 1.0.

Other problems or rules for a seed make a new major version, and the old one stays playable. New
wording or a corrected verdict makes a new minor version, which replaces the old one.
"""


def major(version: str) -> int | str:
    """A plugin may name its versions with words; each is then a major version."""
    head = version.partition(".")[0]
    return int(head) if head.isdecimal() and len(head) < 20 else head


def minor(version: str) -> tuple[int, ...]:
    """Comparable, and empty for `.0`."""
    parts = [int(p) if p.isdecimal() and len(p) < 20 else 0 for p in version.split(".")[1:]]
    return tuple(parts) if any(parts) else ()
