"""What an environment declares about itself, and the checks of a reset that follow from it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Generic, Self, TypeVar

from forgerl.wire import EnvInfo, Observation
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.core.params import Params, check
from forgerl_envs.core.versions import major
from forgerl_envs.keyed import Key

P = TypeVar("P", bound=Params)

ScriptedPolicy = Callable[[Observation, Key], str]
"""Chooses a reply from the observation alone. The key is fresh for each decision."""

_LANGUAGE_ALIASES = {"no": "nb", "tl": "fil", "iw": "he", "in": "id"}
_LANGUAGE_ALIASES |= dict.fromkeys(["zh-tw", "zh-hk", "zh-mo"], "zh-hant")


class Declaration(Generic[P]):
    """An author sets `name` and `params_type`, and any other attribute. The server calls the rest.

    `LogicMaze(level=3, language="de")` is just a name and reset parameters, kept in `settings`.
    """

    name: str
    description: str = ""
    version: str = "1"
    """`MAJOR.MINOR`. Raise the major for other problems or rules, and the minor for wording or a
    corrected verdict."""
    older_versions: Sequence[str] = ()
    """The last minor version of each older major that `params.version` can still ask for."""
    code_digest: str = ""
    """A digest of the user's Python files that it runs. Loading sets it."""
    version_advice: str = "Use the release that wrote it."
    """What to do with a record of a version that is not playable here."""
    record_defaults: Mapping[str, Any] = MappingProxyType({})
    """What a record means by leaving out a parameter, where that is not what a reset means."""
    category: str = "arena"
    levels: int = 1
    params_type: type[P]
    """The reset parameters: `Params`, or a subclass that adds its own."""
    views: Sequence[str] = ("full",)
    languages: Sequence[str] = ("en",)
    domains: Sequence[str] = ()
    traps: bool = False
    trees: bool = False
    shaping: Sequence[str] = ()
    """The parts of a shaped reward for which a puzzle's `judge` reports `Signals`."""
    instant: bool = False
    """True if `step` never waits for an effect, so a batch needs no task for each episode."""
    policies: Mapping[str, ScriptedPolicy] = MappingProxyType({})
    has_oracle: bool = True
    """False if `oracle` knows no winning reply, so that the audit does not rely on it."""
    chance_policy: str | None = None
    """Where luck alone can win, the one of `policies` that the audit takes for chance."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    def origin(self) -> Mapping[str, Any]:
        """The arguments, as JSON, of the `Sources` that load this in another process."""
        return {"plugins": [inspect.getfile(type(self))]}

    def playable_versions(self) -> dict[int | str, str]:
        """Each major version, oldest first, and the minor version that plays it."""
        return {major(version): version for version in (*self.older_versions, self.version)}

    def at_version(self, version: int | str) -> Self:
        """What plays that version. It is this, unless old versions are made only on demand."""
        return self

    def version_of(self, params: P) -> str:
        if not self.older_versions or params.version is None:
            return self.version
        return self.playable_versions()[params.version]

    def reward_keys(self) -> list[str]:
        declared = self.params_type.model_fields.get("reward")
        return list(getattr(declared.annotation, "model_fields", ())) if declared else []

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> P:
        """Check reset parameters. What this environment cannot honour is refused, not ignored."""
        params = check(self.params_type, data, self.name, also)
        if self.older_versions or params.version is not None:
            params = self._settle_version(params)
        if params.level > self.levels:
            raise self._unsupported(f"level {params.level}", f"Its levels are 1 to {self.levels}.")
        if params.traps and not self.traps:
            raise self._unsupported("'traps'", "GET /envs says which environments have them.")
        if params.tree_depth and not self.trees:
            raise self._unsupported("'tree_depth'", "GET /envs says which environments have it.")
        if params.view not in self.views:
            raise self._unsupported(f"view {params.view!r}", suggest(params.view, self.views))
        if params.domain is not None and params.domain not in self.domains:
            hint = suggest(params.domain, self.domains)
            raise self._unsupported(f"domain {quoted(params.domain)}", hint)
        if params.language not in self.languages:
            params = params.model_copy(update={"language": self._look_up(params.language)})
        return params

    def _settle_version(self, params: P) -> P:
        playable = self.playable_versions()
        asked = major(self.version if params.version is None else str(params.version))
        if asked not in playable:
            advice = f"Its major versions are: {', '.join(map(str, playable))}."
            raise self._unsupported(f"version {quoted(params.version)}", advice)
        return params.model_copy(update={"version": asked})

    def _look_up(self, language: str) -> str:
        """BCP 47 lookup: any letter case, `pt-BR` falls back to `pt`, and `no` means `nb`."""
        known = {tag.lower(): tag for tag in self.languages}
        subtags = language[:100].lower().replace("_", "-").split("-")
        for length in range(len(subtags), 0, -1):
            prefix = "-".join(subtags[:length])
            if tag := known.get(prefix) or known.get(_LANGUAGE_ALIASES.get(prefix, prefix)):
                return tag
        raise self._unsupported(f"language {quoted(language)}", suggest(language, self.languages))

    def _unsupported(self, what: str, advice: str) -> RequestError:
        return RequestError("unsupported", f"{self.name} does not support {what}. {advice}")

    def describe(self) -> EnvInfo:
        shared = {*Params.model_fields, "reward"}
        return EnvInfo(
            name=self.name,
            version=self.version,
            versions=list(self.playable_versions()),
            code_digest=self.code_digest,
            description=self.description,
            category=self.category,
            levels=self.levels,
            languages=list(self.languages),
            domains=list(self.domains),
            traps=self.traps,
            trees=self.trees,
            views=list(self.views),
            reward=self.reward_keys(),
            params=[name for name in self.params_type.model_fields if name not in shared],
            policies=["random", *["oracle"] * self.has_oracle, *self.policies],
        )
