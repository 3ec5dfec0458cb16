"""An audit trail, fed by events."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Log new {items} for staff",
    needs=("records", "accounts"),
    constants={"history_length": (3, 4, 5)},
)


@feature.rule(
    "Signed in, `GET /admin/history` gives the `{label}` of each {item} ever added as `items`, "
    "newest first. `?{group}=X` narrows it."
)
def lists_additions(s: Script) -> None:
    labels, user = [s.record(group=group)[s.label] for group in (0, 1)], s.sign_in()
    s.get("/admin/history", user).gives({"items": labels[::-1]})
    s.get(f"/admin/history?{s.group}={s.groups[1]}", user).gives({"items": labels[1:]})


@feature.rule("The history shows only the latest {history_length}.")
def is_cut_short(s: Script) -> None:
    labels = [s.record()[s.label] for _ in range(s.history_length + 1)]
    s.get("/admin/history", s.sign_in()).gives({"items": labels[:0:-1]})


@feature.rule("Narrowing the history by an unknown {group} is 422.")
def knows_the_groups(s: Script) -> None:
    s.get(f"/admin/history?{s.group}={s.word()}", s.sign_in()).fails("invalid")


@feature.attack("Without signing in, the history is 401.")
def is_closed_to_strangers(s: Script) -> None:
    s.record()
    s.get("/admin/history").fails("unauthorized")
