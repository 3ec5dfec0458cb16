import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deploy.stand_ins import Hub
from forgerl_envs.core.errors import RequestError
from forgerl_server.space.export import export
from support import ROOT, require, run_forgerl

PACKAGES = ["cli/forgerl_cli", "client/forgerl", "envs/forgerl_envs"]
PACKAGES += ["server/forgerl_server", "training/forgerl_training"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def front_matter(folder):
    return yaml.safe_load((folder / "README.md").read_text().split("---\n")[1])


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "my space"
    done = run_forgerl("space", "export", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def hub(tmp_path):
    with Hub() as hub:

        def push(*arguments, token=Hub.TOKEN):
            variables = {"HF_ENDPOINT": f"http://{hub.address}", "HF_TOKEN": token}
            variables |= {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_DISABLE_TELEMETRY": "1"}
            variables |= {"no_proxy": "127.0.0.1", "HF_HUB_DISABLE_XET": "0"}
            return run_forgerl("space", "push", *arguments, env=variables)

        hub.push = push
        yield hub


def test_the_front_matter_names_the_port_that_the_image_exposes(space):
    exposed = re.search(r"^EXPOSE (\d+)$", (space / "Dockerfile").read_text(), re.MULTILINE)
    card = front_matter(space)
    assert (card["sdk"], card["app_port"], card["base_path"]) == ("docker", int(exposed[1]), "/web")
    assert len(card["short_description"]) <= 60


def test_openenv_push_finds_what_it_wants(space):
    from openenv.cli._cli_utils import validate_env_structure

    assert validate_env_structure(space) == ["Recommended directory missing: outputs/"]


def test_every_tracked_source_file_is_exported(space):
    require((ROOT / ".git").exists(), "needs a git checkout")
    tracked = subprocess.check_output(["git", "ls-files", *PACKAGES], cwd=ROOT, text=True)
    assert {name for name in tracked.splitlines() if (ROOT / name).exists()} <= set(contents(space))


def test_run_data_and_secrets_stay_behind(space, tmp_path):
    checkout = Path(shutil.copytree(space, tmp_path / "checkout"))
    strays = [".env", "notes.txt", "runs/a/config.py", ".forgerl/curriculum.sqlite3"]
    strays += [f"{PACKAGES[2]}/{name}" for name in (".env", "keys.json", "a.jsonl", ".old/a.py")]
    for name in strays:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text("hunter2")
    (checkout / PACKAGES[2] / "mine.py").write_text("# A module of the user's own.\n")
    path = os.pathsep.join(str((checkout / package).parent) for package in PACKAGES)
    variables = {**os.environ, "PYTHONPATH": path, "FORGERL_TOKEN": "hunter2"}
    command = [sys.executable, "-m", "forgerl_cli", "space", "export", tmp_path / "out"]
    subprocess.run(command, env=variables, cwd=tmp_path, check=True)
    exported = contents(tmp_path / "out")
    assert set(exported) == {*contents(space), f"{PACKAGES[2]}/mine.py"}
    assert not [name for name, content in exported.items() if b"hunter2" in content]


def test_any_title_stays_text(tmp_path):
    title = 'Käse: "{{ 7 * 7 }}" # --- 🧀'
    export(tmp_path, title)
    assert front_matter(tmp_path)["title"] == title


@pytest.mark.parametrize("target", ["", "README.md"])
def test_nothing_is_overwritten(tmp_path, target):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(RequestError, match="Name a new folder"):
        export(tmp_path / target)
    assert contents(tmp_path) == {"README.md": b"mine"}


def test_a_full_disk_leaves_the_folder_as_it_was(tmp_path, monkeypatch):
    (tmp_path / ".gitattributes").write_text("mine")
    write, room = Path.write_bytes, iter(range(20))

    def write_until_full(path, content):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(OSError, match="No space"):
        export(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [".gitattributes"]


def test_push_creates_a_docker_space_and_uploads_an_export(hub, space):
    done = hub.push("team/forge", "--private")
    assert done.returncode == 0, done.stderr
    assert f"http://{hub.address}/spaces/team/forge" in done.stdout
    assert (hub.created["type"], hub.created["sdk"]) == ("space", "docker")
    assert hub.files["Dockerfile"] == (ROOT / "Dockerfile").read_bytes()
    assert set(hub.files) == set(contents(space))


def test_a_second_push_drops_old_modules_and_sends_no_secrets(hub, space, tmp_path):
    hub.created = {"sdk": "docker"}
    hub.files = {"envs/forgerl_envs/old.py": b"", "banner.png": b"theirs"}
    folder = Path(shutil.copytree(space, tmp_path / "worked in"))
    for name in (".env", "envs/.env", ".forgerl/curriculum.sqlite3", "runs/a/adapter.bin"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("hunter2")
    done = hub.push(f"http://{hub.address}/spaces/team/forge/", "--folder", folder)
    assert done.returncode == 0, done.stderr
    assert hub.files == {**contents(space), "banner.png": b"theirs"}


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [
        (["team/forge"], "", "not logged in"),
        (["team/forge"], "hf_wrong", "The Hub answered 401"),
        (["my forge"], Hub.TOKEN, "Write OWNER/NAME"),
        (["team/forge", "--private"], Hub.TOKEN, "exists and is public"),
        (["team/forge", "--folder", ROOT / "docs"], Hub.TOKEN, "not a Space's folder"),
    ],
)
def test_a_refused_push_names_its_cause_and_uploads_nothing(hub, arguments, token, cause):
    hub.created = {"sdk": "docker"}
    done = hub.push(*arguments, token=token)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert hub.files == {}
