"""Each channel's model state: from the worker's cache, from its stored rows, or rebuilt from the record."""

import random
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from time import perf_counter
from typing import Any

from ...models.interface import DeviceError, Model
from ...schema import StoredMessage
from ..store.batches import ChannelBatch, WriteBatch
from ..store.errors import StoreError
from ..store.queue import WorkQueue
from ..store.results import WorkerReport
from ..store.rows import ThreadRow
from .metrics import log_fault

_THREADS = 32
_THREAD_BYTES, _NAME_BYTES, _ENTRY_BYTES = 1000, 100, 1000
_participants_of = attrgetter("summary.participants")
_AT_ONCE = 64
_PRUNE_SECONDS = 1.0
_COLD_SECONDS, _COLD_BYTES = 0.25, 64 << 20
"""What one round may spend on channels that are not cached. The rest of them wait for the next."""


@dataclass(slots=True)
class LoadedChannel:
    state: Any
    """The model's `State`."""
    fresh: bool = False
    """The state is new or rebuilt, and replaces what is stored."""
    changed_rows: dict[str, bytes | None] = field(default_factory=dict)
    """What the next commit writes of the state."""
    threads: dict[str, ThreadRow] = field(default_factory=dict)
    """The rows of the threads last written, the latest last."""


class StateCache:
    """Least recently used out first, bounded in bytes. Redis holds all of it, so any of it may be dropped."""

    def __init__(self, queue: WorkQueue, model: Model[Any], limit: float, report: WorkerReport) -> None:
        self._queue, self._model, self._limit, self._report = queue, model, limit, report
        self._entries: OrderedDict[str, tuple[str, int, LoadedChannel]] = OrderedDict()
        self._prune_at = 0.0

    def take(self, batch: ChannelBatch) -> LoadedChannel | None:
        """Removes it. It comes back only after a commit, so a round that fails leaves nothing half changed."""
        if batch.channel not in self._entries:
            return None
        version, size, loaded = self._entries.pop(batch.channel)
        self._report.cache_bytes -= size
        return loaded if version == batch.version else None

    def keep(self, writes: WriteBatch, version: str, loaded: LoadedChannel) -> None:
        threads, report = loaded.threads, self._report
        for thread_id, row in writes.threads.items():
            threads.pop(thread_id, None)
            if row and row.summary.size:
                threads[thread_id] = row
        while len(threads) > _THREADS:
            del threads[next(iter(threads))]
        loaded.fresh, loaded.changed_rows = False, {}
        names = sum(map(len, map(_participants_of, threads.values())))
        size = loaded.state.nbytes + _ENTRY_BYTES + len(threads) * _THREAD_BYTES + names * _NAME_BYTES
        self._entries[writes.batch.channel] = (version, size, loaded)
        report.cache_bytes += size
        while report.cache_bytes > self._limit:
            report.cache_bytes -= self._entries.popitem(last=False)[1][1]

    async def prune(self) -> None:
        """Drops what is out of date, as it may hold text that was deleted: with its channel, or by another worker."""
        if perf_counter() > self._prune_at:
            self._prune_at = perf_counter() + _PRUNE_SECONDS
            entries = dict(self._entries)
            for channel, version in (await self._queue.versions(entries)).items():
                if self._entries.get(channel) is (entry := entries[channel]) and version != entry[0]:
                    self._report.cache_bytes -= self._entries.pop(channel)[1]

    async def load(self, batches: Sequence[ChannelBatch]) -> dict[str, LoadedChannel]:
        """The states of channels that are not cached, for as many as there is time and room."""
        batches = random.sample(batches, len(batches))
        found: dict[str, LoadedChannel] = {}
        deadline, room = perf_counter() + _COLD_SECONDS, _COLD_BYTES
        for start in range(0, len(batches), _AT_ONCE):
            some = batches[start : start + _AT_ONCE]
            stored = await self._queue.states([batch.channel for batch in some if self.is_stored(batch)])
            for batch in some:
                if found and (room < 0 or perf_counter() > deadline):
                    return found
                if self.is_stored(batch) and batch.channel not in stored:
                    continue
                if loaded := self._restore(batch, stored.get(batch.channel)) or await self._rebuild(batch):
                    found[batch.channel] = loaded
                    self._report.cache_misses += 1
                    room -= loaded.state.nbytes
        return found

    def is_stored(self, batch: ChannelBatch) -> bool:
        return batch.fingerprint == self._model.fingerprint

    def _restore(self, batch: ChannelBatch, rows: Mapping[str, bytes] | None) -> LoadedChannel | None:
        try:
            return None if rows is None else LoadedChannel(self._model.restore(rows))
        except Exception as error:
            log_fault("stored model state is unreadable, and is rebuilt", error, channel=batch.channel)
            return None

    async def _rebuild(self, batch: ChannelBatch) -> LoadedChannel | None:
        if batch.assigned < batch.first:
            state = self._model.restore({})
        else:
            try:
                tail = await self._queue.tail(batch, self._model.tail)
            except StoreError:
                return None
            state = _replay(self._model, tail, batch.channel)
            self._report.rebuilds += 1
        return LoadedChannel(state, fresh=True, changed_rows=state.take_changes())


def _replay(model: Model[Any], tail: Sequence[StoredMessage], channel: str) -> Any:
    """An edit, or another checkpoint, can leave a message in the record that this model cannot take."""
    try:
        return model.rebuild(tail)
    except DeviceError:
        raise
    except Exception as error:
        log_fault("a stored message broke a rebuild, and is left out", error, channel=channel)
    try:
        return model.rebuild([message for message in tail if _is_harmless(model, message)])
    except Exception as error:
        log_fault("a rebuild failed, so the model starts afresh", error, channel=channel)
    return model.restore({})


def _is_harmless(model: Model[Any], message: StoredMessage) -> bool:
    try:
        model.rebuild([message])
    except Exception:
        return False
    return True
