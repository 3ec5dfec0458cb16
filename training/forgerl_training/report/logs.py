"""The lines of a run's logs, as far as the report reads them. Unknown keys are ignored."""

from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from forgerl import Record
from forgerl.wire import RECORD_FORMAT
from forgerl_envs.variations.tree import Branch

Stage = Literal["start", "warmup", "update"]
_STAGES: tuple[Stage, ...] = ("start", "warmup", "update")
# They say which problems were drawn, or are shown on their own.
_NOT_VARIATIONS = ("env", "level", "tier", "seed", "split", "episode_id", "curriculum")


class Checkpoint(NamedTuple):
    """A moment at which the model was measured. These sort by time."""

    stage: int
    step: int

    @property
    def label(self) -> str:
        return ("Start", "Warm-up", f"Update {self.step}")[self.stage]


class Line(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    newest_format: ClassVar[int] = 1


class Means(Line):
    episodes: int = 0
    reward: float | None = None
    success: float | None = None
    rewards: dict[str, float] = {}


class EnvironmentMeans(Means):
    levels: dict[int, Means] = {}


class Lesson(Line):
    """A line of `warmup.jsonl`."""

    step: int
    loss: float | None = None
    seconds: float = 0


class Critiques(Line):
    improved: float | None = None
    retry_success: float | None = None


class Twins(Line):
    success: float | None = None
    twin_success: float | None = None


class Update(Lesson, Means):
    """A line of `metrics.jsonl`."""

    grad_norm: float | None = None
    entropy: float | None = None
    kl: float | None = None
    flat_groups: float | None = None
    dropped_groups: int = 0
    replies: int = 0
    cut_off: int | None = None
    unreadable: int | None = None
    environments: dict[str, EnvironmentMeans] = {}
    mix: dict[str, float] = {}
    critique: Critiques = Critiques()
    twins: Twins = Twins()


class Measured(Line):
    step: int
    stage: Stage = "update"

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(_STAGES.index(self.stage), self.step)


class Rate(NamedTuple):
    value: float
    interval: tuple[float, float] | None


class Success(Line):
    success_rate: float
    success_rate_interval: tuple[float, float] | None = None

    def rate(self, name: str = "success_rate") -> Rate | None:
        value = getattr(self, name)
        return None if value is None else Rate(value, getattr(self, f"{name}_interval"))


class Evaluation(Measured, Success):
    """A line of `evaluations.jsonl`."""

    policy: str = "model"
    env: str
    level: int = 1
    split: str = "validation"
    held_out: bool = True
    params: dict[str, Any] = {}
    episodes: int
    trap_detection: float | None = None
    trap_detection_interval: tuple[float, float] | None = None
    false_alarms: float | None = None
    false_alarms_interval: tuple[float, float] | None = None
    trap_recovery: float | None = None
    trap_recovery_interval: tuple[float, float] | None = None

    @property
    def variation(self) -> dict[str, Any]:
        kept = {key: value for key, value in self.params.items() if key not in _NOT_VARIATIONS}
        return dict(sorted(kept.items())) | {"split": self.split}


class Trace(Line):
    depth: int | None = None
    branch: Branch | None = None
    solved: bool = False


class Step(Line):
    trace: Trace = Trace()


class Played(Line):
    """A record, as far as the scenario trees need it."""

    newest_format = RECORD_FORMAT
    params: dict[str, Any]
    steps: list[Step]

    @classmethod
    def of(cls, record: Record) -> "Played":
        try:
            return cls.model_validate(record, from_attributes=True)
        except ValidationError:  # A plugin's `trace` may mean something other than a tree.
            return cls(params=record.params, steps=[])

    @property
    def env(self) -> str:
        return str(self.params.get("env", "forge"))


class Attention(Line):
    mass: dict[str, float]
    tokens: dict[str, int] = {}


class Probe(Line):
    id: str
    env: str
    level: int = 1
    prompt: str = ""
    answer: str | None = None
    replies: list[str] = []
    feedback: str | None = None
    success: bool | None = None
    reward: float | None = None
    critique: str | None = None
    revision: str | None = None
    revision_replies: list[str] | None = None
    revision_success: bool | None = None
    revision_reward: float | None = None
    record: Record | None = None
    attention: Attention | None = None


class Changes(Line):
    """Each lists the ids of probes."""

    now_solved: list[str] = []
    now_failed: list[str] = []
    answered_differently: list[str] = []


class Entry(Measured):
    """A line of `journal.jsonl`."""

    probes: list[Probe]
    changes: Changes | None = None


class TransferRow(Line):
    trained_on: str | None = None
    run: str | None = None
    cells: dict[str, Success]


class Transfer(Line):
    """`transfer.json`."""

    env: str
    level: int
    split: str
    episodes: int
    domains: list[str]
    rows: list[TransferRow]
