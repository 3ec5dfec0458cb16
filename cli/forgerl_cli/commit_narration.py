"""What `forgerl demo` adds on a repository's commits: statements, diffs, scripts and their cost."""

from collections.abc import Iterator
from textwrap import dedent

from rich import box
from rich.console import RenderableType
from rich.panel import Panel
from rich.syntax import Syntax
from rich.text import Text

from forgerl_envs.forge.game.files import diff_price, diff_size
from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.state import State

_MOST_LINES = {"diff": 80, "python": 16, "text": 16}


def brief(state: State) -> str:
    """With only the title of each task. Its statement is shown when its turn comes."""
    titles = (f"{task.id}: {task.title}" for task in state.project.tasks)
    return "\n".join([state.project.brief.partition("\n## ")[0].strip(), "", *titles])


def exhibits(before: State, order: Order, after: State) -> Iterator[RenderableType]:
    """What the manager sent with a move, and what it got to see."""
    if order.script and order.move is Move.CODER and not _has_run(before, order.script):
        yield _panel("proof", order.script, "python")
    elif order.script and order.move is Move.CODER:
        yield Text("Its proof was the script above.", "dim")
    if after.passages and after.passages != before.passages:
        passage = after.passages[-1]
        if passage.script:
            yield _panel("script", passage.script, "python")
        if shown := passage.output if passage.script else passage.text:
            yield _panel("output" if passage.script else "read", shown, "text")
    if after.current is None:
        return
    task, old, new = (
        after.project.task(after.current),
        *(s.work.get(after.current) for s in (before, after)),
    )
    if old and new and new.tests and not old.tests:
        stated = "\n".join(dedent(f"  {each.text}") for each in task.requirements)
        yield _panel(task.id, stated, "text")
    if old and new and new.code and not old.code:
        added, removed, files = diff_size(new.code.text)
        size = f"+{added} -{removed} in {files} file{'s' * (files != 1)}"
        yield Text(f"{size}. Reading it costs {diff_price(new.code):,} tokens.")
    if new and new.code and task.id in after.diffs_read - before.diffs_read:
        yield _panel(new.code.path, new.code.text, "diff")


def _has_run(state: State, script: str) -> bool:
    return any(passage.script == script for passage in state.passages)


def _panel(title: str, text: str, language: str) -> Panel:
    lines, most = text.strip("\n").split("\n"), _MOST_LINES[language]
    more = Text(f"{most} of {len(lines)} lines") if len(lines) > most else None
    shown = Syntax("\n".join(lines[:most]), language, theme="ansi_dark", word_wrap=True)
    return Panel(
        shown, box.ROUNDED, title=Text(title), title_align="left", subtitle=more, border_style="dim"
    )
