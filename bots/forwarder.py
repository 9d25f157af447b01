"""One room's way to the service: live events in order, and history wherever some may be missing."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from ..client.process import describe
from ..client.retries import backoff
from ..schema import UnbraidError
from ..schema.text import count
from .adapter import Adapter, PlatformRefusal
from .commands import recognise
from .events import MessageDeleted, MessagePosted, RoomEvent, mark_roots, posted
from .settings import BotSettings
from .writer import BATCH, ChannelWriter

log = logging.getLogger(__name__)

HOLD_SECONDS, BRIEF_HOLD_SECONDS = 60.0, 1.0
"""How long live messages wait for history. What comes later has the service thread the channel again."""
HELD_TRIES, LONGEST_RETRY_SECONDS = 6, 600.0
RECENT, BRIEF_RECENT = timedelta(days=7), timedelta(days=1)
"""How far before a break deletions and edits are looked for."""


@dataclass(slots=True)
class Gap:
    """Where events may be missing: unseen while the bot was away, or `dropped` because the queue was full."""

    brief_since: datetime | None = None
    dropped: int = 0


def with_queued(history: Sequence[RoomEvent], queued: Iterable[object]) -> list[RoomEvent]:
    """History, with each queued message that it lacks put before the next one that it has.

    A room and its threads are read in turn, so of two messages written meanwhile, history may show only the later.
    """
    ahead_of: dict[str | None, list[RoomEvent]] = {
        event.message.id: [] for event in history if isinstance(event, MessagePosted)
    }
    lacking: list[RoomEvent] = []
    for post in queued:
        if not isinstance(post, MessagePosted):
            continue
        if post.message.id in ahead_of:
            ahead_of[post.message.id] += lacking
            lacking = []
        else:
            lacking.append(post)
    merged: list[RoomEvent] = []
    for event in history:
        merged += [*ahead_of[event.message.id], event] if isinstance(event, MessagePosted) else [event]
    return merged


class RoomForwarder:
    def __init__(
        self,
        room: str,
        adapter: Adapter,
        writer: ChannelWriter,
        settings: BotSettings,
        react: Callable[[str, MessagePosted], None],
        turn: asyncio.Lock,
    ) -> None:
        """Rooms take `turn` to reconcile, which leaves the platform's rate limit to what cannot wait."""
        self.room, self.adapter, self.writer, self.settings = room, adapter, writer, settings
        self.react, self.turn, self.channel = react, turn, writer.channel
        self.queue: deque[RoomEvent | Gap] = deque([Gap()])
        self.filled, self.idle = asyncio.Event(), asyncio.Event()
        self.writing = asyncio.Lock()
        self.first = self.reached = datetime.now(UTC)
        """The time up to which the service had the room at the start, and has it now."""
        self.owed: datetime | None = None
        """The start of history that is still to be stored."""
        self.unchecked: datetime | None = None
        """The start of history that is still to be compared with what is stored."""
        self.backfill = settings.backfill
        self.catching_up: asyncio.Task[None] | None = None
        self.overtaken: list[RoomEvent] | None = None
        """While history is read, the live edits and deletions that go ahead of it."""

    def put(self, event: RoomEvent) -> None:
        event = self._prepare(event)
        if isinstance(event, MessagePosted) and event.command and self.writer.retrier.stalled:
            self.react(self.room, event)  # to be told now that the service is away
            event = replace(event, command=None)
        # The newest are dropped, so that what is missing is one stretch, which history can fill. It tells only of
        # recent deletions and edits, so those have room of their own.
        size = self.settings.queue_size
        if len(self.queue) < size * (1 if isinstance(event, MessagePosted) else 2):
            self._append(event)
            return
        gap = self.missed()
        if not gap.dropped:
            log.warning("%s: the queue is full (--queue-size %d); dropping new messages", self.channel, size)
        gap.dropped += 1

    def missed(self, brief_since: datetime | None = None) -> Gap:
        if self.queue and isinstance(last := self.queue[-1], Gap):
            last.brief_since = brief_since and last.brief_since
            return last
        self._append(gap := Gap(brief_since))
        return gap

    def _append(self, item: RoomEvent | Gap) -> None:
        self.queue.append(item)
        self.filled.set()
        self.idle.clear()

    async def run(self, tasks: asyncio.TaskGroup) -> None:
        self.reached = self.first = min(self.reached, await self.writer.latest() or self.reached)
        while True:
            if not self.queue:
                self.idle.set()
                self.filled.clear()
                await self.filled.wait()
            first = self.queue.popleft()
            if isinstance(first, Gap):
                await self._fill(first, tasks)
                continue
            events = [first]
            while self.queue and len(events) < BATCH and isinstance(following := self.queue[0], RoomEvent):
                events.append(following)
                self.queue.popleft()
            await self._deliver(events)

    def _prepare(self, event: RoomEvent) -> RoomEvent:
        if not isinstance(event, MessagePosted):
            return event
        event = self.writer.authors.identify(event)
        message = event.message
        if message.bot or message.kind != "message":
            return event
        command = recognise(message.text, self.settings.trigger, self.adapter.names(self.room))
        if command is None:
            return event
        # As a system line, a command joins no thread, and so cannot pass for the answer to a question.
        return replace(event, command=command, message=message.model_copy(update={"kind": "system"}))

    async def _deliver(self, events: Sequence[RoomEvent]) -> None:
        async with self.writing:
            posts = await self.writer.write(events)
            if self.overtaken is not None:
                self.overtaken += [event for event in events if not isinstance(event, MessagePosted)]
        for post in posts:
            now = datetime.now(UTC)
            self.reached = min(now, max(self.reached, post.message.timestamp or now))
            self.react(self.room, post)

    async def _fill(self, gap: Gap, tasks: asyncio.TaskGroup) -> None:
        if gap.dropped:
            await self._report(gap.dropped)
        if not self.adapter.has_history:
            return
        since = max(gap.brief_since or self.reached, self.first)
        recent = since - (BRIEF_RECENT if gap.brief_since else RECENT)
        async with self.writing:
            if self.catching_up:
                self.catching_up.cancel()
                await asyncio.wait([self.catching_up])
        self.owed, self.unchecked = min(self.owed or since, since), min(self.unchecked or recent, recent)
        filled = asyncio.Event()
        self.catching_up = tasks.create_task(self._catch_up(self.owed, self.unchecked, filled))
        hold = None if self.backfill else BRIEF_HOLD_SECONDS if gap.brief_since else HOLD_SECONDS
        with suppress(TimeoutError):
            await asyncio.wait_for(filled.wait(), hold)

    async def _catch_up(self, since: datetime, recent: datetime, filled: asyncio.Event) -> None:
        """First what is new, quickly, and then all that may have changed."""
        failures = 0
        while self.unchecked:
            try:
                if self.owed:
                    await self._merge(min(self.backfill or since, since), thorough=self.backfill is not None)
                    self.owed = self.backfill = None
                    filled.set()
                    log.info("%s: live", self.channel)
                async with self.turn:
                    await self._merge(recent, thorough=True, new_since=since)
                self.unchecked = None
            except PlatformRefusal as error:
                log.warning("%s: going on without the history since %s: %s", self.channel, since, describe(error))
                filled.set()
                return
            except UnbraidError:
                raise
            except Exception as error:  # each library has errors of its own for a bad moment
                log.warning("%s: could not read history, and will keep trying: %s", self.channel, describe(error))
                if failures >= HELD_TRIES:
                    filled.set()
                await asyncio.sleep(backoff(failures, longest=LONGEST_RETRY_SECONDS))
                failures += 1
            finally:
                self.overtaken = None

    async def _merge(self, since: datetime, *, thorough: bool, new_since: datetime | None = None) -> None:
        self.overtaken = []
        stored = await self.writer.stored_since(since) if thorough else {}
        history = await self.adapter.history(self.room, since, thorough)
        events = [self._prepare(event) for event in mark_roots(history)]
        listed = {event.message.id for event in events if isinstance(event, MessagePosted)}
        for message in stored.values():
            unlisted = message.id not in listed and not message.deleted
            if unlisted and await self.adapter.is_deleted(self.room, message):
                events.append(MessageDeleted(message.id))
        async with self.writing:
            await self.writer.merge([*with_queued(events, self.queue), *self.overtaken], since, new_since)
            self.overtaken = None

    async def _report(self, dropped: int) -> None:
        text = f"The bot's queue overflowed, and dropped {count(dropped, 'event')}."
        log.warning("%s: %s%s", self.channel, text, " Reading history again." if self.adapter.has_history else "")
        if not self.adapter.has_history:
            note = posted("unbraid", id=uuid4().hex, author="unbraid", text=text, kind="system", bot=True)
            await self.writer.write([note])
