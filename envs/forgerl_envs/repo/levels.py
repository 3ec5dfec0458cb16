"""A task's level, from how much has to be found and how much has to be written."""

from bisect import bisect_left

_LINES_FOR_A_PLACE = 5
"""Finding one place that has to change counts as much as writing this many lines."""
_MOST_AT_LEVEL = (8, 16, 36, 80)


def level_of(lines: int, places: int) -> int:
    """For a solution of so many lines of code, in so many places that the task does not name."""
    return 1 + bisect_left(_MOST_AT_LEVEL, lines + _LINES_FOR_A_PLACE * places)
