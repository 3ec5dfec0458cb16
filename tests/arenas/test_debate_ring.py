"""The game, checked against a brute-force solver that reads only the prompt."""

import re
from itertools import combinations, pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs import DebateRing, RequestError
from forgerl_envs.arenas.debate_ring.graph import Graph

ENV = "debate_ring"
LEVELS = range(1, 11)
NAME = r"\b[B-Z]\d*\b"


def attacks_in(prompt):
    speeches = re.findall(rf"Argument ({NAME}) rebuts ([^.]+)\.", prompt)
    return {(name, target) for name, targets in speeches for target in re.findall(NAME, targets)}


def attackers(attacks, target):
    return sorted(source for source, attacked in attacks if attacked == target)


def wins(attacks, reply, rounds):
    """Search the whole game tree: does playing `reply` force a win, with `rounds` more to come?"""
    return all(
        rounds > 0 and any(wins(attacks, r, rounds - 1) for r in attackers(attacks, objection))
        for objection in attackers(attacks, reply)
    )


def least_complete_extension(names, attacks):
    """The grounded extension by its definition, over every subset."""
    for size in range(len(names) + 1):
        for subset in map(set, combinations(names, size)):
            beaten = {target for source, target in attacks if source in subset}
            defended = {name for name in names if beaten.issuperset(attackers(attacks, name))}
            if defended == subset and not beaten & subset:
                return subset
    raise AssertionError("Every framework has a complete extension.")


def forced_wins(episode):
    attacks, rounds = attacks_in(episode.view.prompt), episode.view.info["rounds_left"]
    return [move for move in episode.view.legal_actions if wins(attacks, move, rounds - 1)]


@given(st.sets(st.sampled_from(list(product("BCDEFG", repeat=2))), max_size=10))
def test_the_solver_agrees_with_brute_force_on_any_small_graph(attacks):
    graph = Graph.of({name: attackers(attacks, name) for name in "BCDEFG"})
    assert set(graph.grounded) == least_complete_extension("BCDEFG", attacks)
    for name, rounds in product("BCDEFG", range(4)):
        assert (graph.to_defend(name) <= rounds) == wins(attacks, name, rounds)


@pytest.mark.parametrize(("level", "rounds"), [(1, 1), (1, 2), (2, 3), (3, 3), (4, 3), (6, 2)])
def test_the_judge_rewards_exactly_the_lines_that_brute_force_calls_winning(local, level, rounds):
    def explore(episode, on_track):
        if episode.done:
            assert (episode.success, episode.total_reward) == (on_track, float(on_track))
            return int(on_track)
        attacks, line = attacks_in(episode.view.prompt), episode.view.info["line"]
        assert list(episode.view.legal_actions) == attackers(attacks, line[-1])
        assert all((later, earlier) in attacks for earlier, later in pairwise(line))
        good = forced_wins(episode)
        return sum(
            explore(local.step(episode, move), on_track and move in good)
            for move in episode.view.legal_actions
        )

    for seed in range(6):
        assert explore(local.reset(ENV, seed=seed, level=level, rounds=rounds), True) == 1


def test_the_revealed_extension_is_the_least_complete_one(local):
    for seed in range(3):
        episode = local.play(ENV, seed=seed)
        attacks = attacks_in(episode.view.prompt)
        names = sorted({name for attack in attacks for name in attack})
        assert set(episode.view.info["grounded"]) == least_complete_extension(names, attacks)
    assert "grounded" not in local.reset(ENV, seed=0).view.info


@pytest.mark.parametrize("level", LEVELS)
def test_the_oracle_beats_every_opponent(local, level):
    for seed, opponent in product(range(10), ["random", 0.5, "perfect"]):
        assert local.play(ENV, seed=seed, level=level, opponent_sophistication=opponent).success


@pytest.mark.parametrize(("level", "rounds"), [*product([1, 3, 6, 10], [1, 2, 6, 20])])
def test_a_win_takes_exactly_the_rounds_asked_for(local, level, rounds):
    episode = local.play(ENV, seed=rounds, level=level, rounds=rounds)
    assert (episode.success, len(episode.steps)) == (True, rounds)


@pytest.mark.parametrize("level", LEVELS)
def test_legal_moves_differ_in_their_first_letter(local, level):
    for seed in range(5):
        episode = local.reset(ENV, seed=seed, level=level)
        while not episode.done:
            moves = episode.view.legal_actions
            assert len({move[0] for move in moves}) == len(moves) >= 3
            episode = local.step(episode, local.best_reply(episode))


def by_count(count):
    """The policy that plays a move with the lowest count, which is given the attacks."""

    def policy(observation, key):
        attacks = attacks_in(observation.prompt)
        counts = {move: count(attacks, move) for move in observation.legal_actions}
        return key.choice([move for move in counts if counts[move] == min(counts.values())])

    return policy


def targets(attacks, name):
    return sum(source == name for source, _ in attacks)


SHALLOW = {
    "random": "random",
    "constant": lambda observation, key: "K",
    "first": lambda observation, key: observation.legal_actions[0],
    "last": lambda observation, key: observation.legal_actions[-1],
    "longest": lambda observation, key: max(observation.legal_actions, key=len),
    "least attacked": by_count(lambda attacks, move: len(attackers(attacks, move))),
    "most targets": by_count(lambda attacks, move: -targets(attacks, move)),
    "fewest targets": by_count(targets),
    "one round ahead": by_count(
        lambda attacks, move: sum(not attackers(attacks, o) for o in attackers(attacks, move))
    ),
}


def win_rates(local, level, episodes):
    starts = [local.reset(ENV, seed=seed, level=level) for seed in range(episodes)]
    return {
        name: sum(local.finish(start, policy).success for start in starts) / episodes
        for name, policy in SHALLOW.items()
    }


def test_no_shallow_rule_wins_level_five(local):
    rates = win_rates(local, 5, 150)
    assert max(rates.values()) <= 0.08, rates


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_win_rates_by_level(local, level):
    rates = win_rates(local, level, 500)
    rates["oracle"] = sum(local.play(ENV, seed=s, level=level).success for s in range(500)) / 500
    print(level, rates)
    assert rates.pop("oracle") == 1
    assert rates["random"] <= 0.15
    assert level < 5 or max(rates.values()) <= 0.06


def test_a_weaker_opponent_lets_more_blunders_pass(local):
    def blunders_survived(opponent):
        survived = 0
        for seed in range(600):
            episode = local.reset(ENV, seed=seed, opponent_sophistication=opponent)
            blunder = min(set(episode.view.legal_actions) - set(forced_wins(episode)))
            survived += local.finish(local.step(episode, blunder)).success
        return survived / 600

    # One of a decoy's two attackers is fatal, and a careless opponent misses it half the time.
    assert blunders_survived("random") == pytest.approx(0.5, abs=0.06)
    assert blunders_survived(0.5) == pytest.approx(0.25, abs=0.06)
    assert blunders_survived("perfect") == 0


def test_the_opponents_luck_does_not_depend_on_how_a_position_was_reached(local):
    for seed in range(20):
        start = local.reset(ENV, seed=seed, level=5, opponent_sophistication=0.3)
        move = start.view.legal_actions[0]
        direct, roundabout = local.step(start, move), local.step(start, "?", f"Answer: {move}")
        assert direct.view == roundabout.view


def test_only_an_adaptive_opponent_asks_for_an_adaptation():
    env = DebateRing()

    def parse(opponent):
        return env.parse({"env": ENV, "seed": 0, "opponent_sophistication": opponent})

    adaptation = env.adaptation(parse("Adaptive"))
    assert adaptation.parameter == "opponent_sophistication"
    assert [parse(value).sophistication for value in adaptation.values] == [0, 0.25, 0.5, 0.75, 1]
    assert [env.adaptation(parse(opponent)) for opponent in ("Perfect", 0, 0.4)] == [None] * 3


@pytest.mark.parametrize(
    ("params", "advice"),
    [
        ({"opponent_sophistication": "perfct"}, "nearest valid one is 'perfect'"),
        ({"opponent_sophistication": 1.5}, "from 0 to 1"),
        ({"opponent_sophistication": True}, "from 0 to 1"),
        ({"opponent_sophistication": float("nan")}, "from 0 to 1"),
        ({"rounds": 0}, "greater than or equal to 1"),
        ({"rounds": 21}, "less than or equal to 20"),
        ({"domain": "legal"}, "legal_argument"),
    ],
)
def test_bad_parameters_are_refused_with_advice(local, params, advice):
    with pytest.raises(RequestError, match=advice):
        local.reset(ENV, seed=0, **params)


def test_splits_share_no_problem_even_at_the_smallest_size(local):
    def openings(split):
        views = (local.reset(ENV, seed=seed, split=split, rounds=1).view for seed in range(1500))
        return {(*view.info["line"], *view.legal_actions) for view in views}

    train, validation, test = map(openings, ["train", "validation", "test"])
    assert not (train & validation or train & test or validation & test)
    assert min(map(len, (train, validation, test))) > 1400


def play_from_outline(observation, key):
    """Solve the compact view. An argument with no line of its own is given the benefit of doubt."""
    attacks = set()
    for name, rest in re.findall(rf"^({NAME}): (.*)$", observation.prompt, re.M):
        for objection, replies in re.findall(rf"({NAME}) \((.*?)\)", rest):
            attacks |= {(objection, name), *((r, objection) for r in re.findall(NAME, replies))}
    rounds = observation.info["rounds_left"]
    [move] = [move for move in observation.legal_actions if wins(attacks, move, rounds - 1)]
    return move


@pytest.mark.parametrize(
    "params",
    [*({"level": level} for level in range(1, 8)), {"level": 3, "rounds": 6}, {"tree_depth": 2}],
)
def test_the_compact_view_suffices_to_win(local, params):
    for seed in range(8):
        assert local.play(ENV, play_from_outline, seed=seed, view="compact", **params).success


def test_the_compact_view_of_level_one_is_a_fixed_prefix_and_four_short_lines(local):
    prompts = [local.reset(ENV, seed=seed, view="compact").view.prompt for seed in range(20)]
    prefixes, statuses = zip(
        *((p.split("\n")[:2], p.split("\n")[2:]) for p in prompts), strict=True
    )
    assert all(prefix == prefixes[0] for prefix in prefixes)
    assert all(len(status) == 4 and len("".join(status)) < 100 for status in statuses)


@pytest.mark.parametrize("level", [1, 3, 4, 6])
def test_a_harder_debate_keeps_every_speech_and_takes_one_more_round(local, level):
    moved = 0
    for seed in range(10):
        episode = root = local.reset(ENV, seed=seed, level=level, rounds=2, tree_depth=1)
        for _ in range(2):
            last_reply = local.best_reply(episode)
            episode = local.step(episode, last_reply)
        assert episode.view.info["branch"] == "harder"
        assert episode.view.info["rounds_left"] == 3
        assert episode.view.info["line"] == root.view.info["line"]
        attacks = attacks_in(episode.view.prompt)
        assert attacks_in(root.view.prompt) < attacks
        [move] = forced_wins(episode)
        assert not wins(attacks, move, 1)
        moved += not wins(attacks, last_reply, 1)
    assert moved >= 5, "The old last move should often stop working."


@pytest.mark.parametrize(("level", "rounds"), [(1, 1), (1, 2), (4, 3), (6, 1)])
def test_a_simpler_debate_is_part_of_the_lost_one(local, level, rounds):
    for seed in range(10):
        root = local.reset(ENV, seed=seed, level=level, rounds=rounds, tree_depth=1)
        simpler = local.step(root, "?", "?", "?")
        assert simpler.view.info["branch"] == "simpler"
        assert attacks_in(simpler.view.prompt) < attacks_in(root.view.prompt)
        assert simpler.view.info["rounds_left"] == max(rounds - 1, 1)
        assert len(forced_wins(simpler)) == 1
        ended = local.finish(simpler)
        assert [visit["solved"] for visit in ended.view.info["path"]] == [False, True, True, True]


@pytest.mark.parametrize("level", [1, 2, 4, 6])
def test_every_debate_of_a_tree_has_one_winning_move_a_turn(local, level):
    for seed in range(10):
        episode = local.reset(ENV, seed=seed, level=level, rounds=1 + seed % 2, tree_depth=3)
        while not episode.done:
            [move] = forced_wins(episode)
            on_trunk = episode.view.info["branch"] in ("root", "harder")
            episode = local.step(episode, "?" if on_trunk else move)
        assert [visit["solved"] for visit in episode.view.info["path"]] == [False, True, True] * 4


def traps_in(episode):
    """Each kind of trap, found from the prompt's own words."""
    prompt, rounds = episode.view.prompt, episode.view.info["rounds_left"]
    attacks, (thesis, opening) = attacks_in(prompt), episode.view.info["line"]
    moves = attackers(attacks, opening)
    unattacked = re.findall(rf"Nothing attacks ({NAME})", prompt)[-1]
    gap = re.search(rf"whether ({NAME}) attacks ({NAME})", prompt).groups()
    noted = re.search(rf"Note: ({NAME}) cannot be defended", prompt)[1]
    bearing = {thesis}
    for _ in attacks:
        bearing |= {source for source, target in attacks if target in bearing}
    found = {
        "edge_case": any((move, move) in attacks for move in moves),
        "contradictory_premises": attackers(attacks, unattacked),
        "missing_premise": any(
            wins(attacks, move, rounds - 1) != wins(attacks | {gap}, move, rounds - 1)
            for move in moves
        ),
        "misleading_hint": wins(attacks, noted, rounds),
        "distractor": noted not in bearing,
    }
    return [kind for kind, present in found.items() if present]


@pytest.mark.parametrize(("level", "rounds"), [(1, 1), (1, 2), (3, 3), (6, 1), (6, 3)])
def test_brute_force_finds_the_planted_trap_and_no_other(local, level, rounds):
    planted = set()
    for seed in range(40):
        episode = local.reset(ENV, seed=seed, level=level, rounds=rounds, traps=0.8)
        ended = local.finish(episode)
        trap = ended.view.info["trap"]["planted"]
        assert ended.success
        assert traps_in(episode) == ([trap] if trap else [])
        planted.add(trap)
    assert len(planted) == 6


def test_counts_do_not_give_a_trap_away(local):
    for seed in range(20):
        prompts = [local.reset(ENV, seed=seed, traps=p).view.prompt for p in (1e-9, 1.0)]
        assert len({(prompt.count("\n"), len(attacks_in(prompt))) for prompt in prompts}) == 1


def look_of_the_note(episode):
    """What can be seen of the noted argument without following its attacks."""
    attacks, moves = attacks_in(episode.view.prompt), episode.view.legal_actions
    noted = re.search(rf"Note: ({NAME})", episode.view.prompt)[1]
    targets = {target for source, target in attacks if source == noted}
    return {
        "is a first move": noted in moves,
        "attacks a first move": bool(targets & {*moves}),
        "has a late name": len(noted) > 1,
        "is in a mutual attack": any((target, noted) in attacks for target in targets),
        "attacks a self-attacker": any((target, target) in attacks for target in targets),
        "has one target": len(targets) == 1,
        "has one attacker": len(attackers(attacks, noted)) == 1,
    }


@pytest.mark.parametrize(
    ("version", "level", "shows"), [(1, 1, True), (2, 1, False), (2, 4, False)]
)
def test_a_distractor_looks_like_the_note_of_a_clean_debate(local, version, level, shows):
    looks = {None: [], "distractor": []}
    for seed in range(400):
        for traps in (1e-9, 1.0) if seed < 80 else (1.0,):
            episode = local.reset(ENV, seed=seed, level=level, traps=traps, version=version)
            looks.get(episode.state.stage.trap, []).append(look_of_the_note(episode))
    clean, planted = (
        {k: sum(one[k] for one in seen) / len(seen) for k in seen[0]} for seen in looks.values()
    )
    assert (max(abs(clean[k] - planted[k]) for k in clean) > 0.25) == shows


def test_a_server_raises_an_adaptive_opponent_for_a_player_who_keeps_winning(client):
    faced = []
    for seed in range(150):
        episode = client.reset(ENV, seed=seed, view="compact", opponent_sophistication="adaptive")
        faced.append(episode.observation.info["opponent_sophistication"])
        while not episode.done:
            episode.step(play_from_outline(episode.observation, None))
        assert episode.record().params.get("opponent_sophistication", 1) == faced[-1]
        if faced[-1] > 0.25:
            break
    assert faced[0] == 0
    assert faced[-1] > 0.25
