"""A measurement beside its bound."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    ratio: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (self.at_most or self.ratio)

    def __str__(self) -> str:
        bound = (
            f"≥ {self.at_least}" if self.at_least else f"≤ {self.at_most}" if self.at_most else ""
        )
        verdict = "" if self.met else " **out of bounds**"
        return f"| {self.work} | {self.measured} | {self.ratio:.3g} | {bound}{verdict} |"
