"""Private data with an owner."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Keep private notes on {items}",
    needs=("records", "accounts"),
    constants={"longest_note": range(40, 201, 20)},
)


@feature.rule(
    "Signed in, `POST {url}/<id>/notes` takes `text`, and answers 201 with the note's `id`. `GET "
    "/notes/<id>` gives its `text`, and `DELETE` there answers 204; afterwards it is 404."
)
def are_kept(s: Script) -> None:
    user, texts = s.sign_in(), [s.word(), s.word()]
    s.record()
    for number, text in enumerate(texts, 1):
        s.post(f"{s.url}/1/notes", {"text": text}, user).creates({"id": number})
    s.delete("/notes/1", user).gives(status=204)
    s.get("/notes/1", user).fails("not_found")
    s.get("/notes/2", user).gives({"text": texts[1]})


@feature.rule("A note of more than {longest_note} characters is 422.")
def are_short(s: Script) -> None:
    user = s.sign_in()
    s.record()
    s.post(f"{s.url}/1/notes", {"text": "n" * s.longest_note}, user).creates()
    s.post(f"{s.url}/1/notes", {"text": "n" * (s.longest_note + 1)}, user).fails("invalid")


@feature.rule("A note on an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.post(f"{s.url}/{s.unknown_id()}/notes", {"text": s.word()}, s.sign_in()).fails("not_found")


@feature.attack("Reading or deleting the note of another account is 403.")
def stay_private(s: Script) -> None:
    owner, other = s.sign_in(), s.sign_in()
    s.record()
    s.post(f"{s.url}/1/notes", {"text": s.word()}, owner).prepares()
    s.get("/notes/1", other).fails("forbidden")
    s.delete("/notes/1", other).fails("forbidden")
