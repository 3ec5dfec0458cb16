"""Noticing a run that has stopped learning."""

from collections.abc import Callable, Mapping
from typing import Any

# What is wrong with a row of metrics, and what to do when it stays wrong.
_SYMPTOMS: dict[str, tuple[Callable[[Mapping[str, Any]], bool], str]] = {
    "The gradient was not finite": (
        lambda row: row["grad_norm"] is None,
        "Lower `learning_rate`, or set `precision` to bfloat16 or float32.",
    ),
    "Every episode of every group earned the same reward": (
        lambda row: row.get("flat_groups") == 1,
        "If the model always fails, add a `warmup`, lower the level or shape the reward. "
        "If it always wins, raise the level or use a `curriculum`.",
    ),
    "The gradient was zero": (
        lambda row: row["grad_norm"] == 0,
        "Check that the model has a choice to make, and raise `temperature` or `entropy`.",
    ),
}


class Guards:
    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._streaks = dict.fromkeys(_SYMPTOMS, 0)

    def check(self, row: Mapping[str, Any]) -> str | None:
        """Why the run should stop, if it should."""
        for symptom, (shows, advice) in _SYMPTOMS.items():
            self._streaks[symptom] = self._streaks[symptom] + 1 if shows(row) else 0
            if self._streaks[symptom] >= self._patience:
                return f"{symptom}, {self._patience} times in a row. {advice}"
        return None
