"""Keeps other sites' pages away from a server that has no token.

A page can call the server by its address, and the browser then names the page in `Origin`. Or it
can point its own host name at loopback (DNS rebinding), and that name then stands in `Host`.
"""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_server.settings import Settings

_FORWARDING = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto")
_HTTP_PORT = 80


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return bool((getattr(address, "ipv4_mapped", None) or address).is_loopback)


def arrived_on_loopback(scope: Scope) -> bool:
    return is_loopback((scope.get("server") or ("",))[0])


def foreign_site(scope: Scope, settings: Settings) -> RequestError | None:
    """The refusal of a request or a socket that another site's page may have sent."""
    headers = Headers(raw=scope["headers"])
    host, origin = headers.get("host"), headers.get("origin")
    local = arrived_on_loopback(scope) if settings.loopback is None else settings.loopback
    if local and host and not (_own_host(host, settings) or _proxied(host, headers, scope)):
        return _refusal("foreign_host", f"This server does not answer to the name {quoted(host)}.")
    if origin and not _own_origin(origin, headers, settings):
        return _refusal("foreign_origin", f"A page of {quoted(origin)} may not call this server.")
    return None


def _own_host(host: str, settings: Settings) -> bool:
    name = host_name(host)
    if is_loopback(name) or name in settings.allowed_hosts:
        return True
    try:
        ipaddress.ip_address(name)  # Only a name can be pointed elsewhere.
    except ValueError:
        return False
    return True


def _proxied(host: str, headers: Headers, scope: Scope) -> bool:
    """A rebound page can set a proxy's headers too, so they count only with what it cannot send.

    Its `Host` holds our port. And it is plain HTTP, where browsers send no `Sec-Fetch-Site`.
    """
    if not any(name in headers for name in _FORWARDING):
        return False
    port = (scope.get("server") or ("", None))[1]
    return "sec-fetch-site" in headers or (":" not in host and port != _HTTP_PORT)


def _own_origin(origin: str, headers: Headers, settings: Settings) -> bool:
    if headers.get("sec-fetch-site") == "same-origin":  # Whatever a proxy has made of `Host`.
        return True
    authority = origin.partition("://")[2].lower()
    if is_loopback(name := host_name(authority)) or name in settings.allowed_hosts:
        return True
    forwarded = headers.get("x-forwarded-host", "").partition(",")[0].strip()
    return bool(authority) and authority in (headers.get("host", "").lower(), forwarded.lower())


def host_name(address: str) -> str:
    """The name in `NAME`, `NAME:PORT` or a URL, in lower case. Empty if there is none."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _refusal(code: str, cause: str) -> RequestError:
    advice = "If that is your own proxy or site, name it with --allow-host, or set --token."
    return RequestError(code, f"{cause} {advice}", 403)
