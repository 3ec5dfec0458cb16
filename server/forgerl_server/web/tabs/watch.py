"""Full episode: two scripted managers play the same project with the same random draws."""

import asyncio
from collections.abc import Mapping
from typing import Any

import gradio as gr

from forgerl_server.web.rendering import render
from forgerl_server.web.scene import PHASE_GROUPS, Scene
from forgerl_server.web.tabs.forge_setup import ForgeSetup
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel, read_seed

_SIDES = ("left", "right")
_SEED = 9
"""At tier 2 the first manager of the evidence view loses this one, and the second wins it."""
_MANAGERS = {
    "evidence": ["blind", "reader:0.9", "reader:0.5", "keywords", "shape", "oracle", "random"],
    "full": ["heuristic", "expert", "thorough", "thrifty", "random"],
}
_STYLES = {
    "blind": "Reads nothing, and spends its budget on checkers.",
    "keywords": "As blind, and also suspects code by the words in it.",
    "shape": "As blind, and on a repository’s commits also suspects a diff by its size.",
    "reader:0.5": "Notices half of the faults, and raises some false alarms.",
    "reader:0.9": "Notices nine faults in ten, and raises some false alarms.",
    "oracle": "Sees every fault.",
    "heuristic": "Follows the process, and ignores its final audits.",
    "thorough": "Orders every check on every task, whatever it costs.",
    "thrifty": "Checks everything until the budget is low, then nothing.",
    "expert": "Checks where the evidence points.",
    "random": "Takes any legal move.",
}


def build(wiring: Wiring) -> None:
    choices = _MANAGERS["evidence"]
    with gr.Row(elem_classes="toolbar"):
        setup = ForgeSetup(tier=2, seed=_SEED)
        left = gr.Dropdown(choices, value=choices[0], label="Manager", min_width=130)
        right = gr.Dropdown(choices, value=choices[1], label="Against", min_width=130)
        start = gr.Button("Watch", variant="primary")
    stage = panel(render("watch/invitation", managers=_MANAGERS, styles=_STYLES))

    async def show(event: Event, step: int, playing: bool) -> Changes:
        trails = [(await event.trail(side)).rewound(step) for side in _SIDES]
        event.visitor.trails.update(zip(_SIDES, trails, strict=True))
        event.visitor.paused = not playing
        scenes = [await Scene.of(trail) for trail in trails]
        return {stage: await asyncio.to_thread(_draw, scenes, playing)}

    def offer(view: str, *policies: str | None) -> Changes:
        """The managers of a view, keeping those chosen if they are among them."""
        managers = _MANAGERS[view]
        chosen = policies if set(policies) <= set(managers) else managers[:2]
        return {
            side: gr.update(choices=managers, value=policy)
            for side, policy in zip((left, right), chosen, strict=True)
        }

    async def change_view(event: Event, view: str, *policies: str) -> Changes:
        return offer(view, *policies)

    async def begin(event: Event, first: str, second: str, seed: str, *form: Any) -> Changes:
        params, policies = setup.params(read_seed(seed), *form), (first, second)
        trails = []
        for policy in policies:
            trails.append(
                await (await Trail.start(event.visitor.service, params)).finished_by(policy)
            )
        event.visitor.trails.update(zip(_SIDES, trails, strict=True))
        return await show(event, 0, playing=True)

    async def press(event: Event) -> Changes:
        if event.data["act"] == "tick" and event.visitor.paused:
            return {}  # It set out before the pause was seen.
        now = max([(await event.trail(side)).at for side in _SIDES])
        step = int(event.data["to"]) if "to" in event.data else now + int(event.data["by"])
        return await show(event, step, playing=event.data["act"] != "seek")

    async def resume(event: Event, view: str, *policies: str) -> Changes:
        """After a reload the form shows the match, or with none what had been chosen in it."""
        if _SIDES[0] in event.visitor.trails:
            return {}
        if not await event.find(_SIDES[0]):
            return {} if _MANAGERS[view] is choices else offer(view, *policies)
        trails = [await event.trail(side) for side in _SIDES]
        params = trails[0].now.params
        form = setup.showing(params) | {setup.seed: str(params.seed)}
        sides = offer(params.view, *(trail.policy for trail in trails))
        return form | sides | await show(event, max(trail.at for trail in trails), playing=False)

    wiring.keep_episodes(*_SIDES)
    rivals = {"view": setup.view, "left": left, "right": right}
    for name, field in rivals.items():
        wiring.keep_value(field, name)
    wiring.on([wiring.tab_opened], resume, [*rivals.values()], [stage, *setup.fields, left, right])
    # Not `change`, which `resume` would set off while the form still names the default managers.
    wiring.on([setup.view.input], change_view, [*rivals.values()], [left, right], keep_last=True)
    wiring.on(
        [start.click, setup.seed.submit],
        begin,
        [left, right, *setup.fields],
        [stage],
        waiting=start,
    )
    wiring.on([stage.click], press, outputs=[stage], keep_last=True)


def _draw(scenes: list[Scene], playing: bool) -> str:
    trails = [scene.trail for scene in scenes]
    step, last = max(trail.at for trail in trails), max(trail.last_step for trail in trails)
    return render(
        "watch/match",
        scenes=scenes,
        styles=_STYLES,
        step=step,
        last=last,
        playing=playing and step < last,
        phase_groups=PHASE_GROUPS,
        chart=_chart(trails, last),
    )


def _chart(trails: list[Trail], last: int) -> Mapping[str, object]:
    """Return by step, in percent of a box whose scale is fixed for the whole match."""
    returns = [[value.total_reward for value in trail.values] for trail in trails]
    low, high = min(map(min, returns)), max(1.0, *map(max, returns))

    def height(value: float) -> float:
        return round(100 * (high - value) / (high - low), 2)

    lines = [
        " ".join(f"{100 * n / last:.2f},{height(v)}" for n, v in enumerate(row[: trail.at + 1]))
        for row, trail in zip(returns, trails, strict=True)
    ]
    spacing = 20 if high > 50 else 10 if high > 20 else 5 if high > 5 else 1
    return {"lines": lines, "ticks": {v: height(v) for v in range(0, int(high) + 1, spacing)}}
