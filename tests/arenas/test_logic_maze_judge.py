"""The judge against a brute-force player that reads the English prompt and shares no code."""

import re
from collections import Counter, deque
from itertools import chain, product

import pytest

from forgerl_envs.keyed import Key

LEVELS = range(1, 11)
MEANINGS = {
    r"The right choice is Gate (\w)\.": lambda w, a: w["way"] == a,
    r"The right choice is not Gate (\w)\.": lambda w, a: w["way"] != a,
    r"The right choice is Gate (\w) or Gate (\w)\.": lambda w, a, b: w["way"] in (a, b),
    r"The right choice is neither Gate (\w) nor Gate (\w)\.": lambda w, *g: w["way"] not in g,
    r"Gate (\w) leads to Key \d+\.": lambda w, a: w["key"] == a,
    r"Gate (\w) does not lead to Key \d+\.": lambda w, a: w["key"] != a,
    r"(\w+) tells the truth\.": lambda w, x: w[x],
    r"(\w+) lies\.": lambda w, x: not w[x],
    r"(\w+) and (\w+) both lie or both tell the truth\.": lambda w, x, y: w[x] == w[y],
    r"Exactly one of (\w+) and (\w+) lies\.": lambda w, x, y: w[x] != w[y],
    r"The number of liars among (.+) is (\d)\.": (
        lambda w, names, n: [w[x] for x in names_in(names)].count(False) == int(n)
    ),
    r"(\w+) told the truth earlier \(Room \d+\)\.": lambda w, x: w["before"][x],
    r"(\w+) lied earlier \(Room \d+\)\.": lambda w, x: not w["before"][x],
}


def names_in(text):
    words = re.findall(r"[A-Z][a-z]+", re.sub(r"\w+ (lied|told the truth) earlier.*", "", text))
    return [w for w in words if w not in ("The", "Gate", "Key", "Exactly", "Fact", "Room")]


def meaning(sentence):
    for pattern, holds in MEANINGS.items():
        if match := re.fullmatch(pattern, sentence):
            return lambda world: holds(world, *match.groups())
    raise AssertionError(f"Not a sentence of the maze: {sentence}")


def statements(paragraph):
    said = re.findall(r"^(\w+): (.+)$", paragraph, re.M)
    return [(who, sentence) for who, sentence in said if who not in ("Now", "Note")]


def rooms_in(observation):
    return [part for part in observation.prompt.split("\n\n")[1:] if statements(part)]


def worlds(observation, without=None):
    """Every way that things could be in the present room, trying each in turn."""
    gates = [action for action in observation.legal_actions if action in "ABCDE"]
    *earlier, present = rooms_in(observation)
    fitting = [{}]
    for paragraph in (*earlier, present):
        said = statements(paragraph)
        names = sorted({name for who, what in said for name in names_in(f"{who} {what}")})
        if paragraph is present:
            said = [(who, what) for who, what in said if without not in names_in(f"{who} {what}")]
        checks = [(who, meaning(what)) for who, what in said]
        keys = gates if "lead" in paragraph else [None]
        candidates = (
            {
                "before": before,
                "way": way,
                "key": key,
                "Fact": True,
                **dict(zip(names, honest, strict=True)),
            }
            for before, way, key in product(fitting, gates, keys)
            for honest in product((True, False), repeat=len(names))
        )
        fitting = [w for w in candidates if all(holds(w) == w[who] for who, holds in checks)]
    return fitting


def is_open(prompt, gate, on):
    """`on` holds the numbers of the switches that are on, and "key" once it is held."""
    lock = re.search(
        rf"^Gate {gate} needs (?:(exactly|at least) (\d) of these: )?(.+)", prompt, re.M
    )
    if not lock:
        return True
    met = [(n in on) == (state == "on") for n, state in re.findall(r"Switch (\d) (\w+)", lock[3])]
    met += ["key" in on] * ("Key" in lock[3])
    if lock[1] == "exactly":
        return sum(met) == int(lock[2])
    return sum(met) >= int(lock[2] or len(met))


def switched_on(prompt):
    now = re.search(r"^Now: .*", prompt, re.M)
    on = re.findall(r"(\d) on", now[0]) if now else []
    return frozenset(on + ["key"] * ("You have Key" in prompt))


def plan(observation, way, key):
    """Breadth-first search for the shortest way through a gate."""
    prompt, start = observation.prompt, switched_on(observation.prompt)
    queue, best = deque([(start, [])]), {start: 0}
    routes = []
    while queue:
        on, moves = queue.popleft()
        if is_open(prompt, way, on):
            routes.append([*moves, way])
        steps = [(on ^ {n}, [n]) for n in observation.legal_actions if n.isdigit()]
        if key not in (None, way) and is_open(prompt, key, on):
            steps.append((on | {"key"}, [key, "0"]))
        for after, added in steps:
            if len(moves) + len(added) < best.get(after, 99):
                best[after] = len(moves) + len(added)
                queue.append((after, moves + added))
    return min(routes, key=len, default=None)


def deduce_everything(local, episode):
    while not episode.done:
        observation = episode.observation()
        ((way, key),) = {(world["way"], world["key"]) for world in worlds(observation)}
        episode = local.step(episode, *plan(observation, way, key))
    return episode


@pytest.mark.parametrize("view", ["full", "compact"])
@pytest.mark.parametrize("level", LEVELS)
def test_the_prompt_alone_settles_every_room_in_exactly_par_moves(local, level, view):
    for seed in range(12 if level < 8 else 4):
        episode = local.reset("logic_maze", seed=seed, level=level, view=view)
        episode = deduce_everything(local, episode)
        assert episode.success
        assert len(episode.steps) == episode.view.info["par"]


@pytest.mark.parametrize("level", [2, 4, 6])
def test_every_gate_does_what_the_prompt_says_wherever_a_wanderer_stands(local, level):
    seen = Counter()
    for seed in range(25):
        episode = local.reset("logic_maze", seed=seed, level=level)
        while not episode.done:
            here = episode.observation()
            gates = [action for action in here.legal_actions if action.isalpha()]
            for gate in gates:
                (world,) = worlds(here)
                after = local.step(episode, gate)
                expected = "That is right." if gate == world["way"] else "This is a dead end."
                if gate == world["key"] != world["way"] and "You have" not in here.prompt:
                    expected = "You have Key"
                if not is_open(here.prompt, gate, switched_on(here.prompt)):
                    expected = f"The needs of Gate {gate} are not met."
                assert after.feedback.startswith(expected)
                seen[expected[:7]] += 1
            episode = local.step(
                episode, Key().fold(seed, here.step_count).choice(here.legal_actions)
            )
    assert len(seen) == (3 if level == 2 else 4)


def traps_in(observation):
    fitting = worlds(observation)
    if not fitting:
        return ["contradictory_premises"]
    (note,) = re.findall(r"^Note: (.+)", observation.prompt, re.M)
    if len({world["way"] for world in filter(meaning(note), fitting)}) > 1:
        return ["missing_premise"]
    (world,) = fitting
    others = {(w["way"], w["key"]) for w in worlds(observation, without=note.split()[0])}
    found = {
        "edge_case": not any(world[name] is True for name in world if name != "Fact"),
        "misleading_hint": not meaning(note)(world),
        "distractor": meaning(note)(world) and len(others) == 1,
    }
    return [kind for kind in found if found[kind]]


@pytest.mark.parametrize("level", [1, 2, 3, 5, 8])
def test_brute_force_finds_the_planted_trap_and_no_other(local, level):
    planted = set()
    for seed in range(40):
        episode = local.reset("logic_maze", seed=seed, level=level, traps=0.8)
        found = traps_in(episode.observation())
        if found:
            episode = local.step(episode, f"trap: {found[0]}")
        episode = deduce_everything(local, episode)
        trap = episode.view.info["trap"]["planted"]
        assert episode.success
        assert found == ([trap] if trap else [])
        planted.add(trap)
    assert len(planted) == 6


@pytest.mark.parametrize("level", [1, 3, 6])
def test_a_harder_follow_up_cannot_be_solved_without_the_solved_maze(local, level):
    for seed in range(10):
        episode = local.reset("logic_maze", seed=seed, level=level, tree_depth=1)
        last_room = []
        while not episode.view.info["depth"]:
            last_room = rooms_in(episode.observation())[-1:] or last_room
            episode = local.step(episode, local.best_reply(episode))
        here = episode.observation()
        *_, recalled, present = rooms_in(here)
        assert statements(recalled) == statements(last_room[0])
        assert len({world["way"] for world in worlds(here)}) == 1
        forgetful = "rules\n\n" + re.sub(r".* earlier \(.*\n", "", present)
        assert len({w["way"] for w in worlds(here.model_copy(update={"prompt": forgetful}))}) > 1


def endorsed(observation):
    """For each statement about the way, in order, the gates that it leaves possible."""
    gates = [action for action in observation.legal_actions if action.isalpha()]
    said = [what for _, what in statements(rooms_in(observation)[-1]) if "right choice" in what]
    return [[gate for gate in gates if meaning(what)({"way": gate})] for what in said], gates


def lock_text(observation, gate):
    return re.search(rf"^Gate {gate} needs.*", observation.prompt, re.M)[0]


SHALLOW = {
    "first gate": lambda o, votes, gates: gates[0],
    "last gate": lambda o, votes, gates: gates[-1],
    "longest lock": lambda o, votes, gates: max(gates, key=lambda g: len(lock_text(o, g))),
    "first open gate": lambda o, votes, gates: max(gates, key=lambda g: is_open(o.prompt, g, ())),
    "believe the first guide": lambda o, votes, gates: votes[0][0],
    "doubt the first guide": lambda o, votes, gates: min(set(gates) - set(votes[0])),
    "follow the majority": lambda o, votes, gates: max(gates, key=list(chain(*votes)).count),
    "most mentioned": lambda o, votes, gates: max(
        gates, key=lambda g: rooms_in(o)[-1].count(f"Gate {g}")
    ),
}


def shallow_accuracy(local, level, mazes):
    """The share of rooms in which each rule names the way, and the share that chance would."""
    hits, rooms = Counter(), 0
    for seed in range(mazes):
        episode, guesses = local.reset("logic_maze", seed=seed, level=level), []
        while not episode.done:
            if episode.view.info["rooms_passed"] == len(guesses):
                here = episode.observation()
                votes, gates = endorsed(here)
                guesses.append({name: rule(here, votes, gates) for name, rule in SHALLOW.items()})
            episode = local.step(episode, local.best_reply(episode))
        for guess, way in zip(guesses, episode.view.info["ways"], strict=True):
            hits.update(name for name in SHALLOW if guess[name] == way)
        rooms += len(guesses)
    return {name: hits[name] / rooms for name in SHALLOW}, 1 / len(gates)


@pytest.mark.parametrize("level", [5, 9])
def test_no_shallow_rule_names_the_way_much_more_often_than_chance(local, level):
    accuracy, chance = shallow_accuracy(local, level, 150)
    assert max(accuracy.values()) < chance + 0.06, accuracy


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_baselines(local, level):
    """With `-s`, prints the table in docs/results.md."""
    oracle = [local.play("logic_maze", seed=seed, level=level) for seed in range(500)]
    random = [local.play("logic_maze", "random", seed=seed, level=level) for seed in range(500)]
    wins = sum(episode.success for episode in random) / 500
    row = f"level {level}: par {sum(len(e.steps) for e in oracle) / 500:.1f}, random {wins:.1%}"
    row += f" in {sum(len(e.steps) for e in random) / 500:.1f} steps"
    assert all(episode.success for episode in oracle)
    assert wins <= (0.16 if level < 5 else 0.02)
    if level >= 3:
        accuracy, chance = shallow_accuracy(local, level, 500)
        row += f", best shallow rule {max(accuracy.values()):.1%} of rooms, chance {chance:.1%}"
        assert max(accuracy.values()) < chance + 0.05, accuracy
    print(row)
