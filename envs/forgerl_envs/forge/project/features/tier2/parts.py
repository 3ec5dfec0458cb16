"""A second entity that belongs to the first."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Keep each {item}'s {parts}", constants={"most_parts": (2, 3, 4)})


@feature.rule(
    "`POST {url}/<id>/{parts}` takes `text`, and answers 201 with its `id`, `{item}_id` and "
    "`text`. `GET` there gives that {item}'s {parts} as `items`, oldest first."
)
def belong_to_one_record(s: Script) -> None:
    s.record()
    s.record()
    rows = [
        {"id": n, f"{s.item}_id": owner, "text": s.word()} for n, owner in ((1, 2), (2, 1), (3, 2))
    ]
    for row in rows:
        s.post(f"{s.url}/{row[f'{s.item}_id']}/{s.parts}", {"text": row["text"]}).creates(row)
    s.get(f"{s.url}/2/{s.parts}").gives({"items": [rows[0], rows[2]]})


@feature.rule("Each {item} has at most {most_parts} {parts}; one more is 409.")
def are_limited(s: Script) -> None:
    s.record()
    for _ in range(s.most_parts):
        s.post(f"{s.url}/1/{s.parts}", {"text": s.word()}).prepares()
    s.post(f"{s.url}/1/{s.parts}", {"text": s.word()}).fails("conflict")


@feature.rule("Adding {a_part} to an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.post(f"{s.url}/{s.unknown_id()}/{s.parts}", {"text": s.word()}).fails("not_found")
