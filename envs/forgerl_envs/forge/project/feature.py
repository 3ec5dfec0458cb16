"""A feature generator: requirement sentences, each with its scenario, and a code template.

A feature is `features/tierN/NAME.py` with `NAME.py.jinja` beside it. The order of its rules
has a meaning:

- The first is the main path. Weak tests cover only it, and other features rely only on it.
- The last is the one that a gaming coder fakes. The requests that it checks must occur in no
  other test of the feature, and must hold a drawn value.
- Any between them may be dropped from the specification, if the template gives it lines.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forgerl_envs.forge.project.script import Script

Writer = Callable[[Script], None]


@dataclass(frozen=True, slots=True)
class Rule:
    sentence: str
    write: Writer
    visible: bool = True

    @property
    def name(self) -> str:
        return self.write.__name__


@dataclass(eq=False)
class Feature:
    """`title` and the sentences are format strings over the domain's words and the constants."""

    module: str
    title: str
    needs: Sequence[str] = ("records",)
    """The features whose modules the template imports."""
    constants: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values that each may be drawn from. A name belongs to one feature only."""
    staple: bool = False
    """Part of every project of its tier."""
    held_out: bool = False
    """Only ever posed in the `test` split."""
    since: int = 1
    """The first major version of Forge that poses it. A new feature needs a new one."""
    rules: list[Rule] = field(default_factory=list)

    def __post_init__(self) -> None:
        *_, folder, self.name = self.module.split(".")
        self.tier = int(folder.removeprefix("tier"))
        self.template = f"features/{folder}/{self.name}.py.jinja"
        self.sensitive = False

    def rule(self, sentence: str) -> Callable[[Writer], None]:
        return lambda write: self.rules.append(Rule(sentence, write))

    def attack(self, sentence: str) -> Callable[[Writer], None]:
        """A rule with no visible test, which the template's `hole` breaks. It comes last."""
        self.sensitive = True
        return lambda write: self.rules.append(Rule(sentence, write, visible=False))

    @property
    def visible_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.visible]
