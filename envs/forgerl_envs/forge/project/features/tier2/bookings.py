"""Reservations that may not overlap."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Book {items}", constants={"longest_booking": range(10, 31)})


@feature.rule(
    "`POST {url}/<id>/bookings` takes day numbers `start` and `end`, and answers 201 with its "
    "`id` and its `days` (end minus start)."
)
def are_made(s: Script) -> None:
    s.record()
    start, days = s.number(10, 90), s.number(2, 7)
    s.post(f"{s.url}/1/bookings", {"start": start, "end": start + days}).creates(
        {"id": 1, "days": days}
    )


@feature.rule(
    "A booking that overlaps another of the same {item} is 409; one may start on the day that "
    "another ends."
)
def never_overlap(s: Script) -> None:
    s.record()
    day = s.number(110, 190)
    s.post(f"{s.url}/1/bookings", {"start": day, "end": day + 4}).prepares()
    s.post(f"{s.url}/1/bookings", {"start": day + 3, "end": day + 6}).fails("conflict")
    s.post(f"{s.url}/1/bookings", {"start": day - 1, "end": day + 5}).fails("conflict")
    s.post(f"{s.url}/1/bookings", {"start": day + 4, "end": day + 6}).creates()
    s.post(f"{s.url}/1/bookings", {"start": day - 2, "end": day}).creates()


@feature.rule("A booking that is not 1 to {longest_booking} days long is 422.")
def have_a_fair_length(s: Script) -> None:
    s.record()
    day = s.number(210, 290)
    for days in (0, s.longest_booking + 1):
        s.post(f"{s.url}/1/bookings", {"start": day, "end": day + days}).fails("invalid")
