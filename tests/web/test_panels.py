"""What the panels show, and how long a visitor is remembered. None of it needs Gradio."""

import json
from collections import defaultdict
from dataclasses import replace
from html import unescape
from itertools import pairwise

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.game.files import numbered
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.settings import Limits, Settings
from forgerl_server.web import listing
from forgerl_server.web.passages import around, passages
from forgerl_server.web.rendering import render
from forgerl_server.web.review import page_of
from forgerl_server.web.saved import read_saved, restore, write_saved
from forgerl_server.web.scene import Scene
from forgerl_server.web.solutions import review
from forgerl_server.web.trail import Trail
from forgerl_server.web.visitors import Visitors

MARKUP = "</code></pre><script>alert(1)</script>"


@pytest.fixture
def service(local):
    service = EpisodeService(Settings())
    yield service
    local.run(service.aclose())


def played(local, service, policy="expert", **params):
    return local.run(local.run(Trail.start(service, params)).finished_by(policy))


def test_a_diff_numbers_the_new_lines_and_folds_what_is_far_from_a_change():
    before = [f"line {n}" for n in range(1, 21)]
    after = ["first", *before[1:], "last"]
    lines = listing.changes("\r\n".join(before), "\n".join(after) + "\n", "notes.txt")
    assert [(line.change, line.number, line.html) for line in lines] == [
        ("removed", None, "line 1"),
        ("added", 1, "first"),
        *[("same", n, f"line {n}") for n in (2, 3, 4)],
        ("gap", None, "⋯"),
        *[("same", n, f"line {n}") for n in (18, 19, 20)],
        ("added", 21, "last"),
    ]


@pytest.mark.parametrize("path", ["app/x.py", "BRIEF.md", "run.sh", "LICENSE"])
def test_markup_in_a_file_stays_text(path):
    text = f'{MARKUP}\n"""\n{MARKUP}\n"""\n```html\n{MARKUP}\n```\n'
    for line in [*listing.whole(text, path), *listing.changes("", text, path)]:
        assert "<script" not in line.html and "</pre" not in line.html
    assert [line.html.striptags() for line in listing.whole(text, path)] == text.splitlines()


def test_a_paid_diff_keeps_its_line_numbers_and_may_start_inside_a_docstring():
    diff = "--- a/m.py\n+++ b/m.py\n@@ -40,4 +40,4 @@\n"
    diff += f'     for all.\n     """\n \n-if a:\n+{MARKUP}\n'
    page = page_of(numbered("changes/T1.diff", diff))
    changes = [line.change for line in page.lines]
    assert changes == [*["header"] * 3, *["same"] * 3, "removed", "added"]
    assert [line.number for line in page.lines] == list(range(1, 9))
    assert "t-k" not in page.lines[3].html and "t-k" in page.lines[6].html  # A keyword.
    assert "<script" not in page.lines[7].html and page.lines[7].html.striptags() == MARKUP
    assert page.moves == {3: "inspect m.py:25-59"}
    assert "t-k" in listing.fragment(['    """', "", "    return 1"], "m.py")[2].html


def test_prose_code_and_pictures_are_told_apart():
    text = "Look at this:\n. # .\n# . #\nThen 1 + 1.\n````py\n```\nx = 1\n````\n\n2 + 2\n\n```\ncut"
    assert passages(text) == [
        ("prose", "Look at this:", ""),
        ("picture", ". # .\n# . #", ""),
        ("prose", "Then 1 + 1.", ""),
        ("code", "```\nx = 1", "py"),
        ("prose", "2 + 2", ""),
        ("code", "cut", ""),
    ]


@pytest.mark.parametrize(
    ("prompt", "found"),
    [
        ("Rules.\nYou moved.\nYou lose.\n\nReply.", ("Rules.", "Reply.")),
        ("If so: You moved. You lose.", None),
        ("```\nYou moved. You lose.\n```", None),
    ],
)
def test_feedback_is_found_in_a_prompt_only_as_whole_lines_outside_code(prompt, found):
    assert around("You moved. You lose.", prompt) == found


def test_a_saved_episode_is_replayed_with_its_later_steps(local, service):
    trail = played(local, service, seed=1).rewound(4)
    again = local.run(restore(service, read_saved(write_saved({"forge": trail}))["forge"]))
    assert again.at == 4 and again.id != trail.id
    assert again.values[-1].record() == trail.values[-1].record()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"replies": ["intake", "intake"]}, "plays it differently"),
        ({"env_version": "99"}, "version '99'"),
        ({"params": {"env": "data/gone", "seed": 1}}, "no environment"),
        ({"params": {"seed": 1, "agents": "live"}}, "always simulated"),
        ({"replies": ["qa"] * 2001}, "--max-record-steps"),
        ({"at": "first"}, "damaged"),
    ],
)
def test_a_saved_episode_that_does_not_replay_says_why(local, service, change, cause):
    saved = json.loads(write_saved({"forge": local.run(Trail.start(service, {"seed": 1}))}))
    text = json.dumps({"forge": saved["forge"] | change})
    with pytest.raises(RequestError, match=cause):
        local.run(restore(service, read_saved(text)["forge"]))


@pytest.mark.parametrize("env", ["logic_maze", "debate_ring", "ethics_simulator"])
@pytest.mark.parametrize("traps", [0.0, 1.0])
def test_the_solution_shown_after_a_miss_wins_that_problem(local, service, env, traps):
    trails = [played(local, service, "random", env=env, seed=n, traps=traps) for n in range(4)]
    missed = [trail for trail in trails if not trail.now.success]
    assert missed
    for trail in missed:
        [problem] = local.run(review(trail))
        assert bool(problem.trap) == bool(traps)
        assert local.step(trail.values[0], *problem.solution).success
        assert local.run(review(trail.rewound(trail.at - 1))) == []


def test_a_lost_games_fix_is_numbered_as_the_shipped_file():
    lines = listing.fix("a\nb\nwrong\nc\nd\n", "new\na\nb\nright\nc\nd\n", "notes.txt")
    assert [(line.number, line.html) for line in lines if line.change != "same"] == [
        (None, "new"),
        (3, "wrong"),
        (None, "right"),
    ]


def test_markup_from_an_agent_stays_text(local, service):
    trail = played(local, service, seed=1).rewound(5)
    scene = Scene(replace(trail, values=(*trail.values[:5], trail.now._replace(feedback=MARKUP))))
    vars(scene)["shot"] = replace(scene.shot, test_output=MARKUP)
    vars(scene)["files"] = {MARKUP: MARKUP}
    file = scene.open_file(MARKUP)
    html = render("play/work", scene=scene, file=file) + render(
        "play/report", scene=scene, fresh=False, jobs=defaultdict(str)
    )
    assert "<script" not in html
    assert unescape(html).count(MARKUP) == 5  # Report, file name twice, file, test output.


def test_the_open_file_is_the_last_one_written_and_a_rewrite_shows_as_a_diff(local, service):
    trail = played(local, service, level=2, seed=7)
    scenes = [Scene(trail.rewound(step)) for step in range(trail.last_step + 1)]
    rewrites = 0
    for before, after in pairwise(scenes):
        written = [p for p, text in after.shot.files.items() if before.shot.files.get(p) != text]
        if len(written) == 1:
            assert after.open_file().path == written[0]
            if written[0] in before.shot.files:
                rewrites += 1
                assert {"added", "removed"} & {line.change for line in after.open_file().lines}
                assert {line.change for line in after.open_file(diff=False).lines} == {"same"}
    assert rewrites


def test_a_project_is_given_out_only_at_the_end_and_nothing_stays_in_the_store(local, service):
    trail = played(local, service, seed=1)
    assert local.run(trail.workspace()).startswith(b"PK")
    with pytest.raises(RequestError, match="finish the episode"):
        local.run(trail.rewound(3).workspace())
    assert not service.store.live and not service.store.retired


def test_a_visitor_does_not_move_the_opponent_that_a_trainer_adapts(local, service):
    played(local, service, "oracle", env="debate_ring", opponent_sophistication="adaptive")
    [track] = local.run(service.curricula.statistics())["default"].values()
    assert track["episodes"] == 0


async def visit(visitors, page, trail=None):
    async with visitors.turn_of(page) as visitor:
        visitor.trails |= {"arena": trail} if trail else {}
        return visitor.trails


def test_visitors_episodes_count_against_the_bytes_and_go_before_unfinished_ones(local):
    service = EpisodeService(Settings(limits=Limits(stored_bytes=4_000_000, idle_seconds=-1)))
    visitors, store, ids = Visitors(service), service.store, []
    training = local.run(service.reset({"env": "logic_maze"}))
    alone = store.stored_bytes
    for page in range(10):
        trail = local.run(Trail.start(service, {"env": "logic_maze"}))
        trail = local.run(trail.step(str(page) * 900_000)).rewound(0)
        local.run(visit(visitors, str(page), trail))
        ids.append(trail.id)
    kept = [visitors.find(each) is not None for each in ids]
    assert 1 <= sum(kept) <= 3 and kept == sorted(kept)
    assert 900_000 * sum(kept) < store.stored_bytes <= 3_000_000 and store.find(training.id)
    visitors.sweep()
    assert store.stored_bytes == alone
    local.run(service.aclose())


def test_the_longest_idle_visitor_is_forgotten_first(local, service):
    visitors = Visitors(service, room=2)
    trail = local.run(Trail.start(service, {"env": "logic_maze"}))
    for page, held in (("a", trail), ("b", trail), ("a", None), ("c", None)):
        local.run(visit(visitors, page, held))
    visitors.sweep()
    assert visitors.find(trail.id) is trail
    assert local.run(visit(visitors, "a")) and not local.run(visit(visitors, "b"))

    service.limits = Limits(idle_seconds=-1)
    visitors.sweep()
    assert visitors.find(trail.id) is None
