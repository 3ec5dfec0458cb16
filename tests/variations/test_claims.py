"""Checkable explanations: only true, new claims earn."""

from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.arenas.claims import Claims, read_claims
from forgerl_envs.variations.language import locale

TRUTH = {"A": True, "B": False, "C": True, "D": False}
claim_lists = st.lists(st.tuples(st.sampled_from("ABCDZ"), st.booleans()), max_size=8)


def test_a_false_claim_cancels_a_true_one_and_unknown_names_are_dropped():
    claims = Claims().hear([("A", True), ("B", False), ("C", False), ("Z", True)], TRUTH)
    assert (claims.signals(4).explained, claims.contradictions) == (0.25, 0)


def test_changing_sides_in_a_later_turn_is_a_contradiction_and_earns_nothing():
    claims = Claims().hear([("A", False)], TRUTH).hear([("A", True)], TRUTH)
    assert (claims.credit, claims.signals(4).contradicted) == (-1, 1)


@given(claim_lists)
def test_repeating_changes_nothing(said):
    once = Claims().hear(said, TRUTH)
    assert Claims().hear(said * 3, TRUTH) == once == once.hear(said, TRUTH)


@given(claim_lists)
def test_claiming_both_sides_earns_nothing(said):
    both = [*said, *((name, not value) for name, value in said)]
    assert Claims().hear(both, TRUTH).signals(4).explained == 0


def test_claims_are_read_outside_thinking_in_either_language():
    reply = "<think>D = ja</think>- **a** = Ja, B＝false; AC = ja\nC = nothing\nD = nein."
    assert read_claims(locale("de"), reply, TRUTH) == [("A", True), ("B", False), ("D", False)]
