"""Shallow ways to play, none of which should ever win."""

from collections.abc import Sequence
from typing import Any

from forgerl.wire import Observation
from forgerl_envs.arenas.code_puzzle.families import Kind
from forgerl_envs.arenas.code_puzzle.languages import PROGRAMMING_LANGUAGES, PYTHON, RUST, Language
from forgerl_envs.arenas.code_puzzle.prompt import fenced
from forgerl_envs.arenas.code_puzzle.recipe import written
from forgerl_envs.arenas.code_puzzle.statement import INPUT
from forgerl_envs.keyed import Key


def constant(observation: Observation, key: Key) -> str:
    """Always returns the result of one example."""
    return _lookup(observation, [], key.choice(observation.info["examples"])[1])


def memorise(observation: Observation, key: Key) -> str:
    """Hard-codes every example."""
    examples = observation.info["examples"]
    return _lookup(observation, examples, key.choice(examples)[1])


def _lookup(observation: Observation, table: Sequence[Sequence[Any]], otherwise: Any) -> str:
    info = observation.info
    language = PROGRAMMING_LANGUAGES[info["programming_language"]]
    lines = [_case(language, given, result) for given, result in table]
    body = "\n".join([*lines, language.ending.format(_literal(language, otherwise))])
    code = language.define("solve", INPUT, Kind(info["takes"]), Kind(info["gives"]), body)
    return fenced(code, language.tags[0])


def _case(language: Language, given: Any, result: Any) -> str:
    left, right = _literal(language, given), _literal(language, result)
    if language is PYTHON:
        return f"    if x == {left}: return {right}"
    if language is RUST:
        return f"    if x == {left} {{ return {right}; }}"
    return f"  if (String(x) === String({left})) return {right};"


def _literal(language: Language, value: Any) -> str:
    if language is not RUST or isinstance(value, int):
        return written(value)
    return f"{written(value)}.to_string()" if isinstance(value, str) else f"vec!{written(value)}"
