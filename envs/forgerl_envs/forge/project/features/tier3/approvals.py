"""A decision that takes several people."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Approve {items} by several votes",
    needs=("records", "accounts"),
    constants={"approvals_needed": (2, 3)},
    held_out=True,
)


@feature.rule(
    "Signed in, `POST {url}/<id>/approvals` answers 201 with the `count` of that {item}'s "
    "approvals, and `approved`, which is true from {approvals_needed}."
)
def add_up(s: Script) -> None:
    s.record()
    for count in range(1, s.approvals_needed + 1):
        expected = {"count": count, "approved": count == s.approvals_needed}
        s.post(f"{s.url}/1/approvals", None, s.sign_in()).creates(expected)


@feature.rule("A second approval of {an_item} by one account is 409.")
def count_an_account_once(s: Script) -> None:
    s.record()
    _, user = s.sign_in(), s.sign_in()
    s.post(f"{s.url}/1/approvals", None, user).prepares()
    s.post(f"{s.url}/1/approvals", None, user).fails("conflict")


@feature.rule("Approving an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.post(f"{s.url}/{s.unknown_id()}/approvals", None, s.sign_in()).fails("not_found")
