"""One round: take some work from every channel that has any, decide it in one batch, and commit it."""

import asyncio
import random
from collections.abc import Iterator
from time import monotonic, perf_counter, thread_time
from typing import Any

from ...models.interface import Model
from ...models.state.window import Array
from ..settings import WorkerSettings
from ..store.batches import ChannelBatch, WriteBatch
from ..store.errors import StoreError
from ..store.queue import WorkQueue
from ..store.results import WorkerReport
from ..store.transport.script import Place
from .assigning import Assigned, Assigner
from .metrics import Stopwatch, log, log_fault, observe
from .states import LoadedChannel, StateCache

_ROUND_SECONDS, _CHANGE_SECONDS = 0.25, 0.1
_CPU_ROUND, _GPU_ROUND = 512, 8192
_PART, _TURNS_A_REPLY = 8, 2
"""After so many messages, the event loop gets the turns that it takes to pass the other round a reply from Redis."""
_LEAST, _MOST = 4, 32
"""Messages from one channel. They are decided one after another, so a longer run would only keep others waiting."""


class RoundSizer:
    """Enough for the model to run in batches, and little enough that no channel waits long."""

    def __init__(self, limit: int) -> None:
        self._limit = self._size = limit
        self._channels = 1

    def allowance(self, partitions: int) -> tuple[int, int]:
        """The most messages from one channel, and from one partition. As those are uneven, each may take double."""
        quota = min(max(self._size // self._channels, _LEAST), _MOST, self._size)
        return quota, max(min(2 * self._size // partitions, self._size), 1)

    def learn(self, channels: int, messages: int, seconds: float) -> None:
        self._channels = channels
        if seconds > 0:
            fitting = messages * _ROUND_SECONDS / seconds
            # A small round says little, since the cost of a call is most of it. One that ran long is believed at once.
            size = fitting if seconds > _ROUND_SECONDS else max(self._size, (self._size + fitting) / 2)
            self._size = min(max(round(size), 1), self._limit)


class Rounds:
    def __init__(self, queue: WorkQueue, settings: WorkerSettings, model: Model[Any], report: WorkerReport) -> None:
        self._queue, self._model, self._report = queue, model, report
        self._slow_seconds = settings.lease_seconds / 2
        self._sizer = RoundSizer(settings.batch_size or (_CPU_ROUND if model.device == "cpu" else _GPU_ROUND))
        self._cache = StateCache(queue, model, settings.cache_mb * (1 << 20), report)
        self._assigner = Assigner(queue, model, report)
        self._turn = asyncio.Lock()
        """One round at a time has the model, so that a slow one is not taken for the other."""

    async def run(self, places: list[Place], lease: str) -> set[Place]:
        """The partitions that are known to have more work. One that failed is found again by the heartbeat."""
        clock = Stopwatch(self._report)
        batches = await self._queue.fetch(places, *self._sizer.allowance(len(places)))
        if batches:
            clock.lap("fetch")
        # Suspects go last and one by one, so that the slow one is found out and harms no other.
        groups = [[each for each in batches if not each.suspect], *([each] for each in batches if each.suspect)]
        more: set[Place] = set()
        for group in filter(None, groups):
            more |= await self._process(group, lease, clock)
        return more

    async def encode(self, texts: list[str]) -> Array | None:
        async with self._turn:
            try:
                return await asyncio.to_thread(self._model.embed, texts)
            except Exception as error:
                log_fault("the encoder failed", error)
                return None

    async def tidy(self) -> None:
        await self._cache.prune()

    async def _process(self, batches: list[ChannelBatch], lease: str, clock: Stopwatch) -> set[Place]:
        posts = await self._queue.with_links([batch for batch in batches if batch.messages])
        async with self._turn:
            clock.restart()
            began = monotonic()
            changes, decisions, states = await self._decide(batches, posts, clock)
            slow = monotonic() - began > self._slow_seconds
        if not (ready := changes + await self._write(decisions, states)):
            return set()
        more = await self._commit(ready, states, lease, slow)
        clock.lap("commit")
        put_off = {batch.channel for batch in batches} - {writes.batch.channel for writes in ready}
        return more | set(map(self._queue.place, put_off))

    async def _decide(
        self, batches: list[ChannelBatch], posts: list[ChannelBatch], clock: Stopwatch
    ) -> tuple[list[WriteBatch], dict[WriteBatch, Assigned], dict[str, LoadedChannel]]:
        changes = await self._apply([batch for batch in batches if batch.change])
        taken = [*posts, *(each.batch for each in changes)]
        states = {batch.channel: loaded for batch in taken if (loaded := self._cache.take(batch))}
        wanted = [batch for batch in posts if not batch.overdue] + [
            each.batch for each in changes if self._amends(each)
        ]
        self._report.cache_hits += sum(batch.channel in states for batch in wanted)
        states |= await self._cache.load([batch for batch in wanted if batch.channel not in states])
        clock.lap("load")

        changes = [writes for writes in changes if writes.batch.channel in states or not self._amends(writes)]
        for writes in changes:
            self._amend(writes, states.get(writes.batch.channel))
        decisions = await self._assign(posts, states)
        self._report.device = self._model.device  # a GPU may have been given up
        clock.lap("model")
        return changes, decisions, states

    async def _apply(self, batches: list[ChannelBatch]) -> list[WriteBatch]:
        """Those for which there is no time, or which Redis cannot serve now, stay queued."""
        changes: list[WriteBatch] = []
        deadline = perf_counter() + _CHANGE_SECONDS
        for batch in random.sample(batches, len(batches)):
            if perf_counter() > deadline or batch.change is None:
                break
            try:
                changes.append(await self._queue.apply(batch, batch.change, self._model.tail))
            except StoreError:
                continue
            except Exception as error:
                log_fault("a change failed, and was dropped", error, channel=batch.channel)
                failure = StoreError("the worker could not apply this change; see its log", "change_failed")
                changes.append(self._queue.refuse(batch, batch.change, failure))
        return changes

    def _amends(self, writes: WriteBatch) -> bool:
        """Whether it is an edit for which the state is worth loading."""
        return writes.edit is not None and writes.edit.message.kind != "system" and not writes.batch.overdue

    def _amend(self, writes: WriteBatch, loaded: LoadedChannel | None) -> None:
        if writes.edit is None:
            return
        edited = writes.edit.message
        addressees = self._assigner.amend(loaded, edited) if loaded and self._amends(writes) else None
        if loaded and addressees is not None:
            self._put_state(writes, loaded)
        else:
            if edited.kind != "system":
                writes.drop_state()
            text = edited.text.casefold()
            addressees = [name for name in edited.addressees if edited.mentions or name.casefold() in text]
        writes.finish_edit(writes.edit, addressees)

    async def _assign(self, posts: list[ChannelBatch], states: dict[str, LoadedChannel]) -> dict[WriteBatch, Assigned]:
        decisions = {WriteBatch(batch): self._assigner.set_aside(batch) for batch in posts if batch.overdue}
        if channels := [(each, states[each.channel]) for each in posts if each.channel in states and not each.overdue]:
            began = thread_time()
            decided = []
            for part in _parts(channels) if self._model.device == "cpu" else [channels]:
                decided += await self._assigner.assign(part)
                for _ in range(_TURNS_A_REPLY):
                    await asyncio.sleep(0)
            # Processor time: on a crowded machine, smaller batches would only cost more of it.
            self._sizer.learn(len(channels), sum(len(each.assignments) for each in decided), thread_time() - began)
            for (batch, loaded), decision in zip(channels, decided, strict=True):
                decisions[writes := WriteBatch(batch)] = decision
                self._put_state(writes, loaded)
        return decisions

    def _put_state(self, writes: WriteBatch, loaded: LoadedChannel) -> None:
        writes.put_state(loaded.changed_rows, self._model.fingerprint if loaded.fresh else None)

    async def _write(self, decisions: dict[WriteBatch, Assigned], states: dict[str, LoadedChannel]) -> list[WriteBatch]:
        """Adds the messages to their threads, whose rows are read where they are not cached."""
        cached, wanted = {}, {}
        for writes, decision in decisions.items():
            batch = writes.batch
            cached[writes] = states[batch.channel].threads if batch.channel in states else {}
            # Retention frees an id while the thread named after it may live on.
            started = {message.id for message in batch.messages} if batch.first == 1 else set()
            joined = {assignment.thread_id for assignment in decision.assignments}
            wanted[writes] = [each for each in joined if each not in cached[writes] and each not in started]
        stored = await self._queue.threads(wanted)
        for writes, rows in stored.items():
            writes.add_messages(*decisions[writes], cached[writes] | rows if rows else cached[writes])
        return list(stored)

    async def _commit(
        self, ready: list[WriteBatch], states: dict[str, LoadedChannel], lease: str, slow: bool
    ) -> set[Place]:
        report = self._report
        if operations := sum(len(writes.batch.messages) or bool(writes.result) for writes in ready):
            observe(report.batch_size, operations)
        done = await self._queue.commit(ready, lease)
        for reason in {*map(str, done.errors), *(["lease lost"] if done.unleased else [])}:
            log.warning("a commit failed, and is left to be redone", extra={"reason": reason})
        if slow and done.unleased:
            alone = len(ready) == 1 and operations <= 1
            await self._queue.mark_slow([writes.batch for writes in done.unleased], alone)
        for writes in done.written:
            batch = writes.batch
            if writes.keeps_state and batch.channel in states:
                self._cache.keep(writes, done.version, states[batch.channel])
            report.messages += len(batch.messages)
            for entry in batch.finished_posts():
                observe(report.stage_seconds["queue"], max(batch.age_ms(entry), 0) / 1000)
        return done.more


def _parts(channels: list[tuple[ChannelBatch, LoadedChannel]]) -> Iterator[list[tuple[ChannelBatch, LoadedChannel]]]:
    start = size = 0
    for end, (batch, _) in enumerate(channels, 1):
        size += len(batch.messages)
        if size >= _PART or end == len(channels):
            yield channels[start:end]
            start, size = end, 0
