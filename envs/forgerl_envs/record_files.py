"""Files of records: one a line, or as `jq` and editors leave them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forgerl_envs.errors import RequestError
from forgerl_envs.text_files import read_text

_BETWEEN = re.compile(r"[\s\ufeff]*")  # Files joined with `cat` keep their byte order marks.


def read_records(path: Path) -> Iterator[tuple[int, Any]]:
    """Each record's data with the line that it starts on. It may be indented, or in an array."""
    text, decoder = read_text(path), json.JSONDecoder()
    counted, line, found = 0, 1, False
    while (at := _BETWEEN.match(text, counted).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, at)
        try:
            data, counted = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it nests too deep")
            message = f"{path}, line {line}: this is not JSON ({cause}). Was the file cut off?"
            raise RequestError("invalid_json", message) from None
        for record in data if isinstance(data, list) else [data]:
            found = True
            yield line, record
        line += text.count("\n", at, counted)
    if not found:
        raise RequestError("no_records", f"{path} holds no record.")
