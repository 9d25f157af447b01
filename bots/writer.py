"""Turns a room's events into requests, and waits for as long as the service is away."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import TypeVar

from ..client import AsyncClient, ServiceError
from ..client.process import Retrier, if_there
from ..schema import Message, Period, StoredMessage, UnbraidError
from .adapter import Adapter
from .events import (
    AuthorResolver,
    MessageDeleted,
    MessageEdited,
    MessagePosted,
    RoomEvent,
    ThreadDeleted,
    relay_of,
    storable,
)

T = TypeVar("T")
log = logging.getLogger(__name__)

BATCH = 100
BAD_INPUT = (409, 413, 422)


class ChannelWriter:
    def __init__(self, client: AsyncClient, channel: str, adapter: Adapter, authors: AuthorResolver) -> None:
        self.client, self.channel, self.adapter, self.authors = client, channel, adapter, authors
        self.retrier = Retrier(f"{channel}: messages wait in the queue")

    async def latest(self) -> datetime | None:
        """When the last stored message was written. Not a bot's: our own replies are no sign of what we saw."""
        page = await self._if_there(lambda: self.client.messages(self.channel, order="desc", limit=100))
        if not page or not page.messages:
            return None
        return next((message for message in page.messages if not message.bot), page.messages[-1]).timestamp

    async def stored_since(self, since: datetime) -> dict[str, StoredMessage]:
        async def read() -> dict[str, StoredMessage]:
            return {each.id: each async for each in self.client.iter_messages(self.channel, since=since)}

        return await self._if_there(read) or {}

    async def write(self, events: Sequence[RoomEvent]) -> list[MessagePosted]:
        """Gives the posts among them, as they were sent."""
        sent: list[MessagePosted] = []
        for are_posts, run in groupby(events, lambda event: isinstance(event, MessagePosted)):
            if are_posts:
                posts = [await self.adapter.complete(event) for event in run if isinstance(event, MessagePosted)]
                await self._store([post.message for post in posts], late=False)
                sent += posts
            else:
                for event in run:
                    await self._apply(await self.adapter.complete(event))
        return sent

    async def merge(self, history: Sequence[RoomEvent], since: datetime, new_since: datetime | None) -> None:
        """Makes the channel agree with the history since `since`.

        What is older than both `new_since` and all that the channel has of it is from before the bot's time.
        """
        stored = await self.stored_since(since)
        new: list[Message] = []
        changes: dict[object, RoomEvent] = {}
        begun, new_period = False, Period(new_since)
        for event in history:
            if not isinstance(event, MessagePosted):
                # Of a person's edits to one message, only the last counts.
                changes[(event.id, event.sender) if isinstance(event, MessageEdited) else event] = event
                continue
            kept = stored.get(str(event.message.id))
            begun = begun or kept is not None or (event.message.timestamp or since) in new_period
            if kept is None and begun:
                new.append((await self.adapter.complete(event)).message)
            elif kept and (event.edited or not kept.text):
                changes[kept.id, None] = event
        latest = await self.latest() if new else None
        if latest and any((message.timestamp or latest) < latest for message in new):
            await self._store(new, late=True)
        else:
            for start in range(0, len(new), BATCH):
                await self._store(new[start : start + BATCH], late=False)
        for change in changes.values():
            await self._apply(await self.adapter.complete(change), stored)

    async def _store(self, messages: Sequence[Message], *, late: bool) -> None:
        """An import puts late messages in their place, at the cost of threading the channel again."""
        try:
            if late:
                await self._call(lambda: self.client.import_messages(self.channel, messages))
            else:
                await self._call(lambda: self.client.post_batch(self.channel, messages, on_conflict="skip"))
        except ServiceError as error:
            if error.status not in BAD_INPUT:
                raise
            if len(messages) == 1:
                log.warning("%s: the service refused message %r: %s", self.channel, messages[0].id, error)
            else:  # one bad message refuses its whole batch
                await self._store(messages[: len(messages) // 2], late=late)
                await self._store(messages[len(messages) // 2 :], late=late)

    async def _apply(self, change: RoomEvent, stored: Mapping[str, StoredMessage] = {}) -> None:
        match change:
            case MessagePosted(message):
                await self._rewrite(stored[str(message.id)], message.text)
            case MessageEdited(id, text, sender):
                kept = stored.get(id) or await self._if_there(lambda: self.client.message(self.channel, id))
                if kept and sender in (None, relay_of(kept) or kept.author_id):
                    await self._rewrite(kept, self.authors.text_of_edit(kept, storable(text)))
            case MessageDeleted(id) if not (id in stored and stored[id].deleted):
                await self._if_there(lambda: self.client.delete_message(self.channel, id))
            case ThreadDeleted(in_thread):
                for member in await self._if_there(lambda: self._members(in_thread)) or []:
                    await self._apply(MessageDeleted(member))

    async def _rewrite(self, kept: StoredMessage, text: str) -> None:
        if kept.text != text and not kept.deleted:  # platforms also call a link's preview an edit
            await self._if_there(lambda: self.client.edit_message(self.channel, kept.id, text))

    async def _members(self, in_thread: str) -> list[str]:
        return [each.id async for each in self.client.iter_messages(self.channel) if each.in_thread == in_thread]

    async def _if_there(self, request: Callable[[], Awaitable[T]]) -> T | None:
        """For requests about a message that may be older than the bot, or named by a bad id."""
        try:
            return await if_there(self._call(request))
        except ServiceError as error:
            if error.status not in BAD_INPUT:
                raise
            log.warning("%s: the service refused a change: %s", self.channel, error)
            return None

    async def _call(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            return await self.retrier.call(request)
        except ServiceError as error:
            if error.status in (401, 403):
                raise UnbraidError(f"{error}; UNBRAID_API_KEY needs write access to {self.channel}") from None
            raise
