"""`unbraid worker`."""

from typing import Literal

from pydantic import Field

from ..schema import UnbraidError
from ..service import logs
from ..service.settings import JOURNAL_URL, MEMORY_URL, WorkerSettings
from .flags import refuse_windows, with_flags


class _WorkerFlags(WorkerSettings):
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="debug, info, warning or error."
    )


_PANELS = {
    "Worker": ["redis_url", "model", "device", "cache_mb", "batch_size", "lease_seconds", "log_level"],
    "Store": ["partitions", "retain_messages", "retain_days", "max_waiting"],
    "Taken, so that settings can be shared, but acted on by `unbraid serve`": [
        "wait_replicas",
        "allow_data_loss",
        "feed_buffer_mb",
        "index_file",
        "search_memory_mb",
    ],
}


@with_flags(_WorkerFlags, _PANELS)
def worker(settings: _WorkerFlags) -> None:
    """Run one more worker, on any machine that reaches the Redis."""
    refuse_windows("worker")
    from ..models import Engine
    from ..service.store.transport.address import parse_address
    from ..service.worker import run_worker

    if settings.redis_url.startswith((MEMORY_URL, JOURNAL_URL)):
        raise UnbraidError("--redis-url: a store in one process's memory cannot be shared; name a Redis")
    parse_address(settings.redis_url)  # before the model, which takes seconds to load
    logs.configure(settings.log_level)
    run_worker(settings, Engine.load(settings.model, settings.device))
