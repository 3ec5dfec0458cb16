"""Gives a command's folders the same names in every call, wherever they lie on disk.

Without namespaces nothing can be mounted, so the names are exchanged in the text: on the way in,
in the command and in new files, and on the way out, in all that comes back.
"""

import os
import re
from collections.abc import Iterable

from forgerl_envs.sandbox.shell.files import PROJECT, SCRATCH

VENV = b"/opt/testbed-venv"
_OURS = re.compile(
    rb"""
    /(?<![\w./~$)}\]*\\-]/)                      # No path, and no division, goes before it,
    (?<![\w${][\w})]["']/)                       # nor a closing quote, as in "$HOME"/tmp.
    (?:%s|%s|(?P<scratch>%s)(?:/[\w.-]+)?)(?![\w.-])
    """
    % (PROJECT.encode(), VENV[1:], SCRATCH.encode()),
    re.VERBOSE,
)


class Names:
    def __init__(self, files: str, venv: str, project: Iterable[bytes]) -> None:
        self._files, self._venv = os.fsencode(files), os.fsencode(venv)
        naming = (content for content in project if SCRATCH.encode() in content)
        self._mentioned = {m[0] for text in naming for m in _OURS.finditer(text) if m["scratch"]}
        """Paths in /tmp that the project holds as text. A command may be looking for those."""

    def real(self, text: bytes) -> bytes:
        return text if b"\0" in text else _OURS.sub(self._real_path, text)

    def _real_path(self, found: re.Match[bytes]) -> bytes:
        before = found.string[found.start() - 1 : found.start()]
        if found[0] in self._mentioned and before in (b"'", b'"'):
            return found[0]
        return self._venv if found[0] == VENV else self._files + found[0]

    def shown(self, text: bytes) -> bytes:
        inside = text.replace(self._files + b"/", b"/").replace(self._files, b"/")
        return inside.replace(self._venv, VENV)
