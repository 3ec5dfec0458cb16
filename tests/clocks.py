"""Plays code whose result turns at a moment, so that a replay is sure to differ."""

import time

from support import Local


def before_the_turn(play, passes_at_first):
    """`play` puts a condition into its code. Returns what it gave, and the time of the turn."""
    for seconds in (1, 4, 16, 64):
        turn = time.time() + seconds
        played = play(f"time.time() {'<' if passes_at_first else '>'} {turn}")
        if time.time() < turn:
            return played, turn
    raise AssertionError("no play ended before its turn")


def after(turn):
    """A player with an empty cache, as after a restart."""
    time.sleep(max(turn - time.time(), 0))
    return Local()
