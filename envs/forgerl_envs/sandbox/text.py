"""What a program printed, made fit for a prompt."""

import re

_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{9,16}\b")


def steady(text: str) -> str:
    """Valid Unicode, and without the memory addresses that change from one process to the next."""
    return _ADDRESS.sub("0x...", text.encode(errors="replace").decode())
