"""What a user is shown of a data set before a run starts."""

from collections import defaultdict

from forgerl_envs.data.reading import Contents, LeftOut

_END_CHARS = 1500
"""Of a longer prompt, this much of each end is shown."""
_NAMES = 40


def preview(heading: str, prompt: str, contents: Contents) -> str:
    if (hidden := len(prompt) - 2 * _END_CHARS) > 0:
        prompt = f"{prompt[:_END_CHARS]}\n[{hidden:,} more characters]\n{prompt[-_END_CHARS:]}"
    columns = dict(contents.columns)
    unused = columns.pop("unused")
    roles = (f"{role} from {' + '.join(names)}" for role, names in columns.items())
    more = [f"and {len(unused) - _NAMES:,} more"] * (len(unused) > _NAMES)
    lines = [
        heading,
        *(f"  | {line}".rstrip() for line in prompt.split("\n")),
        f"Columns: {', '.join(roles)}.",
        f"Unused columns: {', '.join([*unused[:_NAMES], *more]) or 'none'}.",
        *_left_out(contents),
    ]
    return "\n".join(map(_printable, lines))


def _left_out(contents: Contents) -> list[str]:
    by_reason: dict[LeftOut, list[int]] = defaultdict(list)
    for row, reason in sorted(contents.left_out.items()):
        by_reason[reason].append(row)
    lines = []
    for reason, rows in by_reason.items():
        first = contents.table.where(rows[0]).rpartition("/")[2]  # Clients see this too.
        lines.append(f"Left out: {len(rows):,} ({reason.value}). The first is {first}.")
    return lines


def _printable(line: str) -> str:
    """A terminal would obey a control character."""
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
