"""Holds what each environment poses, says and pays to its version.

    python tests/versions/pins.py [ENV ...]

adds the pins and golden records of versions and cases that have none. It never changes one that
exists. A pin is a digest of behaviour: a major version fixes what the oracle replies and earns, and
a minor version fixes all that a player sees and what any other reply earns.
"""

import json
import sys
from hashlib import sha256
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parent.parent))

from forgerl_envs import Effects, Key
from forgerl_envs.catalog import registry
from forgerl_envs.forge import project as projects
from forgerl_envs.forge.policies.tutor import next_move
from released.samples import serve_samples
from support import Local
from versions import data_sets
from versions.cases import BAD_REPLIES, FORMS, SPLITS, cases_of

PINS = Path(__file__).with_name("pins")
GOLDEN = Path(__file__).with_name("golden.jsonl")
BUILT_IN = ("forge", "logic_maze", "debate_ring", "code_puzzle", "ethics_simulator")
NAMES = [
    *BUILT_IN,
    "repo/calc",
    *(f"data/pinned-{judge}" for judge in data_sets.ROWS),
    *(name for name in registry.names() if name.startswith("rg/")),
]
PROJECTS_PER_SPLIT = 12
"""At each tier. It is enough for every feature of Forge to occur."""


def environment(name):
    if name.startswith("data/"):
        data_sets.serve(name.removeprefix("data/pinned-"))
    elif name in ("forge", "repo/calc"):
        serve_samples()
    return registry.get(name)


def digest(value):
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def paid(episode):
    """Rounded, since the last digits of a sum differ between Python versions."""
    rewards = episode.steps[-1].rewards if episode.steps else {}
    parts = {name: round(float(value), 6) for name, value in rewards.items() if value}
    return [parts, episode.stop_reason, episode.success]


def seen(episode):
    fields = {"prompt", "feedback", "update", "tools", "legal_actions", "info"}
    text = json.dumps(episode.result("pinned", fields)["observation"], default=dict)
    return json.loads(text, parse_float=lambda number: round(float(number), 6))


def play(local, episode, policy):
    """The episode at its start and after every step."""
    history, env, key = [episode], episode.env, Key().fold("pins", episode.params.seed)
    while not episode.done:
        if policy == "oracle":
            reply = local.best_reply(episode)
        elif policy == "script":  # Of Forge's single decisions. `tutor` may reword its notes.
            reply = next_move(episode.state)
        elif privileged := env.privileged_policy(policy):
            reply = local.run(privileged(episode.state, key, Effects(local.runner)))
        else:
            choose = env.guess if policy == "random" else env.policies[policy]
            reply = choose(episode.observation(), key.fold(len(history)))
        history.append(episode := local.step(episode, reply))
    return history


def measure_case(local, env, major, case):
    version = {"version": major} if env.older_versions else {}
    best = play(local, local.reset(env.name, **case.params, **version), "oracle")
    others = [episode for name in case.policies for episode in play(local, best[0], name)]
    if case.replies is not None:
        for at in sorted({0, (len(best) - 1) // 2}):
            forms = [form.format(best[-1].steps[at].text) for form in FORMS]
            others += [local.step(best[at], text) for text in (*case.replies, *BAD_REPLIES, *forms)]
    problem = [[step.text for step in best[-1].steps], [paid(episode) for episode in best]]
    return digest(problem), digest([[seen(e), paid(e)] for e in (*best, *others)])


def generated_projects(tier, major):
    for split in SPLITS:
        for seed in range(PROJECTS_PER_SPLIT):
            yield projects.generate(Key().fold(seed), tier, split, major)


def measure_projects(tier, major):
    """Far more of Forge's projects than could be played: their code, faults, tests and wording."""
    software, wording = [], []
    for number, project in enumerate(generated_projects(tier, major)):
        key = Key().fold(number)
        software.append([scenario.script for scenario in projects.hidden_scenarios(project)])
        for task in project.tasks:
            fault = key.fold(task.id).choice([f for f in projects.Fault if f != "omission"])
            for faults in ({}, {fault: key}):
                software.append(projects.write_code(task, faults).text)
                software.append([s.script for s in projects.write_tests(task, faults).scenarios])
        documents = projects.specification(project), projects.architecture(project)
        wording.append([project.brief, *(document.text for document in documents)])
    return digest(software), digest(wording)


def measure(local, env, major, slow):
    """For each quick or slow case, what the major version fixes and what the minor one does."""
    # Kept text, such as a traceback or a compiler's version, differs between machines.
    with patch.object(Effects, "keep", lambda self, name, text: f"<{name}>"):
        cases = [case for case in cases_of(env) if case.slow == slow]
        found = {case.label: measure_case(local, env, major, case) for case in cases}
    if env.name == "forge":
        tiers = range(2, env.levels + 1) if slow else [1]
        found |= {f"projects of tier {tier}": measure_projects(tier, major) for tier in tiers}
    problems = {"levels": env.levels} | {label: pair[0] for label, pair in found.items()}
    return problems, {label: pair[1] for label, pair in found.items()}


def pin_file(name):
    return PINS / f"{name.partition('/')[0]}.json"


def stored(name):
    return json.loads(pin_file(name).read_text()) if pin_file(name).exists() else {}


def changed(pinned, measured):
    labels = [label for label, value in measured.items() if pinned.get(label, value) != value]
    return "; ".join(labels)


def differences(local, env, slow):
    """A sentence for each way in which the environment has left its pins, that says what to do."""
    pins, run = stored(env.name), f"python tests/versions/pins.py {env.name}"
    for major, version in env.playable_versions().items():
        problems, wording = measure(local, env, major, slow)
        fixed, worded = (pins.get(f"{env.name} {v}", {}) for v in (f"{major}.x", version))
        if labels := changed(fixed, problems):
            yield (
                f"{env.name} {major} poses other problems ({labels}), which breaks users' records. "
                "Raise the major `version`, keep this one in `older_versions`, and apply the "
                f"change to the new one alone (a Forge feature takes `since`). Then run: {run}"
            )
        elif labels := changed(worded, wording):
            yield (
                f"{env.name} {version} is worded otherwise, or pays a reply otherwise ({labels}). "
                f"Raise its minor `version`. Then run: {run}"
            )
        elif problems.keys() - fixed.keys() or wording.keys() - worded.keys():
            yield f"{env.name} {version} is new, or has new cases. Run: {run}"
    pinned = {key.split()[1].partition(".")[0] for key in pins if key.split()[0] == env.name}
    for lost in pinned - set(map(str, env.playable_versions())):
        yield f"{env.name} {lost} can no longer be played. Keep it in `older_versions`."


def add_pins(local, env):
    added = {}
    for major, version in env.playable_versions().items():
        for slow in (False, True):
            keys = f"{env.name} {major}.x", f"{env.name} {version}"
            for key, measured in zip(keys, measure(local, env, major, slow), strict=True):
                added[key] = added.get(key, {}) | measured
        if env.name in BUILT_IN:
            add_golden_record(local, env, major, version)
    pins = stored(env.name)
    pins |= {key: measured | pins.get(key, {}) for key, measured in added.items()}
    lines = (f"{json.dumps(key)}: {json.dumps(pin)}" for key, pin in sorted(pins.items()))
    pin_file(env.name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def add_golden_record(local, env, major, version):
    records = map(json.loads, GOLDEN.read_text().splitlines())
    if (env.name, version) not in {(r["params"]["env"], r["env_version"]) for r in records}:
        episode = local.play(env.name, seed=5, level=2, version=major)
        with GOLDEN.open("a") as golden:
            print(json.dumps(episode.record("golden")), file=golden)


if __name__ == "__main__":
    player = Local()
    for name in sys.argv[1:] or NAMES:
        add_pins(player, environment(name))
    player.close()
