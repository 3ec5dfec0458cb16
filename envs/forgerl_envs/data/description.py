"""What a YAML file can say about a data set. A bare source is a description with nothing else."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator, Field

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import Checked, check
from forgerl_envs.core.text_files import read_text
from forgerl_envs.keyed import Split

JudgeName = Literal["math", "text", "choice", "code", "none"]
AnswerForm = Literal["label", "text", "index_from_0", "index_from_1"]
Names = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
Number = Annotated[float, BeforeValidator(lambda one: float(one) if isinstance(one, str) else one)]
"""PyYAML reads `1e-3` as text."""


def _codec(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("no text encoding has that name. One that does is cp1252") from None
    known = codecs.lookup(name).name
    return "utf-8-sig" if known == "utf-8" else known


class ColumnNames(Checked):
    """A role that is left out is recognised by its usual names. `null` turns it off."""

    prompt: Names | None = None
    system: str | None = None
    answer: str | None = None
    solution: str | None = None
    choices: Names | None = None
    distractors: Names | None = None
    tests: Names | None = None
    setup: Names | None = None
    entry_point: str | None = None
    level: str | None = None
    split: str | None = None


class Reward(Checked):
    """One component of the reward: a function's value, or a model's score by a rubric."""

    function: str | None = None
    """`FILE.py:NAME` or `MODULE:NAME`."""
    rubric: str | None = None
    weight: Number = 1.0
    name: str | None = Field(None, min_length=1, max_length=64)
    columns: Names = Field(default_factory=list)
    """What a rubric's judge is shown of the row, beside its prompt and its answer."""
    seconds: Number = Field(60.0, gt=0, le=3600)
    """How long a function may take."""


class Description(Checked):
    source: str | dict[str, str]
    """A file, a folder or a hub name; or a file for each split."""
    subset: str | None = None
    revision: str | None = None
    encoding: Annotated[str, AfterValidator(_codec)] | None = None
    """Of the source's text files."""
    split: Split | None = None
    """Puts every row in this split."""
    columns: ColumnNames = ColumnNames()
    judge: JudgeName | None = None
    rewards: list[Reward] = Field([], max_length=32)
    instruction: str | None = None
    levels: list[str] = Field([], max_length=20)
    """The words of the level column, easiest first."""
    skip_bad_rows: bool = False
    answer_form: AnswerForm | None = None
    tolerance: Number = Field(0.0, ge=0, lt=1)
    case_sensitive: bool = False
    packages: Names = Field(default_factory=list)
    shared_process: Literal["never", "where_needed", "always"] = "never"
    """When a reply's code may run in the process of its tests, where it can forge a pass."""
    cpu_seconds: Number = Field(5.0, ge=0.01, le=600)
    memory_mb: int = Field(512, ge=32, le=65_536)


def refuse(message: str) -> RequestError:
    return RequestError("bad_dataset", message)


def read_description(path: Path) -> Description:
    try:
        data: Any = yaml.safe_load(text := read_text(path))
    except yaml.YAMLError as error:
        raise refuse(f"{path} is not valid YAML: {error}") from None
    if not isinstance(data, dict):
        raise refuse(f"{path} must describe a data set, beginning with `source: FILE`.")
    mapping: Any = yaml.compose(text, yaml.SafeLoader)
    keys = [key.value for key, _ in mapping.value]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise refuse(f"{path} has `{twice}` twice, and the first would be lost. Join them.")
    description = check(Description, data, str(path))
    if description.judge == "none" and not description.rewards:
        raise refuse(f"{path} has `judge: none` and no `rewards`, so no reply could earn anything.")
    return description
