"""A user's brief, and a script that builds it."""

import json

from live.scripted import NOTHING_FOUND, fenced

BRIEF = """\
# Link shortener

Our café shares long links, and wants short ones.

- `POST /links` with a `url` answers 201 with its `id`.
- `GET /stats` answers with the `count` of links.
"""
LINKS = '''\
"""Keeps links."""

from app import fields, store
from app.web import App, Reply, Request, Router

router = Router("links (id INTEGER PRIMARY KEY AUTOINCREMENT, url)")


@router.route("POST /links")
def create(app: App, request: Request) -> Reply:
    return 201, store.insert(app, "links", {"url": fields.text(request, "url")})
'''
STATS = '''\
"""Counts links."""

from app import store
from app.web import App, Reply, Request, Router

router = Router()


@router.route("GET /stats")
def stats(app: App, request: Request) -> Reply:
    return 200, {"count": store.value(app, "SELECT COUNT(*) FROM links")}
'''
CREATE = {"method": "POST", "target": "/links", "body": {"url": "a"}, "status": 201}
COUNT = {"method": "GET", "target": "/stats", "status": 200, "reply": {"count": 1}}
TASKS = [
    {"path": "app/links.py", "title": "Keep links", "requirements": ["R1"]},
    {"path": "app/stats.py", "title": "Count", "requirements": ["R2"], "needs": ["app.links"]},
]
_UPSTREAM = {
    "intake": {
        "requirements": [
            {"id": "R1", "text": "`POST /links` with a `url` answers 201 with its `id`."},
            {"id": "R2", "text": "`GET /stats` answers with the `count` of links."},
        ]
    },
    "architect": {"modules": [{"path": task["path"]} for task in TASKS]},
    "planner": {"tasks": TASKS},
}
_WORK = {
    "app/links.py": (LINKS, "R1", [CREATE | {"reply": {"id": 1}}]),
    "app/stats.py": (STATS, "R2", [CREATE, COUNT]),
}


def script(asked):
    """The coder's first count is off by one, and recovery mends it."""
    if asked.role in _UPSTREAM:
        return json.dumps(_UPSTREAM[asked.role])
    if asked.role not in ("qa", "coder", "recovery"):
        return NOTHING_FOUND
    source, requirement, calls = _WORK[asked.task_path]
    if asked.role == "qa":
        return json.dumps(
            {"tests": [{"name": "works", "requirement": requirement, "calls": calls}]}
        )
    return fenced(source.replace("(*)", "(*) + 1") if asked.role == "coder" else source)
