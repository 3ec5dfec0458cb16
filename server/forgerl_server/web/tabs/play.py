"""Play Forge: the visitor is the manager."""

import asyncio
from collections.abc import Mapping
from typing import Any

import gradio as gr

from forgerl_envs.forge.roles import AGENTS
from forgerl_envs.forge.tiers import TIERS
from forgerl_server.web.rendering import render
from forgerl_server.web.scene import PHASE_GROUPS, Scene
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel, read_seed, seed_box

_PLACE = "forge"
_ADVISER = "expert"
_OWN_MOVES = {
    "accept": "ships this task's code",
    "skip": "discards this task's work",
    "finalize": "ships, and runs the hidden tests",
}


def tier_picker(value: int) -> gr.Radio:
    return gr.Radio(list(TIERS), value=value, label="Tier", min_width=250, elem_classes="segments")


def build(wiring: Wiring) -> None:
    with gr.Row(elem_classes="toolbar"):
        tier, seed = tier_picker(2), seed_box()
        reset = gr.Button("New episode", variant="primary")
    parts = {"progress": panel()}
    with gr.Row(elem_classes="columns"):
        with gr.Column(scale=3, min_width=340):
            parts["moves"] = panel()
            reply = gr.Textbox(
                label="Reply",
                show_label=False,
                placeholder="Or reply as a model would, such as “Action: coder T2”",
                max_lines=1,
                submit_btn="Send",
                elem_id="forge-reply",
            )
            parts["work"] = panel()
        with gr.Column(scale=2, min_width=300):
            parts["ledger"] = panel()

    async def show(event: Event, trail: Trail) -> Changes:
        event.visitor.trails[_PLACE] = trail
        advice = None if trail.now.done else await trail.reply_of(_ADVISER)
        drawn = await asyncio.to_thread(draw, trail, advice, event.data)
        return {parts[name]: html for name, html in drawn.items()}

    async def begin(event: Event, level: int, typed_seed: str) -> Changes:
        params = {"env": "forge", "level": level, "seed": read_seed(typed_seed)}
        return await show(event, await Trail.start(event.visitor.service, params)) | {seed: ""}

    async def opened(event: Event, *form: Any) -> Changes:
        async def restored(trail: Trail) -> Changes:
            return await show(event, trail) | {tier: trail.now.params.level}

        return await wiring.resume(event, _PLACE, restored, lambda: begin(event, *form))

    async def press(event: Event) -> Changes:
        trail, data = await event.trail(_PLACE), event.data
        match data.get("act"):
            case "move":
                trail = await trail.step(data["text"])
            case "finish":
                trail = await trail.finished_by(_ADVISER)
            case "rewind":
                trail = trail.rewound(int(data["step"]))
        return await show(event, trail)

    async def send(event: Event, text: str | None) -> Changes:
        if not (text and text.strip()):
            return {}
        return await show(event, await (await event.trail(_PLACE)).step(text)) | {reply: ""}

    panels = list(parts.values())
    wiring.keep_episodes(_PLACE)
    wiring.keep_draft(reply)
    wiring.on([wiring.page_opened], opened, [tier, seed], [*panels, tier, seed])
    wiring.on([reset.click, seed.submit], begin, [tier, seed], [*panels, seed])
    wiring.on([part.click for part in panels], press, outputs=panels)
    wiring.on([reply.submit], send, [reply], [*panels, reply])


def draw(trail: Trail, advice: str | None, asked: Mapping[str, str]) -> dict[str, str]:
    """The HTML of each part of the tab. `asked` may name a file, and how to show it."""
    scene = Scene(trail)
    values = {
        "scene": scene,
        "advice": advice,
        "adviser": _ADVISER,
        "agents": AGENTS,
        "own_moves": _OWN_MOVES,
        "phase_groups": PHASE_GROUPS,
        "file": scene.open_file(asked.get("file"), asked.get("show") != "file"),
    }
    return {
        part: render(f"play/{part}", **values) for part in ("progress", "moves", "work", "ledger")
    }
