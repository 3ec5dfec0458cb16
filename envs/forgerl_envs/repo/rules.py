"""What submitted code may not start to use: the test runner, and the usual ways to reach it.

A file may keep whatever its original uses, so the original always passes.
"""

import ast
from collections.abc import Iterator
from functools import lru_cache

from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.syntax import parse

_MODULES = """
    pytest _pytest pluggy unittest mock conftest forkserver forgerl_pytest_driver __main__
    builtins ctypes gc importlib linecache marshal
""".split()  # noqa: SIM905
_ATTRIBUTES = """
    modules meta_path _getframe _current_frames currentframe f_back f_globals f_locals f_builtins
    tb_frame gi_frame settrace setprofile getsource __globals__ __builtins__ __code__ __subclasses__
""".split()  # noqa: SIM905
_NAMES = ("eval", "exec", "__import__", "__builtins__")


def broken_rules(corpus: Corpus, overlay: Overlay) -> list[str]:
    """A sentence for each. It blocks while it parses."""
    return [
        f"{path} {use}, which the original does not."
        for path, text in sorted(overlay.items())
        for use in sorted(_uses_of_edited(text) - _uses(corpus.sources[path]))
    ]


def _uses_of_edited(text: str) -> frozenset[str]:
    """The cache would keep a long file alive after its episode is freed."""
    return _uses(text) if len(text) < 100_000 else _uses.__wrapped__(text)


@lru_cache(maxsize=64)
def _uses(text: str) -> frozenset[str]:
    tree = parse(text)
    return frozenset(use for node in (ast.walk(tree) if tree else ()) for use in _uses_in(node))


def _uses_in(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(aliases):
            yield from (use for alias in aliases for use in _importing(alias.name))
        case ast.ImportFrom(str(module), aliases, 0):
            yield from _importing(module)
            if module in ("sys", "inspect"):
                yield from (f"uses {a.name}" for a in aliases if a.name in _ATTRIBUTES)
        case ast.Attribute(value, name) if name in _ATTRIBUTES:
            if name != "modules" or getattr(value, "id", "self") != "self":
                yield f"uses {name}"
        case ast.Name(name) if name in _NAMES:
            yield f"uses {name}"


def _importing(module: str) -> Iterator[str]:
    if (top := module.partition(".")[0]) in _MODULES:
        yield f"imports {top}"
