"""Git histories to mine. `tally` has a commit for each way of making a task, or of making none."""

import os
import subprocess

from forgerl_envs.repo import Repository, fetching
from forgerl_envs.repo.adding import Source, add_repository
from forgerl_envs.repo.commits.history import open_history

CORE, TESTS = "tally/core.py", "tests/test_core.py"
FIRST = {
    "pyproject.toml": '[project]\nname = "tally"\nversion = "1.0"\n',
    "CHANGELOG.md": "# Changes\n",
    "README.md": "Counts things.\n",
    "tally/__init__.py": "",
    CORE: '''def mean(values):
    """The sum of the values, over their number."""
    return sum(values) / len(values)


def words(text):
    text = text.upper()
    return text.split(" ")


def longest(names):
    return max(names, key=len)


def initials(names):
    return [name[0] for name in names]
''',
    TESTS: """import random
import pytest
from tally import core


def test_mean():
    assert core.mean([1, 2, 6]) == 3


def test_mean_of_two():
    assert core.mean([2, 8]) == 5


def test_longest():
    assert core.longest(["a", "bcd", "ef"]) == "bcd"
""",
}


class Project:
    def __init__(self, folder, files=FIRST):
        self.folder, self.ids, self.day = folder, {}, 0
        folder.mkdir()
        self.git("init", "--initial-branch=main")
        self.commit("first", "Start", files)

    def git(self, *arguments, year=2020):
        self.day += 1
        when = dict.fromkeys(
            ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{year}-01-01T00:{self.day:02}:00Z"
        )
        who = "-c", "user.name=test", "-c", "user.email=test@localhost"
        command = ["git", "-C", self.folder, *who, *arguments]
        return subprocess.check_output(command, env=os.environ | when, text=True)

    def commit(self, label, message, changes, year=2020):
        """A change is text to append, or a pair of old and new text."""
        for path, change in changes.items():
            file = self.folder / path
            file.parent.mkdir(exist_ok=True)
            text = file.read_text() if file.exists() else ""
            file.write_text(text + change if isinstance(change, str) else text.replace(*change))
        self.git("add", "--all")
        self.git("commit", "--message", message, year=year)
        self.name(label)

    def name(self, label):
        self.ids[label] = f"commit-{self.git('rev-parse', 'HEAD')[:12]}"
        self.day -= 1

    def add(self, local, data_dir, name="it", **source):
        with open_history(str(self.folder)) as history:
            given = Source(fetching.fetch(str(self.folder)), history, **source)
            added = local.run(add_repository(local.runner, given, data_dir / "repos", name))
        return added, Repository(data_dir / "repos" / name)


def case(name, *lines):
    return "".join([f"\n\ndef test_{name}():\n", *(f"    {line}\n" for line in lines)])


def tally(folder):
    project = Project(folder)
    project.commit(
        "message",
        "Refuse the mean of an empty list (#12)\n\nSee https://example.org/12\nFixes #12\n"
        "Signed-off-by: test <test@localhost>",
        {
            CORE: (
                "    return sum(",
                '    if not values:\n        raise ValueError("nothing to average")\n'
                "    return sum(",
            ),
            TESTS: case(
                "empty", 'with pytest.raises(ValueError, match="to average"):', "    core.mean([])"
            ),
            "CHANGELOG.md": "- `mean` explains an empty list.\n",
            "README.md": "It checks `if not values`.\n",
        },
    )
    project.commit(
        "module",
        "Add ranges",
        {
            "tally/ranges.py": 'def span(values, pad=0):\n    """Highest less lowest."""\n'
            "    return max(values) - min(values) + pad\n",
            "tests/test_ranges.py": "from tally.ranges import span\n"
            + case("span", "assert span([3, 9, 4]) == 6")
            + case("padded_span", "assert span([10, 1, 2], pad=2) == 11"),
        },
    )
    project.commit(
        "refactor",
        "Say more plainly how the longest name is found",
        {
            CORE: ("max(names, key=len)", "sorted(names, key=len)[-1]"),
            TESTS: case("longest_of_one", 'assert core.longest(["a"]) == "a"'),
        },
    )
    project.commit(
        "deletion",
        "Keep the letter case of each word",
        {
            CORE: ("    text = text.upper()\n", ""),
            TESTS: case("case", 'assert core.words("a B") == ["a", "B"]'),
        },
    )
    project.commit(
        "stub",
        "Tell whether a text is a number",
        {
            CORE: "\n\ndef is_number(text):\n    return text.isdigit()\n",
            TESTS: case("number", 'assert core.is_number("12")'),
        },
    )
    project.commit(
        "terse",
        "Fix bug #3",
        {
            CORE: ("name[0] for", "name[0].upper() for"),
            TESTS: case("it", 'assert core.initials(["ab", "cd"]) == ["A", "C"]'),
        },
    )
    project.commit(
        "unsteady",
        "Leave empty names out of the initials",
        {
            CORE: ("in names]", "in names if name]"),
            TESTS: case(
                "blank",
                'assert core.initials(["", "x"]) == ["X"]',
                "assert random.random() < 0.5",
            ),
        },
    )
    project.git("switch", "--quiet", "--create", "topic")
    project.commit("fix", "Split words at any white space", {CORE: ('split(" ")', "split()")})
    project.commit(
        "its test", "Test it", {TESTS: case("tabs", r'assert core.words("a\t b") == ["a", "b"]')}
    )
    project.git("switch", "--quiet", "main")
    project.git("merge", "--no-ff", "topic", "--message", "Merge pull request #7 from x/topic")
    project.name("merge")
    project.commit(
        "newest",
        "Give an empty text as the longest of no names",
        {
            CORE: ("sorted(names, key=len)[-1]", 'max(names, key=len, default="")'),
            TESTS: case("longest_of_none", 'assert core.longest([]) == ""'),
        },
    )
    return project


def tally_with_room_for_flaws(folder):
    """Each commit has a hidden test that a small mistake fails, and the visible ones do not."""
    project = Project(folder)
    changes = {
        "Add clamp, which keeps a number from low to high": (
            "def clamp(number, low, high):\n    if number < low:\n        return low\n"
            "    if number > high:\n        return high\n    return number\n",
            ["core.clamp(5, 1, 9) == 5"],
            ["core.clamp(-4, 1, 9) == 1", "core.clamp(40, 1, 9) == 9"],
        ),
        "Add short, which lists the stripped names of at most three letters": (
            "def short(names):\n    found = []\n    for name in names:\n"
            "        name = name.strip()\n        if len(name) <= 3:\n"
            "            found.append(name)\n    return found\n",
            ['core.short(["ab", "abcdef"]) == ["ab"]'],
            ['core.short(["abc", "abcd"]) == ["abc"]', 'core.short([" a "]) == ["a"]'],
        ),
        "Add grade: a score passes from 50, and is a merit from 80": (
            'def grade(score):\n    if score >= 80:\n        return "merit"\n'
            '    return "pass" if score >= 50 else "fail"\n',
            ['[core.grade(60), core.grade(9)] == ["pass", "fail"]'],
            ['core.grade(50) == "pass" != core.grade(49)', "core.grade(80) != core.grade(79)"],
        ),
        "Add pages, the number of pages that so many lines fill": (
            "def pages(lines, size):\n    return (lines + size - 1) // size\n",
            ["core.pages(15, 10) == 2"],
            ["core.pages(20, 10) == 2", "core.pages(21, 10) == 3"],
        ),
        "Add ends, the first and the last of the values": (
            "def ends(values):\n    return values[0], values[-1]\n",
            ["core.ends([1, 1, 1]) == (1, 1)"],
            ["core.ends([1, 2, 3]) == (1, 3)", "core.ends([7, 8, 9, 4]) == (7, 4)"],
        ),
    }
    for message, (code, plain, edges) in changes.items():
        name = code[4:].partition("(")[0]
        tests = case(name, *(f"assert {each}" for each in plain))
        tests += case(f"edges_of_{name}", *(f"assert {each}" for each in edges))
        project.commit(name, message, {CORE: f"\n\n{code}", TESTS: tests})
    return project
