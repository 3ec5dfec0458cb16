"""The fields that choose a Forge episode, which two tabs share."""

from typing import Any

import gradio as gr

from forgerl_envs.catalog import registry
from forgerl_envs.core.params import Params
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_server.web.wiring import Changes, seed_box

_GENERATED = "generated"


class ForgeSetup:
    """Lays the fields out where it is made."""

    def __init__(self, tier: int, seed: int | None = None) -> None:
        projects = [_GENERATED, *(name for name in registry.names() if name.startswith("repo/"))]
        self.has_repositories = len(projects) > 1
        self.tier = gr.Radio(
            list(TIERS), value=tier, label="Tier", min_width=250, elem_classes="segments"
        )
        self.view = gr.Dropdown(["evidence", "full"], label="View", min_width=110)
        self.project = gr.Dropdown(
            projects, label="Project", min_width=110, visible=self.has_repositories
        )
        self.seed = seed_box(seed)
        self.fields = [self.seed, self.tier, self.view, self.project]

    @staticmethod
    def params(seed: int, tier: int, view: str, project: str | None) -> dict[str, Any]:
        chosen = {} if project in (None, _GENERATED) else {"project": project}
        return {"env": "forge", "level": tier, "seed": seed, "view": view, **chosen}

    def showing(self, params: Params) -> Changes:
        project = params.to_record().get("project", _GENERATED)
        return {self.tier: params.level, self.view: params.view, self.project: project}
