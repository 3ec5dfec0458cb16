"""Deleting a record."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Delete {items}", constants={"keep_above": range(200, 401, 10)})


@feature.rule("`DELETE {url}/<id>` answers 204, and that {item} is then 404.")
def deletes_one(s: Script) -> None:
    first, _, third = s.record(), s.record(), s.record()
    s.delete(f"{s.url}/2").gives(status=204)
    s.get(f"{s.url}/2").fails("not_found")
    s.get(s.url).gives({"items": [first, third]})


@feature.rule("Deleting {an_item} whose `{amount}` is over {keep_above} is 409.")
def spares_the_large(s: Script) -> None:
    s.record(amount=s.keep_above)
    large = s.record(amount=s.keep_above + 1)
    s.delete(f"{s.url}/1").gives(status=204)
    s.delete(f"{s.url}/2").fails("conflict")
    s.get(s.url).gives({"items": [large]})


@feature.rule("Deleting an unknown id is 404.")
def needs_a_known_id(s: Script) -> None:
    s.delete(f"{s.url}/{s.unknown_id()}").fails("not_found")
