"""Connects what a visitor does on a tab to the function that answers it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from forgerl_envs.errors import RequestError, quoted
from forgerl_server.monitoring import Monitor
from forgerl_server.web.rendering import render
from forgerl_server.web.visitors import Visitor, Visitors

Changes = dict[Any, Any]
"""New values by component. Those left out stay as they are."""

_INTERACTIVE = "() => ({__type__: 'update', interactive: %s})"
_SCRIPT = (Path(__file__).parent / "static" / "panel.js").read_text(encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Event:
    visitor: Visitor
    data: Mapping[str, str]
    """The `data-` attributes of the button in a panel that was pressed.

    None may be named `path`: Gradio would take the event for a file.
    """
    origin: str
    """This server's address, as the browser knows it."""


def panel(html: str = "") -> gr.HTML:
    """A place for rendered HTML. A press of any `data-act` button in it is its `click` event."""
    return gr.HTML(html, js_on_load=_SCRIPT, apply_default_css=False, elem_classes="fr")


def seed_box(value: int) -> gr.Textbox:
    """Text, because a browser rounds numbers above 2**53."""
    return gr.Textbox(str(value), label="Seed", placeholder="any", max_lines=1, min_width=90)


def read_seed(text: str | None) -> int | None:
    text = (text or "").strip()
    if text and not (text.isdecimal() and len(text) <= 20):
        message = f"A seed is a whole number from 0 up, not {quoted(text)}. Leave it empty for any."
        raise RequestError("invalid_request", message)
    return int(text) if text else None


def _plain(value: Any) -> Any:
    """No field holds an object, and Gradio would take one that came back to it for a file."""
    return None if isinstance(value, dict | list) else value


class Wiring:
    def __init__(self, visitors: Visitors, monitor: Monitor, page: gr.Blocks, tab: gr.Tab) -> None:
        self._visitors = visitors
        self._monitor = monitor
        self._notice = panel()
        self.page_opened = page.load
        self.tab_opened = tab.select

    def on(
        self,
        triggers: Sequence[Any],
        handler: Callable[..., Awaitable[Changes]],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
        keep_last: bool = False,
        waiting: gr.Button | None = None,
    ) -> None:
        """Call `handler(event, *inputs)` on the server's loop.

        While one call is under way a second press is dropped, unless `keep_last` is set.
        A `waiting` button is disabled until the call returns.
        """

        async def handle(request: gr.Request, sent: gr.EventData, *values: Any) -> Changes:
            visitor = self._visitors.of(str(request.session_hash))
            data = sent._data if isinstance(sent._data, dict) else {}
            event = Event(visitor, data, request.headers.get("origin", ""))
            async with visitor.turn:
                return await self.attempt(handler(event, *map(_plain, values)))

        if waiting:  # First, since Gradio runs a trigger's listeners in order.
            gr.on(list(triggers), None, outputs=waiting, js=_INTERACTIVE % "false")
        call = gr.on(
            list(triggers),
            handle,
            list(inputs),
            [self._notice, *outputs],
            queue=False,
            # The episode service checks every value, and its refusals say what to do.
            preprocess=False,
            show_progress="hidden",
            api_visibility="undocumented",
            trigger_mode="always_last" if keep_last else "once",
        )
        if waiting:
            call.then(None, outputs=waiting, js=_INTERACTIVE % "true")

    async def attempt(self, work: Awaitable[Changes]) -> Changes:
        """What `work` changes, or else a notice that says why it failed."""
        try:
            return {self._notice: "", **await work}
        except Exception as error:
            return {self._notice: render("notice", text=self._monitor.report(error).message)}
