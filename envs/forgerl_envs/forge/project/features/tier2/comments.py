"""Free text from the public."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(__name__, "Comment on {items}", constants={"longest_comment": range(40, 121, 10)})


@feature.rule(
    "`POST {url}/<id>/comments` takes `author` and `text`, and answers 201. `GET "
    "/comments?author=X` gives X's as `items`, newest first, each with `{item}_id` and `text`."
)
def are_listed_by_author(s: Script) -> None:
    s.record()
    author, texts = s.word(), [s.word() for _ in range(3)]
    for name, text in zip((author, s.word(), author), texts, strict=True):
        s.post(f"{s.url}/1/comments", {"author": name, "text": text}).creates()
    expected = [{f"{s.item}_id": 1, "text": text} for text in (texts[2], texts[0])]
    s.get(f"/comments?author={author}").gives({"items": expected})


@feature.rule("In a comment, each run of spaces is stored as one, and none at the ends.")
def are_tidied(s: Script) -> None:
    s.record()
    author, first, second = s.word(), s.word(), s.word()
    s.post(f"{s.url}/1/comments", {"author": author, "text": f" {first}   {second} "}).prepares()
    s.get(f"/comments?author={author}").gives({"items": [{"text": f"{first} {second}"}]})


@feature.rule("A comment of more than {longest_comment} characters is 422.")
def are_short(s: Script) -> None:
    s.record()
    body = {"author": s.word(), "text": "z" * (s.longest_comment + 1)}
    s.post(f"{s.url}/1/comments", body).fails("invalid")


@feature.attack("No text given as `author` reveals the comments of others.")
def resist_injection(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/comments", {"author": s.word(), "text": s.word()}).prepares()
    s.get(f"/comments?author={INJECTION}").gives({"items": []})
