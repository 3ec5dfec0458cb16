"""Each family's model against a case worked by hand, and against its three references."""

import json
import random
import shutil

import pytest

from forgerl_envs import sandbox
from forgerl_envs.arenas.code_puzzle.cases import DOMAINS
from forgerl_envs.arenas.code_puzzle.families import FAMILIES, Kind
from forgerl_envs.arenas.code_puzzle.languages import PROGRAMMING_LANGUAGES, RUST
from forgerl_envs.arenas.code_puzzle.recipe import Step
from forgerl_envs.core.runner import Effects
from support import require

BY_HAND = {
    "drop_multiples": ((3, 1), (3, 4, -6, -1, 0), (5, 0)),
    "clamp": ((-2, 8), (-5, 3, 9), (-2, 3, 8)),
    "rotate": ((4,), (1, 2, 3), (2, 3, 1)),
    "differences": ((2, 3), (1, 2, 10, 5), (7, -1)),
    "running_totals": ((10,), (4, 6, 1, 2, 20, -1), (4, 10, 11, 2, 22, -1)),
    "window_maxima": ((3, 2), (1, 5, 2, 0, 3, 9), (5, 3)),
    "limit_repeats": ((1, 3), (-1, 2, 3, 5, 4), (-1, 3, 4)),
    "reverse_blocks": ((1, 3), (0, 1, 2, 3, 4, 5), (0, 3, 2, 1, 4, 5)),
    "next_greater": ((2, -1), (3, 4, 5, 1), (2, -1, -1, -1)),
    "sort_by_distance": ((5,), (3, 7, 5, -1), (5, 7, 3, -1)),
    "covered_runs": ((2,), (10, 1, 4, 1), (6, 3)),
    "collisions": ((5,), (0, 9, 7, 2, 6, 4), (0, 9)),
    "elimination": ((3,), (1, 2, 3, 4, 5), (3, 1, 5, 2, 4)),
    "rising_lengths": ((2,), (1, 2, 3, 5), (3, 2, 2, 1)),
    "spell": ((4,), (0, 5, -1), "abd"),
    "weighted_sum": ((3, 2), (1, 10, 2), -1),
    "count_pairs": ((1, 3), (1, 1, 4, 0, -1), 4),
    "best_stretch": ((2, -1), (4, -1, 4, 2, 1), 6),
    "spaced_sum": ((2, 1), (5, 9, 7, 0), 10),
    "trapped_water": ((6,), (9, 1, -3, 8, 2), 8),
    "fair_split": ((2,), (7, -2, 5, 10, 8), 18),
    "count_subsets": ((3, 97), (1, 2, 3), 3),
    "shift_letters": ((2,), "ayz 1", "cab 1"),
    "reverse_words": ((3, 5), " ab  cde abcdef ", "ab edc abcdef"),
    "encode_runs": ((2,), "aaab11  cc", "a3b11  c2"),
    "zigzag": ((3,), "abcdefg", "aebdfcg"),
    "cancel_groups": ((3,), "aabbbac", "c"),
    "word_scores": ((5, -1), " bee  x1", (9, -2)),
    "embedded_numbers": ((7,), "a10 007b3", (3, 0, 3)),
    "prefix_matches": ((1,), "abcab", (5, 1, 1, 2, 1)),
    "longest_window": ((2,), "abcbbcd", 5),
    "count_palindromes": ((2, 3), "aabaa", 3),
    "edit_cost": (("cab", 3, 1), "xa", 4),
    "digits": ((3,), -11, (1, 0, 2)),
    "mirror_number": ((3,), -123, -21),
    "prime_factors": ((2,), -58, (2, 2, 3, 5)),
    "hailstone_moves": ((1,), -5, 8),
    "fewest_coins": ((6, 10), 212, 2),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_model_gives_the_result_worked_by_hand(name):
    constants, given, expected = BY_HAND[name]
    assert Step(FAMILIES[name], constants)(given) == expected


def steps():
    """Every family with its lowest, its highest and some drawn constants."""
    rng = random.Random(0)
    for family in FAMILIES.values():
        for end in (0, -1):
            yield Step(family, tuple(values[end] for values in family.constants.values()))
        yield Step.draw(family, rng)


def inputs(kind):
    rng, domain = random.Random(1), DOMAINS[kind]
    return [*domain.edges, *(domain.draw(rng, rng.randint(1, 16)) for _ in range(40))]


def program(language, chosen):
    """One program that prints, for each step, its results on all inputs."""
    helpers = [
        language.helper(step).replace(f" {step.family.name}(", f" step{number}(", 1)
        for number, step in enumerate(chosen)
    ]
    tables = {kind: json.dumps(inputs(kind)) for kind in Kind}
    if language is RUST:
        tables[Kind.LIST] = "[" + tables[Kind.LIST][1:].replace("[", "vec![")
        tables[Kind.TEXT] += ".map(String::from)"
        rows = [f"fn {k}() -> Vec<{RUST.types[k]}> {{ Vec::from({tables[k]}) }}" for k in Kind]
        rows.append(
            "fn show<A, B: std::fmt::Debug>(step: fn(A) -> B, all: Vec<A>) {"
            'println!("{:?}", all.into_iter().map(step).collect::<Vec<_>>()) }'
        )
        calls = "".join(f"show(step{n}, {s.family.takes}());" for n, s in enumerate(chosen))
        return "\n".join([*helpers, *rows, f"fn main() {{ {calls} }}"])
    show = {
        "py": "rows.append(json.dumps(list(map(step{}, {}))))",
        "js": "console.log(JSON.stringify({1}.map((x) => step{0}(x))));",
    }[language.suffix]
    rows = (show.format(number, tables[s.family.takes]) for number, s in enumerate(chosen))
    return "\n".join([*helpers, *rows])


async def output(effects, language, source):
    limits = sandbox.Limits(cpu_ms=20_000)
    if language.suffix == "py":
        files = {"m.py": f"import json\nrows = []\n{source}\ndef f(joint): return joint.join(rows)"}
        run = await effects.run(sandbox.RunPython(files, "m:f", "\n", limits))
        assert run.status == "ok", run.error
        return run.value
    if language is RUST:
        compiled = await sandbox.compile_rust(effects, {"main.rs": source})
        assert compiled.status == "ok", compiled.stderr
        ended = await sandbox.run_rust(effects, compiled.kept, "", limits)
    else:
        ended = await sandbox.run_javascript(effects, {"main.js": source}, "", limits)
    assert ended.status == "ok", ended.stderr
    return ended.stdout


@pytest.mark.parametrize("name", PROGRAMMING_LANGUAGES)
def test_every_reference_agrees_with_its_model(local, name):
    language, chosen = PROGRAMMING_LANGUAGES[name], list(steps())
    require(local.run(sandbox.isolation(local.runner)).confined, "the sandbox cannot isolate")
    require(not language.tool or shutil.which(language.tool), f"{language.tool} is not installed")
    printed = local.run(output(Effects(local.runner), language, program(language, chosen)))
    for step, line in zip(chosen, printed.splitlines(), strict=True):
        modelled = json.loads(json.dumps([step(given) for given in inputs(step.family.takes)]))
        assert json.loads(line) == modelled, (step.family.name, step.constants)
