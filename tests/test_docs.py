"""The README's examples run as written, and the docs' links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, require

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def example(opening, server_url):
    blocks = re.findall(r"```\w+\n(.*?)```", README.read_text(encoding="utf-8"), re.S)
    (block,) = [block for block in blocks if block.startswith(opening)]
    return block.replace("127.0.0.1:8000", server_url.removeprefix("http://"))


def prose(page):
    return re.sub(r"(`{3,}).*?\1|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_three_curl_calls_play_a_step_and_read_the_state(server_url):
    require(shutil.which("curl"), "curl is not installed")
    calls = example("curl", server_url).splitlines()
    reset, step, state = (json.loads(subprocess.check_output(call, shell=True)) for call in calls)
    assert reset["observation"]["legal_actions"] == ["intake"]
    assert step["observation"]["info"]["phase"] == "specification"
    assert (state["step_count"], state["total_reward"]) == (1, step["reward"])


def test_the_python_example_plays_to_the_end(server_url):
    command = [sys.executable, "-c", example("from forgerl import", server_url)]
    success, stop_reason = subprocess.check_output(command, text=True).split()
    assert success in ("True", "False")
    assert stop_reason != "None"


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_sites_menu_lists_every_page():
    menu = (ROOT / "mkdocs.yml").read_text()
    assert [page.name for page in PAGES if f" {page.name}" not in menu] == []


def test_the_readme_lists_every_page():
    listed = prose(README)
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in listed] == []


@pytest.mark.model
def test_the_tutorial_leads_to_a_model_and_its_report(small_model, tmp_path):
    """Its install is `make test-installs`. Variables shorten the run and the evaluations."""
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {**os.environ, "PATH": path, "FORGERL_STEPS": "1", "FORGERL_EPISODES": "4"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, check=True)
    assert "What changed" in (tmp_path / "runs/first/report.html").read_text(encoding="utf-8")
    assert list((tmp_path / "first-model").glob("model*.safetensors"))
