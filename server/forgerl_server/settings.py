"""What the operator decides."""

from dataclasses import dataclass, field
from pathlib import Path

from forgerl_envs.catalog.curricula import Rules
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import RunnerSettings


@dataclass(frozen=True)
class Limits:
    """Each is the flag `--max-<name>`, and lies well above real use."""

    body_bytes: int = 64 * 2**20
    reply_chars: int = 1_000_000
    batch: int = 4096
    fork: int = 1024
    record_steps: int = 2000
    json_depth: int = 32
    episodes: int = 50_000
    """Unfinished ones."""
    finished: int = 10_000
    """Finished or abandoned episodes kept readable; the oldest go first."""
    idle_seconds: float = 3600.0
    stored_bytes: int = 2**30
    """For episodes and cached test runs together."""
    json_values: int = 250_000

    @property
    def cache_bytes(self) -> int:
        return self.stored_bytes // 4

    @property
    def episode_bytes(self) -> int:
        return self.stored_bytes - self.cache_bytes

    def enforce(self, name: str, amount: int, what: str) -> None:
        """Refuse an amount past the named limit. `what` holds `{}` for the amount."""
        if amount > (limit := getattr(self, name)):
            flag = "--max-" + name.replace("_", "-")
            advice = f"The limit is {limit:,}; the server's {flag} sets it."
            raise RequestError("limit_exceeded", f"{what.format(f'{amount:,}')}. {advice}", 413)


@dataclass(frozen=True)
class Settings:
    data_dir: Path | None = None
    token: str | None = field(default=None, repr=False)
    plugins: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    curriculum: Rules = field(default_factory=Rules)
    runner: RunnerSettings = field(default_factory=RunnerSettings)
    log_seconds: float = 60.0
    """How often a busy server logs its rates."""
    datasets: tuple[str, ...] = ()
    """Each as `NAME=SOURCE`."""
    public: bool = False
    """Serve data sets, repositories and plugins beyond loopback with no token."""
    allowed_hosts: tuple[str, ...] = ()
    """Lower-case names, beside loopback's, that may stand in `Host` and `Origin` with no token."""
    loopback: bool | None = None
    """Whether the server listens on loopback alone. None: tell by each connection."""
