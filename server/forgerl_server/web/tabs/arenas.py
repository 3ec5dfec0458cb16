"""Arenas: any environment but Forge, in any level, language and variation."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

import gradio as gr

from forgerl_envs.catalog import registry
from forgerl_envs.core.environment import Environment
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import MAX_TREE_DEPTH
from forgerl_envs.variations.tree import FLAWLESS_REWARD
from forgerl_server.episodes.bodies import read_json
from forgerl_server.web.arena_form import fitted, form_of, locale_of, reset_params, stated_params
from forgerl_server.web.rendering import render
from forgerl_server.web.reply_box import ReplyBox
from forgerl_server.web.solutions import Problem, review
from forgerl_server.web.tool_form import Tool, read_form, tools_of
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
            reset = gr.Button("New problem", variant="primary", elem_id="arena-reset")
        with gr.Column(scale=3, min_width=320):
            parts = {"problem": panel(), "tools": panel(), "outcome": panel()}
            box = gr.Textbox(
                label="Your reply",
                lines=3,
                max_lines=24,
                elem_id="arena-reply",
                elem_classes="reply-box",
            )
            reply = ReplyBox(wiring, box, _PLACE)
            with gr.Row(elem_classes="toolbar"):
                send = gr.Button("Send reply", variant="primary")
                hint = gr.Button("Fill in the best reply")
            parts["turns"] = panel()

    async def show(event: Event, trail: Trail, fresh: bool = False) -> Changes:
        event.visitor.trails[_PLACE] = trail
        # A solution with tools may run a repository's tests, so it waits until it is asked for.
        solve = not _tools(trail) or event.data.get("act") == "solve"
        drawn = await asyncio.to_thread(draw, trail, await review(trail, solve), solve, fresh)
        offered = {hint: gr.update(visible=trail.now.env.has_oracle)}
        return offered | {parts[name]: html for name, html in drawn.items()}

    async def fit(name: str, form: Mapping[str, Any]) -> Changes:
        updates = await asyncio.to_thread(fitted, registry.get(name), form)
        return {fields[key]: gr.update(**update) for key, update in updates.items()}

    async def pose(event: Event, text: str, name: str, typed_seed: str, *values: Any) -> Changes:
        form, service = dict(zip(fields, values, strict=True)), event.visitor.service
        more = read_json(form["more"] or "", service.limits)
        params = reset_params(registry.get(name), form, more)
        old, written = event.visitor.trails.get(_PLACE), reply.contents(event, text)
        for _ in range(1 if typed_seed else _DRAWS):
            trail = await Trail.start(service, {**params, "seed": read_seed(typed_seed)})
            if old is None or trail.now.view.prompt != old.values[0].view.prompt:
                break
        return await show(event, trail) | reply.draft(event, "", written)

    async def begin(event: Event, *form: Any) -> Changes:
        """A typed seed is used once, so that the next press gives another problem."""
        return await pose(event, *form) | {seed: ""}

    async def choose(event: Event, text: str, name: str, typed_seed: str, *values: Any) -> Changes:
        """Fit the form to another environment, and pose a problem with what carries over."""
        if (trail := event.visitor.trails.get(_PLACE)) and trail.now.env.name == name:
            return await fit(name, form_of(trail.now))
        changes = await fit(name, dict(zip(fields, values, strict=True)) | {"more": ""})
        kept = [changes[field]["value"] for field in fields.values()]
        return changes | await wiring.attempt(pose(event, text, name, typed_seed, *kept))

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
        if asked := await reply.ask_again(event, trail, text):
            return asked
        trail = await trail.step(text)
        kept = text if _open_to_editing(trail) else ""
        return await show(event, trail, fresh=True) | reply.draft(event, kept)

    async def press(event: Event, text: str | None) -> Changes:
        trail, data = await event.trail(_PLACE), event.data
        old = reply.contents(event, text)
        match data["act"]:
            case "move":
                trail = await trail.step(data["text"])
            case "call":
                tools = trail.now.env.list_tools(trail.now.state)
                trail = await trail.step(read_form(tools, data["tool"], json.loads(data["fields"])))
            case "rewind":
                step = int(data["step"])
                changes = await show(event, trail.rewound(step))
                if _open_to_editing(trail.rewound(step + 1)):
                    return changes | reply.draft(event, trail.now.steps[step].text, old)
                return changes | reply.drop_draft(event, old)
            case "restore":
                return reply.write(data["text"])
            case "insist":
                return await answer(event, text)
            case _:
                return await show(event, trail)
        return await show(event, trail, fresh=True) | reply.drop_draft(event, old)

    async def best_reply(event: Event, text: str | None) -> Changes:
        trail = await event.trail(_PLACE)
        if trail.now.done:
            raise RequestError("episode_done", "This episode has ended. Start a new problem.", 409)
        if best := await trail.reply_of("oracle"):
            return reply.draft(event, best, reply.contents(event, text))
        return wiring.tell("This problem has no reference solution.")

    form, shown = [picker, seed, *fields.values()], [*parts.values(), *reply.parts, hint]
    wiring.keep_episodes(_PLACE)
    wiring.on([wiring.tab_opened], opened, [box, *form], [*shown, *form])
    wiring.on([picker.change], choose, [box, *form], [*shown, *fields.values()], keep_last=True)
    wiring.on([reset.click, seed.submit], begin, [box, *form], [*shown, seed])
    wiring.on([send.click, box.submit], answer, [box], shown, waiting=send)
    wiring.on([part.click for part in (*parts.values(), reply.aside)], press, [box], shown)
    wiring.on([hint.click], best_reply, [box], reply.parts)


def _open_to_editing(trail: Trail) -> bool:
    """Whether the last reply was free text, such as a program, and its problem still stands."""
    if not trail.at:
        return False
    before, step = trail.values[trail.at - 1], trail.now.steps[-1]
    free_text = not (before.view.legal_actions or before.env.list_tools(before.state))
    moved_on = step.trace is not None and not trail.now.done
    return free_text and not moved_on


def _tools(trail: Trail) -> list[Tool]:
    episode = trail.values[0] if trail.now.done else trail.now
    return tools_of(episode.env.list_tools(episode.state))


def draw(trail: Trail, problems: list[Problem], solved_too: bool, fresh: bool) -> dict[str, str]:
    """The HTML of each part of the tab.

    `solved_too` says that `problems` hold their solutions. `fresh` says that a reply has just been
    scored, so the page scrolls to its outcome.
    """
    episode = trail.now
    stated = (f"{key}={value!r}" for key, value in stated_params(episode).items())
    arguments = ", ".join([json.dumps(episode.params.env), *stated])
    locale = locale_of(episode.params.language)
    values = {
        "trail": trail,
        "episode": episode,
        "direction": locale.text_direction if locale else "auto",
        "call": f"client.reset({arguments})".replace("'", '"'),
        "info": json.dumps(dict(episode.view.info), indent=2, ensure_ascii=False),
        "tools": _tools(trail),
        "has_workspace": type(episode.env).workspace is not Environment.workspace,
        "problems": problems,
        "solved_too": solved_too,
        "fresh": fresh,
        "flawless": FLAWLESS_REWARD,
    }
    parts = ("problem", "tools", "outcome", "turns")
    return {part: render(f"arenas/{part}", **values) for part in parts}
