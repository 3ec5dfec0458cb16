"""What a record is called, and what marks it, wherever people read it."""

from forgerl import Record


def problem_name(record: Record) -> str:
    """Such as `forge, level 2, seed 17` or `data/sums, row 5`."""
    params = record.params
    env, row = params.get("env", "forge"), params.get("row", record.row)
    if row is not None:
        return f"{env}, row {row}"
    if task := params.get("task"):
        return f"{env}, task {task}"
    return f"{env}, level {params.get('level', 1)}, seed {params.get('seed')}"


def is_unconfirmed(record: Record) -> bool:
    """Whether a server that restored it found its code to do otherwise than it says."""
    inputs = (item for step in record.steps for item in step.inputs)
    return any("unconfirmed" in (item.model_extra or ()) for item in inputs)
