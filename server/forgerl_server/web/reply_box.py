"""The box in which a visitor writes a reply.

It holds either what the visitor typed, which is never lost, or a draft, which goes once a move is
made. A draft is text that the page put there, or that has been scored.
"""

import asyncio
from dataclasses import replace
from typing import NamedTuple

import gradio as gr

from forgerl_server.web.rendering import render
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel


class Contents(NamedTuple):
    text: str
    typed: bool


class ReplyBox:
    """Lays out `aside`, for what the page has to say about the box's text, where it is made."""

    def __init__(self, wiring: Wiring, box: gr.Textbox, place: str) -> None:
        self.box = box
        self.aside = panel()
        self.parts = [box, self.aside]
        self._place = place
        wiring.keep_value(box, "draft")

    def contents(self, event: Event, text: str | None) -> Contents:
        trail, text = event.visitor.trails.get(self._place), text or ""
        return Contents(text, bool(text.strip()) and not (trail and text == trail.draft))

    def draft(self, event: Event, text: str, old: Contents | None = None) -> Changes:
        """Put a draft in the box. If that replaces typed text, offer to put it back."""
        trails = event.visitor.trails
        trails[self._place] = replace(trails[self._place], draft=text)
        lost = old and old.typed and old.text != text and render("reply/replaced", text=old.text)
        return {self.box: text, self.aside: lost or ""}

    def write(self, text: str) -> Changes:
        """Put text in the box that counts as typed."""
        return {self.box: text, self.aside: ""}

    def drop_draft(self, event: Event, old: Contents) -> Changes:
        # An empty box is left alone, since the visitor may have begun to type meanwhile.
        return {self.aside: ""} if old.typed or not old.text else self.draft(event, "")

    async def ask_again(self, event: Event, trail: Trail, text: str) -> Changes | None:
        """None if the reply can be read, or the visitor insists. Otherwise it stays in the box."""
        trail.service.limits.enforce("reply_chars", len(text), "The reply has {} characters")
        if trail.now.done or event.data.get("act") == "insist":
            return None
        if await asyncio.to_thread(trail.can_read, text):
            return None
        episode = trail.now
        asked = render(
            "reply/unreadable",
            tools=bool(episode.env.list_tools(episode.state)),
            moves=episode.view.legal_actions,
        )
        return {self.aside: asked}
