"""`Gymnasium`, `forgerl init` and `forgerl transfer`, as a user meets them."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

from forgerl_cli.main import main
from forgerl_envs import CodePuzzle, DebateRing, EthicsSimulator, Forge, LogicMaze, ReasoningGym
from forgerl_envs.core.errors import RequestError
from forgerl_training import Gymnasium
from forgerl_training.errors import TrainingError
from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from support import SMALL_MODEL, require, run_forgerl

CASES = Path(__file__).with_name("cases")
BRIEF = {"groups": 1, "group_size": 4, "max_tokens": 4, "critique_tokens": 2, "probes": 1}
BRIEF |= {"evaluation": {"episodes": 2}, "warmup": {"episodes": 2, "steps": 1}}


def forgerl(*arguments):
    with pytest.raises(SystemExit) as exit_:
        main([*map(str, arguments)])
    return exit_.value.code


def test_the_import_loads_no_torch():
    code = "from forgerl_training import Gymnasium; import sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_mix_holds_classes_instances_and_names():
    mix = [Forge, LogicMaze(level=3, language=["de", "ja"]), ReasoningGym("countdown"), "rg:logic"]
    assert Gymnasium("m", mix).config.model_dump(exclude_defaults=True)["environments"] == [
        {},
        {"env": "logic_maze", "params": {"level": 3}, "vary": {"language": ["de", "ja"]}},
        {"env": "rg/countdown"},
        {"params": {"mix": {"rg:logic": 1}}},
    ]
    weighed = Gymnasium("m", {LogicMaze: 3, "forge": 1}).config.environments
    assert [(source.env, source.weight) for source in weighed] == [("logic_maze", 3), ("forge", 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"environment_mix": ["logic_mace"]}, "nearest valid one is 'logic_maze'"),
        ({"environment_mix": [LogicMaze(levle=2)]}, "nearest valid one is 'level'"),
        ({"environment_mix": [ReasoningGym]}, "cannot stand in a mix as a class"),
        ({"environment_mix": [3]}, "3 is no arena"),
        ({"environment_mix": []}, "'environments'"),
        ({"difficulty_curve": "exponental"}, "nearest valid one is 'exponential'"),
        ({"difficulty_curve": "linear", "curriculum": "mine"}, "both pick levels"),
        ({"learning_rat": 1e-4}, "nearest valid one is 'learning_rate'"),
    ],
)
def test_a_mistake_is_refused_at_once(arguments, message):
    with pytest.raises(RequestError, match=message):
        Gymnasium(**arguments)


def test_a_reward_that_is_refused_changes_nothing():
    gym = Gymnasium("m", [EthicsSimulator, Forge]).set_reward_architecture(partial_credit=True)
    for wrong in ({"exploration_bonus": 0.1}, {"explanation_bonus": 7}):
        with pytest.raises(RequestError, match=next(iter(wrong))):
            gym.set_reward_architecture(**wrong)
    gym.set_reward_architecture(step_cost=0)
    assert gym.config.reward == {"partial_credit": True, "step_cost": 0}


@pytest.mark.parametrize(
    ("module", "place"), [("__main__", "script or notebook"), (__name__, "inside a function")]
)
def test_a_class_that_the_server_cannot_import_is_explained(module, place):
    arena = type("Mine", (LogicMaze,), {"name": "mine", "__module__": module})
    with pytest.raises(RequestError, match=f"{place}.*from my_arena import Mine"):
        Gymnasium("m", [arena])


def test_training_again_goes_on_from_the_weights_and_overwrites_nothing(
    tiny, doors_url, tmp_path, weights
):
    settings = BRIEF | {"url": doors_url, "output": tmp_path / "run", "journal_interval": 0}
    gym = Gymnasium(tiny, ["doors"], **settings)
    with pytest.raises(TrainingError, match="Call `train` first"):
        gym.visualize_progress()
    first = gym.train(max_iterations=1).run
    gym.config = gym.config.with_changes(learning_rate=1e-9)
    second = gym.train(max_iterations=1).run
    assert (first.path.name, second.path.name) == ("run", "run-2")
    torch.testing.assert_close(weights(second), weights(first))

    later = Gymnasium(tiny, ["doors"], **settings)
    with pytest.raises(TrainingError, match=r"train\(resume=True\)"):
        later.train()
    assert len(later.train(max_iterations=2, resume=True).run.rows()) == 2
    assert later.visualize_progress() == first.path / "report.html"


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine")
    assert forgerl("init", tmp_path) == 1
    assert "already has config.yaml" in capsys.readouterr().err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("config.yaml", "mine")
    ]


@pytest.mark.slow
def test_transfer_measures_each_run_in_every_domain(configure, doors_url, tmp_path, capsys):
    def run(name, **source):
        return train(configure(name, environments=[source], steps=1, groups=1)).path

    runs = [
        run("a", env="logic_maze"),
        run("b", env="logic_maze", params={"domain": "legal_argument"}),
    ]
    flags = ["--episodes=12", f"--url={doors_url}"]
    assert forgerl("transfer", *runs, "--domain=maze,legal_argument", *flags) == 0
    assert "legal argument" in capsys.readouterr().out
    first, second = (json.loads((path / "transfer.json").read_text()) for path in runs)
    assert first == second and first["domains"] == ["maze", "legal_argument"]
    assert [row["trained_on"] for row in first["rows"]] == ["untrained", "maze", "legal_argument"]

    flags += ["--env=logic_maze", "--set=domain=maze", "--set=view=compact", "--json"]
    assert forgerl("eval", f"--policy=hf:{runs[1]}", *flags) == 0
    assert first["rows"][2]["cells"]["maze"].items() <= json.loads(capsys.readouterr().out).items()

    for arguments, message in (
        ([runs[0], "--domain=law"], "has no domain 'law'"),
        ([run("c", env="doors")], "Give --env: logic_maze, debate_ring"),
        ([tmp_path], "There is no run in"),
    ):
        assert forgerl("transfer", *arguments, f"--url={doors_url}") == 1
        assert message in capsys.readouterr().err


@pytest.fixture
def starter(tmp_path):
    assert forgerl("init", tmp_path / "my project") == 0
    return tmp_path / "my project"


@pytest.mark.slow
def test_the_starter_project_is_tested_audited_and_trained_on(starter, tiny, tmp_path):
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=starter, check=True)
    audit = run_forgerl("audit", "--plugin=arena.py", "--env=largest", cwd=starter)
    assert audit.returncode == 0, audit.stdout + audit.stderr
    flags = [f"--model={tiny}", "--steps=1"]
    trained = run_forgerl("train", starter / "config.yaml", *flags, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    probes = RunFolder(tmp_path / "runs" / "first").rows("journal.jsonl")[-1]["probes"]
    assert {probe["env"] for probe in probes if probe["attention"]} == {"largest", "logic_maze"}
    conda = yaml.safe_load((starter / "environment.yaml").read_text())
    assert conda["dependencies"][-1]["pip"][0].startswith("openenv-forgerl[train]")


@pytest.mark.slow
@pytest.mark.parametrize("module", ["arena", "mine.arena"])
def test_a_notebook_trains_on_an_imported_class_and_shows_the_report(
    starter, tiny, tmp_path, module
):
    import nbclient
    from nbformat.v4 import new_code_cell, new_notebook

    (starter / "mine").mkdir()
    (starter / "mine" / "__init__.py").touch()
    (starter / "arena.py").rename(starter / f"{module.replace('.', os.sep)}.py")
    cell = new_code_cell(
        f"import sys; sys.path.append({str(starter)!r})\n"
        f"from {module} import Largest\n"
        "from forgerl_training import Gymnasium\n"
        f"Gymnasium({tiny!r}, [Largest(level=2)], **{BRIEF}).train(1, 1).visualize_progress()"
    )
    nbclient.execute(new_notebook(cells=[cell]), cwd=str(tmp_path), timeout=600)
    (row,) = RunFolder(tmp_path / "runs" / "gymnasium").rows()
    assert list(row["environments"]["largest"]["levels"]) == ["2"]
    assert any("<iframe" in out.get("data", {}).get("text/html", "") for out in cell.outputs)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["minimal", "arenas"])
def test_the_sample_files_run_as_they_are(case, tiny, tmp_path):
    require(
        case == "minimal" or (shutil.which("node") and shutil.which("rustc")), "No node or rustc."
    )
    flags = [f"--model={tiny}", "--steps=1", "--max-tokens=16", f"--output={tmp_path}"]
    assert forgerl("train", CASES / f"{case}.yaml", *flags) == 0
    (row,) = RunFolder(tmp_path).rows()
    assert math.isfinite(row["grad_norm"])
    journal = RunFolder(tmp_path).rows("journal.jsonl")
    assert (len(journal), "critique" in row) == ((2, True) if case == "arenas" else (0, False))


@pytest.mark.model
def test_the_documented_example_runs_with_the_small_model(small_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gym = Gymnasium(
        backend_model=SMALL_MODEL,
        environment_mix=[LogicMaze, DebateRing, CodePuzzle],
        difficulty_curve="exponential",
        max_level=2,
        **BRIEF | {"groups": 3, "evaluation": {"interval": 0}},
    )
    gym.set_reward_architecture(
        partial_credit=True, explanation_bonus=0.2, consistency_penalty=0.05
    )
    report = gym.train(warmup_rounds=1, max_iterations=2).visualize_progress()
    rows = gym.run.rows()
    levels = [{n for part in row["environments"].values() for n in part["levels"]} for row in rows]
    assert levels == [{"1"}, {"2"}]
    assert all(row["grad_norm"] > 0 and "partial_credit" in row["rewards"] for row in rows)
    assert [entry["stage"] for entry in gym.run.rows("journal.jsonl")] == [
        "start",
        "warmup",
        "update",
    ]
    assert all(name in report.read_text() for name in ("logic_maze", "debate_ring", "code_puzzle"))
