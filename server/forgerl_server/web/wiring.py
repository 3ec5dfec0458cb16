"""Connects what a visitor does on a tab to the function that answers it."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_server.monitoring import Monitor
from forgerl_server.web.rendering import render
from forgerl_server.web.saved import read_saved, restore, write_saved
from forgerl_server.web.trail import Trail
from forgerl_server.web.visitors import Visitor, Visitors, unknown_episode

Changes = dict[Any, Any]
"""New values by component. Those left out stay as they are."""

_INTERACTIVE = "() => ({__type__: 'update', interactive: %s})"
_WITH_SAVED = "(_, ...values) => [forgerl.recall('%s'), ...values.slice(0, %d)]"
_KEEP_SAVED = "(saved) => { if (saved) forgerl.keep('%s', saved) }"
_DRAWN_SEEDS = 100_000
"""A seed that the page draws is short enough to type again."""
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
    saved: str
    """The browser's copy of the tab's episodes."""

    async def find(self, place: str) -> Trail | None:
        """The episode at a place. After a reload or a restart it is replayed from `saved`."""
        trails = self.visitor.trails
        if place not in trails and (saved := read_saved(self.saved).get(place)):
            trails[place] = await restore(self.visitor.service, saved)
        return trails.get(place)

    async def trail(self, place: str) -> Trail:
        if trail := await self.find(place):
            return trail
        raise unknown_episode()


def panel(html: str = "") -> gr.HTML:
    """A place for rendered HTML. A press of any `data-act` button in it is its `click` event."""
    return gr.HTML(html, js_on_load=_SCRIPT, apply_default_css=False, elem_classes="fr")


def seed_box(value: int | None = None) -> gr.Textbox:
    """Text, because a browser rounds numbers above 2**53."""
    text = "" if value is None else str(value)
    return gr.Textbox(text, label="Seed", placeholder="random", max_lines=1, min_width=90)


def read_seed(text: str | None, default: int | None = None) -> int:
    """An empty box gives the default, or else a random seed."""
    text = (text or "").strip()
    if text and not (text.isdecimal() and len(text) <= 20):
        message = f"A seed is a whole number from 0 up, not {quoted(text)}. Leave it empty for any."
        raise RequestError("invalid_request", message)
    if text:
        return int(text)
    return secrets.randbelow(_DRAWN_SEEDS) if default is None else default


def _plain(value: Any) -> Any:
    """No field holds an object, and Gradio would take one that came back to it for a file."""
    return None if isinstance(value, dict | list) else value


class Wiring:
    def __init__(self, visitors: Visitors, monitor: Monitor, page: gr.Blocks, tab: gr.Tab) -> None:
        self._visitors = visitors
        self._monitor = monitor
        self._notice = panel()
        self._saved = gr.Textbox(visible=False)
        self._key = tab.elem_id
        self._places: Sequence[str] = ()
        self.page_opened = page.load
        self.tab_opened = tab.select

    def keep_episodes(self, *places: str) -> None:
        """Have the browser keep a copy of the episodes at these places after each event."""
        self._places = places

    def keep_value(self, field: gr.Textbox | gr.Dropdown, name: str) -> None:
        """Have what is typed or chosen in a field outlast a reload."""
        key = f"{self._key}/{name}"
        field.change(None, field, js=f"(value) => forgerl.keep('{key}', value)")
        self.page_opened(None, field, field, js=f"(value) => forgerl.recall('{key}') || value")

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

        async def handle(
            request: gr.Request, sent: gr.EventData, saved: Any, *values: Any
        ) -> Changes:
            data = sent._data if isinstance(sent._data, dict) else {}
            async with self._visitors.turn_of(str(request.session_hash)) as visitor:
                event = Event(visitor, data, request.headers.get("origin", ""), str(saved or ""))
                changes = await self.attempt(handler(event, *map(_plain, values)))
                held = {key: trail for key, trail in visitor.trails.items() if key in self._places}
                # With none, the browser's copy stays: a failed replay may work when tried again.
                return changes | {self._saved: write_saved(held) if held else ""}

        if waiting:  # First, since Gradio runs a trigger's listeners in order.
            gr.on(list(triggers), None, outputs=waiting, js=_INTERACTIVE % "false")
        call = gr.on(
            list(triggers),
            handle,
            [self._saved, *inputs],
            [self._notice, self._saved, *outputs],
            js=_WITH_SAVED % (self._key, len(inputs)),
            queue=False,
            # The episode service checks every value, and its refusals say what to do.
            preprocess=False,
            show_progress="hidden",
            api_visibility="undocumented",
            trigger_mode="always_last" if keep_last else "once",
        )
        if self._places:
            call.then(None, self._saved, js=_KEEP_SAVED % self._key)
        if waiting:
            call.then(None, outputs=waiting, js=_INTERACTIVE % "true")

    async def attempt(self, work: Awaitable[Changes]) -> Changes:
        """What `work` changes, or else a notice that says why it failed."""
        try:
            return {self._notice: "", **await work}
        except Exception as error:
            return self.tell(self._monitor.report(error).message)

    def tell(self, text: str) -> Changes:
        return {self._notice: render("notice", text=text)}

    async def resume(
        self,
        event: Event,
        place: str,
        show: Callable[[Trail], Awaitable[Changes]],
        begin: Callable[[], Awaitable[Changes]],
    ) -> Changes:
        """Show the episode that the visitor had at a place, or else begin one."""
        try:
            trail = await event.find(place)
        except RequestError as error:
            return await begin() | self.tell(error.message)
        return await (show(trail) if trail else begin())
