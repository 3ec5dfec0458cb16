"""Scores from people, and their average."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Rate {items}", constants={"most_stars": (5, 7, 10)})


@feature.rule(
    "`POST {url}/<id>/ratings` takes `{person}` (a name) and `stars`, and answers 201. `GET` "
    "there gives their `count`, and their `average` to one decimal (null with none)."
)
def are_averaged(s: Script) -> None:
    s.record()
    s.record()
    s.get(f"{s.url}/1/ratings").gives({"count": 0, "average": None})
    low = s.number(1, 4)
    for record_id, stars in ((1, low), (2, 5), (1, low), (1, low + 1)):
        s.post(f"{s.url}/{record_id}/ratings", {s.person: s.word(), "stars": stars}).creates()
    s.get(f"{s.url}/1/ratings").gives({"count": 3, "average": float(f"{low}.3")})


@feature.rule("A second rating of {an_item} by the same {person} replaces the first.")
def replace_earlier_ones(s: Script) -> None:
    s.record()
    name = s.word()
    for person, stars in ((name, 1), (s.word(), 3), (name, 5)):
        s.post(f"{s.url}/1/ratings", {s.person: person, "stars": stars}).prepares()
    s.get(f"{s.url}/1/ratings").gives({"count": 2, "average": 4})


@feature.rule("`stars` outside 1 to {most_stars} is 422.")
def stay_on_the_scale(s: Script) -> None:
    s.record()
    for stars in (0, s.most_stars + 1):
        s.post(f"{s.url}/1/ratings", {s.person: s.word(), "stars": stars}).fails("invalid")
