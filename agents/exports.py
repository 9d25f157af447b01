"""Export files, threaded in this process, behind the client's own methods. With no channel, a query covers all."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from datetime import datetime
from typing import IO, Any

from ..schema import (
    Channel,
    Digest,
    Faq,
    MessagePage,
    Period,
    QuestionPage,
    ResolvedPeriod,
    SimilarThreads,
    StoredMessage,
    ThreadDetail,
    UnbraidError,
)
from ..threads.digest import make_digest
from ..threads.local import Judge, LocalChannel, LocalChat
from ..threads.periods import resolve
from ..threads.questions.listing import list_questions
from ..threads.retrieval.local import LocalRetrieval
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
        self._retrieval = LocalRetrieval(self._channels.values(), encoder)
        asyncio.run(self._index())

    async def _index(self) -> None:
        await self._retrieval.search("index")
        await self._retrieval.similar("index")

    async def iter_channels(self, *, prefix: str | None = None) -> AsyncIterator[Channel]:
        for name, source in self._channels.items():
            if name.startswith(prefix or ""):
                yield Channel(name=name, size=len(source))

    async def period(self, channel: str | None, *, since: str | None, until: str | None) -> ResolvedPeriod:
        return await resolve(self._sources(channel), since, until)

    async def search(self, channel: str | None, q: str, **query: Any) -> MessagePage:
        return await self._retrieval.search(q, **self._scoped(channel, **query))

    async def similar(self, channel: str | None, text: str, **query: Any) -> SimilarThreads:
        return await self._retrieval.similar(text, **self._scoped(channel, **query))

    async def faq(self, channel: str | None, **query: Any) -> Faq:
        return await self._retrieval.faq(**self._scoped(channel, **query))

    async def questions(self, channel: str | None, **query: Any) -> QuestionPage:
        return await list_questions(self._sources(channel), **_with_period(**query))

    async def digest(self, channel: str | None, **query: Any) -> Digest:
        return await make_digest(self._sources(channel), **_with_period(**query))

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

    def _scoped(self, channel: str | None, **query: Any) -> dict[str, Any]:
        return _with_period(**query, channels=[source.channel for source in self._sources(channel)])


def _with_period(since: datetime | None = None, until: datetime | None = None, **query: Any) -> dict[str, Any]:
    return query | {"period": Period(since, until)}
