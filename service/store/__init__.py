"""Everything that Redis holds. The API reaches it through `Store`, and workers through `WorkQueue` and `LeaseTable`."""

from .batches import ChannelBatch, WriteBatch
from .errors import (
    ConflictError,
    MisconfiguredError,
    NotFoundError,
    QueueFullError,
    StoreError,
    UnavailableError,
)
from .leases import Lease, LeaseTable, Roster
from .queue import WorkQueue
from .reading import MODEL_FAILED
from .results import Health, Histogram, Stored, WorkerReport
from .rows import ThreadRow
from .settings import JOURNAL_URL, MEMORY_URL, StoreSettings
from .store import Store
from .transport.script import Place

__all__ = [
    "JOURNAL_URL",
    "MEMORY_URL",
    "MODEL_FAILED",
    "ChannelBatch",
    "ConflictError",
    "Health",
    "Histogram",
    "Lease",
    "LeaseTable",
    "MisconfiguredError",
    "NotFoundError",
    "Place",
    "QueueFullError",
    "Roster",
    "Store",
    "StoreError",
    "StoreSettings",
    "Stored",
    "ThreadRow",
    "UnavailableError",
    "WorkQueue",
    "WorkerReport",
    "WriteBatch",
]
