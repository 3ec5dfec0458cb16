"""Builds the Dockerfile and an exported Space, and plays in both as an ordinary user."""

import io
import socket
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from deploy import builders
from deploy.builders import run, succeeds
from forgerl import Client, play
from forgerl_training.policies import load_policy
from repo_support import HALF, SHELL_COMMAND, SHELL_OUTPUT, TESTS
from support import ROOT, run_forgerl, wait_until

pytestmark = pytest.mark.image

OPENENV = Path(sys.executable).with_name("openenv")
STRANGER = 65532
"""Has no entry in the image's /etc/passwd. OpenEnv's validator runs images as this uid."""
SPACE_USER = 1000


@dataclass
class Running:
    url: str
    process: subprocess.Popen
    command: object
    """From a program to the command that runs it in the same image, with the same variables."""


@pytest.fixture(scope="module")
def builder():
    return builders.choose()


@pytest.fixture(scope="module")
def image(builder):
    builder.build(ROOT, "forgerl-test")
    return "forgerl-test"


@contextmanager
def serving(builder, image, uid, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = builder.config(image)
    with builder.container(image, uid) as command_for, log.open("w") as output:

        def command(*program):
            return command_for(program, {"FORGERL_HOST": "127.0.0.1", "PORT": port})

        start = command(*config["Entrypoint"], *config["Cmd"])
        with subprocess.Popen(
            start, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
        ) as process:
            try:
                wait_until(lambda: "serving at" in log.read_text() or process.poll(), 180)
                assert f"http://127.0.0.1:{port}" in log.read_text(), log.read_text()
                yield Running(f"http://127.0.0.1:{port}", process, command)
            finally:
                builder.terminate(process)


@pytest.fixture(scope="module")
def server(builder, image, tmp_path_factory):
    with serving(builder, image, STRANGER, tmp_path_factory.mktemp("image") / "log") as server:
        yield server


def finish(url, env, policy, **params):
    with Client(url) as client, closing(load_policy(policy)) as player:
        episode = client.reset(env, **params)
        play([episode], player)
        return episode.observation, episode.workspace() if env == "forge" else None


def test_by_default_it_listens_on_all_interfaces_and_is_not_root(builder, image):
    config = builder.config(image)
    assert "FORGERL_HOST=0.0.0.0" in config["Env"]
    assert not [pair for pair in config["Env"] if pair.startswith(("FORGERL_PORT=", "PIP_"))]
    assert list(config["ExposedPorts"]) == ["8000/tcp"]
    assert config["User"] == "1000:1000"


def test_the_user_can_write_only_to_tmp(server):
    assert run(*server.command("id", "-u")) == str(STRANGER)
    skip = ["(", "-path", "/proc", "-o", "-path", "/sys", "-o", "-path", "/dev"]
    skip += ["-o", "!", "-readable", ")", "-prune"]
    writable = ["-type", "d", "-writable", "-print", "-prune"]
    assert run(*server.command("find", "/", *skip, "-o", *writable)).split() == ["/tmp"]


def test_it_has_no_torch_and_no_build_tools(server):
    script = "from importlib.util import find_spec; print([find_spec(n) for n in ('torch', 'pip')])"
    assert run(*server.command("python", "-c", script)) == "[None, None]"
    assert run(*server.command("find", "/usr/include", "-name", "Python.h")) == ""


def test_openenv_validates_it(server):
    assert "Verdict: PASS" in run(OPENENV, "validate", "--url", server.url, "--timeout", "60")


def test_a_forge_episode_builds_working_software(server):
    seen, workspace = finish(server.url, "forge", "oracle", level=2, seed=7)
    assert seen.success
    assert seen.info["tests_passed"] == seen.info["tests_total"] > 0
    assert "app/__main__.py" in zipfile.ZipFile(io.BytesIO(workspace)).namelist()


@pytest.mark.parametrize("language", ["python", "javascript", "rust"])
def test_a_code_puzzle_is_judged_in_each_language(server, language):
    params = {"seed": 3, "level": 3, "programming_language": language}
    assert finish(server.url, "code_puzzle", "oracle", **params)[0].success
    assert not finish(server.url, "code_puzzle", "memorise", **params)[0].success


def test_its_toolchains_take_current_javascript_and_rust(server):
    script = "console.log(Object.groupBy([2, 1].toSorted(), n => n % 2)[1][0])"
    assert run(*server.command("node", "-e", script)) == "1"
    body = "let Some(n) = Some(7u8) else { return }; Some(n.div_ceil(2)).is_some_and(|n| n > 1);"
    compiling = f"echo 'fn main() {{ {body} }}' | rustc --edition=2021 -o /tmp/main - && echo ok"
    assert run(*server.command("sh", "-c", compiling)) == "ok"


def test_the_manifests_app_imports_where_openenvs_providers_look(server):
    script = (
        "import yaml, uvicorn.importer as i; "
        "print(i.import_from_string(yaml.safe_load(open('/app/env/openenv.yaml'))['app']).title)"
    )
    assert run(*server.command("python", "-c", script)) == "ForgeRL"


def test_reasoning_gym_and_the_curriculum_work(server):
    assert finish(server.url, "rg/chain_sum", "oracle", seed=1, curriculum="c")[0].success
    with Client(server.url) as client:
        track = client.curriculum()["c"]["rg/chain_sum"]
    assert (track["episodes"], track["durable"]) == (1, True)


def test_a_repository_is_added_and_its_shell_works(server):
    script = Path(__file__).with_name("one_command.py").read_text()
    assert SHELL_OUTPUT in run(*server.command("python", "-c", script, HALF, TESTS, SHELL_COMMAND))


def test_the_playground_opens(server):
    page = httpx.get(server.url, follow_redirects=True, timeout=300, trust_env=False)
    assert "gradio_config" in page.text


def test_the_health_check_follows_the_server_which_ends_cleanly_on_sigterm(builder, image, server):
    _, *check = builder.config(image)["Healthcheck"]["Test"]
    assert succeeds(*server.command(*check))
    assert builder.terminate(server.process) == 0
    assert not succeeds(*server.command(*check))


def test_the_exported_space_validates_builds_and_plays(builder, image, tmp_path):
    """After `image`, whose layers it shares."""
    assert run_forgerl("space", "export", tmp_path / "space").returncode == 0
    assert "Verdict: PASS" in run(OPENENV, "validate", tmp_path / "space", "--level", "static")
    builder.build(tmp_path / "space", "forgerl-test-space")
    with serving(builder, "forgerl-test-space", SPACE_USER, tmp_path / "log") as space:
        assert "Verdict: PASS" in run(OPENENV, "validate", "--url", space.url, "--timeout", "60")
        assert finish(space.url, "forge", "oracle", seed=7)[0].success
        assert "gradio_config" in httpx.get(f"{space.url}/web/", timeout=300, trust_env=False).text
