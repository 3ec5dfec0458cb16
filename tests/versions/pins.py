"""Holds what each environment poses and says to its version.

    python tests/versions/pins.py [ENV ...]

adds the pins and golden records of versions that have none. It never changes one that exists.
"""

import ast
import inspect
import json
import sys
from hashlib import sha256
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import forgerl_envs
from forgerl_envs import registry
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.templates import read
from support import Local

PINS = Path(__file__).with_name("pins")
GOLDEN = Path(__file__).with_name("golden.jsonl")
PACKAGE = Path(forgerl_envs.__file__).parent
SOURCES = {
    "forge": "forge",
    **{n: f"arenas/{n}" for n in ("logic_maze", "debate_ring", "code_puzzle", "ethics_simulator")},
}
NAMES = [*SOURCES, *(name for name in registry.names() if name.startswith("rg/"))]
UNSEEN_BY_PLAYERS = {"audits", "build", "live"}


def digest(*parts):
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:10]


def pin_file(name):
    return PINS / f"{name.partition('/')[0]}.json"


def stored(name):
    return json.loads(pin_file(name).read_text()) if pin_file(name).exists() else {}


def games(local, env, major):
    """The oracle's games, each as the episode after every step."""
    wide = env.name in SOURCES
    for level in range(1, env.levels + 1) if wide else [1]:
        for split in ("train", "test") if wide and level < 3 else ["train"]:
            history = [local.reset(env.name, seed=5, level=level, split=split, version=major)]
            while not history[-1].done:
                history.append(local.step(history[-1], local.best_reply(history[-1])))
            yield history


def features(major):
    return {
        name: digest(
            repr(feature.constants),
            [list(feature.needs), feature.staple, feature.held_out, read(feature.template)],
            [inspect.getsource(rule.write).partition("\ndef ")[2] for rule in feature.rules],
        )
        for name, feature in sorted(catalogue().items())
        if feature.since <= major
    }


def sentences(name):
    """The prose in an environment's source, by its digest, less docstrings and error messages."""

    def prose(node):
        is_error = isinstance(node, ast.Raise) or (
            isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("message", "advice")
        )
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str) and " " in node.value.strip():
                yield node.value
        elif not (
            is_error or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        ):
            for child in ast.iter_child_nodes(node):
                yield from prose(child)

    folder = PACKAGE / SOURCES[name]
    files = [
        p for p in folder.rglob("*.py") if not UNSEEN_BY_PLAYERS & {*p.relative_to(folder).parts}
    ]
    return {digest(text)[:6] for path in files for text in prose(ast.parse(path.read_bytes()))}


def measure(local, env, major):
    """What the major version fixes, and what the minor one does."""
    histories = list(games(local, env, major))
    steps = [[(step.text, step.reward) for step in history[-1].steps] for history in histories]
    problems = {"levels": env.levels, "oracle": digest(steps)}
    wording = {"prompts": digest([[(e.view.prompt, e.feedback) for e in h] for h in histories])}
    if env.name == "forge":
        problems |= {f"feature {name}": value for name, value in features(major).items()}
    if env.name in SOURCES:
        wording["sentences"] = " ".join(sorted(sentences(env.name)))
    return problems, wording, histories


def differences(local, env):
    """A sentence for each way in which the environment has left its pins, that says what to do."""
    pins, again = stored(env.name), f"Then run: python tests/versions/pins.py {env.name}"
    for major, version in env.playable_versions().items():
        problems, wording, _ = measure(local, env, major)
        fixed, worded = pins.get(f"{env.name} {major}.x"), pins.get(f"{env.name} {version}")
        if fixed is None or worded is None:
            yield f"{env.name} {version} is new. Run: python tests/versions/pins.py {env.name}"
        elif changed := sorted(k for k in fixed | problems if fixed.get(k) != problems.get(k)):
            yield (
                f"{env.name} {major} poses other problems ({', '.join(changed)}), which breaks "
                "users' records. Raise the major `version`, keep this one in `older_versions`, and "
                f"apply the change to the new one alone (a Forge feature takes `since`). {again}"
            )
        elif worded["prompts"] != wording["prompts"] or not (
            {*worded.get("sentences", "").split()} <= {*wording.get("sentences", "").split()}
        ):
            yield f"{env.name} {version} is worded otherwise. Raise its minor `version`. {again}"
    pinned = {key.split()[1].removesuffix(".x") for key in pins if key.split()[0] == env.name}
    for lost in {v.partition(".")[0] for v in pinned} - set(map(str, env.playable_versions())):
        yield f"{env.name} {lost} can no longer be played. Keep it in `older_versions`."


def add_pins(local, env):
    pins = stored(env.name)
    for major, version in env.playable_versions().items():
        if f"{env.name} {version}" not in pins:
            problems, pins[f"{env.name} {version}"], histories = measure(local, env, major)
            pins.setdefault(f"{env.name} {major}.x", problems)
            if env.name in SOURCES:
                with GOLDEN.open("a") as golden:
                    print(json.dumps(histories[2][-1].record("golden")), file=golden)
    lines = (f"{json.dumps(key)}: {json.dumps(pin)}" for key, pin in sorted(pins.items()))
    pin_file(env.name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    player = Local()
    for name in sys.argv[1:] or NAMES:
        add_pins(player, registry.get(name))
    player.close()
