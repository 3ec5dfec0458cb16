"""The playground after a reload, a lost connection, a restart and a lost sign-in."""

import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from forgerl_training.local_server import LocalServer
from web.driving import choose, download, history, move, open_tab, press, send

pytestmark = pytest.mark.browser


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Open the playground")


def test_every_tab_goes_on_after_a_lost_connection(visit, open_server):
    page = visit(open_server.url, expected="ERR_INTERNET_DISCONNECTED")
    forge = open_tab(page, "Play Forge")
    move(forge, "intake", "architect")
    forge.get_by_title("Go to step 1").click()
    expect(history(forge)).to_have_count(2)
    match = open_tab(page, "Full episode")
    press(match, "Watch")
    press(match, "Skip to the end")
    expect(match.locator(".verdict")).to_have_count(2)
    verdicts = match.locator(".verdict").all_text_contents()
    arena = open_tab(page, "Arenas")
    choose(arena, "Level", "2")
    choose(arena, "Environment", "debate_ring")
    expect(arena.locator("h2")).to_contain_text("debate_ring level 2")
    arena.locator(".actions button").first.click()
    expect(arena.locator(".turns li .reply")).to_have_count(1)
    prompt = arena.locator(".prompt").text_content()
    arena.get_by_label("Your reply").fill("half a thought")

    page.context.set_offline(True)
    press(arena, "Send reply")
    expect(page.get_by_text("Attempting reconnection")).to_be_visible()
    with page.expect_event("load"):
        page.context.set_offline(False)

    expect(arena.locator(".prompt")).to_be_visible()
    expect(arena.locator(".prompt")).to_have_text(prompt)
    expect(arena.get_by_label("Environment")).to_have_value("debate_ring")
    expect(arena.get_by_label("Level")).to_have_value("2")
    expect(arena.get_by_label("Your reply")).to_have_value("half a thought")
    expect(arena.locator(".turns li .reply")).to_have_count(1)
    page.get_by_role("tab", name="Full episode").click()
    expect(match.locator(".verdict")).to_have_text(verdicts)
    open_tab(page, "Play Forge")
    expect(forge.locator(".history .later bdi")).to_have_text(["architect"])
    move(forge, "oversight")
    expect(history(forge)).to_have_text(["start", "intake", "oversight"])


def test_a_reload_keeps_what_the_forms_name(visit, open_server):
    page = visit(open_server.url)
    curriculum = open_tab(page, "Curriculum")
    choose(curriculum, "Player", "DebateRing, by oracle")
    match = open_tab(page, "Full episode")
    form = {"View": "full", "Manager": "thorough", "Against": "thrifty"}
    choose(match, "View", "full")
    expect(match.get_by_label("Against")).to_have_value("expert")
    choose(match, "Manager", "thorough")
    choose(match, "Against", "thrifty")

    for seed, shown in [("100", ".terms"), ("101", ".verdict")]:  # Before a match, and after one.
        page.reload()
        expect(match.locator(shown).first).to_be_visible()
        for label, value in form.items():
            expect(match.get_by_label(label, exact=True)).to_have_value(value)
        match.get_by_label("Seed").fill(seed)
        press(match, "Watch")
        expect(match.locator("h2").first).to_contain_text(f"seed {seed}")
        expect(match.locator(".side h2 .key")).to_have_text(["thorough", "thrifty"])
        press(match, "Skip to the end")
        expect(match.locator(".verdict")).to_have_count(2)
    open_tab(page, "Curriculum")
    expect(curriculum.get_by_label("Player")).to_have_value("DebateRing, by oracle")


@pytest.mark.parametrize(("asked", "browsers"), [("dark", "light"), ("light", "dark")])
def test_signing_in_keeps_the_theme(visit, guarded_server, asked, browsers):
    page = visit(f"{guarded_server.url}/?__theme={asked}", expected="401", color_scheme=browsers)
    page.wait_for_url("**/web/**")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", asked)
    sign_in(page, "sesame")
    open_tab(page, "Play Forge")
    assert page.locator("body.dark").count() == (asked == "dark")


def test_play_goes_on_after_a_restart_and_a_lost_sign_in_asks_again(visit):
    env = {"FORGERL_TOKEN": "sesame"}
    with LocalServer(env=env) as server:
        page = visit(server.url, expected="401")
        page.wait_for_url("**/web/")
        sign_in(page, "sesame")
        forge = open_tab(page, "Play Forge")
        move(forge, "intake")
        arena = open_tab(page, "Arenas")
        choose(arena, "Environment", "ethics_simulator")
        expect(arena.locator("h2")).to_contain_text("ethics_simulator")
        send(arena, "No idea.", unreadable=True)
        expect(arena.locator(".verdict")).to_be_visible()

    with LocalServer(env=env, port=urlsplit(server.url).port):
        record = json.loads(download(page, "Download the record").read_text())
        assert [step["text"] for step in record["steps"]] == ["No idea."]
        open_tab(page, "Play Forge")
        move(forge, "architect")

        page.context.clear_cookies()
        forge.locator(".moves [data-text=planner]").click()
        sign_in(page, "sesame")
        move(forge, "planner")
        expect(history(forge)).to_have_text(["start", "intake", "architect", "planner"])
