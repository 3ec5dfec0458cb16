"""A read-through cache with a lifetime."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__, "Cache upstream scores of {items}", constants={"cache_seconds": range(30, 301, 30)}
)


@feature.rule(
    "`GET {url}/<id>/score` gives the upstream's value as `score`, or 502. For {cache_seconds} s "
    "it is then served from a cache, for that {item} alone."
)
def expires(s: Script) -> None:
    s.record()
    s.record()
    old, new = s.number(10, 40), s.number(50, 90)
    s.simulate(value=old)
    s.get(f"{s.url}/1/score").gives({"score": old})
    s.simulate(value=new, seconds=s.cache_seconds - 1)
    s.get(f"{s.url}/1/score").gives({"score": old})
    s.get(f"{s.url}/2/score").gives({"score": new})
    s.simulate(seconds=1)
    s.get(f"{s.url}/1/score").gives({"score": new})


@feature.rule(
    "If the upstream fails and an expired score is cached, that is given, with `stale` true."
)
def covers_an_outage(s: Script) -> None:
    s.record()
    score = s.number(10, 90)
    s.simulate(value=score, failures=1)
    s.get(f"{s.url}/1/score").fails("upstream")
    s.get(f"{s.url}/1/score").gives({"score": score})
    s.simulate(value=0, failures=1, seconds=2 * s.cache_seconds)
    s.get(f"{s.url}/1/score").gives({"score": score, "stale": True})


@feature.rule("The score of an unknown {item} is 404.")
def needs_a_known_record(s: Script) -> None:
    s.get(f"{s.url}/{s.unknown_id()}/score").fails("not_found")
