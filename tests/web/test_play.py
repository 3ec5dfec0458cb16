"""The Play Forge tab in Chromium."""

import pytest
from playwright.sync_api import expect

from web.driving import PHONE, history, move, new_episode, open_tab, press, slow_double_click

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


def tokens_left(tab):
    return int(tab.locator(".budget dd").inner_text().split()[0].replace(",", ""))


def test_the_first_game_is_lost_without_reading_and_a_note_fixes_its_fault(visit, open_server):
    page = visit(open_server.url, viewport=PHONE)
    tab = open_tab(page, "Play Forge")
    expect(tab.locator("h2")).to_contain_text("tier 1")
    expect(tab.locator(".files [aria-current]")).to_have_text("BRIEF.md")
    move(tab, *FIRST_TASK)
    expect(tab.locator(".board .chip").first).to_have_text("green")
    expect(tab.locator(".requirements")).to_contain_text("at most 57 characters")
    report, moves = (tab.locator(part).bounding_box() for part in (".report", ".moves"))
    assert 0 < moves["y"] + moves["height"] - report["y"] < PHONE["height"]

    press(tab, "Let blind finish")
    expect(tab.locator(".verdict b")).to_have_text("Failure")
    expect(tab.locator(".failures")).to_contain_text("app/records.py:6: 73 should be 57")

    tab.get_by_title("Go to step 5", exact=True).click()
    tab.locator(".listing").get_by_text("MAX_LABEL = 73").click()
    expect(tab.get_by_label("Reply")).to_have_value("coder T1: line 6")
    reply(tab)
    expect(tab.locator(".listing")).to_contain_text("MAX_LABEL = 57")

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
    reply(tab, "qa or coder?")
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
