"""Curriculum: the server's live statistics, and a way to see a curriculum move."""

import asyncio

import gradio as gr

from forgerl_server.web.rendering import render
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel

_CURRICULUM = "playground"
_EPISODES = 48
_PLAYERS = {
    "Forge, by expert": ("forge", "expert"),
    "Forge, by heuristic": ("forge", "heuristic"),
    "Forge, at random": ("forge", "random"),
    "LogicMaze, by oracle": ("logic_maze", "oracle"),
    "LogicMaze, at random": ("logic_maze", "random"),
    "DebateRing, by oracle": ("debate_ring", "oracle"),
    "DebateRing, at random": ("debate_ring", "random"),
}


def build(wiring: Wiring) -> None:
    rules = panel()
    with gr.Row(elem_classes="toolbar"):
        player = gr.Dropdown(list(_PLAYERS), label="Player", elem_classes="roomy")
        run = gr.Button(f"Play {_EPISODES} episodes", variant="primary")
        refresh = gr.Button("Refresh")
    tracks = panel()
    # However many visitors press the button, it takes one episode's worth of the server.
    one_at_a_time = asyncio.Lock()

    async def show(event: Event) -> Changes:
        service = event.visitor.service
        values = {"rules": service.settings.curriculum, "own": _CURRICULUM}
        statistics = await service.curricula.statistics()
        return {
            rules: render("curriculum/rules", **values),
            tracks: await asyncio.to_thread(
                render, "curriculum/tracks", curricula=statistics, **values
            ),
        }

    async def play(event: Event, player: str) -> Changes:
        env, policy = _PLAYERS[player]
        for _ in range(_EPISODES):
            async with one_at_a_time:
                params = {"env": env, "curriculum": _CURRICULUM}
                await (await Trail.start(event.visitor.service, params)).finished_by(policy)
        return await show(event)

    wiring.keep_value(player, "player")
    wiring.on([wiring.tab_opened, refresh.click], show, outputs=[rules, tracks])
    wiring.on([run.click], play, [player], [rules, tracks], waiting=run)
