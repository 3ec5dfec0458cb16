"""Play Forge: the visitor is the manager."""

import asyncio
from collections.abc import Mapping
from typing import Any

import gradio as gr

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE
from forgerl_envs.forge.game.roles import AGENTS
from forgerl_server.web.rendering import render
from forgerl_server.web.scene import PHASE_GROUPS, Scene
from forgerl_server.web.tabs.forge_setup import ForgeSetup
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel, read_seed

FIRST_SEED = 1380
"""At tier 1 in the evidence view: the first task's code passes its tests with a wrong limit,
and `blind` loses."""

_PLACE = "forge"
_OWN_MOVES = {
    "accept": "ships this task's code",
    "skip": "discards this task's work",
    "finalize": "ships, and runs the hidden tests",
}


def build(wiring: Wiring) -> None:
    with gr.Row(elem_classes="toolbar"):
        setup = ForgeSetup(tier=1)
        reset = gr.Button("New episode", variant="primary")
    panel(render("play/setup"))
    parts = {"progress": panel()}
    with gr.Row(elem_classes="columns"):
        with gr.Column(scale=2, min_width=340):
            parts["moves"] = panel()
            reply = gr.Textbox(
                label="Reply",
                show_label=False,
                placeholder="Or reply as a model would: “coder T2: line 14 is wrong”",
                max_lines=1,
                submit_btn="Send",
                elem_id="forge-reply",
            )
        with gr.Column(scale=3, min_width=340):
            parts["work"] = panel()
    parts["ledger"] = panel()

    async def show(event: Event, trail: Trail) -> Changes:
        event.visitor.trails[_PLACE] = trail
        advice = None if trail.now.done else await trail.reply_of(_adviser(trail))
        drawn = await asyncio.to_thread(draw, trail, advice, event.data)
        return {parts[name]: html for name, html in drawn.items()}

    async def start(event: Event, seed: int, *form: Any) -> Changes:
        trail = await Trail.start(event.visitor.service, setup.params(seed, *form))
        return await show(event, trail)

    async def begin(event: Event, typed_seed: str, *form: Any) -> Changes:
        """A typed seed is used once, so that the next press gives another project."""
        return await start(event, read_seed(typed_seed), *form) | {setup.seed: "", reply: ""}

    async def opened(event: Event, _seed: str, *form: Any) -> Changes:
        async def restored(trail: Trail) -> Changes:
            return await show(event, trail) | setup.showing(trail.now.params)

        return await wiring.resume(event, _PLACE, restored, lambda: start(event, FIRST_SEED, *form))

    async def press(event: Event) -> Changes:
        trail, data = await event.trail(_PLACE), event.data
        match data.get("act"):
            case "move":
                trail = await trail.step(data["text"])
            case "finish":
                trail = await trail.finished_by(_adviser(trail))
            case "rewind":
                trail = trail.rewound(int(data["step"]))
            case "draft":
                return {reply: data["text"]}
            case "hint":
                if trail.now.done:
                    raise RequestError("episode_done", "This episode has ended.", 409)
                return {reply: await trail.reply_of("oracle")}
        return await show(event, trail)

    async def send(event: Event, text: str | None) -> Changes:
        if not (text and text.strip()):
            return {}
        return await show(event, await (await event.trail(_PLACE)).step(text)) | {reply: ""}

    panels = list(parts.values())
    wiring.keep_episodes(_PLACE)
    wiring.keep_draft(reply)
    wiring.on([wiring.page_opened], opened, setup.fields, [*panels, *setup.fields])
    wiring.on([reset.click, setup.seed.submit], begin, setup.fields, [*panels, setup.seed, reply])
    wiring.on([part.click for part in panels], press, outputs=[*panels, reply])
    wiring.on([reply.submit], send, [reply], [*panels, reply])


def _adviser(trail: Trail) -> str:
    """It never reads the work, so its advice gives no fault away."""
    return "blind" if trail.now.params.view == "evidence" else "expert"


def draw(trail: Trail, advice: str | None, asked: Mapping[str, str]) -> dict[str, str]:
    """The HTML of each part of the tab. `asked` may name a file, and how to show it."""
    scene = Scene(trail)
    jobs = {name.value: role.job for name, role in AGENTS.items()} | _OWN_MOVES
    if scene.state.project.reference:
        jobs["reviewer"] = "looks for bugs, weak tests and smells"
    values = {
        "scene": scene,
        "advice": advice,
        "adviser": _adviser(trail),
        "jobs": jobs,
        "fix_price": FIX_PRICE,
        "phase_groups": PHASE_GROUPS,
        "file": scene.open_file(asked.get("file"), asked.get("show") != "file"),
    }
    return {
        part: render(f"play/{part}", **values) for part in ("progress", "moves", "work", "ledger")
    }
