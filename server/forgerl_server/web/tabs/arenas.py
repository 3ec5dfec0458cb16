"""Arenas: any environment but Forge, in any level, language and variation."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

import gradio as gr

from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import MAX_TREE_DEPTH
from forgerl_envs.variations.tree import FLAWLESS_REWARD
from forgerl_server.episodes.bodies import read_json
from forgerl_server.web.arena_form import fitted, form_of, locale_of, reset_params, stated_params
from forgerl_server.web.rendering import render
from forgerl_server.web.tool_form import read_form, tools_of
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel, read_seed, seed_box

_PLACE = "arena"
_FIRST = "logic_maze"
_DRAWS = 8
"""How many seeds are tried for a problem that differs from the one on the page."""


def build(wiring: Wiring) -> None:
    with gr.Row(elem_classes="columns"):
        with gr.Column(scale=1, min_width=270, elem_classes="settings"):
            picker = gr.Dropdown([_FIRST], label="Environment", info="Type to search.")
            with gr.Row():
                fields = {"level": gr.Dropdown([1], label="Level", min_width=90)}
                seed = seed_box()
            fields |= {
                "language": gr.Dropdown(["en"], label="Language"),
                "domain": gr.Dropdown(label="Domain"),
                "variant": gr.Dropdown(label="Variant", visible=False),
                "traps": gr.Slider(0, 1, 0, step=0.1, label="Chance of a trap", buttons=[]),
                "tree_depth": gr.Slider(
                    0, MAX_TREE_DEPTH, 0, step=1, label="Follow-ups", buttons=[]
                ),
                "shaped": gr.Checkbox(label="Shaped rewards"),
                "compact": gr.Checkbox(label="Compact view"),
                "more": gr.Textbox(label="More parameters, as JSON", max_lines=4),
            }
            reset = gr.Button("New problem", variant="primary")
        with gr.Column(scale=3, min_width=320):
            parts = {"problem": panel(), "tools": panel()}
            reply = gr.Textbox(label="Your reply", lines=3, max_lines=24, elem_id="arena-reply")
            with gr.Row(elem_classes="toolbar"):
                send = gr.Button("Send reply", variant="primary")
                hint = gr.Button("Fill in the best reply")
            parts["turns"] = panel()

    async def show(event: Event, trail: Trail) -> Changes:
        event.visitor.trails[_PLACE] = trail
        drawn = await asyncio.to_thread(draw, trail)
        return {parts[name]: html for name, html in drawn.items()}

    async def fit(name: str, form: Mapping[str, Any]) -> Changes:
        updates = await asyncio.to_thread(fitted, registry.get(name), form)
        return {fields[key]: gr.update(**update) for key, update in updates.items()}

    async def pose(event: Event, name: str, typed_seed: str, *values: Any) -> Changes:
        form, service = dict(zip(fields, values, strict=True)), event.visitor.service
        more = read_json(form["more"] or "", service.limits)
        params = reset_params(registry.get(name), form, more)
        old = event.visitor.trails.get(_PLACE)
        for _ in range(1 if typed_seed else _DRAWS):
            trail = await Trail.start(service, {**params, "seed": read_seed(typed_seed)})
            if old is None or trail.now.view.prompt != old.values[0].view.prompt:
                break
        return await show(event, trail) | {reply: ""}

    async def begin(event: Event, *form: Any) -> Changes:
        """A typed seed is used once, so that the next press gives another problem."""
        return await pose(event, *form) | {seed: ""}

    async def choose(event: Event, name: str, typed_seed: str, *values: Any) -> Changes:
        """Fit the form to another environment, and pose a problem with what carries over."""
        if (trail := event.visitor.trails.get(_PLACE)) and trail.now.env.name == name:
            return await fit(name, form_of(trail.now))
        changes = await fit(name, dict(zip(fields, values, strict=True)) | {"more": ""})
        kept = [changes[field]["value"] for field in fields.values()]
        return changes | await wiring.attempt(pose(event, name, typed_seed, *kept))

    async def opened(event: Event, *form: Any) -> Changes:
        async def restored(trail: Trail) -> Changes:
            name = trail.now.env.name
            changes = await fit(name, form_of(trail.now)) | await show(event, trail)
            return changes | {picker: gr.update(choices=names, value=name)}

        if _PLACE in event.visitor.trails:
            return {}
        names = [other for other in registry.names() if other != "forge"]
        changes = await wiring.resume(event, _PLACE, restored, lambda: choose(event, *form))
        return {picker: gr.update(choices=names)} | changes

    async def answer(event: Event, text: str | None) -> Changes:
        if not (text and text.strip()):
            return {}
        trail = await event.trail(_PLACE)
        if _open_to_editing(trail) and text == trail.now.steps[-1].text and not trail.now.done:
            return wiring.tell("That reply has just been scored. Edit it before sending it again.")
        trail = await trail.step(text)
        return await show(event, trail) | ({} if _open_to_editing(trail) else {reply: ""})

    async def press(event: Event) -> Changes:
        trail, data = await event.trail(_PLACE), event.data
        if data["act"] == "rewind":
            step = int(data["step"])
            typed = _open_to_editing(trail.rewound(step + 1))
            draft = {reply: trail.now.steps[step].text} if typed else {}
            return await show(event, trail.rewound(step)) | draft
        if data["act"] == "call":
            tools = trail.now.env.list_tools(trail.now.state)
            call = read_form(tools, data["tool"], json.loads(data["fields"]))
            return await show(event, await trail.step(call))
        return await show(event, await trail.step(data["text"])) | {reply: ""}

    async def best_reply(event: Event) -> Changes:
        trail = await event.trail(_PLACE)
        if trail.now.done:
            raise RequestError("episode_done", "This episode has ended. Start a new problem.", 409)
        best = await trail.reply_of("oracle")
        return {reply: best} if best else wiring.tell("This problem has no reference solution.")

    form, shown = [picker, seed, *fields.values()], [*parts.values(), reply]
    wiring.keep_episodes(_PLACE)
    wiring.keep_draft(reply)
    wiring.on([wiring.tab_opened], opened, form, [*shown, *form])
    wiring.on([picker.change], choose, form, [*shown, *fields.values()], keep_last=True)
    wiring.on([reset.click, seed.submit], begin, form, [*shown, seed])
    wiring.on([send.click, reply.submit], answer, [reply], shown, waiting=send)
    wiring.on([part.click for part in parts.values()], press, outputs=shown)
    wiring.on([hint.click], best_reply, outputs=[reply])


def _open_to_editing(trail: Trail) -> bool:
    """Whether the last reply was free text, such as a program, and its problem still stands."""
    if not trail.at:
        return False
    before, step = trail.values[trail.at - 1], trail.now.steps[-1]
    free_text = not (before.view.legal_actions or before.env.list_tools(before.state))
    moved_on = step.trace is not None and not trail.now.done
    return free_text and not moved_on


def draw(trail: Trail) -> dict[str, str]:
    """The HTML of each part of the tab."""
    episode = trail.now
    stated = (f"{key}={value!r}" for key, value in stated_params(episode).items())
    arguments = ", ".join([json.dumps(episode.params.env), *stated])
    state = trail.values[0].state if episode.done else episode.state
    locale = locale_of(episode.params.language)
    values = {
        "trail": trail,
        "episode": episode,
        "direction": locale.text_direction if locale else "auto",
        "call": f"client.reset({arguments})".replace("'", '"'),
        "info": json.dumps(dict(episode.view.info), indent=2, ensure_ascii=False),
        "tools": tools_of(episode.env.list_tools(state)),
        "flawless": FLAWLESS_REWARD,
    }
    return {part: render(f"arenas/{part}", **values) for part in ("problem", "tools", "turns")}
