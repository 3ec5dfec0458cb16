"""Forge on a repository's commits, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from forgerl_training.local_server import LocalServer
from repo_support import commits_data_dir
from web.driving import choose, history, move, new_episode, open_tab, press

pytestmark = pytest.mark.browser

TO_FIRST_DIFF = ("intake", "architect", "planner", "qa", "coder")
MARKUP = "</pre><img src=x onerror=alert(1)>```"
SCRIPT = f"from tally.core import clamp\nprint('{MARKUP}')\n" + (
    "assert [clamp(n, 1, 9) for n in (-4, 40)] == [1, 9]"
)


def flawed_at_first(player):
    for seed in range(40):
        start = player.reset("forge", project="repo/tally", level=1, seed=seed)
        episode = player.step(start, *TO_FIRST_DIFF)
        planted, first = episode.state.planted, episode.state.project.tasks[0]
        alone = "clamp" in first.title and [p.task for p in planted] == ["T1"]
        if alone and episode.state.work["T1"].green:
            return episode
    pytest.fail("No seed hides a flaw in clamp.")


def test_a_visitor_pays_to_read_a_diff_and_proves_its_flaw(visit, player, tmp_path):
    shutil.copytree(commits_data_dir() / "repos", tmp_path / "repos")
    flawed = flawed_at_first(player)
    price, left = flawed.view.info["tasks"][0]["diff_price"], flawed.state.left
    with LocalServer(tmp_path) as server:
        page = visit(server.url)
        tab = open_tab(page, "Play Forge")
        expect(tab.get_by_label("Script")).to_be_hidden()
        choose(tab, "Project", "repo/tally")
        new_episode(tab, 1, flawed.params.seed)
        move(tab, *TO_FIRST_DIFF)
        expect(tab.locator(".diff")).to_contain_text("tally/core.py")
        for unpaid in ("return low", "return high", "sum(values)", "core.clamp(5"):
            assert unpaid not in tab.text_content()

        press(tab, f"Read the diff for {price} tokens")
        expect(tab.locator(".diff .added", has_text="def clamp")).to_be_visible()
        expect(tab.locator(".budget dd")).to_contain_text(f"{left - price:,}")
        tab.locator(".sources").get_by_text("tally/core.py").click()
        expect(tab.locator(".passage")).to_contain_text("sum(values)")

        press(tab, "Run it on T1")
        expect(tab.locator(".notice")).to_contain_text("Write a script")
        tab.get_by_label("Script").fill(SCRIPT)
        press(tab, "Run it on T1")
        ran = tab.locator(".passage").first
        expect(ran.locator(".chip")).to_have_text("failed")
        expect(ran.locator(".console")).to_contain_text(MARKUP)
        expect(tab.locator("img")).to_have_count(0)

        page.reload()
        expect(tab.get_by_label("Script")).to_have_value(SCRIPT)
        press(tab, "Send it as a proof")
        expect(tab.locator(".report")).to_contain_text("coder: Fixed the")
        expect(history(tab).last).to_have_text("coder T1 + script")

        tab.locator(".history [data-step='5']").click()
        expect(tab.get_by_role("button", name="Read the diff")).to_be_visible()
        move(tab, "accept", "qa", "coder", "accept", "finalize")
        failure = tab.locator(".failures li").first
        expect(failure).to_contain_text("test_edges_of_clamp")
        expect(failure.locator(".cause")).to_contain_text("in T1, tally/core.py")
        expect(failure.locator(".fix .added").first).to_be_visible()
        page.close()
