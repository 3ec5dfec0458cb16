"""Arenas: any environment but Forge, in any level, language and variation."""

import asyncio
import json
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, get_args, get_origin

import babel
import gradio as gr

from forgerl_envs import registry
from forgerl_envs.errors import RequestError, quoted, suggest
from forgerl_envs.params import MAX_TREE_DEPTH
from forgerl_envs.registry import AnyEnvironment
from forgerl_server.requests import read_json
from forgerl_server.web.rendering import render
from forgerl_server.web.trail import Trail
from forgerl_server.web.wiring import Changes, Event, Wiring, panel, read_seed, seed_box

_PLACE = "arena"
_FIRST = "logic_maze"
_FENCED = re.compile(r"(^```.*?^```$)", re.MULTILINE | re.DOTALL)


def build(wiring: Wiring) -> None:
    with gr.Row(elem_classes="columns"):
        with gr.Column(scale=1, min_width=270, elem_classes="settings"):
            picker = gr.Dropdown([_FIRST], label="Environment", info="Type to search.")
            with gr.Row():
                fields = {"level": gr.Dropdown([1], label="Level", min_width=90)}
                fields["seed"] = seed_box(7)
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
            stage = panel()
            reply = gr.Textbox(label="Your reply", lines=3, max_lines=24, elem_id="arena-reply")
            with gr.Row(elem_classes="toolbar"):
                send = gr.Button("Send reply", variant="primary")
                hint = gr.Button("Fill in the best reply")
            turns = panel()

    async def show(event: Event, trail: Trail) -> Changes:
        event.visitor.trails[_PLACE] = trail
        problem, history = await asyncio.to_thread(_draw, trail)
        return {stage: problem, turns: history}

    async def begin(event: Event, name: str, *values: Any) -> Changes:
        form, service = dict(zip(fields, values, strict=True)), event.visitor.service
        env = registry.get(name)
        params = _reset_params(env, form, read_json(form["more"] or "", service.limits))
        return await show(event, await Trail.start(service, params)) | {reply: ""}

    async def choose(event: Event, name: str, *values: Any) -> Changes:
        """Fit the form to another environment, and pose a problem with what carries over."""
        form = dict(zip(fields, values, strict=True))
        updates = await asyncio.to_thread(_fitted, registry.get(name), form)
        kept = [updates.get(key, {}).get("value", value) for key, value in form.items()]
        changes = {fields[key]: gr.update(**update) for key, update in updates.items()}
        return changes | await wiring.attempt(begin(event, name, *kept))

    async def first_look(event: Event, name: str, *values: Any) -> Changes:
        if _PLACE in event.visitor.trails:
            return {}
        names = [other for other in registry.names() if other != "forge"]
        return {picker: gr.update(choices=names)} | await choose(event, name, *values)

    async def answer(event: Event, text: str) -> Changes:
        return await show(event, await event.visitor.trail(_PLACE).step(text or "")) | {reply: ""}

    async def press(event: Event) -> Changes:
        trail = event.visitor.trail(_PLACE)
        if event.data["act"] == "rewind":
            return await show(event, trail.rewound(int(event.data["step"])))
        return await answer(event, event.data["text"])

    async def best_reply(event: Event) -> Changes:
        trail = event.visitor.trail(_PLACE)
        if trail.now.done:
            raise RequestError("episode_done", "This episode has ended. Start a new problem.", 409)
        return {reply: await trail.reply_of("oracle")}

    form, shown = [picker, *fields.values()], [stage, turns, reply]
    wiring.on([wiring.tab_opened], first_look, form, [*shown, *form])
    wiring.on([picker.change], choose, form, [*shown, *fields.values()], keep_last=True)
    wiring.on([reset.click, fields["seed"].submit], begin, form, shown)
    wiring.on([send.click, reply.submit], answer, [reply], shown)
    wiring.on([stage.click, turns.click], press, outputs=shown)
    wiring.on([hint.click], best_reply, outputs=[reply])


def _variant(env: AnyEnvironment) -> tuple[str, list[str]]:
    """The first of the environment's own parameters that is a choice, such as a code language."""
    for name in env.describe().params:
        kind = env.params_type.model_fields[name].annotation
        if get_origin(kind) is Literal:
            return name, list(get_args(kind))
        if isinstance(kind, type) and issubclass(kind, Enum):
            return name, [member.value for member in kind]
    return "", []


def _fitted(env: AnyEnvironment, form: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each field, what must change so that it offers just what `env` supports."""

    def among(key: str, labels: Mapping[Any, str]) -> dict[str, Any]:
        value = form[key] if form[key] in labels else next(iter(labels), None)
        choices = [(label, choice) for choice, label in labels.items()]
        return {"choices": choices, "value": value, "visible": key == "level" or len(labels) > 1}

    def only_if(key: str, supported: bool, off: Any) -> dict[str, Any]:
        return {"visible": supported, "value": form[key] if supported else off}

    variant, variants = _variant(env)
    others = [name for name in _own_keys(env) if name != variant]
    return {
        "level": among("level", {n: str(n) for n in range(1, env.levels + 1)}),
        "language": among("language", {tag: _language_name(tag) for tag in env.languages}),
        "domain": among("domain", {name: _spaced(name) for name in env.domains}),
        "variant": among("variant", {name: _spaced(name) for name in variants})
        | {"label": _spaced(variant).capitalize()},
        "traps": only_if("traps", env.traps, 0),
        "tree_depth": only_if("tree_depth", env.trees, 0),
        "shaped": only_if("shaped", bool(getattr(env, "shaping", ())), False),
        "compact": only_if("compact", "compact" in env.views, False),
        "more": {"value": "", "placeholder": "{}", "info": f"Keys: {', '.join(others)}."},
    }


def _own_keys(env: AnyEnvironment) -> list[str]:
    return [*env.describe().params, "split", *(["reward"] if env.reward_keys() else [])]


def _reset_params(env: AnyEnvironment, form: Mapping[str, Any], more: Any) -> dict[str, Any]:
    if not isinstance(more, dict):
        message = 'More parameters must be a JSON object, such as {"split": "test"}.'
        raise RequestError("invalid_request", message)
    for key in more:
        if key not in _own_keys(env):
            message = f"{quoted(key)} cannot be set here. {suggest(key, _own_keys(env))}"
            raise RequestError("invalid_request", message)
    chosen = {
        "level": form["level"],
        "language": form["language"],
        "domain": form["domain"] if form["domain"] in env.domains[1:] else None,
        "traps": form["traps"],
        "tree_depth": form["tree_depth"],
        "view": form["compact"] and "compact",
        "reward": form["shaped"] and {"method": "shaped_utility"},
        _variant(env)[0]: form["variant"],
    }
    params = {key: value for key, value in chosen.items() if key and value}
    return {**params, **more, "env": env.name, "seed": read_seed(form["seed"])}


def _draw(trail: Trail) -> tuple[str, str]:
    episode = trail.now
    params = episode.params.model_dump(mode="json", exclude_defaults=True, exclude={"env"})
    arguments = [json.dumps(episode.params.env), *(f"{k}={v!r}" for k, v in params.items())]
    locale = _locale(episode.params.language)
    values = {
        "trail": trail,
        "episode": episode,
        "direction": locale.text_direction if locale else "auto",
        "call": f"client.reset({', '.join(arguments)})".replace("'", '"'),
        "info": json.dumps(dict(episode.view.info), indent=2, ensure_ascii=False),
        # Every second piece is code, which reads from the left in any language.
        "pieces": [piece.strip("\n") for piece in _FENCED.split(episode.view.prompt)],
    }
    return render("arenas/problem", **values), render("arenas/turns", **values)


def _locale(tag: str) -> babel.Locale | None:
    try:
        return babel.Locale.parse(tag, sep="-")
    except (ValueError, babel.UnknownLocaleError):
        return None


def _language_name(tag: str) -> str:
    locale = _locale(tag)
    return f"{locale.english_name} ({tag})" if locale else tag


def _spaced(name: object) -> str:
    return str(name).replace("_", " ")
