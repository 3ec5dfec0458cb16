"""Prometheus metrics and structured logs."""

import json
import logging
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from forgerl_envs.core.errors import EpisodeError, Outage
from forgerl_server.episodes.service import EpisodeService

log = logging.getLogger("forgerl.server")

_BUCKETS = (0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": self.formatTime(record, "%Y-%m-%dT%H:%M:%S%z"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class Monitor(Collector):
    """Reads the service's plain counters when asked, so that a step pays nothing for them."""

    def __init__(self, service: EpisodeService) -> None:
        self._service = service
        self._errors: Counter[tuple[str, int]] = Counter()
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.latency = Histogram(
            "forgerl_request_seconds",
            "Time to answer a request or a socket frame.",
            ["route"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._last = (time.monotonic(), self._totals())

    def report(self, error: Exception) -> EpisodeError:
        """Count a failure, log it if it is ours, and say what the caller is to be told."""
        if isinstance(error, EpisodeError):
            told = error
            if told.status >= 500:
                log.warning(told.message, extra={"fields": {"code": told.code}})
        else:
            message = "The server failed, and its log says why. The episode is as it was."
            told = Outage("internal_error", message, 500)
            log.error("Unexpected failure", exc_info=error, extra={"fields": {"code": told.code}})
        self._errors[told.code, told.status] += 1
        return told

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        store, runner = self._service.store, self._service.runner
        yield GaugeMetricFamily("forgerl_live_episodes", "Unfinished episodes.", len(store.live))
        yield GaugeMetricFamily("forgerl_retired_episodes", "Kept readable.", len(store.retired))
        stored = GaugeMetricFamily("forgerl_stored_bytes", "Estimated memory.", labels=["kind"])
        stored.add_metric(["episodes"], store.stored_bytes)
        stored.add_metric(["cache"], runner.cached_bytes)
        yield stored
        yield CounterMetricFamily("forgerl_evictions", "Episodes freed for room.", store.evictions)
        cache = {(kind, "hit"): count for kind, count in runner.hits.items()}
        cache |= {(kind, "miss"): count for kind, count in runner.misses.items()}
        counters: list[tuple[str, str, list[str], Any]] = [
            (
                "events",
                "Resets, steps, forks, restores, ends.",
                ["event", "env"],
                self._service.events,
            ),
            ("cache", "Effects asked for.", ["effect", "result"], cache),
            ("errors", "Refusals and failures.", ["code", "status"], self._errors),
        ]
        for name, description, labels, counts in counters:
            family = CounterMetricFamily(f"forgerl_{name}", description, labels=labels)
            for values, count in counts.items():
                family.add_metric([str(value) for value in values], count)
            yield family

    def log_rates(self) -> None:
        """One line on what happened since the last one, if anything did."""
        (then, before), now, totals = self._last, time.monotonic(), self._totals()
        self._last = (now, totals)
        new = {name: total - before.get(name, 0) for name, total in totals.items()}
        errors = {name[6:]: int(n) for name, n in new.items() if name.startswith("error:") and n}
        if not (new.get("step") or new.get("reset") or errors):
            return
        fields = {
            "steps_per_second": round(new.get("step", 0) / (now - then), 2),
            "resets_per_second": round(new.get("reset", 0) / (now - then), 2),
            "mean_latency_ms": round(1000 * new.get("sum", 0) / max(new.get("count", 0), 1), 2),
            "live_episodes": len(self._service.store.live),
            "cache_hits": int(new["hits"]),
            "cache_misses": int(new["misses"]),
            "errors": errors,
        }
        log.info("Rates", extra={"fields": fields})

    def _totals(self) -> dict[str, float]:
        runner = self._service.runner
        totals: dict[str, float] = {"hits": runner.hits.total(), "misses": runner.misses.total()}
        parts: list[tuple[str, float]] = [
            *((event, count) for (event, _), count in self._service.events.items()),
            *((f"error:{code}", count) for (code, _), count in self._errors.items()),
            *(
                (sample.name.rpartition("_")[2], sample.value)
                for metric in self.latency.collect()
                for sample in metric.samples
            ),
        ]
        for name, amount in parts:
            totals[name] = totals.get(name, 0) + amount
        return totals
