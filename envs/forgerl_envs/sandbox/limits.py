"""What a run may use, and the ways in which it can end."""

import signal
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "error", "timeout", "memory", "crashed", "output_limit"]


@dataclass(frozen=True, slots=True)
class Limits:
    cpu_ms: int = 2000
    """CPU time. A run may also spend this long asleep or blocked."""
    memory_mb: int = 256
    output_kb: int = 1024
    """For each of standard output, standard error and a returned value."""
    disk_mb: int = 0
    """For a command's folder, its given files included. At 0 the folder is read-only."""
    threads: int = 0
    """How many may be started in all, beside the first."""
    processes: int = 0
    """Likewise."""
    patience_ms: int | None = None
    """How long to wait for a busy machine before raising `Outage`; see `waiting_ms`."""

    @property
    def waiting_ms(self) -> int:
        return self.patience_ms or 60_000 + 20 * self.cpu_ms

    def explain(self, status: Status, code: int = 0) -> str:
        """One sentence on why a run was cut short."""
        if status == "crashed":
            how = f"exited with code {code}" if code >= 0 else f"was ended by {_signal(-code)}"
            return f"The program {how} before it finished."
        disk = f" or {self.disk_mb} MB of files" if self.disk_mb else ""
        return {
            "timeout": f"The program ran past its time limit of {self.cpu_ms} ms.",
            "memory": f"The program ran past its memory limit of {self.memory_mb} MB.",
            "output_limit": f"The program wrote more than {self.output_kb} KB of output{disk}.",
        }[status]


def _signal(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
