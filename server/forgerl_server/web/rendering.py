"""HTML from the templates. They escape every value, so text from anyone stays text."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from forgerl_envs.core.episode import Episode
from forgerl_envs.forge.failures import FailedTest
from forgerl_server.web.listing import fix, highlighted
from forgerl_server.web.passages import around, passages, with_inline_code
from forgerl_server.web.review import page_of


def _signed(number: float) -> str:
    return f"{number:+,.2f}".replace("-", "−") if round(number, 2) else "0.00"


def _percent(part: float, whole: float) -> str:
    """A length for a bar."""
    return f"{max(0.0, min(100 * part / whole, 100.0)) if whole else 0:.1f}%"


def _by_cause(tests: Iterable[FailedTest]) -> list[list[FailedTest]]:
    """Failed tests, grouped by why they failed. Those that lack a task come last."""
    groups = defaultdict(list)
    for test in sorted(tests, key=lambda test: bool(test.unshipped)):
        groups[test.causes, test.unshipped].append(test)
    return list(groups.values())


def _posed(episode: Episode) -> str:
    """The prompt without the feedback that it repeats, which the page shows by the reply box.

    A single line of feedback stays, since it may tell the position, as a maze's does.
    """
    prompt, feedback = episode.view.prompt, episode.feedback.strip()
    rest = around(feedback, prompt) if "\n" in feedback else None
    return "\n\n".join(part.strip("\n") for part in rest) if rest and any(rest) else prompt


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
    fix=fix,
    page_of=page_of,
    posed=_posed,
    by_cause=_by_cause,
    inline_code=with_inline_code,
    grouped="{:,}".format,
    spaced=lambda name: str(name).replace("_", " "),
)
_TEMPLATES.tests["one_line"] = lambda text: "\n" not in text.strip()


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


def render_text(template: str, /, **values: Any) -> str:
    """Plain text, for a template that turns escaping off. It is escaped when it enters a page."""
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)
