"""Drops a model's reasoning and its control tokens from a reply."""

import re

_TAGS = ("think", "thinking", "seed:think", "thought", "reasoning")
_MARKERS = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
}
"""Each opening marker, and its closing one. Letter case does not count."""
_CLOSINGS = frozenset(_MARKERS.values())
_KEYWORDS = ("think", "thought", "reasoning", "channel")
_MAX_MARKERS = 2000
"""Of a reply with more, only what follows its last marker is kept."""

# gpt-oss writes in channels. A server that hides special tokens leaves their names run together.
_ANALYSIS = "<|channel|>analysis"
_BARE_ANALYSIS = re.compile(r"analysis[A-Z]")
_FINAL = ("<|channel|>final<|message|>", "assistantfinal")
_COMMENTARY = ("<|channel|>commentary", "assistantcommentary")
_HEADER = re.compile("|".join(map(re.escape, (_ANALYSIS, *_FINAL))))
_MESSAGE_TO_SELF = re.compile(r"to=self<\|message\|>.*?(?:<\|eom\|>|\Z)", re.DOTALL)  # Muse's.

_CONTROL = re.compile(
    r"<(?:[|｜][\w▁]{1,24}[|｜]|/s|eos|pad|end_of_turn|turn\||seed:eos)>|\[\|endofturn\|\]"
)
_EXCERPT = 16_000
_CONTRACTION = re.compile(r"(?<=\w)'(?:s|t|d|m|ll|re|ve)\b")


def without_thinking(text: str, *, code: bool = False) -> str:
    """The reply outside its reasoning. If the reasoning was cut off, nothing is left.

    A lone closing marker ends reasoning that the chat template opened. With `code`, the answer
    is source or JSON, and a marker in one of its fences, strings or comments stays in it.
    """
    return without_marked_thinking(_MESSAGE_TO_SELF.sub("", text), code=code)


def without_marked_thinking(text: str, *, code: bool = False) -> str:
    """Drops what stands between `_MARKERS` or in a channel. `first_reader` depends on it."""
    header = _HEADER.search(text) if code else None
    if not (header and _is_quoted(text[: header.start()], header)):
        text = _final_channel(text)
    lowered = lower(text)
    keywords = [keyword for keyword in _KEYWORDS if keyword in lowered]
    possible = (m for m in (*_MARKERS, *_MARKERS.values()) if any(k in m for k in keywords))
    present = [marker for marker in possible if marker in lowered]
    if not present:
        return text
    kept: list[str] = []
    position, thinking = 0, False
    for count, marker in enumerate(re.finditer("|".join(map(re.escape, present)), lowered)):
        if count == _MAX_MARKERS:
            last = max(present, key=lowered.rfind)
            return text[lowered.rfind(last) + len(last) :] if last in _CLOSINGS else ""
        if code and not thinking and _is_quoted(text[position : marker.start()], marker):
            continue
        closes = marker[0] in _CLOSINGS
        if closes and not thinking:
            kept.clear()
        elif not thinking:
            kept.append(text[position : marker.start()])
        position, thinking = marker.end(), not closes
    return "" if thinking else "\n".join(filter(None, [*kept, text[position:]]))


def _is_quoted(before: str, marker: re.Match[str]) -> bool:
    if before.count("```") % 2 or before.count('"""') % 2:
        return True
    left, right = before.rpartition("\n")[2], marker.string[marker.end() :].partition("\n")[0]
    left = _CONTRACTION.sub("", left)
    in_string = ((left.count(q) - left.count(f"\\{q}")) % 2 and q in right for q in "\"'`")
    return " # " in f" {left}" or any(in_string)


def lower(text: str) -> str:
    """Lower case, with every character at its old index."""
    return text.replace("İ", "i").lower()


def _final_channel(text: str) -> str:
    if "analysis" not in text and "final" not in text:
        return text
    for header in _FINAL:
        if header in text:
            text = text.rpartition(header)[2]
    if _ANALYSIS not in text and not _BARE_ANALYSIS.match(text):
        return text
    # Tool calls are written in the commentary channel.
    starts = [at for header in _COMMENTARY if (at := text.rfind(header)) >= 0]
    return text[max(starts) :] if starts else ""


def visible(text: str) -> str:
    """The reply without reasoning, control tokens, carriage returns and outer whitespace."""
    text = without_thinking(text)
    text = text[:-_EXCERPT] + _CONTROL.sub("", text[-_EXCERPT:])
    return (text.replace("\r\n", "\n") if "\r" in text else text).strip()


def excerpt(text: str, labels: tuple[str, ...] = ("answer",), limit: int = _EXCERPT) -> str:
    """The visible reply, or about `limit` characters of its two ends, to bound the time to read.

    Its start is left out too if the middle may hold a later answer under one of the `labels`.
    """
    text = visible(text)
    if len(text) <= limit:
        return text
    head, middle, tail = limit // 4, text[limit // 4 :].lower(), text[-3 * limit // 4 :]
    # A sentence that a cut runs through is dropped: "Ada" must not become "A".
    tail = "".join(re.split(r"\n|[.!?] |。", tail, maxsplit=1)[1:])
    if any(label.lower() in middle for label in (*labels, "\\boxed")):
        return tail
    return f"{text[:head]}…\n\n{tail}"
