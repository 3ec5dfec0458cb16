"""What a project declares is installed from the wheels of an index on loopback."""

import functools
import http.server
import shutil
import threading
import zipfile
from importlib import metadata

import pytest

from forgerl.actions import tool_call
from forgerl_envs.audit.checks import begin
from forgerl_envs.core.errors import RequestError
from forgerl_envs.repo import Repository
from forgerl_envs.repo.requirements import needed
from repo.histories import CORE, FIRST, TESTS, Project, case
from repo_support import HALF, add, start
from repo_support import TESTS as HALF_TESTS

IMPORTS = b"import yaml\nfrom dateutil import tz\n"
DECLARATIONS = {
    "pyproject.toml": """[project]
dependencies = ["Core>=1", "old; python_version < '3'"]
optional-dependencies = {yaml = ["PyYAML"], docs = ["themes"]}
[dependency-groups]
tests = ["pytest-mock==1.0", "pytest-cov", {include-group = "lint"}]
dev = ["debugger", "mypy"]""",
    "setup.cfg": """[options]
install_requires =
    core>=1
[options.extras_require]
testing =
    pytest-mock  # Fixtures.
    pytest-xdist
all = pyyaml""",
    "setup.py": """TESTS = ["pytest-mock"]
setup(install_requires=["core>=1"], extras_require={"yaml": ["PyYAML"], "dev": TESTS + ["tox"]})""",
    "PKG-INFO": """Name: it
Requires-Dist: core>=1
Requires-Dist: pytest-mock; extra == "test"
Requires-Dist: pyyaml; extra == "yaml"
""",
}
LISTS = {
    "requirements/tests.txt": "\ufeff-e .\r\npytest-mock==3.0 \\\r\n  --hash=sha256:0\r\n",
    "tox.ini": "[testenv]\ndeps =\n  -rrequirements.txt\n  pytest-mock\n  py27: other\n",
    "pyproject.toml": '[tool.poetry.dependencies]\npython = "^3"\n'
    '[tool.poetry.group.dev.dependencies]\npytest-mock = "^3"\nblack = "*"',
}


@pytest.mark.parametrize("path", DECLARATIONS)
def test_the_package_its_tests_and_the_extras_that_it_imports_are_needed(path):
    found = needed({path: DECLARATIONS[path].encode(), "it.py": IMPORTS})
    assert sorted(found.values()) == ["core>=1", "pytest-mock", "pyyaml"]


@pytest.mark.parametrize("path", LISTS)
def test_pins_options_and_tools_are_passed_over(path):
    assert list(needed({path: LISTS[path].encode()}).values()) == ["pytest-mock"]


def pytest_with_a_removed_name():
    own = (file for file in metadata.files("pytest") if file.suffix == ".py")
    files = {str(file): file.read_text() for file in own}
    return files | {"pytest/__init__.py": f"{files['pytest/__init__.py']}\nREMOVED = 7\n"}


@pytest.fixture
def index(tmp_path, monkeypatch, request):
    """`units` 2 has dropped what 1 had, and leaves a mark wherever it is imported unconfined."""
    mark = f"try: open({str(tmp_path / 'escaped')!r}, 'w')\nexcept OSError: pass\n"
    plugin = {
        "pytest_dozen.py": "import pytest\n@pytest.fixture\ndef dozen(): return 12\n",
        "pytest_dozen-1.dist-info/entry_points.txt": "[pytest11]\ndozen = pytest_dozen\n",
    }
    stale = {
        "pytest_stale.py": "from pytest import removed_long_ago\n",
        "pytest_stale-1.dist-info/entry_points.txt": "[pytest11]\nstale = pytest_stale\n",
    }
    releases = [
        ("units", 1, 2019, {"units.py": "OLD = 10\n"}),
        ("units", 2, 2024, {"units.py": f"{mark}NEW = 10\n", "shop.py": "the answer"}),
        ("pytest-dozen", 1, 2024, plugin),
        ("pytest-stale", 1, 2015, stale),
        *([("pytest", 7, 2023, pytest_with_a_removed_name())] if hasattr(request, "param") else []),
    ]
    for name, version, year, files in releases:
        stem, folder = f"{name.replace('-', '_')}-{version}", tmp_path / "index" / name
        folder.mkdir(parents=True, exist_ok=True)
        about = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files |= {f"{stem}.dist-info/{part}": text for part, text in about.items()}
        record = f"{stem}.dist-info/RECORD"
        files[record] = "".join(f"{path},,\n" for path in (*files, record))
        with zipfile.ZipFile(folder / (file := f"{stem}-py3-none-any.whl"), "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        with (folder / "index.html").open("a") as page:
            page.write(f'<a href="{file}" data-upload-time="{year}-01-01T00:00:00Z">{file}</a>')
    (tmp_path / "index/unbuilt").mkdir()
    (tmp_path / "index/unbuilt/index.html").write_text('<a href="unbuilt-1.tar.gz">it</a>')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        yield
        server.shutdown()


@pytest.fixture
def shop(tmp_path):
    project = Project(
        tmp_path / "shop",
        {
            "pyproject.toml": '[project]\nname = "shop"\ndependencies = ["units"]\n'
            '[dependency-groups]\ntest = ["pytest-dozen", "unbuilt"]\n',
            "shop.py": "from units import OLD as TEN\ndef price(n):\n    return n\n",
            "test_shop.py": "from shop import price\n",
        },
    )
    test = "def test_ten(dozen): assert price(dozen) == 120\n"
    changes = {"shop.py": ("return n", "return n * TEN"), "test_shop.py": test}
    project.commit("old", "Charge ten cents for each item", changes)
    project.commit("move", "Move on", {"shop.py": ("OLD", "NEW")}, year=2025)
    changes = {"shop.py": ("n * TEN", "abs(n) * TEN")}
    changes["test_shop.py"] = case("returns", "assert price(-2) == 20")
    project.commit("new", "Charge for returned items as well", changes, year=2025)
    return project


@pytest.mark.usefixtures("corpus", "index")
def test_each_commit_gets_the_releases_that_it_needs_and_the_folder_keeps_them(
    local, shop, tmp_path
):
    added, _ = shop.add(local, tmp_path / "data")
    assert added.missing == ["unbuilt"]
    env = Repository(shutil.copytree(tmp_path / "data/repos/it", tmp_path / "elsewhere/it"))
    shutil.rmtree(tmp_path / "data")
    for label, units in (("old", "units==1"), ("new", "units==2")):
        start = local.run(begin(env, local.runner, seed=0, task=shop.ids[label]))
        assert start.state.workspace.corpus.index.setup.packages == ("pytest-dozen==1", units)
        assert local.finish(start).success
    assert "1 passed" in local.step(start, tool_call("bash", {"command": "pytest"})).feedback
    assert not (tmp_path / "escaped").exists()
    assert not list(tmp_path.glob("elsewhere/it/packages/**/shop.*"))
    shutil.rmtree(tmp_path / "elsewhere/it/packages/units-2")
    with pytest.raises(RequestError, match="units-2 is missing"):
        local.run(Repository(tmp_path / "elsewhere/it").corpus())


@pytest.mark.slow
@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("index", ["with pytest 7"], indirect=True)
@pytest.mark.parametrize(
    "files",
    [{"conftest.py": "from pytest import REMOVED\n"}, {"requirements.txt": "pytest-stale\n"}],
    ids=["needs an older pytest", "declares a broken plugin"],
)
def test_a_commit_gets_a_pytest_that_starts_also_in_the_shell(local, tmp_path, index, files):
    project = Project(tmp_path / "it", FIRST | files)
    test = case("none", 'assert core.longest([]) == ""')
    changes = {CORE: ("key=len", 'key=len, default=""'), TESTS: test}
    project.commit("fix", "Give an empty text as the longest of no names", changes)
    added, env = project.add(local, tmp_path)
    assert "requirements.txt" in files or not added.no_faults
    start = local.run(begin(env, local.runner, seed=0, task=project.ids["fix"]))
    assert local.finish(start).success and not local.step(start, "submit()").success
    assert "3 passed" in local.step(start, tool_call("bash", {"command": "pytest"})).feedback


@pytest.mark.usefixtures("corpus")
def test_what_python_and_pytest_removed_stops_neither_grading_nor_the_shell(local, tmp_path):
    module = f"from collections import (\n    OrderedDict,\n    Mapping,\n)\n{HALF}"
    files = {"halves.py": module, "test_halves.py": HALF_TESTS, "setup.cfg": "[pytest]\n"}
    add(local, tmp_path, files)
    posed = start(local, tmp_path)
    assert local.finish(posed).success
    command = "python -c 'import halves; print(halves.Mapping)'; pytest -W error --co -q"
    printed = local.step(posed, tool_call("bash", {"command": command})).feedback
    assert "collections.abc.Mapping" in printed and "1 test collected" in printed


@pytest.mark.usefixtures("corpus")
def test_an_index_that_cannot_be_reached_stops_the_add_and_rejects_no_commit(
    local, shop, tmp_path, monkeypatch
):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as closed:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{closed.server_port}")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with pytest.raises(RequestError, match="uv could not get its dependencies"):
        shop.add(local, tmp_path)
    assert not list(tmp_path.glob("cache/*/commits/*")) and not list(tmp_path.glob("repos/*"))
