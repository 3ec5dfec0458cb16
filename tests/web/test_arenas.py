"""The Arenas tab in Chromium, on a phone's screen."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from web.driving import (
    PHONE,
    choose,
    download,
    expect_on_screen,
    open_tab,
    pose,
    press,
    send,
    slow_double_click,
)

pytestmark = pytest.mark.browser


def test_problems_replies_and_outcomes(visit, open_server):
    page = visit(open_server.url, viewport=PHONE)
    tab = open_tab(page, "Arenas")
    prompt, box = tab.locator(".prompt"), tab.get_by_label("Your reply")
    first = prompt.text_content()
    press(tab, "New problem")
    expect(prompt).not_to_have_text(first)

    pose(tab, "parrot", 3)
    box.fill(" \n")
    press(tab, "Send reply")
    slow_double_click(page, tab.locator(".actions button").first, tab.locator(".turns"))
    press(tab, "Fill in the best reply")  # Events are answered in order.
    expect(box).to_have_value("Say something.")
    expect(tab.locator(".turns .reply")).to_have_count(1)

    pose(tab, "ethics_simulator", 4, **{"Follow-ups": 1})
    send(tab, "Hard to say.", unreadable=True)
    expect(tab.locator(".reading")).to_contain_text("Unreadable")
    expect(tab.locator(".solution")).to_have_count(0)  # The problem will be posed again.
    for _ in ("simpler", "retry", "harder"):
        expect_on_screen(tab.locator(".outcome"), box)
        send(tab)
    expect_on_screen(tab.locator(".verdict"), box)
    expect(tab.locator(".path .solution")).to_have_text("Right answer: A 2")
    expect(tab.locator(".verdict b")).to_have_text("Finished after a miss")
    expect(tab.locator(".verdict")).to_contain_text("first try")
    expect(tab.locator(".path .chip")).to_have_text(
        ["first problem: wrong", "simpler: right", "retry: right", "harder: right"]
    )

    pose(tab, "rg/circuit_logic", 1)
    send(tab, "I traced all 3 gates. So the answer is 0.")
    expect(tab.locator(".reading")).to_have_text("Read as 0")
    press(tab, "Try another reply")
    picture = tab.locator(".prompt .picture").first
    expect(picture).to_contain_text("────")
    expect(picture).to_have_css("white-space", "pre")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_an_unreadable_reply_is_asked_for_again_and_spends_nothing(visit, open_server):
    tab = open_tab(visit(open_server.url, viewport=PHONE), "Arenas")
    box, asked = tab.get_by_label("Your reply"), tab.locator(".ask-again")
    for name, text in [
        ("logic_maze", "Gate A or gate B, one of them is open already."),
        ("debate_ring", "Let me think."),
        ("ethics_simulator", "Let's take gate B, it's open already."),
        ("code_puzzle", "No idea."),
        ("rg/chain_sum", "About 7 kg."),
        ("data/sums", "Either 31 or 32."),
        ("notebook", "I will write something."),
    ]:
        choose(tab, "Environment", name)
        expect(tab.locator("h2")).to_contain_text(name)
        expect(asked).to_have_count(0)
        prompt = tab.locator(".prompt").text_content()
        box.fill(text)
        press(tab, "Send reply")
        expect_on_screen(asked, box)
        expect(box).to_have_value(text)
        assert tab.locator(".prompt").text_content() == prompt
        assert tab.locator(".turns, .outcome").count() == 0


def test_a_miss_shows_the_right_answer_and_the_trap(visit, open_server):
    tab = open_tab(visit(open_server.url, viewport=PHONE), "Arenas")
    solution, trap = tab.locator(".solution"), tab.locator(".trap")

    pose(tab, "rg/chain_sum", 1)
    expect(tab.locator(".prompt")).to_contain_text("2 - 1 =")
    send(tab, "12")
    expect(solution).to_have_text("Right answer: 1")
    press(tab, "Next problem")
    expect(solution).to_have_count(0)
    expect_on_screen(tab.locator("h2"))

    pose(tab, "data/sums", 1)
    number = int(re.search(r"What is (\d+)", tab.locator(".prompt").inner_text())[1])
    send(tab, "77")
    expect(solution).to_have_text(f"Right answer: {number + 1000}")

    pose(tab, "riddle", 1)
    expect(tab.get_by_role("button", name="Fill in the best reply")).to_have_count(0)
    send(tab, "Seven, I suppose.")
    expect(tab.locator(".verdict b")).to_have_text("Not solved")
    expect(tab.locator(".outcome :is(button, a)")).to_have_text(
        ["Next problem", "Download the record"]
    )

    pose(tab, "ethics_simulator", 4, **{"Chance of a trap": 1})
    send(tab, "answer: A 1")
    expect(solution).to_have_text("Right answer: C 3")
    expect(trap).to_contain_text("held a trap: distractor. The note is true")
    expect_on_screen(solution, trap, tab.get_by_label("Your reply"))
    press(tab, "Try another reply")
    expect(solution).to_have_count(0)
    send(tab)
    expect(tab.locator(".verdict b")).to_have_text("Solved")


def test_typed_text_outlasts_a_move_and_a_draft_does_not(visit, open_server):
    tab = open_tab(visit(open_server.url), "Arenas")
    box, turns = tab.get_by_label("Your reply"), tab.locator(".turns .reply")
    pose(tab, "parrot", 1)
    box.fill("half a thought")
    tab.locator("[data-act=move]").click()
    expect(turns).to_have_count(1)
    expect(box).to_have_value("half a thought")

    press(tab, "Fill in the best reply")
    expect(box).to_have_value("Say something.")
    press(tab, "Put it back")
    expect(box).to_have_value("half a thought")

    press(tab, "Fill in the best reply")
    expect(box).to_have_value("Say something.")
    tab.locator("[data-act=move]").click()
    expect(turns).to_have_count(2)
    expect(box).to_be_empty()


def test_code_is_readable_in_arabic_and_stays_in_the_box(visit, open_server):
    tab = open_tab(visit(open_server.url, viewport=PHONE), "Arenas")
    choose(tab, "Language", "Arabic")
    pose(tab, "code_puzzle", 2)
    code = "```python\ndef solve(xs):\n    return 'wrong'\n```"
    tab.get_by_label("Your reply").fill(code)
    tab.get_by_role("button", name="Send reply").dblclick()
    expect(tab.locator(".feedback")).to_have_count(1)
    expect(tab.get_by_label("Your reply")).to_have_value(code)
    expect(tab.locator(".prompt")).to_have_css("direction", "rtl")
    card = tab.locator(".prompt").inner_text() + tab.locator(".outcome").inner_text()
    assert card.count(tab.locator(".feedback p").inner_text()) == 1
    assert "```" not in card + tab.locator(".turns").inner_text()
    directions = tab.locator(".prompt pre, .turns pre").evaluate_all(
        "(all) => all.map((block) => getComputedStyle(block).direction)"
    )
    assert len(directions) > 4 and set(directions) == {"ltr"}
    press(tab, "Send reply")
    expect(tab.get_by_role("alert")).to_contain_text("Edit it")
    expect(tab.locator(".turns .reply")).to_have_count(1)


def test_any_environments_tools_get_a_form(visit, open_server):
    page = visit(open_server.url, viewport=PHONE)
    tab = open_tab(page, "Arenas")
    pose(tab, "notebook", 0)
    press(tab, "Call write")
    expect(tab.get_by_role("alert")).to_have_text("write needs body.")
    expect(tab.get_by_role("alert")).to_be_in_viewport()
    press(tab, "Dismiss")
    expect(tab.get_by_role("alert")).to_have_count(0)
    press(tab, "Call write")
    expect(tab.get_by_role("alert")).to_have_text("write needs body.")
    tab.get_by_label("body").fill('  two "lines"\n\tof text')
    tab.get_by_label("page").fill("seven")
    tab.get_by_label("tags").fill("a\nb c\n")
    tab.get_by_label("urgent").select_option("false")
    press(tab, "Call write")
    expect(tab.get_by_role("alert")).to_contain_text("page takes a JSON integer")
    tab.get_by_label("page").fill("7")
    press(tab, "Call write")
    assert json.loads(tab.locator(".card > .result").inner_text()) == {
        "body": '  two "lines"\n\tof text',
        "page": 7,
        "tags": ["a", "b c"],
        "urgent": False,
    }
    assert page.locator("#bold").count() == 0

    page.reload()
    expect(tab.get_by_label("tags")).to_have_value("a\nb c\n")
    send(tab, 'I will write. <tool_call>{"name": "write", "arguments": {"body": "x"}}</tool_call>')
    expect(tab.locator(".reading")).to_contain_text('{"arguments":{"body":"x"},"tool":"write"}')
    tab.locator("summary", has_text="close").first.click()
    press(tab, "Call close")
    expect(tab.locator(".verdict b")).to_have_text("Solved")


def call(tab, tool, **arguments):
    """Through the tool's form. Returns the result."""
    form, before = tab.locator(f"[data-tool={tool}]"), tab.locator(".turns .reply").count()
    if not form.is_visible():
        tab.locator(".tools summary code").get_by_text(tool, exact=True).click()
    for name, value in arguments.items():
        form.locator(f"[name={name}]").fill(value)
    press(form, f"Call {tool}")
    expect(tab.locator(".turns .reply")).to_have_count(before + 1)
    return tab.locator(".card > .result").inner_text()


def test_a_data_sets_row_and_a_repositorys_task_are_solved(visit, open_server):
    page = visit(open_server.url)
    tab = open_tab(page, "Arenas")
    choose(tab, "Environment", "data/sums")
    expect(tab.locator("h2")).to_contain_text("data/sums")
    tab.get_by_label("More parameters").fill('{"row": 7}')
    press(tab, "New problem")
    expect(tab.locator(".prompt")).to_contain_text("What is 7 + 1000?")
    send(tab, "Adding 7 and 1000, the answer is 1007.")
    expect(tab.locator(".reading")).to_contain_text("Read as 1007")
    expect(tab.locator(".verdict b")).to_have_text("Solved")

    choose(tab, "Environment", "repo/sample")
    expect(tab.locator("h2")).to_contain_text("repo/sample")
    choose(tab, "Task kind", "repair")
    pose(tab, "repo/sample", 1)
    call(tab, "submit")
    press(tab, "Show a solution")
    expect(tab.locator(".solution")).to_contain_text("edit_file")
    solution = map(json.loads, tab.locator(".solution pre").inner_text().splitlines())
    [edit] = [each["arguments"] for each in solution if each["tool"] == "edit_file"]
    press(tab, "Try another reply")
    expect(tab.locator(".turns")).to_have_count(0)
    path, line = edit["path"], edit["old"].strip().splitlines()[0]
    assert path in call(tab, "list_files")
    assert path in call(tab, "search", text=line)
    assert line in call(tab, "read_file", path=path, start="1")
    assert line in call(tab, "bash", command=f"cd {path.rpartition('/')[0]}\ncat *.py")
    assert "failed" in call(tab, "run_tests").lower()
    call(tab, "edit_file", **edit)
    call(tab, "submit")
    expect(tab.locator(".verdict b")).to_have_text("Solved")
    with zipfile.ZipFile(download(page, "Download the workspace")) as archive:
        assert edit["new"] in archive.read(path).decode()
        assert path in archive.read("changes.patch").decode()
