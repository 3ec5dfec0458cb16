"""Completing the start of a label."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__, "Suggest {items} as one types", constants={"most_hints": (2, 3, 4)}, held_out=True
)


@feature.rule(
    "`GET {url}/suggest?start=X` gives each `{label}` that starts with X as `items`, in "
    "alphabetical order."
)
def completes_a_start(s: Script) -> None:
    start = s.word()
    # The label that only contains the start sorts first, so the limit cannot hide it.
    for label in (f"{start} two", f"a {start}", f"{start} one"):
        s.record(label)
    s.get(f"{s.url}/suggest?start={start}").gives({"items": [f"{start} one", f"{start} two"]})


@feature.rule("Only the first {most_hints} suggestions are given.")
def stops_at_the_limit(s: Script) -> None:
    start = s.word()
    labels = [s.record(f"{start} {number}")[s.label] for number in range(s.most_hints + 1)]
    s.get(f"{s.url}/suggest?start={start}").gives({"items": labels[:-1]})


@feature.rule("A `start` of more than {max_label} characters is 422.")
def refuses_a_long_start(s: Script) -> None:
    s.get(f"{s.url}/suggest?start={s.word().ljust(s.max_label + 1, 's')}").fails("invalid")


@feature.attack("A `start` with quotes in it suggests only what starts so.")
def resists_injection(s: Script) -> None:
    s.record()
    s.get(f"{s.url}/suggest?start=x%27)+OR+1+--").gives({"items": []})
