"""The playground as a Space serves it: behind an https proxy, in another site's frame."""

import ssl
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

SANDBOX = "allow-downloads allow-forms allow-same-origin allow-scripts"
HOP_BY_HOP = ("connection", "content-length", "transfer-encoding")


@contextmanager
def serving(answer, tls=None):
    """`answer(request)` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response_only(status)
            for name, value in [*headers, ("Content-Length", len(body))]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *details):
            """Chromium breaks off each first handshake, since it does not trust the certificate."""

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.fixture
def space_url(guarded_server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    upstream = httpx.HTTPTransport()  # Not a client, which would keep the cookie for the browser.

    def forward(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        headers = {**request.headers, "X-Forwarded-Proto": "https"}
        headers["X-Forwarded-Host"] = headers["Host"]
        url = guarded_server.url + request.path
        reply = upstream.handle_request(
            httpx.Request(request.command, url, headers=headers, content=body)
        )
        kept = [pair for pair in reply.headers.multi_items() if pair[0] not in HOP_BY_HOP]
        return reply.status_code, kept, b"".join(reply.iter_raw())

    def frame(request):
        address = f"https://127.0.0.1:{proxy}/?__theme=dark"
        page = f'<iframe src="{address}" sandbox="{SANDBOX}" width=1200 height=700></iframe>'
        return 200, [("Content-Type", "text/html")], page.encode()

    with upstream, serving(forward, tls) as proxy, serving(frame, tls) as hub:
        yield f"https://localhost:{hub}"


def test_a_visitor_gives_the_token_plays_and_downloads_in_a_frame(visit, space_url):
    page = visit(space_url, expected="401", ignore_https_errors=True)
    frame = page.frame_locator("iframe")
    page.frames[1].wait_for_url("**/web/**")
    frame.get_by_label("Token").fill("wrong")
    frame.get_by_role("button").click()
    expect(frame.get_by_role("alert")).to_contain_text("not this server’s token")
    frame.get_by_label("Token").fill("sesame")
    frame.get_by_role("button").click()

    frame.get_by_role("button", name="Let blind finish").click()
    with page.expect_download() as started:
        frame.get_by_role("link", name="Download the project").click()
    assert "app/__main__.py" in zipfile.ZipFile(started.value.path()).namelist()

    page.reload()  # Chromium denies this frame storage, so only the sign-in outlasts it.
    expect(frame.get_by_role("button", name="Let blind finish")).to_be_visible()
