"""Reading a text file as people's editors and shells save it."""

import json
from pathlib import Path

from forgerl_envs.errors import RequestError


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, with any line ends."""
    raw = path.read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        message = f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
        raise RequestError("bad_encoding", message) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
