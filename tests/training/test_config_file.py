"""Config files as people write them."""

import json
from pathlib import Path

import pytest
import yaml

from forgerl_envs.core.errors import RequestError
from forgerl_training.config import parse_config
from forgerl_training.config_file import read_config
from support import ROOT

CASES = Path(__file__).with_name("cases")
ARENAS = (CASES / "arenas.yaml").read_text()
DOORS = Path(__file__).with_name("doors.py")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "config.yaml", **options)

    return read


def training(*lines):
    return "training:\n" + "".join(f"  {line}\n" for line in lines)


def test_the_two_sample_files_mean_what_they_say():
    assert read_config(CASES / "minimal.yaml").model_dump(exclude_defaults=True) == {
        "environments": [{"env": "logic_maze"}],
        "epochs": 3,
        "learning_rate_schedule": "cosine_warmup",
    }
    languages = {"programming_language": ["python", "javascript", "rust"]}
    assert read_config(CASES / "arenas.yaml").model_dump(exclude_defaults=True) == {
        "environments": [
            {"env": "code_puzzle", "params": {"timeout_ms": 4000}, "vary": languages},
            {"env": "debate_ring", "params": {"opponent_sophistication": "adaptive", "rounds": 6}},
            {"env": "ethics_simulator", "params": {"cultural_context": "global"}},
        ],
        "mix": "progress",
        "meta": {"journal_interval": 10, "self_critique": True},
        "reward": {"exploration_bonus": 0.05, "method": "shaped_utility"},
    }


@pytest.mark.parametrize("name", ["forge_tier1", "forge_t4"])
def test_a_config_in_the_models_own_form_reads_as_plain_yaml_does(name):
    path = ROOT / "training" / "configs" / f"{name}.yaml"
    assert read_config(path) == parse_config(yaml.safe_load(path.read_text())["training"])


def test_a_resolved_config_is_itself_a_config(read):
    config = read(ARENAS + "  twins: [legal_argument]\n")
    assert read(json.dumps({"training": config.model_dump(mode="json")})) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_windows_files_read_alike(read, encoding):
    assert read(ARENAS.replace("\n", "\r\n"), encoding) == read(ARENAS)


@pytest.mark.parametrize(
    ("plain", "others"),
    [
        ("10_steps", ["10", "10 steps", "10_Steps", "'10'", "10.0", "1e1", "10\t# often"]),
        ("enabled", ["true", "Yes", "ON", "Enabled", '"true"', "1"]),
        ("0.05", ["5e-2", ".05", "5E-02", "'0.05'"]),
        ("4000", ["4_000", "4e3", "4000ms", "4000 ms"]),
        ("code_puzzle", ["CodePuzzle", "CODE_PUZZLE", "code-puzzle", "“code_puzzle”"]),
        ("shaped_utility", ["Shaped_Utility", "shaped utility"]),
        ("javascript", ["JavaScript", "ｊａｖａｓｃｒｉｐｔ"]),
        ("adaptive", ["Adaptive"]),
        ("self_critique", ["Self_Critique", "self-critique"]),
        ("timeout_ms: ", ["TIMEOUT_MS: ", "timeout_ms:\u00a0", "timeout_ms:\t"]),
        ("training", ["Training", "```yaml\ntraining"]),
    ],
)
def test_other_spellings_mean_the_same(read, plain, others):
    for other in others:
        assert read(ARENAS.replace(plain, other)) == read(ARENAS), other


def test_no_is_a_language_where_one_is_wanted_and_false_elsewhere(read):
    config = read(
        training(
            "arenas:",
            "  - {type: logic_maze, language: no}",
            "  - {type: debate_ring, languages: [NO, de]}",
            "meta: {self_critique: no}",
            "output: no",
        )
    )
    maze, debate = config.environments
    assert (maze.params, debate.vary) == ({"language": "nb"}, {"language": ["nb", "de"]})
    assert (config.meta.self_critique, config.output) == (False, "no")


def test_parameters_beside_the_mix_go_to_each_member_that_gives_none(read):
    lines = [
        "level: 2",
        "languages: [de, es]",
        "arenas: [code_puzzle, {type: logic_maze, level: 3}]",
    ]
    code, maze = read(training(*lines)).environments
    assert (code.params, maze.params) == ({"level": 2}, {"level": 3})
    assert code.vary == maze.vary == {"language": ["de", "es"]}


def test_reasoning_gym_is_named_by_task_or_by_category(read):
    task, category = read(training("arenas: [RG/Chain_Sum, 'rg:Logic']")).environments
    assert (task.env, category.params) == ("rg/chain_sum", {"mix": {"rg:logic": 1}})


def test_an_anchor_shares_settings_and_a_key_beside_it_is_no_repeat(read):
    lines = ["- &maze {type: logic_maze, level: 2, language: de}", "- {<<: *maze, level: 3}"]
    sources = read(training("arenas:", *lines)).environments
    assert [s.params for s in sources] == [{"level": n, "language": "de"} for n in (2, 3)]


def test_a_plugin_is_found_beside_the_config(read, tmp_path):
    (tmp_path / "doors.py").write_text(DOORS.read_text())
    config = read(training("plugins: doors.py", "environment: {type: Doors, flat: Yes}"))
    assert config.plugins == [str(tmp_path / "doors.py")]
    assert (config.environments[0].env, config.environments[0].params) == ("doors", {"flat": True})


def test_an_environment_that_only_the_server_has_is_left_to_it(read):
    text = training("environment: {type: theirs, size: 3, rate: 1e-2, code: '07', language: no}")
    (source,) = read(text, remote=True).environments
    assert source.params == {"size": 3, "rate": 0.01, "code": "07", "language": "no"}
    with pytest.raises(RequestError, match="line 2: There is no environment 'theirs'"):
        read(text)


@pytest.mark.parametrize(
    ("plain", "wrong", "message"),
    [
        ("training:", "trainig:", "line 1: 'trainig' cannot stand here"),
        ("arenas:", "areans:", "line 2: .* no 'areans'. The nearest valid one is 'arenas'"),
        ("- type: code_puzzle", "- tpye: code_puzzle", "line 3: .*'tpye'.* one is 'type'"),
        ("code_puzzle", "code_puzle", "line 3: .*'code_puzle'.* one is 'code_puzzle'"),
        ("rust", "cobol", "line 4: .*python, or javascript, or rust, and is given 'cobol'"),
        ("timeout_ms", "timeout_sm", "line 5: code_puzzle takes no 'timeout_sm'.*'timeout_ms'"),
        ("4000", "4", "line 5: .*'timeout_ms'.* 200"),
        ("4000", "4000_steps", "line 5: 'timeout_ms' takes a whole number"),
        ("rounds: 6", "rounds: 6\n      Rounds: 7", "line 9: 'Rounds' repeats 'rounds' of line 8"),
        ("rounds: 6", "rounds: 6.5", "line 8: 'rounds' takes a whole number"),
        ("rounds: 6", "level: 99", "line 8: debate_ring does not support level 99"),
        ("rounds: 6", "weight: 0", "line 8: 'weight'"),
        ("  meta:", "  environment: forge\n  meta:", "line 11: .* repeats 'arenas' of line 2"),
        ("  meta:", "  self_critique: on\n  meta:", "line 11: .*belongs under `meta:`"),
        ("  meta:", "  steps: -1\n  meta:", "line 11: 'steps'"),
        ("  meta:", "  max_level: 3\n  meta:", "line 11: `max_level` needs"),
        ("  meta:", "\tmeta:", "line 11: .*spaces, not tabs"),
        ("journal_interval", "journal_intervall", "line 12: .* one is 'journal_interval'"),
        ("10_steps", "10_epochs", "line 12: 'journal_interval' takes a whole number"),
        ("10_steps", "-1", "line 12: 'journal_interval'"),
        ("enabled", "maybe", "line 13: 'self_critique' takes true or false"),
        (" enabled", "", "line 13: 'self_critique' .* is given nothing"),
        ("  reward:", "  meta: {}\n  reward:", "line 14: 'meta' repeats 'meta' of line 11"),
        ("exploration_bonus", "step_cost", "line 15: No environment of this mix supports"),
        ("0.05", "0,05", "line 15: .*a number such as 0.05.* is given '0,05'"),
        ("0.05", "5", "line 15: 'reward.exploration_bonus'"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, plain, wrong, message):
    with pytest.raises(RequestError, match=rf"config\.yaml, {message}"):
        read(ARENAS.replace(plain, wrong))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("just words", "begins with `training:`"),
        ("training: [1, 2]", "takes `key: value` lines"),
        ("training: {arenas: []}", "names no environment"),
        ("training: {}\n---\ntraining: {}", "line 2: .*single document"),
        ("training: &loop {reward: *loop}", "refers to itself"),
        (f"a: &a [{'1,' * 200}]\nb: [{'*a,' * 200}]", "over 20,000 values"),
        ("training: " + "[" * 2000, "nested too deeply"),
        ("training:\n  model: \x07", "line 2: a control character"),
        ("#" * 300_000, "over 256 KB"),
    ],
    ids=range(10),
)
def test_what_is_no_config_is_refused(read, text, message):
    with pytest.raises(RequestError, match=message):
        read(text)
