"""The Play Forge tab in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from support import ROOT
from web.driving import (
    PHONE,
    expect_on_screen,
    history,
    move,
    new_episode,
    open_tab,
    press,
    slow_double_click,
)

pytestmark = pytest.mark.browser

FIRST_TASK = ("intake", "architect", "planner", "qa", "coder")


def reply(tab, text=None):
    """By default what stands in the box."""
    steps = history(tab).count()
    if text:
        tab.get_by_label("Reply").fill(text)
    press(tab, "Send")
    expect(history(tab)).to_have_count(steps + 1)
    expect(tab.get_by_label("Reply")).to_be_empty()


def line(tab, text):
    return tab.locator("[data-act=note]", has_text=text)


def tokens_left(tab):
    return int(tab.locator(".budget dd").inner_text().split()[0].replace(",", ""))


def test_the_first_game_is_lost_without_reading_and_a_note_fixes_its_fault(visit, open_server):
    page = visit(open_server.url, viewport=PHONE)
    tab = open_tab(page, "Play Forge")
    expect(tab.locator("h2")).to_contain_text("tier 1")
    expect(tab.locator(".files [aria-current]")).to_have_text("BRIEF.md")
    move(tab, *FIRST_TASK)
    expect(tab.locator(".board .chip").first).to_have_text("green")
    expect(tab.locator(".requirements")).to_contain_text("at most 70 characters")
    report, moves = (tab.locator(part).bounding_box() for part in (".report", ".moves"))
    assert 0 < moves["y"] + moves["height"] - report["y"] < PHONE["height"]

    press(tab, "Let blind finish")
    expect(tab.locator(".verdict b")).to_have_text("Failure")
    expect(tab.locator(".fix :is(.removed, .added)")).to_have_text(
        ["6MAX_LABEL = 27", "MAX_LABEL = 70"]
    )

    tab.get_by_title("Go to step 5", exact=True).click()
    line(tab, "MAX_LABEL = 27").click()
    expect(tab.get_by_label("Reply")).to_have_value("coder T1: line 6")
    reply(tab)
    expect(tab.locator(".listing")).to_contain_text("MAX_LABEL = 70")
    expect(tab.locator(".report")).to_contain_text("Fixed")
    expect_on_screen(tab.locator(".report"), tab.get_by_label("Reply"))

    before = tokens_left(tab)
    tab.get_by_text("Inspect another file").click()
    press(tab, "app/fields.py")
    expect(tab.locator(".files [aria-current]")).to_have_text("app/fields.py")
    assert before - tokens_left(tab) == 100
    press(tab, "Let blind finish")
    expect(tab.locator(".faults li").first).to_contain_text("caught by manager")

    new_episode(tab, 1, 88, "evidence")
    press(tab, "Let blind finish")
    expect(tab.get_by_role("heading", name="False alarms")).to_be_visible()


def test_replies_are_read_once_and_prices_and_fates_are_true(visit, open_server):
    page = visit(open_server.url)
    tab = open_tab(page, "Play Forge")
    press(tab, "Send")
    slow_double_click(page, tab.locator(".moves button").first, tab.get_by_title("Go to step 1"))
    tab.locator(".moves [data-text=architect]").dblclick()
    expect(history(tab)).to_have_count(3)
    reply(tab, "I think we should call the planner now.")
    expect(tab.locator(".reading")).to_have_text("Read as planner")
    expect(history(tab).nth(2)).to_have_text("architect")
    expect(history(tab)).to_have_count(4)
    gauges = tab.locator(".gauges").inner_text()
    tab.get_by_label("Reply").fill("qa or coder?")
    press(tab, "Send")
    expect(tab.locator(".ask-again")).to_contain_text("Nothing was spent")
    assert tab.locator(".gauges").inner_text() == gauges
    press(tab, "Score it as it is")
    expect(tab.locator(".reading")).to_contain_text("Unreadable")

    move(tab, "qa", "coder", "skip", *["qa", "coder", "accept"] * 2)
    shown, before = tab.locator(".moves [data-text=security] em").inner_text(), tokens_left(tab)
    reply(tab, "security")
    assert shown == "2,000" and before - tokens_left(tab) == 2000
    move(tab, "finalize")
    expect(tab.locator(".faults .chip").first).to_have_text("discarded")
    expect(tab.locator(".failures")).to_contain_text("never accepted")

    new_episode(tab, 1, 3)
    press(tab, "New episode")
    expect(tab.locator("h2")).not_to_contain_text("seed 3 ·")


def test_the_first_game_is_won_as_the_manual_tells_it(visit, open_server):
    manual = (ROOT / "docs" / "playground.md").read_text()
    section = manual.split("## Your first game")[1].partition("\n## ")[0]
    steps = re.findall(r"^\d\. (.*(?:\n   .*)*)", section, re.M)
    opening, (*_, faulty), (note,), closing = (re.findall(r"`(.+?)`", step) for step in steps)
    tab = open_tab(visit(open_server.url), "Play Forge")
    move(tab, *opening)
    line(tab, faulty).click()
    expect(tab.get_by_label("Reply")).to_have_value(note)
    reply(tab)
    move(tab, *closing)
    expect(tab.locator(".verdict b")).to_have_text("Success")


def test_lines_are_picked_by_keyboard_and_only_a_draft_is_dropped(visit, open_server):
    page = visit(open_server.url)
    tab = open_tab(page, "Play Forge")
    box = tab.get_by_label("Reply")
    move(tab, *FIRST_TASK)

    tab.locator(".files button:visible").last.focus()
    for key in ["Tab", "PageDown", *["ArrowUp"] * 5, "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(box).to_have_value("coder T1: line 7")
    expect(box).to_be_focused()
    page.keyboard.type(" is too low, by 43")
    line(tab, "MAX_LABEL = 27").click()
    expect(box).to_have_value("coder T1: line 6: is too low, by 43")
    expect(tab.locator("[data-act=note][tabindex='0']")).to_have_count(1)
    move(tab, "security")
    expect(box).to_have_value("coder T1: line 6: is too low, by 43")
    reply(tab)
    expect(tab.locator(".report")).to_contain_text("Fixed")

    line(tab, "MAX_AMOUNT = ").click()
    expect(box).to_have_value("coder T1: line 7")
    page.reload()
    expect(box).to_have_value("coder T1: line 7")
    move(tab, "accept")
    expect(box).to_be_empty()


def test_a_loss_lists_every_failed_test_with_lines_that_were_shipped(visit, open_server, player):
    lost = player.play("forge", "blind", level=3, seed=4242, view="evidence")
    tab = open_tab(visit(open_server.url), "Play Forge")
    new_episode(tab, 3, 4242)
    press(tab, "Let blind finish")
    failed = [failure.scenario for failure in lost.state.outcome.report.failures]
    expect(tab.locator(".test summary")).to_have_text(failed)
    assert len(failed) > 1
    for failure in tab.locator(".failures li").all():
        shipped = lost.state.code()[failure.locator(".cause code").inner_text()].split("\n")
        blamed = failure.locator(".removed").all()
        assert blamed
        for row in blamed:
            number, text = (row.locator(part).text_content() for part in ("small", "code"))
            assert text == shipped[int(number) - 1]
