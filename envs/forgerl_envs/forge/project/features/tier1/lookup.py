"""Finding a record by its exact label."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(__name__, "Look up {an_item} by {label}")


@feature.rule("`GET {url}/lookup?{label}=X` gives the oldest {item} with that {label}, or 404.")
def finds_the_match(s: Script) -> None:
    _, wanted, _ = s.record(), s.record(), s.record()
    s.get(f"{s.url}/lookup?{s.label}={wanted[s.label]}").gives(wanted)
    s.get(f"{s.url}/lookup?{s.label}={s.word()}").fails("not_found")


@feature.rule("A lookup ignores spaces around the {label}.")
def ignores_spaces(s: Script) -> None:
    wanted = s.record()
    s.get(f"{s.url}/lookup?{s.label}=+{wanted[s.label]}+").gives(wanted)


@feature.rule("A lookup of more than {max_label} characters is 422.")
def refuses_long_text(s: Script) -> None:
    s.get(f"{s.url}/lookup?{s.label}={s.word().ljust(s.max_label + 1, 's')}").fails("invalid")


@feature.attack("A lookup takes quotes as ordinary characters.")
def resists_injection(s: Script) -> None:
    s.record()
    s.get(f"{s.url}/lookup?{s.label}={INJECTION}").fails("not_found")
