"""Architecture: Forge's own tables, and how to connect to this server."""

import asyncio
import secrets

from forgerl_envs.forge.game.phases import ONWARD, TRANSITIONS
from forgerl_envs.forge.game.rewards import REWARDS
from forgerl_envs.forge.game.roles import AGENTS, FAULTS
from forgerl_server.web.rendering import render, render_text
from forgerl_server.web.scene import PHASE_GROUPS
from forgerl_server.web.wiring import Changes, Event, Wiring, panel

_SNIPPETS = {"curl": "curl.sh", "Python": "client.py", "TRL": "trl.py"}


def build(wiring: Wiring) -> None:
    sheet = panel()

    async def show(event: Event) -> Changes:
        guarded = event.visitor.service.settings.token is not None
        return {sheet: await asyncio.to_thread(draw, event.origin, guarded)}

    wiring.on([wiring.tab_opened], show, outputs=[sheet])


def draw(url: str, guarded: bool) -> str:
    # An id of its own, since many readers may paste the snippet into one server.
    connection = {"url": url, "guarded": guarded, "episode_id": secrets.token_hex(4)}
    return render(
        "architecture",
        agents=AGENTS,
        faults=list(FAULTS.values()),
        transitions=TRANSITIONS,
        onward=ONWARD,
        guarded=guarded,
        phase_groups=PHASE_GROUPS,
        rewards=REWARDS,
        snippets=[
            (title, path, render_text(f"snippets/{path}", **connection))
            for title, path in _SNIPPETS.items()
        ],
    )
