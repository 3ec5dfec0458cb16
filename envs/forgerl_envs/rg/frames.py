"""What passes between the server and a worker: JSON, and one opaque packed item."""

import json
import struct
from typing import Any

HEADER = struct.Struct("!II")


def pack(message: dict[str, Any], item: bytes = b"") -> bytes:
    text = json.dumps(message).encode()
    return HEADER.pack(len(text), len(item)) + text + item
