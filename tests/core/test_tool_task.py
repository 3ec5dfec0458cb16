"""Environments made from typed methods."""

import asyncio
import re
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import Field

from forgerl import Client
from forgerl.actions import tool_call
from forgerl_envs import Done, Outage, RequestError, ToolError, ToolTask
from forgerl_envs.audit import AuditScope, audit
from forgerl_envs.catalog import registry
from forgerl_training.local_server import LocalServer
from support import ROOT


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Notes:
    def note(self, json: str):
        self.notes.append(json)
        if json == "refused":
            raise ToolError("Not that.")
        return {"notes": self.notes}


class Number(Notes, ToolTask):
    name = "number"
    max_calls = 8

    def setup(self, rng):
        self.secret, self.notes, self.name = rng.randrange(100), [], "Ada"
        return "Guess my number."

    def guess(self, number: Annotated[int, Field(ge=0, description="From 0 to 99.")]):
        """Try a number."""
        if number == self.secret:
            return Done(True, "Yes.")
        return "higher" if number < self.secret else "lower"

    async def order(self, size: Size, speed: Literal["slow", "fast"] = "slow"):
        await asyncio.sleep(0)
        return f"{size.name} {speed}"


class Broken(Number):
    name = "broken"

    def crash(self):
        return {}["missing"]

    def on_text(self, text):
        return Done(0.5, f"You said {text}.")

    def best_reply(self):
        return f"guess({self.secret})"


@pytest.fixture(autouse=True)
def served(monkeypatch):
    monkeypatch.setattr(registry, "_loaded", dict(registry._loaded))
    registry.register(Number), registry.register(Broken)


@pytest.fixture
def shop_file(tmp_path):
    page = (ROOT / "docs" / "extending.md").read_text("utf-8").partition("## Tools")[2]
    (tmp_path / "shop.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    return str(tmp_path / "shop.py")


def test_the_manuals_example_passes_the_audit_with_no_oracle(local, shop_file):
    async def collect():
        return [each async for each in audit(registry.get("shop"), local.runner, AuditScope())]

    registry.load_plugin(shop_file)
    outcomes = local.run(collect())
    assert [each for each in outcomes if not each.passed] == []
    checks = {each.check for each in outcomes}
    assert {"prompt stands alone", "forks are independent", "same in another process"} <= checks
    assert registry.get("shop").describe().policies == ["random"]


def test_the_manuals_example_is_played_forked_and_restored_on_a_server(shop_file):
    with LocalServer(plugins=[shop_file]) as server, Client(server.url) as client:
        episode = client.reset("shop", seed=3)
        item = re.search(r"item\d+", episode.observation.prompt)[0]
        episode.step({"tool": "price", "arguments": {"item": item}})
        cents = int(episode.observation.update.removesuffix(" cents"))
        (fork,), restored = episode.fork(), client.restore(episode.record())
        fork.step(f"pay({cents + 1})")
        restored.step(f'<tool_call>{{"name": "pay", "arguments": {{"cents": "{cents}"}}}}')
        assert (fork.observation.success, restored.observation.success) == (False, True)
        assert not episode.done


def test_schemas_come_from_types_and_docstrings(local):
    schemas = local.reset("number", seed=0).observation().tools
    tools = {each["function"]["name"]: each["function"] for each in schemas}
    assert list(tools) == ["note", "guess", "order"]
    number = {"description": "From 0 to 99.", "minimum": 0, "type": "integer"}
    parameters = {"properties": {"number": number}, "required": ["number"], "type": "object"}
    assert tools["guess"] == {
        "name": "guess",
        "description": "Try a number.",
        "parameters": parameters,
    }


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (tool_call("order", {"size": "large"}), "LARGE slow"),
        (tool_call("order", {"size": "large", "speed": "quick"}), "Choose from: slow, fast."),
        (tool_call("guess", {"numbr": 1}), "takes no 'numbr'. The nearest valid one is 'number'"),
        (tool_call("guess", {}), "needs 'number'"),
        (tool_call("guess", {"number": -1}), "cannot be -1"),
        (tool_call("setup", {"rng": 1}), "There is no tool 'setup'"),
        ("Is it 7?", "That is no tool call. The tools are: note, guess, order."),
    ],
)
def test_a_call_is_answered_and_a_mistake_is_named(local, reply, result):
    episode = local.step(local.reset("number", seed=0), reply)
    assert result in episode.update
    assert episode.update in episode.view.prompt
    assert (episode.done, episode.unreadable) == (False, "no tool call" in result)


def test_neither_a_sibling_nor_a_refused_call_changes_the_attributes(local):
    start = local.step(local.reset("number", seed=0), "note('a')")
    local.step(start, "note('sibling')")
    assert local.step(start, "note('refused')", "note('b')").update == '{"notes":["a","b"]}'
    assert registry.get("number").name == "number"


def test_each_call_counts_against_the_limit(local):
    notes = ",".join(tool_call("note", {"json": str(n)}) for n in range(7))
    episode = local.step(local.reset("number", seed=0), f"[{notes}]")
    assert not episode.done
    assert local.step(episode, "junk").stop_reason == "step_limit"


def test_a_tool_that_raises_is_an_error_and_no_score(local):
    with pytest.raises(Outage, match=r"Broken\.crash raised KeyError.*raise ToolError"):
        local.step(local.reset("broken", seed=0), "crash()")


def test_text_and_the_oracle_are_optional(local):
    said = local.step(local.reset("broken", seed=0), "<think>Hm.</think>seven")
    assert (said.feedback, said.total_reward, said.success) == ("You said seven.", 0.5, False)
    assert local.play("broken", seed=0).success
    with pytest.raises(RequestError, match="best_reply"):
        local.play("number", seed=0)


def test_splits_share_no_secret_though_the_text_never_varies(local):
    train, test = (
        {local.reset("number", seed=n, split=split).state.attributes["secret"] for n in range(30)}
        for split in ("train", "test")
    )
    assert len(test) > 3
    assert not train & test


def test_a_method_without_types_is_refused_by_name():
    with pytest.raises(RequestError, match=r"helper cannot be a tool: its argument 'x' has no"):

        class Untyped(Number):
            def helper(self, x):
                return x
