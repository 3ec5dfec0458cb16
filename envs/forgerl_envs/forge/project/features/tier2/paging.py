"""Listing records a page at a time."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Page through {items}", constants={"page_size": (2, 3, 4)})


@feature.rule(
    "`GET {url}/pages?page=N` gives page N (from 1) of {page_size} {items} as `items`, oldest "
    "first, with the `total`."
)
def cuts_pages(s: Script) -> None:
    rows = [s.record() for _ in range(s.page_size + 1)]
    s.get(f"{s.url}/pages?page=1").gives({"items": rows[:-1], "total": len(rows)})
    s.get(f"{s.url}/pages?page=2").gives({"items": rows[-1:], "total": len(rows)})


@feature.rule("A page says which is `next`, or null if it is the last.")
def names_the_next_page(s: Script) -> None:
    for _ in range(s.page_size):
        s.record()
    s.get(f"{s.url}/pages?page=1").gives({"next": None})
    s.record()
    s.get(f"{s.url}/pages?page=1").gives({"next": 2})


@feature.rule("A page under 1 is 422.")
def starts_at_one(s: Script) -> None:
    s.get(f"{s.url}/pages?page={-s.number(0, 9)}").fails("invalid")
