"""How a browser gives the server's token: a form, and then a cookie for the playground alone."""

import hmac
from pathlib import Path
from string import Template
from urllib.parse import parse_qs

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from forgerl_server.web import PREFIX, covers
from forgerl_server.web.theme import color_scheme, theme_query

_COOKIE = "forgerl_playground"
_FORM = Path(__file__).parent / "static" / "sign_in.html"
_FORM_BYTES = 16_384
_WRONG = '<p role="alert">That is not this server’s token.</p>'
# The cookie does not reach `/`, so a browser that has it is sent on to where it counts.
_ONWARD = '<meta http-equiv="refresh" content="0; url=web/{}">'


class SignIn:
    def __init__(self, token: bytes) -> None:
        self._token = token
        # Derived, so that a cookie which leaks does not open the API.
        self._pass = hmac.new(token, _COOKIE.encode(), "sha256").hexdigest()
        self._form = Template(_FORM.read_text(encoding="utf-8"))

    def admits(self, connection: HTTPConnection) -> bool:
        """Another site may link to the playground or frame it, but not call it."""
        headers = connection.headers
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and headers.get("sec-fetch-mode") != "navigate":
            return False
        offered = connection.cookies.get(_COOKIE, "").encode()
        return covers(connection.scope["path"]) and hmac.compare_digest(
            offered, self._pass.encode()
        )

    async def answer(self, request: Request) -> Response:
        """The form, with status 401, unless it has been sent back with the token."""
        if not covers(request.scope["path"]):
            return self._ask(request, onward=_ONWARD.format(theme_query(request)))
        if request.method != "POST":
            return self._ask(request)
        if not hmac.compare_digest(await _offered(request), self._token):
            return self._ask(request, problem=_WRONG)
        scheme = request.headers.get("x-forwarded-proto", request.url.scheme)
        # In another site's frame, as on a Space, a browser keeps only a partitioned cookie.
        reach = "SameSite=None; Secure; Partitioned" if "https" in scheme else "SameSite=Lax"
        cookie = f"{_COOKIE}={self._pass}; Path={PREFIX}; HttpOnly; {reach}"
        return RedirectResponse(f"{PREFIX}/{theme_query(request)}", 303, {"Set-Cookie": cookie})

    def _ask(self, request: Request, problem: str = "", onward: str = "") -> Response:
        page = self._form.substitute(problem=problem, onward=onward, scheme=color_scheme(request))
        return HTMLResponse(page, 401, {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"})


async def _offered(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _FORM_BYTES:
            return b""
    return parse_qs(body.decode(errors="replace")).get("token", [""])[0].strip().encode()
