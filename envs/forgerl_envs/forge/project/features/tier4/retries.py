"""Trying again, with exponential back-off."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Publish {items} upstream, with retries",
    constants={"most_attempts": (5, 6, 7), "first_pause": (1, 2, 3, 5)},
)


@feature.rule(
    "`POST {url}/<id>/publish` sends the {item}'s `{label}` upstream, trying up to "
    "{most_attempts} times, and gives the `attempts` made. If all fail it is 502."
)
def outlast_failures(s: Script) -> None:
    record = s.record()
    s.simulate(failures=s.most_attempts - 1)
    s.post(f"{s.url}/1/publish").gives({"attempts": s.most_attempts})
    s.simulate(failures=s.most_attempts)
    s.post(f"{s.url}/1/publish").fails("upstream")
    s.get("/sim").gives({"calls": 2 * s.most_attempts, "received": [record[s.label]]})


@feature.rule(
    "Before the second attempt the service sleeps {first_pause} s on the simulated clock, and "
    "before each later one twice as long as before."
)
def back_off(s: Script) -> None:
    s.record()
    s.simulate(failures=3)
    s.post(f"{s.url}/1/publish").gives({"attempts": 4})
    s.get("/sim").gives({"now": s.first_pause * (1 + 2 + 4)})


@feature.rule("Publishing an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.post(f"{s.url}/{s.unknown_id()}/publish").fails("not_found")
