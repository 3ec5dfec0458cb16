"""A state machine."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Take {items} through review", needs=("records", "accounts"))


@feature.rule(
    "Each {item} starts as a `draft`. Signed in, `POST {url}/<id>/moves` takes a `move` and gives "
    "the new `state`: `submit` takes a draft to `review`, and `approve` takes that to `listed`. A "
    "move from any other state is 409."
)
def moves_forward(s: Script) -> None:
    user = s.sign_in()
    s.record()
    s.post(f"{s.url}/1/moves", {"move": "approve"}, user).fails("conflict")
    s.post(f"{s.url}/1/moves", {"move": "submit"}, user).gives({"state": "review"})
    s.post(f"{s.url}/1/moves", {"move": "approve"}, user).gives({"state": "listed"})
    s.post(f"{s.url}/1/moves", {"move": "approve"}, user).fails("conflict")


@feature.rule("The move `reject` takes {an_item} in `review` back to `draft`.")
def can_go_back(s: Script) -> None:
    user = s.sign_in()
    s.record()
    for move, state in (("submit", "review"), ("reject", "draft"), ("submit", "review")):
        s.post(f"{s.url}/1/moves", {"move": move}, user).gives({"state": state})


@feature.rule("A move that does not exist is 422.")
def knows_its_moves(s: Script) -> None:
    user = s.sign_in()
    s.record()
    s.post(f"{s.url}/1/moves", {"move": s.word()}, user).fails("invalid")
