"""Mathematics in answers: its syntax, its value, and when two answers are equal.

Lark parses by `grammar.lark` and mpmath evaluates, within fixed bounds on length and size. Nothing
is run as code and nothing searches, so a comparison needs no time limit.
"""

from forgerl_envs.answers.maths.equality import equal, has_unit, is_mathematical, restates

__all__ = ["equal", "has_unit", "is_mathematical", "restates"]
