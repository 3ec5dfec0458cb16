"""Data for each signed-in account."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Mark favourite {items}", needs=("records", "accounts"))


@feature.rule(
    "Signed in, `PUT /me/favourites/<id>` marks {an_item} and answers 204. `GET /me/favourites` "
    "gives one's own as `items`, in the order marked."
)
def are_personal(s: Script) -> None:
    user, other = s.sign_in(), s.sign_in()
    first, _, third = s.record(), s.record(), s.record()
    for headers, record_id in ((user, 3), (other, 2), (user, 1)):
        s.put(f"/me/favourites/{record_id}", None, headers).gives(status=204)
    s.get("/me/favourites", user).gives({"items": [third, first]})


@feature.rule("Marking a favourite again changes nothing.")
def are_marked_once(s: Script) -> None:
    user, first, second = s.sign_in(), s.record(), s.record()
    for record_id in (1, 2, 2):
        s.put(f"/me/favourites/{record_id}", None, user).gives(status=204)
    s.get("/me/favourites", user).gives({"items": [first, second]})


@feature.rule("Marking an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.put(f"/me/favourites/{s.unknown_id()}", None, s.sign_in()).fails("not_found")
