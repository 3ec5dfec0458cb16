"""What a visitor does in the playground, for the browser tests."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from support import Local

PHONE = {"width": 390, "height": 844}
TABS = {
    "Play Forge": ".moves",
    "Full episode": ".terms",
    "Arenas": ".prompt",
    "Curriculum": ".lede",
    "Architecture": ".rewards",
}


class LocalInAThread(Local):
    """Playwright has this thread's event loop."""

    def run(self, awaitable):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(super().run, awaitable).result()


def open_tab(page, name):
    page.locator(".moves, .verdict").first.wait_for(state="attached")
    tab = page.get_by_role("tab", name=name)
    if tab.is_visible():
        tab.click()
    else:
        page.locator(".overflow-menu > button").click()
        page.locator(".overflow-dropdown").get_by_text(name).click()
    panel = page.locator("#" + name.lower().replace(" ", "-"))
    expect(panel.locator(TABS[name]).first).to_be_visible()
    return panel


def press(place, name):
    place.get_by_role("button", name=name).click()


def choose(place, label, option):
    place.get_by_label(label, exact=True).fill(option)
    place.get_by_role("option", name=option).first.click()


def new_episode(tab, tier, seed, view=None):
    if view:
        choose(tab, "View", view)
    tab.get_by_role("radio", name=str(tier)).check()
    tab.get_by_label("Seed").fill(str(seed))
    press(tab, "New episode")
    expect(tab.locator("h2")).to_contain_text(f"tier {tier} · seed {seed} · {view or ''}")
    expect(tab.get_by_label("Seed")).to_be_empty()


def move(tab, *words):
    for word in words:
        before = tab.locator(".step-count").inner_text()
        tab.locator(f".moves [data-text={word}]").click()
        expect(tab.locator(".step-count")).not_to_have_text(before)


def slow_double_click(page, button, once):
    """The second click comes after the page has answered the first."""
    button.click()
    expect(once).to_be_attached()
    button.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def download(page, link):
    with page.expect_download() as started:
        page.get_by_role("link", name=link).click()
    return started.value.path()


def pose(tab, name, seed, **sliders):
    """`sliders` are by their labels."""
    choose(tab, "Environment", name)
    expect(tab.locator("h2")).to_contain_text(name)
    for label, value in sliders.items():
        tab.get_by_label(f"number input for {label}").fill(str(value))
    tab.get_by_label("Seed").fill(str(seed))
    press(tab, "New problem")
    expect(tab.get_by_label("Seed")).to_be_empty()
    expect(tab.locator("h2")).to_contain_text(f"seed {seed}")


def send(tab, text=None, unreadable=False):
    """A reply in Arenas, by default the best."""
    box, turns = tab.get_by_label("Your reply"), tab.locator(".turns .reply")
    before = turns.count()
    box.fill(text or "")
    if text is None:
        press(tab, "Fill in the best reply")
        expect(box).not_to_be_empty()
    press(tab, "Send reply")
    if unreadable:
        press(tab, "Score it as it is")
    expect(turns).to_have_count(before + 1)
    expect(tab.get_by_role("button", name="Send reply")).to_be_enabled()


def expect_on_screen(*parts):
    """Whole, but for a fraction of a pixel."""
    for part in parts:
        expect(part).to_be_in_viewport(ratio=0.98)


def history(tab):
    return tab.locator(".history li:not(.later) bdi")
