"""What `forgerl repo add` prints at its end."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forgerl_envs.repo.adding import Added

_NAMED = 10
_NOT_HELD_OUT = (
    "  The splits go by function, and a `train` task shows the other functions' code, so its "
    "`test` is not held out. Evaluate on another repository."
)


def describe(added: "Added", folder: Path) -> str:
    made = added.manifest
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(made.tasks.items()))
    opening = f"repo/{added.name}: {sum(made.tasks.values()):,} tasks ({kinds})"
    sources = f"from {made.functions:,} functions and {made.tests:,} tests"
    lines = [f"{opening} {sources}" if made.tests else opening, *_table(made.counts or {})]
    return "\n".join([*lines, *_splits(added), *_left_out(added, folder)])


def some(names: Sequence[str], most: int = _NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _table(counts: Mapping[str, Mapping[str, Sequence[int]]]) -> Iterator[str]:
    rows = {f"{s} {k}": each for k in sorted(counts) for s, each in counts[k].items() if any(each)}
    levels = range(1, 1 + len(next(iter(rows.values()))))
    yield f"  {'level':<21}{''.join(f'{level:>7}' for level in levels)}{'all':>8}"
    for label, each in rows.items():
        yield f"  {label:<21}{''.join(f'{count:>7,}' for count in each)}{sum(each):>8,}"


def _splits(added: "Added") -> Iterator[str]:
    mined = added.mined
    if mined.candidates:
        reused = f" ({mined.reused:,} were validated before)" if mined.reused else ""
        yield f"  {len(mined.tasks):,} of {mined.candidates:,} candidate commits are tasks{reused}."
    if mined.cut:
        change = mined.cut[0]
        yield (
            f"  Commits from {change.date} on are held out, so the other tasks are made from "
            f"{change.parent[:12]}, which is before them. --commits 0 uses today's files."
        )
    if added.manifest.split_by == "function":
        yield _NOT_HELD_OUT
    if added.no_faults:
        yield f"  It has only commit tasks. {added.no_faults}"


def _left_out(added: "Added", folder: Path) -> Iterator[str]:
    left = added.left_out
    for what, reasons in (
        ("commits", left.commits),
        ("tests", left.tests),
        ("functions", left.functions),
    ):
        by_reason: dict[str, list[str]] = {}
        for name, why in sorted(reasons.items()):
            by_reason.setdefault(why.partition(": ")[0], []).append(name)
        for why, names in sorted(by_reason.items(), key=lambda item: -len(item[1])):
            named = f" ({some([name[:100] for name in names], 5)})" if what == "tests" else ""
            yield f"  left out, {what} that {why}: {len(names):,}{named}"
    if left.copies:
        yield f"  left out, files that hold or may hide a solution: {some(sorted(left.copies))}"
    yield from (f"  left out: {path} ({why})" for path, why in left.files.items())
    if added.missing:
        yield f"  not installed, for want of a wheel: {some(added.missing)}"
    if added.missing or any("No module named" in why for why in left.files.values()):
        yield "  To use the tests that need more, give --python an environment with it."
    if any(left.lines()):
        yield f"  {folder / 'left-out.txt'} names each."
