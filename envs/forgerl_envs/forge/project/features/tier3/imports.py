"""Many writes in one transaction."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__, "Import many {items} at once", constants={"largest_import": range(4, 9)}
)


@feature.rule(
    "`POST {url}/import` takes `labels` (a list of text), one `{amount}` and one `{group}`, "
    "creates {an_item} with each as its `{label}`, in order, and answers 201 with their `ids`."
)
def create_each_record(s: Script) -> None:
    s.record()
    labels, shared = [s.word(), s.word()], {s.amount: s.number(10, 90), s.group: s.groups[1]}
    s.post(f"{s.url}/import", {"labels": labels, **shared}).creates({"ids": [2, 3]})
    s.get(f"{s.url}/3").gives({s.label: labels[1], **shared})


@feature.rule(
    "If an imported label is in use, or comes twice, the answer is 409 and nothing is imported."
)
def are_atomic(s: Script) -> None:
    existing = s.record()
    body = {"labels": [s.word(), existing[s.label]], s.amount: 1, s.group: s.groups[0]}
    s.post(f"{s.url}/import", body).fails("conflict")
    s.get(s.url).gives({"items": [existing]})


@feature.rule("An import of more than {largest_import} labels is 422.")
def are_limited(s: Script) -> None:
    labels = [s.word() for _ in range(s.largest_import + 1)]
    s.post(f"{s.url}/import", {"labels": labels, s.amount: 1, s.group: s.groups[0]}).fails(
        "invalid"
    )
