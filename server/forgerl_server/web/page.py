"""Puts the Gradio page together."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

import gradio as gr
from fastapi import FastAPI
from starlette.routing import Mount
from starlette.types import ASGIApp

from forgerl_server.monitoring import Monitor
from forgerl_server.web import PREFIX
from forgerl_server.web.rendering import render
from forgerl_server.web.tabs import architecture, arenas, curriculum, play, watch
from forgerl_server.web.visitors import Visitors
from forgerl_server.web.wiring import Wiring, panel

_TABS = {
    "Play Forge": play.build,
    "Full episode": watch.build,
    "Arenas": arenas.build,
    "Curriculum": curriculum.build,
    "Architecture": architecture.build,
}
_REOPEN_TAB = "() => ({__type__: 'update', ...(forgerl.lastTab && {selected: forgerl.lastTab})})"
_STYLES = sorted((Path(__file__).parent / "static").glob("*.css"))


def create_app(visitors: Visitors, monitor: Monitor) -> ASGIApp:
    """Slow, and safe to call in a thread: it touches no episode."""
    # Gradio 6.34 asks matplotlib for its backend at every event: seconds on the loop, at first.
    with suppress(ImportError):
        import_module("matplotlib").use("agg")
    with gr.Blocks(title="ForgeRL", analytics_enabled=False, fill_width=True) as page:
        panel(render("masthead"))
        with gr.Tabs(elem_id="tabs") as tabs:
            for name, build in _TABS.items():
                key = name.lower().replace(" ", "-")
                with gr.Tab(name, id=key, elem_id=key) as tab:
                    build(Wiring(visitors, monitor, page, tab))
                tab.select(None, js=f"() => forgerl.keep('tab', '{key}')")
        page.load(None, outputs=tabs, js=_REOPEN_TAB)
    # On a Space, Gradio's script would otherwise ask the Hub about it.
    page.space_id = None
    # Gradio keeps a copy of all that a page shows, which we never read and cannot count.
    page.state_session_capacity = 8
    # The host's lifespan never runs, so neither does Gradio's queue, which polls every millisecond.
    host = gr.mount_gradio_app(
        FastAPI(),
        page,
        PREFIX,
        theme=_theme(),
        css_paths=_STYLES,
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )
    return next(route.app for route in host.routes if isinstance(route, Mount))


def _theme() -> gr.themes.Base:
    """Only fonts that the visitor has: Gradio would fetch one that is named by a plain string."""
    sans = ["Inter", "system-ui", "sans-serif"]
    mono = ["ui-monospace", "Menlo", "Consolas", "DejaVu Sans Mono", "monospace"]
    theme = gr.themes.Base(
        primary_hue="orange",
        secondary_hue="orange",
        neutral_hue="stone",
        font=[gr.themes.Font(name) for name in sans],
        font_mono=[gr.themes.Font(name) for name in mono],
    )
    by_scheme = {
        "body_background_fill": ("#faf9f7", "#131211"),
        "block_background_fill": ("transparent", "transparent"),
        "block_title_text_color": ("*neutral_600", "*neutral_400"),
        "block_info_text_color": ("*neutral_500", "*neutral_400"),
        "border_color_primary": ("*neutral_200", "#35312e"),
        "input_background_fill": ("white", "*neutral_900"),
        "input_background_fill_hover": ("white", "*neutral_900"),
        "input_background_fill_focus": ("white", "*neutral_900"),
        "input_border_color_focus": ("*primary_700", "*primary_400"),
        "input_border_color": ("*neutral_300", "*neutral_700"),
        "input_border_width": ("1px", "1px"),
        "slider_color": ("*primary_700", "*primary_400"),
        "button_primary_background_fill": ("*primary_700", "*primary_700"),
        "button_primary_background_fill_hover": ("*primary_800", "*primary_600"),
        "button_secondary_background_fill": ("*neutral_200", "*neutral_800"),
        "button_secondary_background_fill_hover": ("*neutral_300", "*neutral_700"),
        "button_secondary_text_color": ("*neutral_900", "*neutral_100"),
        "block_border_width": ("0px", "0px"),
    }
    return theme.set(
        block_padding="0px",
        block_radius="0px",
        input_radius="8px",
        input_padding="9px 12px",
        form_gap_width="12px",
        button_large_padding="8px 16px",
        button_large_radius="8px",
        button_large_text_size="*text_md",
        **{name: light for name, (light, _) in by_scheme.items()},
        **{f"{name}_dark": dark for name, (_, dark) in by_scheme.items()},
    )
