import os
import shutil
from urllib.parse import urlsplit

import pytest

from forgerl_training.local_server import LocalServer
from repo_support import sample_data_dir
from support import ROOT, require

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PLUGINS = ("parrot.py", "notebook.py", "riddle.py")
LOCAL = ("data", "blob")
PATIENCE_MS = 60_000  # Only keeps a broken test from hanging.


@pytest.fixture(scope="session")
def open_server(tmp_path_factory):
    """Room for one episode, so that a page which held any would block the next."""
    data_dir = tmp_path_factory.mktemp("playground")
    shutil.copytree(sample_data_dir() / "repos", data_dir / "repos")
    sums = data_dir / "sums_train.csv"
    sums.write_text(
        "question,answer\n" + "".join(f"What is {n} + 1000?,{n + 1000}\n" for n in range(40))
    )
    args = ["--max-episodes=1", f"--dataset=sums={sums}"]
    plugins = [str(ROOT / "tests" / "web" / name) for name in PLUGINS]
    with LocalServer(data_dir, plugins, args) as server:
        yield server


@pytest.fixture(scope="session")
def guarded_server():
    """As on a Space: a token, Hugging Face's variables, and no home folder to write to."""
    env = {"FORGERL_TOKEN": "sesame", "SPACE_ID": "someone/forgerl", "SYSTEM": "spaces"}
    with LocalServer(env={**env, "HOME": os.devnull}) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running in this thread."""
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def player():
    """As `local`, beside a browser."""
    from web.driving import LocalInAThread

    player = LocalInAThread()
    yield player
    player.close()


@pytest.fixture
def visit(browser):
    """Opens a URL as a new visitor. A console error or a request off loopback fails the test.

    A file may make no request at all.
    """
    contexts, complaints = [], []

    def open_page(url, expected=None, **options):
        hosts = () if url.startswith("file:") else ("127.0.0.1", "localhost")

        def on_request(request):
            address = urlsplit(request.url)
            if request.url != url and address.hostname not in hosts and address.scheme not in LOCAL:
                complaints.append(f"requested {request.url}")

        def on_console(message):
            if message.type == "error" and not (expected and expected in message.text):
                complaints.append(f"{message.text} at {message.location['url']}")

        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", on_console)
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", on_request)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not complaints, "\n".join(complaints)
