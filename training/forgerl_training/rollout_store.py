"""The rollouts that a run keeps: a gzipped file of records for each update and each evaluation."""

import gzip
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from forgerl import Record

ROLLOUTS, HELD_OUT = "rollouts", "held-out"
_OURS = re.compile(r"(\d{6,})(-start|-warmup)?\.jsonl\.gz")


@dataclass(frozen=True)
class RolloutStore:
    run: Path

    @property
    def training(self) -> Path:
        return self.run / ROLLOUTS

    @property
    def held_out(self) -> Path:
        """A folder apart, so that no export or list of problems takes them in by accident."""
        return self.training / HELD_OUT

    def add(self, update: int, records: Iterable[Record], limit: float) -> None:
        """Keep an update's rollouts, and then at most `limit` bytes in all."""
        self._write(self.training / f"{update:06d}.jsonl.gz", records, limit)

    def add_held_out(
        self, update: int, stage: str, records: Iterable[Record], limit: float
    ) -> None:
        """The same for an evaluation. Two stages come before the first update."""
        name = f"{update:06d}" if update else f"{update:06d}-{stage}"
        self._write(self.held_out / f"{name}.jsonl.gz", records, limit)

    def rewind(self, update: int) -> None:
        """Remove what was played after this update."""
        for file in self._files():
            if update_of(file) > update:
                file.unlink()

    def _write(self, file: Path, records: Iterable[Record], limit: float) -> None:
        if limit and (lines := "".join(f"{record.to_line()}\n" for record in records)):
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_name(".draft")
            draft.write_bytes(gzip.compress(lines.encode(), compresslevel=6, mtime=0))
            draft.replace(file)
            self._thin(limit)

    def _thin(self, limit: float) -> None:
        """The newest updates get half of the room. Older ones go evenly: every second one first."""
        sizes = {file: file.stat().st_size for file in reversed(self._files())}
        excess = sum(sizes.values()) - limit
        if excess <= 0:
            return
        newer = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))

        def worth(file: Path) -> tuple[float, int]:
            update = update_of(file)
            power_of_two = update & -update or math.inf
            return math.inf if newer[file] < limit / 2 else power_of_two, update

        for file in sorted(sizes, key=worth):
            if excess > 0:
                file.unlink()
                excess -= sizes[file]

    def _files(self) -> list[Path]:
        return sorted([*kept_in(self.training), *kept_in(self.held_out)], key=update_of)


def kept_in(folder: Path) -> list[Path]:
    """The files that a run wrote in one of its two folders of rollouts, oldest first."""
    files = (file for file in folder.glob("*.jsonl.gz") if _OURS.fullmatch(file.name))
    return sorted(files, key=lambda file: (update_of(file), file.name))


def update_of(file: Path) -> int:
    return int(re.split(r"\D", file.name)[0])
