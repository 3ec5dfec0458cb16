"""Play Forge: the visitor is the manager."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

import gradio as gr

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE
from forgerl_envs.forge.game.files import PAID_PAGE
from forgerl_envs.forge.game.roles import AGENTS, RUN_PRICE
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.project.model import LONGEST_SCRIPT
from forgerl_envs.forge.views.changes import JOBS
from forgerl_server.web.rendering import render
from forgerl_server.web.reply_box import ReplyBox
from forgerl_server.web.scene import PHASE_GROUPS, Scene
from forgerl_server.web.tabs.forge_setup import ForgeSetup
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel, read_seed

FIRST_SEED = 1828
"""At tier 1 in the evidence view: the first task's code passes its tests with a wrong limit,
which is the project's only fault, and `blind` loses."""

_PLACE = "forge"
_OWN_MOVES = {
    "accept": "ships this task's code",
    "skip": "discards this task's work",
    "finalize": "ships, and runs the hidden tests",
}
# How a note opens: with its agent and its place, or with either.
_ADDRESS = re.compile(
    rf"\s*(?:(?:{'|'.join(AGENTS)})(?: T\d+)? ?(?::|$))?\s*(?:line \d+\b|R\d+ is missing)?[\s:,]*",
    re.IGNORECASE,
)


def build(wiring: Wiring) -> None:
    with gr.Row(elem_classes="toolbar"):
        setup = ForgeSetup(tier=1)
        reset = gr.Button("New episode", variant="primary")
    panel(render("play/setup", repositories=setup.has_repositories))
    parts = {"progress": panel()}
    with gr.Row(elem_classes="columns"):
        with gr.Column(scale=2, min_width=340):
            parts["report"] = panel()
            box = gr.Textbox(
                label="Reply",
                show_label=False,
                placeholder="Reply as a model would: “reviewer T2”",
                max_lines=12,
                submit_btn="Send",
                elem_id="forge-reply",
                elem_classes="reply-box",
            )
            reply = ReplyBox(wiring, box, _PLACE)
            parts["moves"] = panel()
        with gr.Column(scale=3, min_width=340):
            parts["work"] = panel()
            script = gr.Textbox(
                label="Script",
                info="Python that imports the package. A file of test functions is run by pytest.",
                lines=7,
                max_lines=30,
                html_attributes=gr.InputHTMLAttributes(spellcheck=False, autocapitalize="off"),
                elem_id="forge-script",
            )
            wiring.keep_value(script, "script")
            parts["desk"] = panel()
    parts["ledger"] = panel()

    async def show(event: Event, trail: Trail, fresh: bool = False) -> Changes:
        event.visitor.trails[_PLACE] = trail
        advice = None if trail.now.done else await trail.reply_of(_adviser(trail))
        drawn = await asyncio.to_thread(draw, await Scene.of(trail), advice, event.data, fresh)
        return {parts[name]: html for name, html in drawn.items()}

    async def start(event: Event, seed: int, *form: Any) -> Changes:
        trail = await Trail.start(event.visitor.service, setup.params(seed, *form))
        return await show(event, trail)

    async def begin(event: Event, text: str | None, typed_seed: str, *form: Any) -> Changes:
        """A typed seed is used once, so that the next press gives another project."""
        old = reply.contents(event, text)
        changes = await start(event, read_seed(typed_seed), *form)
        return changes | reply.draft(event, "", old) | {setup.seed: ""}

    async def opened(event: Event, _seed: str, *form: Any) -> Changes:
        async def restored(trail: Trail) -> Changes:
            return await show(event, trail) | setup.showing(trail.now.params)

        return await wiring.resume(event, _PLACE, restored, lambda: start(event, FIRST_SEED, *form))

    async def press(event: Event, text: str | None, code: str | None) -> Changes:
        trail, data = await event.trail(_PLACE), event.data
        old = reply.contents(event, text)
        match data.get("act"):
            case "move":
                trail = await trail.step(data["text"])
            case "script":
                trail = await trail.step(with_script(data["text"], _checked_script(code)))
            case "finish":
                trail = await trail.finished_by(_adviser(trail))
            case "rewind":
                trail = trail.rewound(int(data["step"]))
            case "note" if old.typed and (remark := _ADDRESS.sub("", old.text, count=1)):
                return reply.write(f"{data['text']}: {remark}")
            case "note":
                return reply.draft(event, data["text"])
            case "draft":
                return reply.draft(event, data["text"], old)
            case "hint":
                if trail.now.done:
                    raise RequestError("episode_done", "This episode has ended.", 409)
                return reply.draft(event, await trail.reply_of("oracle"), old)
            case "restore":
                return reply.write(data["text"])
            case "insist":
                return await send(event, text)
            case _:
                return await show(event, trail)
        changes = await show(event, trail, fresh=data["act"] != "rewind")
        return changes | reply.drop_draft(event, old)

    async def send(event: Event, text: str | None) -> Changes:
        if not (text and text.strip()):
            return {}
        trail = await event.trail(_PLACE)
        if asked := await reply.ask_again(event, trail, text):
            return asked
        return await show(event, await trail.step(text), fresh=True) | reply.draft(event, "")

    panels = list(parts.values())
    shown = [*panels, *reply.parts]
    wiring.keep_episodes(_PLACE)
    wiring.on([wiring.page_opened], opened, setup.fields, [*panels, *setup.fields])
    wiring.on(
        [reset.click, setup.seed.submit],
        begin,
        [box, *setup.fields],
        [*shown, setup.seed],
        waiting=reset,
    )
    wiring.on([part.click for part in (*panels, reply.aside)], press, [box, script], shown)
    wiring.on([box.submit], send, [box], shown)


def _checked_script(code: str | None) -> str:
    """The game would refuse these too, but at the cost of a step."""
    if not (code and code.strip()):
        raise RequestError("invalid_request", "Write a script in the box first.")
    if len(code) > LONGEST_SCRIPT:
        raise RequestError("invalid_request", f"A script may have {LONGEST_SCRIPT:,} characters.")
    return code


def _adviser(trail: Trail) -> str:
    """It never reads the work, so its advice gives no fault away."""
    return "blind" if trail.now.params.view == "evidence" else "expert"


def draw(scene: Scene, advice: str | None, asked: Mapping[str, str], fresh: bool) -> dict[str, str]:
    """The HTML of each part of the tab. `asked` may name a file, and how to show it.

    `fresh` says that a move has just been made, so the page scrolls to its report or to what
    it bought.
    """
    jobs = {name.value: role.job for name, role in AGENTS.items()} | _OWN_MOVES
    on_commits, review = scene.state.rules.needs_proof, scene.review(asked.get("file"))
    bought = fresh and on_commits and (review.just_read or review.newest is not None)
    if on_commits:
        jobs |= {role.value: job for role, job in JOBS.items()}
    elif scene.state.rules.notes_fix_faults:
        jobs["reviewer"] = "looks for bugs, weak tests and smells"
    values = {
        "scene": scene,
        "advice": advice,
        "adviser": _adviser(scene.trail),
        "fresh": fresh and not bought,
        "bought": bought,
        "on_commits": on_commits,
        "review": review,
        "run_price": RUN_PRICE,
        "paid_page": PAID_PAGE,
        "jobs": jobs,
        "fix_price": FIX_PRICE,
        "phase_groups": PHASE_GROUPS,
        "file": scene.open_file(asked.get("file"), asked.get("show") != "file"),
    }
    templates = {part: part for part in ("progress", "report", "moves", "work", "ledger")}
    if on_commits:
        templates |= {"work": "change", "desk": "desk"}
    return {"desk": ""} | {
        part: render(f"play/{name}", **values) for part, name in templates.items()
    }
