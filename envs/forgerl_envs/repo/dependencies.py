"""Gives a repository's tests what they import: wheels, or what `--python` has installed."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from forgerl_envs.core.errors import RequestError
from forgerl_envs.repo import layout, requirements
from forgerl_envs.repo.corpus import RESTORING_OPTION, Setup
from forgerl_envs.repo.fetching import refusal
from forgerl_envs.repo.wheels import Wheels
from forgerl_envs.sandbox.runtime import Installed, Interpreter

_FIXTURE_PLUGINS = ("asyncio", "mock", "freezer", "datadir", "lazy-fixtures")
"""With `--python` these are loaded even if the project does not declare them."""
_PLUGIN_OPTIONS = {"hypothesis": ("--hypothesis-seed=0",)}
_BEFORE_PYTEST_8 = "2024-01-02"
"""pytest 7.4 still has what later releases removed, such as nose's `setup` and `warns(None)`."""


class Dependencies:
    """Of one package, in all its versions. Its methods block, and raise `RequestError`."""

    def __init__(self, package: str, python: str | None, library: Path) -> None:
        self.library = library
        """The folder of the unpacked wheels."""
        self.missing: set[str] = set()
        """What was declared, and is neither a wheel on the index nor installed."""
        self._package, self._interpreter = canonicalize_name(package), Interpreter(python)
        self._wheels, self._lock = Wheels(library), threading.Lock()
        self._closure = cache(self._interpreter.closure)
        self._choose = cache(self._wheels.choose)
        self._find = cache(self._interpreter.find)
        names = self._interpreter.names()
        self._everything = names if python else []
        self.fingerprint = " ".join([python or "", metadata.version("pytest"), *names])
        """It changes when the user installs something that may make more tests pass."""
        self._of_pytest = self._closure(("pytest",))

    def setup(
        self, files: layout.Files, before: str | None = None, older_pytest: bool = False
    ) -> Setup:
        """How to run the tests in these files, with the newest releases or those before a day.

        With a day, `older_pytest` asks for pytest 7 and the plugins of its time.
        """
        setup = layout.find_setup(files)
        runner_needs = {m for each in self._of_pytest.values() for m in each.modules}
        if taken := runner_needs.intersection(setup.modules):
            raise refusal(
                f"pytest itself imports a module named {min(taken)}, so no task could hide it."
            )
        wanted = self._others(requirements.needed(files))
        with self._lock:
            wheels = {} if self._interpreter.python else self._chosen(wanted, before, older_pytest)
            folders = [self._wheels.unpack(*wheel, setup.modules) for wheel in wheels.items()]
        # What has no wheel may be installed beside ForgeRL.
        installed = {name for name in wanted.keys() - wheels.keys() if self._find(name)}
        self.missing |= wanted.keys() - wheels.keys() - installed
        plugins = [each for f in folders for each in metadata.distributions(path=[str(f)])]
        undeclared = {f"pytest-{name}" for name in _FIXTURE_PLUGINS}.intersection(self._everything)
        for found in filter(None, map(self._find, sorted(installed | undeclared))):
            plugins += metadata.distributions(name=found.name, path=[found.site])
        changes = {
            "python": self._interpreter.python,
            "distributions": tuple(
                sorted({"pytest", *installed, *self._everything} - {self._package})
            ),
            "packages": tuple(f"{name}=={version}" for name, version in wheels.items()),
            "options": (*setup.options, *_plugin_options(plugins)),
        }
        return setup.model_copy(update=changes)

    def narrowed(
        self, setup: Setup, imported: Collection[str], named: Collection[str] = ()
    ) -> Setup:
        """Of what is installed, only what the tests imported stays readable, and is preloaded.

        The modules that are `named`, in lower case, stay readable for tests that were not run.
        """
        used = {
            name: installed.modules.intersection(imported)
            for name, installed in self._closure(setup.distributions).items()
            if name not in self._of_pytest and not installed.modules.intersection(setup.modules)
            if any(module in imported or module.lower() in named for module in installed.modules)
        }
        # pytest must be the first to import a plugin.
        preload = {
            m for name, each in used.items() if not _is_plugin(self._find(name)) for m in each
        }
        changes = {"distributions": ("pytest", *sorted(used)), "preload": tuple(sorted(preload))}
        return setup.model_copy(update=changes)

    def _others(self, by_name: Mapping[str, str]) -> dict[str, str]:
        """Without the package itself, and without what pytest brings."""
        ours = {self._package, *self._of_pytest}
        return {name: value for name, value in sorted(by_name.items()) if name not in ours}

    def _chosen(
        self, wanted: Mapping[str, str], before: str | None, older_pytest: bool
    ) -> dict[str, str]:
        if not before:
            return self._others(self._choose(tuple(wanted.values())))
        # An old plugin does not work with our pytest.
        plugins = tuple(text for name, text in wanted.items() if _works_with_pytest(name))
        rest = tuple(text for text in wanted.values() if text not in plugins)
        pytest = self._older_pytest if older_pytest else {}
        plugins_before = _BEFORE_PYTEST_8 if pytest else None
        chosen = self._choose(plugins, plugins_before) | self._choose(rest, before)
        return self._others(chosen) | pytest

    @cached_property
    def _older_pytest(self) -> dict[str, str]:
        """Nothing if it cannot be had, so that a project with no dependency needs no index."""
        try:
            version = self._choose(("pytest<8",), _BEFORE_PYTEST_8)["pytest"]
        except (KeyError, RequestError):
            self.missing.add("pytest<8")
            return {}
        return {"pytest": version}


def without_plugins(setup: Setup) -> Setup:
    theirs = ("-p", *(option for options in _PLUGIN_OPTIONS.values() for option in options))
    kept = tuple(o for o in setup.options if o == RESTORING_OPTION or not o.startswith(theirs))
    return setup.model_copy(update={"options": kept})


def _works_with_pytest(name: str) -> bool:
    return "pytest" in name or name in _PLUGIN_OPTIONS


def _is_plugin(installed: Installed | None) -> bool:
    found = metadata.distributions(name=installed.name, path=[installed.site]) if installed else ()
    return any(each.entry_points.select(group="pytest11") for each in found)


def _plugin_options(distributions: Iterable[metadata.Distribution]) -> Iterator[str]:
    for each in distributions:
        name = canonicalize_name(each.name)
        if not requirements.is_tool(name):
            # By the name of the entry point, which a conftest's `pytest_plugins` cannot repeat.
            yield from (f"-p{point.name}" for point in each.entry_points.select(group="pytest11"))
            yield from _PLUGIN_OPTIONS.get(name, ())
