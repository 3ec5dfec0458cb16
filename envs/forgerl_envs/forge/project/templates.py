"""The template files of this package, and the scaffold that every project starts from."""

from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

import jinja2

from forgerl_envs.forge.project.model import Files

ROOT = Path(__file__).parent
FIRST_TIER = {
    "__init__": 1,
    "__main__": 1,
    "web": 1,
    "store": 1,
    "fields": 1,
    "sim": 4,
    "network": 5,
}

_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ROOT),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    auto_reload=False,
)


def render(template: str, values: Any) -> str:
    return _JINJA.get_template(template).render(values)


@cache
def read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


@cache
def scaffold_at(tier: int) -> Files:
    names = [name for name, first in FIRST_TIER.items() if first <= tier]
    return MappingProxyType({f"app/{name}.py": read(f"scaffold/{name}.py.jinja") for name in names})
