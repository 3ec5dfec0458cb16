"""`/metrics` for the whole cluster: every replica's samples, under a `replica` label."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector
from starlette.types import Scope

from forgerl_envs.core.errors import Outage
from forgerl_server.cluster.replica import Peer

_PATIENCE_SECONDS = 5
"""Under Prometheus's default scrape timeout, so that a lost replica does not hide the rest."""


@dataclass
class _Families(Collector):
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def merged_metrics(peers: Sequence[Peer], scope: Scope) -> bytes:
    up = GaugeMetricFamily("forgerl_replica_up", "Whether it answered.", labels=["replica"])
    merged: dict[str, Metric] = {up.name: up}
    for index, text in enumerate(await asyncio.gather(*(_scrape(peer, scope) for peer in peers))):
        up.add_metric([str(index)], text is not None)
        for family in text_string_to_metric_families(text or ""):
            empty = Metric(family.name, family.documentation, family.type)
            merged.setdefault(family.name, empty).samples.extend(
                sample._replace(labels={**sample.labels, "replica": str(index)})
                for sample in family.samples
            )
    return generate_latest(_Families(merged.values()))


async def _scrape(peer: Peer, scope: Scope) -> str | None:
    try:
        answer = await asyncio.wait_for(peer.answer(scope, b""), _PATIENCE_SECONDS)
    except (Outage, TimeoutError):
        return None
    return answer.body.decode() if answer.status == 200 else None
