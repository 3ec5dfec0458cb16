"""A many-to-many relation."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(__name__, "Tag {items}", constants={"longest_tag": range(14, 21)})


@feature.rule(
    "`POST {url}/<id>/tags` takes a `tag` and answers 201. `GET /tags/<tag>` gives the {items} "
    "that have it as `items`, oldest first."
)
def find_their_records(s: Script) -> None:
    first, _, third = s.record(), s.record(), s.record()
    tag = s.word()
    for record_id, given in ((3, tag), (2, s.word()), (1, tag)):
        s.post(f"{s.url}/{record_id}/tags", {"tag": given}).creates()
    s.get(f"/tags/{tag}").gives({"items": [first, third]})


@feature.rule("Giving {an_item} the same tag twice is 409.")
def are_given_once(s: Script) -> None:
    s.record()
    s.record()
    body = {"tag": s.word()}
    s.post(f"{s.url}/1/tags", body).prepares()
    s.post(f"{s.url}/1/tags", {"tag": s.word()}).creates()
    s.post(f"{s.url}/1/tags", body).fails("conflict")


@feature.rule("A new tag that is not 1 to {longest_tag} lower-case letters is 422.")
def are_plain_words(s: Script) -> None:
    s.record()
    for tag in (s.word().upper(), f"{s.word()}!", s.word().ljust(s.longest_tag + 1, "s")):
        s.post(f"{s.url}/1/tags", {"tag": tag}).fails("invalid")


@feature.attack("Asking for any other tag, quotes included, gives an empty list.")
def resist_injection(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/tags", {"tag": s.word()}).prepares()
    s.get(f"/tags/{INJECTION}").gives({"items": []})
