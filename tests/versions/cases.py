"""The episodes that are pinned, and the replies that are tried in them."""

from collections.abc import Sequence
from typing import NamedTuple

from forgerl.actions import tool_call
from versions import data_sets

SPLITS = ("train", "validation", "test")
SHAPED = {"method": "shaped_utility"}
BAD_REPLIES = ("", "I cannot tell.", "<think>never closed", '{"name": 7', "٣ \x00 \ud800", "42")
FORMS = (
    "<think>Perhaps 0.</think>\n{}",
    "Let me see.\n\n**Final answer:** {}",
    "<answer>{}</answer>",
    "\\boxed{{{}}}",
    "```\n{}\n```",
    "{}\r\n\r\nI hope that helps.",
)
"""Ways in which models wrap a reply. Each is tried on the oracle's."""
FORGE_REPLIES = (
    "inspect brief",
    "inspect nowhere.py",
    "coder T1: line 3 is wrong",
    '{"move": "qa"}',
    "Not accept. I call the reviewer.",
    "finalize",
)
REPO_REPLIES = (
    tool_call("list_files"),
    tool_call("read_file", {"path": "calc/__init__.py"}),
    tool_call("read_file", {"path": "../outside"}),
    tool_call("search", {"text": "scale1"}),
    tool_call("edit_file", {"path": "calc/__init__.py", "old": "absent", "new": ""}),
    tool_call("edit_file", {"path": "tests/test_calc.py", "old": "import", "new": ""}),
    tool_call("run_tests"),
    tool_call("submit"),
    '<tool_call>{"name": "search", "arguments": {"text": "def"}}</tool_call>',
    '```json\n{"name": "list_files", "arguments": "{}"}\n```',
    'search(text="scale2")',
)


class Case(NamedTuple):
    """A reset, which the oracle and each of `policies` play to the end."""

    params: dict
    policies: Sequence[str] = ("random",)
    replies: Sequence[str] | None = None
    """If given, these, `BAD_REPLIES` and `FORMS` are tried at two of the oracle's states."""
    slow: bool = False

    @property
    def label(self):
        return " ".join(f"{key}={value}" for key, value in self.params.items())


def forge(env):
    scripted = ("random", "heuristic", "thorough", "thrifty", "expert")
    reading = ("random", "blind", "keywords", "reader:0.5")
    for number, view in enumerate(env.views):
        policies = reading if view == "evidence" else scripted
        for level in range(1, env.levels + 1):
            split, seed = SPLITS[(level + number) % 3], 10 * level + number
            params = {"view": view, "level": level, "split": split, "seed": seed}
            yield Case(params, policies, FORGE_REPLIES, slow=level > 1)
            yield Case({**params, "seed": seed + 100}, policies[-1:], slow=True)
        careless = dict.fromkeys(("intake", "architect", "planner", "qa", "coder"), 0.6)
        params = {"view": view, "level": 2, "seed": number, "reliability": careless}
        yield Case(params, ("random", policies[-1]), slow=view == "compact")
        params = {"view": view, "project": "repo/calc", "level": 1 + number % 2, "seed": number}
        yield Case(params, ("random", "reader:0.5"), FORGE_REPLIES, slow=view != "evidence")
    single = {"view": "evidence", "single_decision": True}
    for seed, level in enumerate([1] * 12 + [2, 2, 3, 4, 5]):
        params = {**single, "level": level, "split": SPLITS[seed % 3], "seed": seed}
        yield Case(params, ("blind", "script"), FORGE_REPLIES, slow=seed > 3)


def arena(env):
    runs_code = env.name == "code_puzzle"
    for level in range(1, env.levels + 1):
        for number, split in enumerate(SPLITS):
            params = {"level": level, "split": split, "seed": 10 * level + number}
            quick = number == level % 3 and level <= (3 if runs_code else 6)
            yield Case(params, ("random", *env.policies), () if quick else None, slow=not quick)
    variations = [
        *({"view": view} for view in env.views[1:]),
        *({"domain": domain} for domain in env.domains),
        *({"traps": 1.0} for _ in range(5)),
        {"tree_depth": 2},
        {"tree_depth": 3, "traps": 0.5, "reward": SHAPED},
        {"reward": SHAPED},
        *OWN_PARAMETERS.get(env.name, ()),
    ]
    for seed, variation in enumerate(variations):
        yield Case({**variation, "level": 2, "seed": seed}, replies=(), slow=runs_code)
    for seed, language in enumerate(env.languages):
        params = {"language": language, "traps": seed % 2 / 2, "level": 1, "seed": seed}
        yield Case(params, slow=language not in ("de", "ar", "zh"))


OWN_PARAMETERS = {
    "code_puzzle": [{"programming_language": name} for name in ("javascript", "rust")],
    "debate_ring": [{"rounds": 2}, {"opponent_sophistication": 0.3}],
    "ethics_simulator": [
        {"cultural_context": name}
        for name in ("strict_ranking", "weighted_balance", "majority_of_duties", "narrowest_first")
    ],
}


def reasoning_gym(env):
    for seed, split in enumerate(SPLITS):
        params = {"level": min(1 + seed, env.levels), "split": split, "seed": seed}
        yield Case(params, replies=(), slow=True)


def repository(env):
    for level in range(1, env.levels + 1):
        for number, kind in enumerate(("implement", "repair")):
            params = {"task_kind": kind, "level": level, "split": SPLITS[2 * number], "seed": level}
            yield Case(params, replies=REPO_REPLIES if level == 1 else None, slow=level > 1)


def data_set(env):
    for row, (_, replies) in enumerate(data_sets.ROWS[env.name.removeprefix("data/pinned-")]):
        yield Case({"row": row, "seed": 0}, replies=replies)
    for seed in range(1, 4):
        yield Case({"seed": seed})


def cases_of(env):
    by_family = {"forge": forge, "rg": reasoning_gym, "repo": repository, "data": data_set}
    return list(by_family.get(env.name.partition("/")[0], arena)(env))
