"""HTML from the templates. They escape every value, so text from anyone stays text."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from forgerl_server.web.listing import highlighted
from forgerl_server.web.passages import around, passages, with_inline_code


def _signed(number: float) -> str:
    return f"{number:+,.2f}".replace("-", "−") if round(number, 2) else "0.00"


def _percent(part: float, whole: float) -> str:
    """A length for a bar."""
    return f"{max(0.0, min(100 * part / whole, 100.0)) if whole else 0:.1f}%"


def _by_cause(tests: Iterable[Any]) -> list[tuple[Any, list[Any]]]:
    """Failed tests, grouped by the faults that broke them."""
    groups = defaultdict(list)
    for test in tests:
        groups[test.causes].append(test)
    return list(groups.items())


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    signed=_signed,
    percent=_percent,
    highlighted=highlighted,
    passages=passages,
    around=around,
    by_cause=_by_cause,
    inline_code=with_inline_code,
    grouped="{:,}".format,
    spaced=lambda name: str(name).replace("_", " "),
)


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


def render_text(template: str, /, **values: Any) -> str:
    """Plain text, for a template that turns escaping off. It is escaped when it enters a page."""
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)
