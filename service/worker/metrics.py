"""What a worker counts. Its heartbeat carries the figures to the API's `/metrics` and `/readyz`."""

import logging
import traceback
from bisect import bisect_left
from time import perf_counter

from ..store.results import Histogram, WorkerReport

log = logging.getLogger("unbraid.worker")

_STAGES = ("queue", "fetch", "load", "model", "commit")
_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]
_SIZES = [float(2**power) for power in range(14)]


def new_report(worker_id: str, model: str, device: str) -> WorkerReport:
    def empty(bounds: list[float]) -> Histogram:
        return Histogram(bounds=bounds, counts=[0] * (len(bounds) + 1))

    stages = {stage: empty(_SECONDS) for stage in _STAGES}
    return WorkerReport(
        id=worker_id, model=model, device=device, active=False, batch_size=empty(_SIZES), stage_seconds=stages
    )


def observe(histogram: Histogram, value: float) -> None:
    histogram.counts[bisect_left(histogram.bounds, value)] += 1
    histogram.sum += value


class Stopwatch:
    def __init__(self, report: WorkerReport) -> None:
        self._stages = report.stage_seconds
        self.restart()

    def restart(self) -> None:
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        now = perf_counter()
        observe(self._stages[stage], now - self._last)
        self._last = now


def log_fault(event: str, error: Exception, **fields: object) -> None:
    """An exception's own text may quote a message, so only its type and place are logged."""
    places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-3:]]
    log.error(event, extra={**fields, "error": type(error).__name__, "traceback": places})
