"""The jobs that a worker does."""

import json
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter
from typing import Any

from forgerl_envs.answers import unwrap, without_thinking
from forgerl_envs.keyed import Key
from forgerl_envs.rg.item import MAJOR, Item, Unreadable
from forgerl_envs.rg.limits import Abandoned, TooCostly, cpu_limit
from forgerl_envs.rg.rules import RULES, note_on, without_question
from forgerl_envs.rg.worker import library, shortcuts, splits
from forgerl_envs.rg.worker.balance import SHARE, balance_of
from forgerl_envs.rg.worker.configs import MAX_SIZE, item_config, refusal
from forgerl_envs.rg.worker.follow_ups import FOLLOW_UPS
from forgerl_envs.rg.worker.levels import level_config
from forgerl_envs.rg.worker.library_score import library_score

MAX_ATTEMPTS = 5000
MAX_ANSWER_CHARS = 500_000
MAX_ITEM_CHARS = 1_000_000
# CPU seconds.
DRAW_LIMIT = 5.0
CUSTOM_ITEM_LIMIT = 3.0
STOCK_ITEM_LIMIT = 30.0
JUDGE_LIMIT = 10.0
PROGRAM_LIMIT = 1.5
LIBRARY_SCORE_LIMIT = 1.0
SOLVE_LIMIT = 60.0

_NOTHING = frozenset(['""', "''", "empty", "empty string", "nothing", "none", "<answer></answer>"])
_BULKY = ("states", "board_states", "primes", "solutions")
"""Metadata that no scorer reads, and that every live episode would otherwise carry."""

Result = tuple[dict[str, Any], bytes]


@dataclass(frozen=True, slots=True)
class Order:
    task: str
    level: int
    config: Mapping[str, Any] | None
    packed: bytes
    version: int = MAJOR

    def dataset(self, **drawn: Any) -> Any:
        if self.config is None:
            config = level_config(self.task, self.level, self.version)
            return library.dataset_for(self.task, replace(config, **drawn) if drawn else config)
        return library.dataset_for(self.task, _item_config(self.task, json.dumps(self.config)))

    def item(self) -> Item:
        entry, answer = pickle.loads(self.packed)  # Only ever what `_pack` made.
        library.reset_global_state(0)
        return Item(self.task, entry, answer, self.dataset(), self.version)


@lru_cache(maxsize=256)
def _item_config(task: str, asked: str) -> Any:
    return item_config(task, json.loads(asked))


def draw(order: Order, key: str, split: str, first: int) -> Result:
    """A well-posed item that belongs to the split, with an answer that the task's balance takes.

    Each attempt is made from an unrelated seed.
    """
    luck, balance = Key(bytes.fromhex(key)), balance_of(order.task, order.version)
    drawn = {name: luck.fold(name).choice(values) for name, values in balance.drawn.items()}
    dataset, ranked = order.dataset(**drawn), list[tuple[float, Item]]()
    for attempt in range(first, MAX_ATTEMPTS):
        try:
            with cpu_limit(DRAW_LIMIT):
                item = _attempt(order, dataset, luck.fold(attempt), split)
        except TooCostly:
            return {"stalled_at": attempt}, b""
        if item:
            ranked.append((balance.rank(item, order.level, luck), item))
            if ranked[-1][0] < SHARE or len(ranked) == balance.draws:
                break
    if not ranked:
        return {"failed": f"no {split} item was found in {MAX_ATTEMPTS} draws."}, b""
    return _pack(min(ranked, key=itemgetter(0))[1])


def _attempt(order: Order, dataset: Any, key: Key, split: str) -> Item | None:
    task = order.task
    with shortcuts.patched(task, dataset, split):
        try:
            index = key.fold("index").below(dataset.config.size)
            entry = library.entry(task, dataset, key.below(2**32 - dataset.config.size), index)
        except MemoryError:
            raise
        except (Abandoned, Exception):  # A generator gives up on a seed by raising anything.
            return None
    item = Item(task, entry, entry["answer"] or "", dataset, order.version)
    if rewrite := balance_of(task, order.version).rewrite:
        item = rewrite(item, key.fold("rewrite"))
    if not shortcuts.settles_split(task) and not splits.owns(split, splits.identity_of(item)):
        return None
    item, rule = _corrected(item), RULES[task]
    fits = len(item.question) + len(item.answer) <= MAX_ANSWER_CHARS
    return item if fits and (item.answer or rule.solver) and rule.well_posed(item) else None


def fetch(order: Order, seed: int, index: int) -> Result:
    """The library's own item."""
    task, asked = order.task, dict(order.config or {})
    limit = CUSTOM_ITEM_LIMIT if asked.keys() - {"size"} else STOCK_ITEM_LIMIT
    config = _item_config(task, json.dumps(asked))
    if "size" not in asked and task != "acre":  # Only there does an item depend on the size.
        config = replace(config, size=max(config.size, min(index + 1, MAX_SIZE)))
    try:
        with cpu_limit(limit):
            dataset = library.dataset_for(task, config)
            with shortcuts.patched(task, dataset):
                entry = library.entry(task, dataset, seed, index)
            item = _corrected(Item(task, entry, entry["answer"] or "", dataset, order.version))
            if len(item.question) + len(item.answer) > MAX_ITEM_CHARS:
                raise ValueError(f"the item is longer than {MAX_ITEM_CHARS:,} characters")
            if asked and item.answer and _score("", unwrap(item.answer), item) != 1:
                raise ValueError("its answer is past the limits on what a reply may hold")
            return _pack(item)
    except TooCostly:
        why = f"making it takes over {limit:g} CPU seconds, or too much memory. Ask for less."
    except Abandoned:
        why = "its program uses files, processes or the network. Choose another index."
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)[:200]
        why = f"it cannot be made ({type(error).__name__}: {cause})."
    raise refusal(task, why)


def follow(order: Order, way: str, key: str, split: str) -> Result:
    """A problem made from this one, if the task has a way to make it."""
    make = FOLLOW_UPS.get((order.task, way))
    if make:
        parent, luck = order.item(), Key(bytes.fromhex(key))
        for attempt in range(200):
            item = make(parent, luck.fold(attempt).rng())
            if item is None:
                break
            if shortcuts.settles_split(order.task) or splits.owns(split, splits.identity_of(item)):
                return _pack(item)
    return {}, b""


def judge(order: Order, text: str) -> Result:
    item = order.item()
    reply = without_question(text, item.question)
    answer = RULES[item.task].read(reply)
    try:
        with cpu_limit(PROGRAM_LIMIT if item.task == "codeio" else JUDGE_LIMIT):
            score = _score(reply, answer, item)
    except TooCostly:
        if item.task != "codeio":
            raise
        return {"stalled_at": 0}, b""
    theirs = None
    with suppress(TooCostly), cpu_limit(LIBRARY_SCORE_LIMIT):
        theirs = library_score(text, answer, item)
    return {"score": score, "library_score": theirs}, b""


def _score(reply: str, answer: str | None, item: Item) -> float:
    rule = RULES[item.task]
    if not item.answer and not rule.solver:
        blank = not reply.strip() or without_thinking(reply).endswith("<answer></answer>")
        return float(blank or (answer or "").lower() in _NOTHING)
    if answer is None or len(answer) > MAX_ANSWER_CHARS:
        return 0.0
    try:
        return float(rule.judge(answer, item))
    except Unreadable:
        return 0.0


def solve(order: Order) -> Result:
    item, solver = order.item(), RULES[order.task].solver
    with cpu_limit(SOLVE_LIMIT):
        return {"answer": solver(item) if solver else item.answer}, b""


def _corrected(item: Item) -> Item:
    label = RULES[item.task].label
    return replace(item, answer=label(item)) if label else item


def _pack(item: Item) -> Result:
    facts = {name: value for name, value in item.facts.items() if name not in _BULKY}
    entry = {"question": item.question, "answer": item.entry["answer"], "metadata": facts}
    shown = {"question": item.question, "answer": item.answer, "note": note_on(item)}
    return shown, pickle.dumps((entry, item.answer))


JOBS: dict[str, Callable[..., Result]] = {
    job.__name__: job for job in (draw, fetch, follow, judge, solve)
}
