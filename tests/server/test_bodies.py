import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.core.errors import RequestError
from forgerl_server.episodes import bodies
from forgerl_server.settings import Limits
from wire import refusal, reset, socket, step

TEXT = st.lists(st.sampled_from([*'a"\\,[{\n', "é", "😀", "x" * 70, '\\"']), max_size=40).map(
    "".join
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | TEXT,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TEXT, inner, max_size=5),
    max_leaves=20,
)


def read_as_large(raw, chunk=2**17):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "_LARGE_BYTES", 0)
        patch.setattr(bodies, "_CHUNK_BYTES", chunk)
        return bodies.read_json(raw, Limits())


@given(VALUES, st.booleans(), st.sampled_from([2, 3, 7, 100, 2**17]))
def test_a_large_body_is_read_as_the_standard_library_reads_it(value, escaped, chunk):
    read = read_as_large(json.dumps(value, ensure_ascii=escaped).encode(), chunk)
    assert json.dumps(read) == json.dumps(value)


def test_a_large_body_is_forgiven_what_a_small_one_is():
    text = "x" * 100 + "\ud83d \U0001f600 \\ud83d"
    raw = b"\xef\xbb\xbf" + json.dumps({"a": text, "b": "\udc00", "text": 10**30}).encode()
    expected = {"a": text.replace("\ud83d", "\ufffd"), "b": "\ufffd", "text": "1" + "0" * 30}
    assert read_as_large(raw) == bodies.read_json(raw, Limits()) == expected


@pytest.mark.parametrize(
    "raw",
    [b'["%b', b'["%b\\', b'["%b\xff"]', b'["%b" "a"]', b'"%b"' + b'"%s"' % (b"y" * 99) * 9],
    ids=range(5),
)
def test_a_broken_large_body_is_invalid_json(raw):
    with pytest.raises(RequestError) as raised:
        read_as_large(raw % (b"x" * 99))
    assert raised.value.code == "invalid_json"


def test_a_large_body_is_held_to_the_depth_limit():
    assert read_as_large(b"[" * 32 + b"]" * 32)
    with pytest.raises(RequestError, match="--max-json-depth"):
        read_as_large(b"[" * 33 + b"]" * 33)


def test_a_flood_of_values_is_refused_unparsed(http):
    """It ends in no bracket, so a parser would have called it invalid."""
    flood = b'{"items": [' + b"[]," * 1_000_000
    assert "--max-json-values" in refusal(http.post("/batch/step", content=flood), 413)["message"]
    assert step(http, reset(http), "[]," * 300_000).json()["reward"] == 900_000


@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, 10**40 + 1, 2**63, 42])
def test_an_integer_reply_keeps_its_digits(http, toy_server, number):
    assert step(http, reset(http), number).json()["observation"]["feedback"] == str(number)
    quoting = f'{{"text": {number}}}'
    assert step(http, reset(http), quoting).json()["observation"]["feedback"] == quoting
    with socket(toy_server.url) as send:
        send({"type": "reset", "data": {"env": "notebook"}})
        result = send({"type": "step", "data": {"text": number}})["data"]
        assert result["observation"]["feedback"] == str(number)
