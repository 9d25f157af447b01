"""Prometheus metrics. Workers report through Redis, so one scrape of any API process covers them all."""

import logging
import time
from collections.abc import Awaitable, Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..store.results import Health, Histogram, WorkerReport

log = logging.getLogger(__name__)

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_WORKER_METRICS: dict[str, tuple[type[CounterMetricFamily | GaugeMetricFamily], str]] = {
    "messages": (CounterMetricFamily, "Messages assigned."),
    "failures": (CounterMetricFamily, "Messages that broke the model, and were assigned by rule."),
    "cache_hits": (CounterMetricFamily, "Channel states found in the worker's memory."),
    "cache_misses": (CounterMetricFamily, "Channel states loaded from Redis."),
    "rebuilds": (CounterMetricFamily, "Channel states rebuilt from stored messages."),
    "cache_bytes": (GaugeMetricFamily, "Memory held by channel states."),
    "partitions": (GaugeMetricFamily, "Partitions that the worker holds."),
}


def _add_histogram(family: HistogramMetricFamily, labels: list[str], histogram: Histogram) -> None:
    bounds = [*map(str, histogram.bounds), "+Inf"]
    family.add_metric(labels, list(zip(bounds, accumulate(histogram.counts), strict=True)), histogram.sum)


def _worker_metrics(workers: list[WorkerReport]) -> Iterator[Metric]:
    for name, (kind, meaning) in _WORKER_METRICS.items():
        family = kind(f"unbraid_worker_{name}", meaning, labels=["worker"])
        for worker in workers:
            family.add_metric([worker.id], getattr(worker, name))
        yield family
    sizes = HistogramMetricFamily("unbraid_worker_batch_size", "Operations in a round.", labels=["worker"])
    stages = HistogramMetricFamily("unbraid_worker_stage_seconds", "Latency by stage.", labels=["worker", "stage"])
    for worker in workers:
        _add_histogram(sizes, [worker.id], worker.batch_size)
        for stage, histogram in worker.stage_seconds.items():
            _add_histogram(stages, [worker.id, stage], histogram)
    yield from (sizes, stages)


class _StoreCollector(Collector):
    def __init__(self, health: Health | None) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("unbraid_redis_up", "Redis answered this scrape.", self._health is not None)
        if health := self._health:
            yield GaugeMetricFamily("unbraid_ready", "Redis and a worker answer.", health.ready)
            yield GaugeMetricFamily("unbraid_backlog", "Operations that wait for a worker.", health.backlog)
            yield GaugeMetricFamily("unbraid_workers", "Live workers.", len(health.workers))
            yield from _worker_metrics(health.workers)


class Metrics:
    """No label holds a channel's name: names are users' text, and unbounded in number."""

    def __init__(self, shared: Path | None = None, review: Path | None = None) -> None:
        """`review` is the file in which a reviewer keeps its own."""
        self._review = review
        self._shown = registry = prometheus.CollectorRegistry()
        if shared:
            self._shown = prometheus.CollectorRegistry()
            MultiProcessCollector(self._shown, str(shared))  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self._shown)
        self.requests = prometheus.Histogram(
            "unbraid_request_seconds", "HTTP latency.", ["route", "status"], buckets=_SECONDS, registry=registry
        )
        self.open_feeds = prometheus.Gauge(
            "unbraid_open_feeds", "Open WebSockets.", multiprocess_mode="livesum", registry=registry
        )
        self.dropped_feeds = prometheus.Counter(
            "unbraid_dropped_feeds", "WebSockets closed for falling behind.", ["reason"], registry=registry
        )

    def render(self, health: Health | None) -> bytes:
        review = self._review.read_bytes() if self._review and self._review.is_file() else b""
        return prometheus.generate_latest(self._shown) + prometheus.generate_latest(_StoreCollector(health)) + review


class TimeRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self._histogram = cache(metrics.requests.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500

        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self.app(scope, receive, noting_status)
        finally:
            seconds, route = time.perf_counter() - began, getattr(scope.get("route"), "name", "other")
            self._histogram(route, status).observe(seconds)
            log.debug("request", extra={"route": route, "status": status, "seconds": seconds})
