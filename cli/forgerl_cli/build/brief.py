"""A user's brief, as a project."""

import re
import unicodedata
from pathlib import Path

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.text_files import read_text
from forgerl_envs.forge.project import Project

LONGEST_BRIEF = 30_000
"""In characters. Most agents are sent the whole brief with every call."""
_MOST_BYTES = 4 * LONGEST_BRIEF + 4
_NOT_TEXT = (b"%PDF", b"PK\x03\x04", b"{\\rtf", b"\xd0\xcf\x11\xe0")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\ufeff\u200b]")
_TITLE = re.compile(r"^ {0,3}#+ +(\S.*)|^(\S.*)\n=+$", re.MULTILINE)


def read_brief(path: Path) -> Project:
    """However an editor saved the same words, they give the same project."""
    too_long = f"is longer than {LONGEST_BRIEF:,} characters. Split it into several builds"
    if not path.is_file():
        raise _bad(path, "is not a file" if path.exists() else "does not exist")
    with path.open("rb") as file:
        start = file.read(_MOST_BYTES + 1)
    if start.startswith(_NOT_TEXT):
        raise _bad(path, "is a word processor's file or a PDF. Save it as Markdown or plain text")
    if len(start) > _MOST_BYTES:
        raise _bad(path, too_long)
    text = read_text(path)
    if "\0" in text.rstrip("\0"):
        raise _bad(path, "is not text. Save it as Markdown or plain text, in UTF-8")
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text).replace("\xa0", " "))
    text = "\n".join(line.rstrip() for line in text.split("\n")).strip()
    if not text:
        raise _bad(path, "is empty. Describe there what to build")
    if len(text) > LONGEST_BRIEF:
        raise _bad(path, too_long)
    title = _TITLE.search(text)
    name = " ".join((title[1] or title[2]).strip("# ").split())[:80] if title else ""
    return Project(name or "Service", text + "\n")


def _bad(path: Path, problem: str) -> RequestError:
    return RequestError("bad_brief", f"The brief {path} {problem}.")
