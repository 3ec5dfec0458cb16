"""Majority reads and writes of versioned values."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Store settings on a quorum", needs=("cluster",))


@feature.rule(
    "`PUT /settings/<key>` stores a text `value` on every node that is up, and gives its "
    "`version`, from 1. `GET` there gives the highest `version` that any node up has and its "
    "`value`, or 404. With no majority up, both are 503."
)
def reads_the_latest_write(s: Script) -> None:
    path, value = f"/settings/{s.word()}", s.word()
    s.network()
    s.put(path, {"value": s.word()}).gives({"version": 1})
    s.network(*s.minority)
    s.put(path, {"value": value}).gives({"version": 2})
    s.network(*s.majority[1:])
    s.get(path).gives({"value": value, "version": 2})
    s.network(*s.majority)
    s.get(path).fails("unavailable")


@feature.rule("A read brings nodes with an older version up to date, and lists them as `repaired`.")
def repairs_on_read(s: Script) -> None:
    path = f"/settings/{s.word()}"
    s.network(*s.minority)
    s.put(path, {"value": s.word()}).prepares(200)
    s.network()
    s.get(path).gives({"repaired": s.minority})
    s.get(path).gives({"repaired": []})


@feature.rule("Writing a setting whose key is not all letters and digits is 422.")
def checks_the_key(s: Script) -> None:
    s.put(f"/settings/{s.word()}!", {"value": s.word()}).fails("invalid")
