"""Steps that start from text."""

import re
from functools import cache
from itertools import accumulate, cycle
from string import ascii_lowercase

from forgerl_envs.arenas.code_puzzle.families.family import Kind, family

LIST, TEXT, NUMBER = Kind.LIST, Kind.TEXT, Kind.NUMBER
_TARGETS = ("abbe", "bead", "cab", "cede", "dab", "deed", "ace", "decade", "bazaar", "dazed", "ebb")


@family(
    1,
    TEXT,
    TEXT,
    "{v} with each letter moved {k} place(s) on in the alphabet, going round from z to a; other "
    "characters stay",
    k=range(1, 26),
)
def shift_letters(v: str, k: int) -> str:
    return v.translate(str.maketrans(ascii_lowercase, ascii_lowercase[k:] + ascii_lowercase[:k]))


@family(
    1,
    TEXT,
    TEXT,
    "the words of {v} (runs of characters other than spaces) joined by single spaces, with each "
    "word of {shortest} to {longest} characters reversed",
    shortest=range(2, 5),
    longest=range(5, 9),
)
def reverse_words(v: str, shortest: int, longest: int) -> str:
    turned = re.sub(rf"\b\w{{{shortest},{longest}}}\b", lambda word: word[0][::-1], v)
    return re.sub(" +", " ", turned).strip()


@family(
    2,
    TEXT,
    TEXT,
    "{v} with each maximal run of {k} or more equal letters replaced by that letter and the run's "
    "length in decimal; digits and spaces stay",
    k=range(1, 5),
)
def encode_runs(v: str, k: int) -> str:
    return re.sub(rf"([a-z])\1{{{k - 1},}}", lambda run: f"{run[1]}{len(run[0])}", v)


@family(
    2,
    TEXT,
    TEXT,
    "{v} written in a zigzag over {rows} rows (one character in each row from the top down, then "
    "back up, and so on, without repeating the top or bottom row) and read row by row",
    rows=range(2, 8),
)
def zigzag(v: str, rows: int) -> str:
    placed = zip(cycle([*range(rows), *range(rows - 2, 0, -1)]), v)
    return "".join(character for _, character in sorted(placed, key=lambda pair: pair[0]))


@family(
    3,
    TEXT,
    TEXT,
    "what is left of {v} after the leftmost group of {k} equal adjacent characters has been "
    "deleted again and again, until there is no such group",
    k=range(2, 5),
)
def cancel_groups(v: str, k: int) -> str:
    shorter = re.sub(rf"(.)\1{{{k - 1}}}", "", v, count=1)
    return v if shorter == v else cancel_groups(shorter, k)


@family(
    1,
    TEXT,
    LIST,
    "the score of each word of {v} (a run of characters other than spaces), where each of the "
    "vowels a, e, i, o, u scores {vowel} and any other character {other}",
    vowel=range(3, 10),
    other=range(-3, 3),
)
def word_scores(v: str, vowel: int, other: int) -> list[int]:
    words = re.findall(r"\S+", v)
    return [other * len(w) + (vowel - other) * len(re.findall("[aeiou]", w)) for w in words]


@family(
    2,
    TEXT,
    LIST,
    "the list of the maximal runs of digits in {v}, each read as a decimal number and taken "
    "modulo {m}",
    m=range(5, 60),
)
def embedded_numbers(v: str, m: int) -> list[int]:
    return [int(digits) % m for digits in re.findall("[0-9]+", v)]


@family(
    3,
    TEXT,
    LIST,
    "the list that holds, for each index i of {v}, the length of the longest substring starting "
    "at i that differs in at most {k} position(s) from the equally long start of {v}",
    k=range(4),
)
def prefix_matches(v: str, k: int) -> list[int]:
    misses = (accumulate(map(str.__ne__, v, v[i:])) for i in range(len(v)))
    return [sum(count <= k for count in counts) for counts in misses]


@family(
    2,
    TEXT,
    NUMBER,
    "the length of the longest substring of {v} with at most {k} distinct characters",
    k=range(2, 7),
)
def longest_window(v: str, k: int) -> int:
    sizes = range(len(v), -1, -1)
    return next(n for n in sizes for i in range(len(v) - n + 1) if len(set(v[i : i + n])) <= k)


@family(
    2,
    TEXT,
    NUMBER,
    "the number of substrings of {v}, counted by position, that have {shortest} to {longest} "
    "characters and read the same in both directions",
    shortest=range(1, 3),
    longest=range(3, 6),
)
def count_palindromes(v: str, shortest: int, longest: int) -> int:
    parts = (v[i : i + n] for n in range(shortest, longest + 1) for i in range(len(v) - n + 1))
    return sum(part == part[::-1] for part in parts)


@family(
    3,
    TEXT,
    NUMBER,
    "the least cost of turning {v} into the string {target}, where deleting a character costs 1, "
    "inserting one costs {insert} and replacing one costs {swap}",
    target=_TARGETS,
    insert=range(1, 4),
    swap=range(1, 4),
)
def edit_cost(v: str, target: str, insert: int, swap: int) -> int:
    @cache
    def cost(source: str, goal: str) -> int:
        if not source or not goal:
            return len(source) + insert * len(goal)
        return min(
            1 + cost(source[1:], goal),
            insert + cost(source, goal[1:]),
            swap * (source[0] != goal[0]) + cost(source[1:], goal[1:]),
        )

    return cost(v, target)
