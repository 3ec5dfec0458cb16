"""The starter set: well-known packages under permissive licences, whose sdists hold their tests."""

import hashlib
from importlib.resources import files
from typing import NamedTuple

from pypi_simple import NoSuchProjectError, PyPISimple

from forgerl_envs.keyed import Split
from forgerl_envs.repo.fetching import refusal, unpack
from forgerl_envs.repo.wheels import index_url

_SECONDS = 120


class Pin(NamedTuple):
    version: str
    licence: str
    sha256: str


_ROWS = files(__package__).joinpath("starter.txt").read_text().splitlines()
PACKAGES = {name: Pin(*pin) for name, *pin in map(str.split, _ROWS)}
HELD_OUT: dict[str, Split] = {
    **dict.fromkeys(("parse", "tinydb"), "validation"),
    **dict.fromkeys(("cachetools", "semver", "tabulate"), "test"),
}
"""All the tasks of a package are in one split. The others are `train`."""


def download(name: str) -> dict[str, bytes]:
    """Not with `pip download`, which would run the package's build outside the sandbox."""
    pin, index = PACKAGES[name], index_url()
    try:
        with PyPISimple(index) if index else PyPISimple() as client:
            for found in client.get_project_page(name, timeout=_SECONDS).packages:
                if (found.version, found.package_type) == (pin.version, "sdist"):
                    archive = client.s.get(found.url, timeout=_SECONDS).content
                    if hashlib.sha256(archive).hexdigest() != pin.sha256:
                        raise refusal(f"{found.filename} does not have the pinned SHA-256 hash.")
                    return unpack(archive, found.filename)
    except (OSError, ValueError, NoSuchProjectError) as error:
        cause = type(error).__name__  # Its message may hold the index's password.
        raise refusal(f"The package index did not give it ({cause}). See PIP_INDEX_URL.") from None
    raise refusal(f"The package index has no sdist of version {pin.version}.")
