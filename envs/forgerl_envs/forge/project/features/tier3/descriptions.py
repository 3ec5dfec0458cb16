"""Optimistic locking."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Describe {items} without losing edits")


@feature.rule(
    "`GET {url}/<id>/description` gives `text` and `version`, at first empty and 0. `PUT` there "
    "takes `text` and the `version` last seen, and gives the next `version`."
)
def count_versions(s: Script) -> None:
    s.record()
    path, text = f"{s.url}/1/description", s.word()
    s.get(path).gives({"text": "", "version": 0})
    s.put(path, {"text": s.word(), "version": 0}).gives({"version": 1})
    s.put(path, {"text": text, "version": 1}).gives({"version": 2})
    s.get(path).gives({"text": text, "version": 2})


@feature.rule("A description sent with any other version is 409, and is not stored.")
def refuse_stale_edits(s: Script) -> None:
    s.record()
    path, text = f"{s.url}/1/description", s.word()
    s.put(path, {"text": text, "version": 0}).prepares(200)
    for version in (0, 2):
        s.put(path, {"text": s.word(), "version": version}).fails("conflict")
    s.get(path).gives({"text": text, "version": 1})


@feature.rule("The description of an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.get(f"{s.url}/{s.unknown_id()}/description").fails("not_found")
