"""Cross-pollination: a problem that the model has solved is played again in another domain.

The twin is not shown the solution. Its winning moves are the same, so it would learn to copy.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from accelerate.utils import gather_object

from forgerl.wire import EnvInfo
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_training.config import RunConfig
from forgerl_training.config_file.mix_members import members
from forgerl_training.grpo import advantages
from forgerl_training.grpo.groups import Assignment, Group
from forgerl_training.grpo.samples import Sample
from forgerl_training.hooks import Hook, Session


class Twins(Hook):
    def __init__(self, config: RunConfig, infos: Sequence[EnvInfo]) -> None:
        """Raises `RequestError` where the mix has no twins to offer."""
        mixed = [info for source in config.environments for info in members(source, infos)]
        self._domains = {info.name: info.domains for info in mixed if len(info.domains) > 1}
        offered = [domain for domains in self._domains.values() for domain in domains]
        if not offered:
            having = ", ".join(info.name for info in infos if len(info.domains) > 1)
            message = f"`twins` needs an environment with domains in the mix, such as {having}."
            raise RequestError("unsupported", message)
        self._wanted = config.twins if isinstance(config.twins, list) else offered
        for domain in self._wanted:
            if domain not in offered:
                message = f"No environment of this mix has the domain {quoted(domain)} of `twins`."
                raise RequestError("unsupported", f"{message} {suggest(domain, offered)}")
        self._row: dict[str, Any] = {}

    def samples(self, session: Session, step: int, groups: Sequence[Group]) -> list[Sample]:
        config, key = session.config, session.key("twins", step, session.rank)
        assignments, originals = [], {}
        for place, group in enumerate(groups):
            params = group.rollouts[0].record.params
            if _success(group) and (others := self._others(group.env, params.get("domain"))):
                assignments.append(Assignment(params | {"domain": key.fold(place).choice(others)}))
                originals[id(assignments[-1])] = group
        twins = session.play(assignments, config.group_size, key.fold("play")).groups
        pairs = gather_object(
            [(_success(originals[id(twin.assignment)]), _success(twin)) for twin in twins]
        )
        self._row = {
            "pairs": len(pairs),
            "success": fmean(first for first, _ in pairs) if pairs else None,
            "twin_success": fmean(second for _, second in pairs) if pairs else None,
        }
        return advantages.samples(twins, config.step_weight, config.min_reward_std)

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        row["twins"] = self._row

    def _others(self, env: str, domain: str | None) -> list[str]:
        """An environment lists its default domain first."""
        domains = self._domains.get(env, [])
        return [
            other for other in domains if other in self._wanted and other != (domain or domains[0])
        ]


def _success(group: Group) -> float:
    return fmean(rollout.success for rollout in group.rollouts)
