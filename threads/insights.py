"""Search, "asked before", open questions and the digest of one channel, whether a file or the service holds it.

All of it is done in short steps, between which an event loop can serve others.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol, Self

from ..schema import (
    Digest,
    MessagePage,
    Period,
    QuestionPage,
    SimilarThread,
    SimilarThreads,
    StoredMessage,
    Thread,
    UnbraidError,
)
from .digest import make_digest
from .index import ChannelIndex, IndexEntry
from .local import LocalChannel, summarise
from .questions.listing import list_questions
from .search import SearchQuery, fold
from .summary import OPENING, WORDS_READ
from .text import is_bare, telling_title

_ALWAYS = Period()
_SCAN, _READ, _TOPICS = 2000, 200, 32
"""How many entries, messages and threads make a step of a millisecond or two."""
_PAGE_CHARACTERS = 2_000_000


class CursorError(UnbraidError):
    pass


class History(Protocol):
    """Where a channel's messages are."""

    async def update(self, index: ChannelIndex) -> None: ...

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]:
        """In the order given, without those that are gone."""

    async def threads(self, ids: Sequence[str]) -> list[Thread]:
        """Likewise."""


class HistoryInMemory:
    def __init__(self, messages: Iterable[StoredMessage], resolved: Container[str | None]) -> None:
        self._messages = {message.seq: message for message in messages}
        self.channel = LocalChannel.of(self._messages.values())
        self.channel.resolved = {str(m.thread_id): m.seq for m in self._messages.values() if m.thread_id in resolved}

    async def update(self, index: ChannelIndex) -> None:
        for each in () if index.entries else self._messages.values():
            if each.thread_id is not None and each.is_speech:
                index.put(each.seq, each.text, each.timestamp, each.author, each.author_id, each.bot, each.thread_id)

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]:
        return [self._messages[seq] for seq in seqs]

    async def threads(self, ids: Sequence[str]) -> list[Thread]:
        return await self.channel.threads(ids)


class Insights:
    def __init__(self, history: History, max_bytes: float = float("inf")) -> None:
        self.index = ChannelIndex(max_bytes)
        self._history = history
        self._sources = [history.channel] if isinstance(history, HistoryInMemory) else []
        self._updating, self._reading_topics = asyncio.Lock(), asyncio.Lock()

    @classmethod
    def of(cls, messages: Iterable[StoredMessage], resolved: Container[str | None] = ()) -> Self:
        """Over one channel's assigned messages, in order. `resolved` has the ids of threads that need no more help."""
        return cls(HistoryInMemory(messages, resolved))

    async def prepare(self) -> None:
        """Does ahead of time what the next query would have to."""
        await self._update()
        async with self._reading_topics:
            index = self.index
            while index.changed:
                ids = [index.changed.pop() for _ in range(min(_TOPICS, len(index.changed)))]
                index.topics.put({thread_id: self._opening_text(thread_id) for thread_id in ids})
                await asyncio.sleep(0)

    async def search(
        self,
        q: str = "",
        *,
        author: str | None = None,
        period: Period = _ALWAYS,
        after: str | None = None,
        limit: int = 100,
    ) -> MessagePage:
        """The messages with every word of `q`, newest first. `author` is a name in any case, or an id."""
        query, name, before = SearchQuery(q), fold(author or ""), _seq_in(after)
        longest = query.words[0] if query.words else ""

        def fits(each: IndexEntry | StoredMessage) -> bool:
            return each.timestamp in period and (not author or author == each.author_id or name == fold(each.author))

        async def found() -> AsyncIterator[StoredMessage]:
            async for seqs in candidates():
                for message in await self._read(seqs):
                    if fits(message) and query.matches(fold(message.text)):
                        yield message

        async def candidates() -> AsyncIterator[Sequence[int]]:
            for batch in self.index.newest_first(before, _SCAN):
                hits = (seq for seq, each in batch if longest in each.text and query.matches(each.text) and fits(each))
                for seqs in _batched(hits, min(limit + 1, _READ)):
                    yield seqs
                await asyncio.sleep(0)
            too_old = self.index.too_old
            for seqs in _batched(reversed(range(too_old.start, min(too_old.stop, before or too_old.stop))), _READ):
                yield seqs

        await self._update()
        return await _page(found(), limit)

    async def similar(self, text: str, *, limit: int = 5, exclude: str | None = None) -> SimilarThreads:
        """The threads that open with the same thing, best first, but for the thread `exclude`."""
        await self.prepare()
        shortlist = self.index.topics.shortlist(text, limit, exclude)
        await asyncio.sleep(0)
        openings = {key: self._opening_text(key) for key in shortlist.cosines if key in self.index.threads}
        scores = self.index.topics.rank(shortlist, openings)
        threads = [
            SimilarThread(**dict(thread), score=round(scores[thread.id], 3), answer=answer)
            async for thread, _, answer in self._described(list(scores)[:limit])
        ]
        return SimilarThreads(threads=threads)

    async def questions(self, **query: Any) -> QuestionPage:
        """Takes `open`, `outcome`, `period`, `after` and `limit`, as the route does."""
        return await list_questions(self._sources, **query)

    async def digest(self, *, period: Period = _ALWAYS, limit: int = 10) -> Digest:
        """`limit` is the number of main threads."""
        return await make_digest(self._sources, period=period, limit=limit)

    async def _update(self) -> None:
        async with self._updating:
            await self._history.update(self.index)

    async def _read(self, seqs: Iterable[int]) -> list[StoredMessage]:
        batches = [await self._history.messages(batch) for batch in _batched(seqs, _READ)]
        return [message for batch in batches for message in batch if message.is_speech]

    def _opening_text(self, thread_id: str) -> str:
        entries = [self.index.entries[seq] for seq in self.index.threads[thread_id].seqs[:OPENING]]
        return "\n".join(each.text[:1000] for each in entries if each.person == entries[0].person)

    async def _described(self, ids: list[str]) -> AsyncIterator[tuple[Thread, StoredMessage, StoredMessage | None]]:
        """Each thread, with its opening and its answer. Both are among its first messages."""
        for thread in await self._history.threads(ids):
            indexed = self.index.threads.get(thread.id)
            messages = await self._read(indexed.seqs[:WORDS_READ] if indexed else ())
            if messages := [message for message in messages if message.thread_id == thread.id]:
                answer = next((message for message in messages if message.id == thread.answer_id), None)
                opening = _opening(messages)
                # The first release took any first message for a title.
                if is_bare(thread.title):
                    thread = thread.model_copy(update={"title": summarise(messages)[0].title})
                yield thread, opening, answer


def _opening(messages: list[StoredMessage]) -> StoredMessage:
    own = (message for message in messages[: 3 * OPENING] if message.author == messages[0].author)
    return next(filter(telling_title, own), messages[0])


def _batched(seqs: Iterable[int], count: int) -> Iterator[list[int]]:
    rest = iter(seqs)
    while batch := list(islice(rest, count)):
        yield batch


def _seq_in(cursor: str | None) -> int | None:
    if cursor and not re.fullmatch("[1-9][0-9]{0,11}", cursor):
        raise CursorError("after: this is not a cursor; pass the `next` of the page before")
    return int(cursor) if cursor else None


async def _page(found: AsyncIterator[StoredMessage], limit: int) -> MessagePage:
    messages: list[StoredMessage] = []
    characters = 0
    async for message in found:
        if len(messages) == limit or characters > _PAGE_CHARACTERS:
            return MessagePage(messages=messages, next=str(messages[-1].seq))
        messages.append(message)
        characters += len(message.text)
    return MessagePage(messages=messages, next=None)
