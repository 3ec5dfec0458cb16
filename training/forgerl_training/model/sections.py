"""`omit_sections`: leaving parts of a Markdown prompt out of what the model reads."""

import re
from collections.abc import Collection

PREAMBLE = "preamble"
"""Stands for the text before the first heading."""


def without_sections(prompt: str, omitted: Collection[str]) -> str:
    """A section begins at `## Name` after a blank line. A prompt is never left empty."""
    sections = re.split(r"\n\n(?=## )", prompt) if omitted else []
    names = {name.casefold() for name in omitted}
    return "\n\n".join(each for each in sections if _name(each) not in names) or prompt


def _name(section: str) -> str:
    heading = section.partition("\n")[0]
    return heading[3:].strip().casefold() if heading.startswith("## ") else PREAMBLE
