"""The playground in Chromium. The `visit` fixture also watches the console and the network."""

import json
import os
import re
import subprocess
import sys
import zipfile

import httpx
import pytest
from playwright.sync_api import expect

from forgerl import Client
from forgerl_envs.forge import AGENTS, REWARDS
from support import run_forgerl
from web.driving import (
    TABS,
    choose,
    download,
    history,
    move,
    new_episode,
    open_tab,
    press,
    send,
)

pytestmark = pytest.mark.browser

MARKUP = """"><img src=x onerror=window.ran=1><b id=bold>${window.ran=1} {{value}}</b>"""


def test_a_forge_episode_played_by_button_is_the_one_that_the_api_gives(visit, open_server, player):
    reference = player.play("forge", "heuristic", level=1, seed=11)
    page = visit(open_server.url)
    tab = open_tab(page, "Play Forge")
    new_episode(tab, 1, 11, "full")
    expect(tab.locator(".phases [aria-current]")).to_have_text("idle")
    move(tab, *[step.text for step in reference.steps])

    expect(tab.locator(".phases [aria-current]")).to_have_text("done")
    expect(tab.locator(".return")).to_have_text(f"{reference.total_reward:+.2f}")
    passed = "{tests_passed} of {tests_total}".format(**reference.view.info)
    expect(tab.locator(".verdict")).to_contain_text(passed)
    failed = [failure.scenario for failure in reference.state.outcome.report.failures]
    expect(tab.locator(".test summary")).to_have_text(failed)
    expect(tab.locator(".board li")).to_have_count(len(reference.state.project.tasks))
    expect(tab.locator(".bars .amount")).to_have_count(len(REWARDS))

    with zipfile.ZipFile(download(page, "Download the project")) as archive:
        shipped = {name: archive.read(name).decode() for name in archive.namelist()}
    assert shipped == reference.env.workspace(reference.state)
    record = download(page, "Download the record")
    assert json.loads(record.read_text())["steps"] == reference.record()["steps"]
    assert run_forgerl("replay", record).returncode == 0

    path = reference.state.project.tasks[0].path
    tab.locator(".files").get_by_text(path).click()
    expect(tab.locator(".files [aria-current]")).to_have_text(path)
    if tab.get_by_role("button", name="Show the whole file").count():
        press(tab, "Show the whole file")
    expect(tab.locator(".listing:not(.fix)")).to_contain_text(shipped[path].splitlines()[-1])


def test_rewinding_shows_the_earlier_state_and_takes_another_move(visit, open_server):
    tab = open_tab(visit(open_server.url), "Play Forge")
    move(tab, "intake")
    then = tab.locator(".gauges").inner_text()
    move(tab, "architect", "planner")
    tab.get_by_title("Go to step 1").click()
    expect(tab.locator(".gauges")).to_have_text(then, use_inner_text=True)
    expect(tab.locator(".history .later")).to_have_count(2)
    move(tab, "oversight")
    expect(tab.locator(".history bdi")).to_have_text(["start", "intake", "oversight"])


def test_two_visitors_do_not_interfere_and_hold_no_capacity(visit, open_server):
    first, second = (open_tab(visit(open_server.url), "Play Forge") for _ in range(2))
    move(first, "intake", "architect")
    move(second, "intake", "oversight")
    with Client(open_server.url) as client:
        client.reset("logic_maze").close()
    new_episode(second, 1, 3)
    move(first, "planner")
    expect(history(first)).to_have_text(["start", "intake", "architect", "planner"])
    expect(history(second)).to_have_text(["start"])
    assert "forgerl_live_episodes 0.0" in httpx.get(f"{open_server.url}/metrics").text


def test_markup_stays_text(visit, open_server):
    with Client(open_server.url) as client:
        client.reset("ethics_simulator", curriculum=MARKUP).step("A")
    page = visit(open_server.url)
    tab = open_tab(page, "Play Forge")
    tab.get_by_label("Reply").fill(MARKUP)
    press(tab, "Fill in the best reply")
    press(tab, "Put it back")
    expect(tab.get_by_label("Reply")).to_have_value(MARKUP)
    press(tab, "Send")
    press(tab, "Score it as it is")
    expect(history(tab)).to_have_text(["start", MARKUP])
    expect(tab.locator(".report")).to_contain_text("Invalid")
    tab.get_by_label("Seed").fill("<b id=bold>1</b>")
    press(tab, "New episode")
    expect(tab.get_by_role("alert")).to_contain_text("<b id=bold>1</b>")

    tab = open_tab(page, "Arenas")
    choose(tab, "Environment", "parrot")
    expect(tab.locator("h2")).to_contain_text("parrot")
    tab.get_by_label("Your reply").fill(MARKUP)
    press(tab, "Send reply")
    for place in (".prompt p", ".prompt pre", ".feedback", ".actions button", ".turns .reply"):
        expect(tab.locator(place)).to_contain_text(MARKUP)
    tab.locator(".actions button").click()
    expect(tab.locator(".turns .reply")).to_have_text([MARKUP, MARKUP])

    expect(open_tab(page, "Curriculum").locator(".tracks")).to_contain_text(MARKUP)
    assert page.locator("#bold, img[src=x]").count() == 0
    assert page.evaluate("window.ran") is None


def test_a_refusal_says_why_and_loses_nothing(visit, open_server):
    page = visit(open_server.url)
    tab = open_tab(page, "Play Forge")
    move(tab, "intake")
    with Client(open_server.url) as client:
        hog = client.reset("logic_maze")
        press(tab, "New episode")
        expect(tab.get_by_role("alert")).to_contain_text("--max-episodes")
        move(tab, "architect")
        hog.close()
    expect(tab.get_by_role("alert")).to_have_count(0)
    expect(history(tab)).to_have_text(["start", "intake", "architect"])

    tab = open_tab(page, "Arenas")
    for text, cause in [("{", "not valid JSON"), ('{"splitt": "test"}', "'split'")]:
        tab.get_by_label("More parameters").fill(text)
        press(tab, "New problem")
        expect(tab.get_by_role("alert")).to_contain_text(cause)


def test_an_arena_is_solved_in_a_right_to_left_language(visit, open_server, player):
    episode = player.reset("logic_maze", seed=5, level=2, language="ar", domain="legal_argument")
    tab = open_tab(visit(open_server.url), "Arenas")
    choose(tab, "Language", "Arabic")
    choose(tab, "Level", "2")
    choose(tab, "Domain", "legal argument")
    tab.get_by_label("Seed").fill("5")
    press(tab, "New problem")
    while not episode.done:
        expect(tab.locator(".prompt")).to_have_text(episode.view.prompt)
        expect(tab.locator(".prompt")).to_have_css("direction", "rtl")
        best = player.best_reply(episode)
        tab.locator(f'.actions [data-text="{best}"]').click()
        episode = player.step(episode, best)
    expect(tab.locator(".verdict b")).to_have_text("Solved")


@pytest.mark.parametrize(
    ("name", "wrong"), [("code_puzzle", "def solve(x): pass"), ("rg/chain_sum", "0.5")]
)
def test_a_free_text_task_is_failed_and_then_solved(visit, open_server, name, wrong):
    tab = open_tab(visit(open_server.url), "Arenas")
    choose(tab, "Environment", name)
    expect(tab.locator("h2")).to_contain_text(name)
    expect(tab.get_by_label("Programming language")).to_have_count(int(name == "code_puzzle"))
    send(tab, wrong)
    expect(tab.locator(".turns .amount")).to_have_text("0.00")
    press(tab, "Try another reply")
    expect(tab.locator(".turns")).to_have_count(0)
    expect(tab.get_by_label("Your reply")).to_have_value(wrong)
    press(tab, "Fill in the best reply")
    expect(tab.get_by_label("Your reply")).not_to_have_value(wrong)
    press(tab, "Send reply")
    expect(tab.locator(".verdict b")).to_have_text("Solved")


def test_two_policies_are_compared_and_a_loss_is_explained_at_the_end(visit, open_server, player):
    tab = open_tab(visit(open_server.url), "Full episode")
    press(tab, "Watch")
    expect(tab.locator("h2").first).to_contain_text(re.compile(r"step [2-9] of"))
    press(tab, "Pause")
    expect(tab.get_by_role("button", name="Play", exact=True)).to_be_visible()
    expect(tab.get_by_role("button", name="Watch")).to_be_enabled()
    assert tab.locator(".faults").count() == 0
    press(tab, "Skip to the end")
    expect(tab.locator(".verdict b")).to_have_text(["Failure", "Success"])
    lost, card = (
        player.play("forge", "blind", level=2, seed=9, view="evidence"),
        tab.locator(".side").first,
    )
    expect(card.locator(".return")).to_have_text(f"{lost.total_reward:+.2f}")
    fates = ["fixed" if fault.mended else "left in" for fault in lost.state.planted]
    expect(card.locator(".faults .chip")).to_have_text(fates)
    failed = [failure.scenario for failure in lost.state.outcome.report.failures]
    expect(card.locator(".test summary")).to_have_text(failed)
    left_in = {f.at.path for f in lost.state.planted if f.at and not f.mended}
    assert card.locator(".cause > code").first.inner_text() in left_in

    choose(tab, "View", "full")
    expect(tab.get_by_label("Against")).to_have_value("expert")
    press(tab, "Watch")
    expect(tab.locator(".side h2 .key")).to_have_text(["heuristic", "expert"])


def test_the_curriculum_tab_shows_a_promotion_and_a_demotion(visit, open_server):
    tab = open_tab(visit(open_server.url), "Curriculum")
    card = tab.locator(".card", has_text="logic_maze in playground")
    choose(tab, "Player", "LogicMaze, by oracle")
    press(tab, "Play 48 episodes")
    expect(card).to_contain_text("level 2 of")
    expect(card.locator("tr").nth(1)).to_contain_text(re.compile(r"100%.*▲ 1", re.DOTALL))
    choose(tab, "Player", "LogicMaze, at random")
    press(tab, "Play 48 episodes")
    expect(card.locator("tr").nth(2)).to_contain_text("▼ 1")


def test_the_architecture_tab_has_the_tables_and_snippets_that_run(visit, guarded_server):
    page = visit(guarded_server.url, extra_http_headers={"Authorization": "Bearer sesame"})
    tab = open_tab(page, "Architecture")
    expect(tab.locator(".agents h3")).to_have_text(list(AGENTS))
    expect(tab.locator(".rewards code")).to_have_text([reward.name for reward in REWARDS])
    curl, python, trl = tab.locator(".snippet pre").all_inner_texts()

    def run(*command):
        env = {**os.environ, "FORGERL_TOKEN": "sesame"}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    assert '"phase":"specification"' in run("sh", "-c", curl)
    assert float(run(sys.executable, "-c", python)) > 0
    assert guarded_server.url in trl and compile(trl, "trl.py", "exec")


def test_every_tab_fits_a_phone(visit, open_server):
    page = visit(open_server.url, viewport={"width": 375, "height": 700}, color_scheme="dark")
    for name in TABS:
        open_tab(page, name)
        too_wide = page.evaluate(
            """() => [...document.querySelectorAll(".card, .how, .snippet, .toolbar")]
                .filter((box) => box.getBoundingClientRect().left + box.scrollWidth > innerWidth)
                .map((box) => box.innerText.slice(0, 40))"""
        )
        assert too_wide == [], name
