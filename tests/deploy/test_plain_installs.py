"""Real installs into new virtual environments, used far from the checkout.

Only torch is chosen for pip, at its lower bound: unaided, pip takes several GB of CUDA libraries.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import venv

import httpx
import pytest
from packaging.requirements import Requirement

from deploy.builders import run
from forgerl import Client
from support import ROOT, VERSIONED
from training.conftest import make_tiny

pytestmark = pytest.mark.installs

GIT_URL = f"git+file://localhost{ROOT.as_posix()}"  # pip wants a host after `name @`.
EXTRAS = ["train", "deploy", "gymnasium"]


def lower_bounds(folder, extras=()):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    bounds = {}
    for wanted in map(Requirement, project["dependencies"] + optional):
        (lowest,) = [each.version for each in wanted.specifier if each.operator in (">=", "==")]
        bounds[wanted.name] = f"{wanted.name}=={lowest}"
    return bounds


def install(folder, *requirements):
    """Returns the new environment's folder of programs."""
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--no-compile", *requirements)
    run(*pip, "check")
    return folder / "bin"


@pytest.fixture(autouse=True)
def far_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each run compiles torch.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(
    scope="module",
    params=[pytest.param(end, marks=pytest.mark.xdist_group(end)) for end in ("lowest", "newest")],
)
def programs(request, tmp_path_factory):
    folder, bounds = tmp_path_factory.mktemp(request.param), lower_bounds(ROOT, EXTRAS)
    extras = ",".join(EXTRAS)
    if request.param == "newest":
        source, chosen = f"openenv-forgerl[{extras}] @ {GIT_URL}", [bounds["torch"]]
    else:
        run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder, ROOT)
        source, chosen = f"{next(folder.glob('*.whl'))}[{extras}]", bounds.values()
    yield install(folder / "venv", source, *chosen)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def url(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "sums.csv").write_text("question,answer\nWhat is half of one?,0.5\n")
    command = [programs / "forgerl", "serve", "--host=127.0.0.1", "--port=0"]
    command += [f"--plugin={VERSIONED}", "--dataset=sums=sums.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


def test_it_serves_each_kind_of_environment_and_the_playground(programs, url):
    names = "forge,logic_maze,debate_ring,ethics_simulator,code_puzzle,rg/simple_integration"
    flags = ["--url", url, "--env", names, "--policy", "oracle", "--episodes", 2, "--json"]
    rows = json.loads(run(programs / "forgerl", "eval", *flags))["rows"]
    assert [row["success_rate"] for row in rows] == [1] * 6
    with Client(url) as client:
        assert client.reset("data/sums", row=0).step(r"\boxed{\frac{1}{2}}").reward == 1
    assert "gradio_config" in httpx.get(f"{url}/web/", timeout=300, trust_env=False).text


def test_it_trains_and_reports(programs, tmp_path):
    model = make_tiny(tmp_path / "model")
    flags = ["--model", model, "--env", "logic_maze", "--set", "view=compact", "--output", "run"]
    run(programs / "forgerl", "train", "--steps", 3, *flags)
    assert len((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()) == 3
    run(programs / "forgerl", "report", "run", "--output", "report.html")
    assert "logic_maze" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("example", ["reward_function", "rollout_func", "environment_factory"])
def test_a_trl_example_trains(programs, url, example, tmp_path, monkeypatch):
    from trl.chat_template_utils import qwen2_5_chat_template

    model = make_tiny(tmp_path / "model", qwen2_5_chat_template)
    monkeypatch.setenv("FORGERL_URL", url)
    printed = run(programs / "python", ROOT / "examples" / f"trl_{example}.py", model, 1)
    assert "train_loss" in printed


@pytest.mark.xdist_group("newest")
@pytest.mark.parametrize("extras", [["vllm"], ["vllm", "unsloth"]], ids="+".join)
def test_the_gpu_extras_resolve(extras):
    """uv reads only the wheels' metadata, so nothing built for CUDA is downloaded."""
    command = [sys.executable, "-m", "uv", "pip", "compile", ROOT / "pyproject.toml"]
    command += ["--python", sys.executable, "--python-platform=x86_64-manylinux_2_34"]
    command += ["--no-annotate", "--no-header", *(f"--extra={extra}" for extra in extras)]
    chosen = {line.partition("==")[0] for line in run(*command).splitlines()}
    assert chosen >= {"trl", "fastapi", *extras}


def test_a_hub_that_does_not_answer_is_one_line(programs):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{unanswered.getsockname()[1]}", "HF_TOKEN": "hf_x"}
        command = [programs / "forgerl", "space", "push", "someone/space"]
        done = subprocess.run(command, env={**os.environ, **hub}, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("Error: No answer from")


@pytest.mark.xdist_group("lowest")
@pytest.mark.parametrize("chosen", [[], lower_bounds(ROOT / "client").values()], ids=["new", "old"])
def test_the_client_installs_alone(chosen, tmp_path, server_url):
    programs = install(tmp_path / "client", f"{GIT_URL}#subdirectory=client", *chosen)
    script = """
import importlib.metadata, importlib.util, sys
import forgerl, forgerl.docker, forgerl.trl, forgerl.verl
assert not importlib.util.find_spec("fastapi") and not importlib.util.find_spec("forgerl_envs")
assert len(importlib.metadata.requires("forgerl-client")) == 2
with forgerl.Client(sys.argv[1]) as client:
    print(client.reset("forge", seed=1).step("intake").observation.step_count)
"""
    assert run(programs / "python", "-c", script, server_url) == "1"
    assert not (programs / "forgerl").exists()
