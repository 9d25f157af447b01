"""One room's way to the service: history first, then live events, in order."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import TypeVar
from uuid import uuid4

from ..client import AsyncClient, ServiceError
from ..client.process import Retrier, is_absent
from ..client.retries import backoff
from ..schema import StoredMessage, UnbraidError
from .adapter import Adapter, PlatformRefusal, describe
from .commands import recognise
from .events import (
    AuthorResolver,
    MessageDeleted,
    MessageEdited,
    MessagePosted,
    RoomEvent,
    ThreadDeleted,
    mark_roots,
    posted,
    relay_of,
    storable,
)
from .lines import count
from .settings import BotSettings

T = TypeVar("T")
log = logging.getLogger(__name__)

BATCH = 100
HISTORY_TRIES = 6
RECHECK_SECONDS = 1.0
"""The longest that live messages wait for a recheck."""
BAD_INPUT = (409, 413, 422)


@dataclass(slots=True)
class MissedEvents:
    """Where events are missing: unseen while the bot was away, or `dropped` because the queue was full."""

    dropped: int = 0


@dataclass(frozen=True, slots=True)
class Recheck:
    """Where the connection broke briefly."""

    since: datetime


def with_overtaken(history: Sequence[RoomEvent], queued: Iterable[object]) -> list[RoomEvent]:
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
        writer: "ChannelWriter",
        settings: BotSettings,
        react: Callable[[str, MessagePosted], None],
    ) -> None:
        self.room, self.adapter, self.writer, self.settings, self.react = room, adapter, writer, settings, react
        self.channel = writer.channel
        self.queue: deque[RoomEvent | MissedEvents | Recheck] = deque()
        self.filled, self.idle = asyncio.Event(), asyncio.Event()
        self.started = self.reached = datetime.now(UTC)
        """The time up to which the service has the room."""
        self.owed = settings.backfill
        """The start of history that is still to be read."""

    def put(self, event: RoomEvent) -> None:
        event = self._prepare(event)
        if isinstance(event, MessagePosted) and event.command and self.writer.retrier.stalled:
            self.react(self.room, event)  # to be told now that the service is away
            event = replace(event, command=None)
        # The newest are dropped, so that what is missing is one stretch, which history can fill. It cannot tell of a
        # deletion, so those and edits have room of their own.
        size = self.settings.queue_size
        if len(self.queue) < size * (1 if isinstance(event, MessagePosted) else 2):
            self.queue.append(event)
            self._wake()
            return
        gap = self.missed()
        if not gap.dropped:
            log.warning("%s: the queue is full (--queue-size %d); dropping new messages", self.channel, size)
        gap.dropped += 1

    def missed(self) -> MissedEvents:
        if self.queue and isinstance(last := self.queue[-1], MissedEvents):
            return last
        self.queue.append(gap := MissedEvents())
        self._wake()
        return gap

    def recheck(self, since: datetime) -> None:
        if not self.queue or isinstance(self.queue[-1], RoomEvent):
            self.queue.append(Recheck(max(since, self.started)))
            self._wake()

    def _wake(self) -> None:
        self.filled.set()
        self.idle.clear()

    async def run(self) -> None:
        self.reached = min(self.reached, await self.writer.latest() or self.reached)
        await self._backfill(MissedEvents())
        rechecks: set[asyncio.Task[None]] = set()
        try:
            while True:
                await self._step(rechecks)
        finally:
            for task in rechecks:
                task.cancel()

    async def _step(self, rechecks: set[asyncio.Task[None]]) -> None:
        if not self.queue:
            self.idle.set()
            self.filled.clear()
            await self.filled.wait()
        first = self.queue.popleft()
        if isinstance(first, MissedEvents):
            await self._backfill(first)
        elif isinstance(first, Recheck):
            rechecks.add(task := asyncio.create_task(self._recheck(first.since)))
            task.add_done_callback(rechecks.discard)
            await asyncio.wait([task], timeout=RECHECK_SECONDS)
        else:
            events = [first]
            while self.queue and len(events) < BATCH and isinstance(following := self.queue[0], RoomEvent):
                events.append(following)
                self.queue.popleft()
            for event in await self._deliver(events):
                if isinstance(event, MessagePosted):
                    self.react(self.room, event)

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

    async def _deliver(self, events: Sequence[RoomEvent]) -> list[RoomEvent]:
        completed = [await self.adapter.complete(event) for event in events]
        for _, group in groupby(completed, lambda event: isinstance(event, MessagePosted)):
            run = list(group)
            if posts := [event for event in run if isinstance(event, MessagePosted)]:
                await self.writer.post(posts)
                now = datetime.now(UTC)
                self.reached = min(now, max(self.reached, *(post.message.timestamp or now for post in posts)))
            for event in run:
                if not isinstance(event, MessagePosted):
                    await self.writer.apply(event)
        return completed

    async def _backfill(self, gap: MissedEvents) -> None:
        if gap.dropped:
            await self._report(gap.dropped)
        if not self.adapter.has_history:
            return
        self.owed, began = min(self.owed or self.reached, self.reached), datetime.now(UTC)
        if (history := await self._read(self.adapter.history, self.owed)) is None:
            return
        for start in range(0, len(history), BATCH):
            await self._deliver(history[start : start + BATCH])
        log.info("%s: live, after %s from history", self.channel, count(len(history), "event"))
        # Of what was written during the read, history shows only a part.
        self.owed, self.reached = None, min(self.reached, began)

    async def _recheck(self, since: datetime) -> None:
        if found := await self._read(self.adapter.recent, since):
            # Its copy of a text may be older than a live edit that has gone ahead meanwhile.
            self.queue.extendleft(
                replace(event, edited=False) if isinstance(event, MessagePosted) else event for event in reversed(found)
            )
            self._wake()

    async def _read(
        self, history: Callable[[str, datetime], Awaitable[Sequence[RoomEvent]]], since: datetime
    ) -> list[RoomEvent] | None:
        for failures in range(1, HISTORY_TRIES + 1):
            try:
                events = [self._prepare(event) for event in mark_roots(await history(self.room, since))]
                return with_overtaken(events, self.queue)
            except Exception as error:  # each library has errors of its own for a bad moment
                if isinstance(error, PlatformRefusal) or failures == HISTORY_TRIES:
                    log.warning("%s: going on without the history since %s: %s", self.channel, since, describe(error))
                    break
                await asyncio.sleep(backoff(failures))
        return None

    async def _report(self, dropped: int) -> None:
        text = f"The bot's queue overflowed, and dropped {count(dropped, 'event')}."
        log.warning("%s: %s%s", self.channel, text, " Reading history again." if self.adapter.has_history else "")
        if not self.adapter.has_history:
            note = posted("unbraid", id=uuid4().hex, author="unbraid", text=text, kind="system", bot=True)
            await self.writer.post([note])


class ChannelWriter:
    """Turns a room's events into requests, and waits for as long as the service is away."""

    def __init__(self, client: AsyncClient, channel: str, authors: AuthorResolver) -> None:
        self.client, self.channel, self.authors = client, channel, authors
        self.retrier = Retrier(f"{channel}: messages wait in the queue")

    async def latest(self) -> datetime | None:
        """When the last stored message was written. Not a bot's: our own replies are no sign of what we saw."""
        page = await self._if_there(lambda: self.client.messages(self.channel, order="desc", limit=100))
        if not page or not page.messages:
            return None
        return next((message for message in page.messages if not message.bot), page.messages[-1]).timestamp

    async def post(self, posts: Sequence[MessagePosted]) -> None:
        messages = [post.message for post in posts]
        try:
            stored = await self._call(lambda: self.client.post_batch(self.channel, messages, on_conflict="skip"))
        except ServiceError as error:
            if error.status not in BAD_INPUT:
                raise
            if len(posts) == 1:
                log.warning("%s: the service refused message %r: %s", self.channel, messages[0].id, error)
            else:  # one bad message refuses its whole batch
                await self.post(posts[: len(posts) // 2])
                await self.post(posts[len(posts) // 2 :])
            return
        for post, kept in zip(posts, stored, strict=True):
            if post.edited or not kept.text:
                await self._rewrite(kept, post.message.text)

    async def apply(self, event: MessageEdited | MessageDeleted | ThreadDeleted) -> None:
        if isinstance(event, MessageEdited):
            await self._edit(event)
        elif isinstance(event, MessageDeleted):
            await self._if_there(lambda: self.client.delete_message(self.channel, event.id))
        else:
            for member in await self._if_there(lambda: self._members(event.in_thread)) or []:
                await self.apply(MessageDeleted(member))

    async def _edit(self, edit: MessageEdited) -> None:
        kept = await self._if_there(lambda: self.client.message(self.channel, edit.id))
        if kept and edit.sender in (None, relay_of(kept) or kept.author_id):
            await self._rewrite(kept, self.authors.text_of_edit(kept, storable(edit.text)))

    async def _rewrite(self, kept: StoredMessage, text: str) -> None:
        if kept.text != text and not kept.deleted:  # platforms also call a link's preview an edit
            await self._if_there(lambda: self.client.edit_message(self.channel, kept.id, text))

    async def _members(self, in_thread: str) -> list[str]:
        return [each.id async for each in self.client.iter_messages(self.channel) if each.in_thread == in_thread]

    async def _if_there(self, request: Callable[[], Awaitable[T]]) -> T | None:
        """For requests about a message that may be older than the bot, or named by a bad id."""
        try:
            return await self._call(request)
        except ServiceError as error:
            if error.status in BAD_INPUT:
                log.warning("%s: the service refused a change: %s", self.channel, error)
            elif not is_absent(error):
                raise
        return None

    async def _call(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            return await self.retrier.call(request)
        except ServiceError as error:
            if error.status in (401, 403):
                raise UnbraidError(f"{error}; UNBRAID_API_KEY needs write access to {self.channel}") from None
            raise
