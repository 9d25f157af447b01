"""Export files, threaded in this process, behind the client's own methods. With no channel, a query covers all."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from functools import partialmethod
from typing import IO, Any

from ..schema import Channel, Period, ResolvedPeriod, StoredMessage, ThreadDetail, UnbraidError
from ..threads.insights import Insights
from ..threads.local import Judge, LocalChannel, LocalChat
from ..threads.periods import resolve
from ..threads.retrieval.queries import Encoder


class ExportedChat:
    def __init__(
        self, messages: Iterable[StoredMessage], file: IO[bytes], model: Judge, encoder: Encoder | None = None
    ) -> None:
        """It judges and indexes everything now, so that no query has to. The texts lie in `file`."""
        chat = LocalChat(model, file)
        for message in messages:
            chat.add(message)
        self._channels = dict(sorted(chat.channels.items()))
        self._insights = Insights(*self._channels.values(), encoder=encoder)
        asyncio.run(self._insights.search("index"))
        asyncio.run(self._insights.similar("index"))

    async def iter_channels(self, *, prefix: str | None = None) -> AsyncIterator[Channel]:
        for name, source in self._channels.items():
            if name.startswith(prefix or ""):
                yield Channel(name=name, size=len(source))

    async def period(self, channel: str | None, *, since: str | None, until: str | None) -> ResolvedPeriod:
        return await resolve(self._sources(channel), since, until)

    async def _query(
        self,
        route: str,
        channel: str | None,
        *text: str,
        since: datetime | None = None,
        until: datetime | None = None,
        **query: Any,
    ) -> Any:
        channels = [source.channel for source in self._sources(channel)]
        return await getattr(self._insights, route)(*text, channels=channels, period=Period(since, until), **query)

    search = partialmethod(_query, "search")
    similar = partialmethod(_query, "similar")
    faq = partialmethod(_query, "faq")
    questions = partialmethod(_query, "questions")
    digest = partialmethod(_query, "digest")

    async def message(self, channel: str, id: str) -> StoredMessage:
        if message := self._sources(channel)[0].message(id):
            return message
        raise UnbraidError(f"{channel} has no thread or message with that id")

    async def thread(self, channel: str, id: str, *, after: str | None, limit: int) -> ThreadDetail:
        (source,) = self._sources(channel)
        if not (thread := source.thread(id)):
            raise UnbraidError("that is a system line, which is in no thread")
        if after and not (after.isdecimal() and len(after) < 10):
            raise UnbraidError("after: pass what the page before gave")
        start, end = int(after or 0), int(after or 0) + limit
        members = source.members(id, end + 1)
        return ThreadDetail(**dict(thread), messages=members[start:end], next=str(end) if members[end:] else None)

    def _sources(self, channel: str | None) -> list[LocalChannel]:
        if channel and channel not in self._channels:
            raise UnbraidError("there is no channel of that name; `channels` lists them")
        return [self._channels[channel]] if channel else list(self._channels.values())
