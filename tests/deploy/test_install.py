"""Installs ForgeRL into new environments, and uses it far from the checkout.

Dependencies are linked in from this environment, not downloaded, and only the declared ones are.
"""

import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

from deploy.builders import run
from forgerl import Client
from support import ROOT, require

pytestmark = pytest.mark.slow

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


def closure(lines, extras=frozenset(), seen=None):
    """The distributions that these requirements bring in, each with its extras."""
    seen = set() if seen is None else seen
    for wanted in map(Requirement, lines):
        key = (wanted.name, frozenset(wanted.extras))
        applies = not wanted.marker or any(
            wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)
        )
        if applies and key not in seen:
            seen.add(key)
            closure(distribution(wanted.name).requires or [], wanted.extras, seen)
    return seen


def install(source, requirements, folder):
    """Returns the new environment's folder of programs."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    for name, _ in closure(requirements):
        installed = distribution(name)
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(installed.locate_file(top))
    options = ["--no-deps", "--no-index", "--no-compile"]
    pip = [sys.executable, "-m", "pip"]
    if not isinstance(source, Path):  # Built here, where the build backend is.
        run(*pip, "wheel", *options[:2], "--no-build-isolation", "--wheel-dir", folder, source)
        (source,) = folder.glob("*.whl")
    run(*pip, "--python", folder / "bin" / "python", "install", *options, source)
    return folder / "bin"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The wheel is built from the sdist, as `make dist` builds it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return folder


@pytest.fixture(autouse=True)
def far_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, tmp_path_factory):
    if request.param == "git":
        require(shutil.which("git") and (ROOT / ".git").exists(), "needs a git checkout")
        source = f"git+{ROOT.as_uri()}"
    else:
        (source,) = request.getfixturevalue("dist").glob("*.whl")
    return install(source, DEPENDENCIES, tmp_path_factory.mktemp(request.param))


def test_the_demo_runs_without_torch(programs):
    where = "import forgerl_envs, importlib.util as u; print(forgerl_envs, u.find_spec('torch'))"
    assert re.fullmatch(
        f".*{re.escape(str(programs.parent))}.* None", run(programs / "python", "-c", where)
    )
    assert "finalize" in run(programs / "forgerl", "demo", "--tier", "1")


def test_the_server_plays_and_shows_its_playground(programs):
    command = [programs / "forgerl", "serve", "--host=127.0.0.1", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            with Client(url) as client:
                assert client.reset("forge", seed=1).step("intake").reward > 0
                assert client.reset("rg/chain_sum", seed=1).step("no idea").done
                german, english = (
                    client.reset("logic_maze", seed=1, language=tag).observation.prompt
                    for tag in ("de", "en")
                )
                assert german != english
            assert "gradio_config" in httpx.get(f"{url}/web/", timeout=300, trust_env=False).text
        finally:
            server.terminate()
    assert server.returncode == 0


def test_an_installed_package_exports_a_whole_space(programs):
    run(programs / "forgerl", "space", "export", "space")
    (packages,) = programs.parent.glob("lib/python*/site-packages")
    installed = {path.name for path in packages.glob("forgerl*/**/*.*") if path.suffix != ".pyc"}
    assert installed <= {path.name for path in Path("space").rglob("*")}
    assert "EXPOSE 8000" in Path("space/Dockerfile").read_text()
    run(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", "again", "space")
    assert len(list(Path("again").glob("openenv_forgerl-*.whl"))) == 1


def test_the_sdist_can_be_tested_and_holds_no_run_data(dist):
    (sdist,) = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        tops = {Path(name).parts[1] for name in archive.getnames()}
    assert {"Makefile", "tests", "Dockerfile", "LICENSE"} <= tops
    assert not {".venv", ".forgerl", "runs", "dist"} & tops
