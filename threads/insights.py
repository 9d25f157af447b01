"""Search, "asked before", open questions and the digest of one channel, whether a file or the service holds it.

All of it is done in short steps, between which an event loop can serve others.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol, Self

from ..schema import (
    Digest,
    DigestThread,
    MessagePage,
    Period,
    SimilarThread,
    SimilarThreads,
    StoredMessage,
    Thread,
    UnbraidError,
)
from .digest import PeriodTally
from .index import ChannelIndex, IndexEntry, ThreadFacts
from .questions.rules import questions_in
from .search import SearchQuery, fold
from .summary import OPENING, WORDS_READ, summarise
from .text import is_bare, telling_title

_ALWAYS = Period()
_SCAN, _READ, _TOPICS = 2000, 200, 32
"""How many entries, messages and threads make a step of a millisecond or two."""
_PAGE_CHARACTERS = 2_000_000
_OPEN_IN_A_DIGEST = 50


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
        self._messages, self._resolved = {message.seq: message for message in messages}, resolved
        self._threads: dict[str, Thread] | None = None

    async def update(self, index: ChannelIndex) -> None:
        for each in () if index.entries else self._messages.values():
            if each.thread_id is not None and each.is_speech:
                index.put(each.seq, each.text, each.timestamp, each.author, each.author_id, each.bot, each.thread_id)

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]:
        return [self._messages[seq] for seq in seqs]

    async def threads(self, ids: Sequence[str]) -> list[Thread]:
        if self._threads is None:
            self._threads = {thread.id: thread for thread in summarise(self._messages.values())}
            for thread in self._threads.values():
                thread.resolved = thread.id in self._resolved
        return [self._threads[thread_id] for thread_id in ids]


class Insights:
    def __init__(self, history: History, max_bytes: float = float("inf")) -> None:
        self.index = ChannelIndex(max_bytes)
        self._history = history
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

    async def questions(
        self, *, open: bool = True, period: Period = _ALWAYS, after: str | None = None, limit: int = 100
    ) -> MessagePage:
        """Newest first, those in the middle of a thread too. With `open`, only those that nobody has taken up."""
        before = _seq_in(after)

        async def found() -> AsyncIterator[StoredMessage]:
            for batch in self.index.newest_first(before, _READ):
                inside = [(seq, entry.thread_id) for seq, entry in batch if entry.timestamp in period]
                facts = await self._facts(thread_id for _, thread_id in inside)
                asked = {seq for each in facts.values() for seq in (each.open_questions if open else each.questions)}
                for message in await self._read([seq for seq, _ in inside if seq in asked]):
                    yield message
                await asyncio.sleep(0)

        await self._update()
        return await _page(found(), limit)

    async def digest(self, *, period: Period = _ALWAYS, limit: int = 10) -> Digest:
        """`limit` is the number of main threads."""
        await self._update()
        tally = PeriodTally(self.index, period)
        for batch in self.index.newest_first(None, _READ):
            inside = [(seq, entry) for seq, entry in batch if entry.timestamp in period]
            tally.add(inside, await self._facts(entry.thread_id for _, entry in inside))
            await asyncio.sleep(0)
        threads = [
            DigestThread(**dict(thread), opening=opening, answer=answer if thread.question else None)
            async for thread, opening, answer in self._described(tally.main_threads(limit))
        ]
        return tally.digest(threads, await self._read(tally.open_questions[:_OPEN_IN_A_DIGEST]))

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

    async def _facts(self, ids: Iterable[str]) -> dict[str, ThreadFacts]:
        threads = {key: self.index.threads[key] for key in set(ids) if key in self.index.threads}
        facts = {key: thread.facts for key, thread in threads.items() if thread.facts}
        versions = {key: thread.version for key, thread in threads.items() if key not in facts}
        if not versions:
            return facts
        members: dict[str, list[StoredMessage]] = {}
        for message in await self._read([seq for key in versions for seq in threads[key].seqs]):
            members.setdefault(str(message.thread_id), []).append(message)
        for stored in await self._history.threads([key for key in versions if key in members]):
            facts[stored.id] = await _facts_of(stored, members[stored.id])
            if threads[stored.id].version == versions[stored.id]:
                threads[stored.id].facts = facts[stored.id]
        return facts


async def _facts_of(thread: Thread, messages: list[StoredMessage]) -> ThreadFacts:
    await asyncio.sleep(0)
    replied = thread.first_reply_at
    asked = await asyncio.to_thread(questions_in, messages) if len(messages) > _READ else questions_in(messages)
    return ThreadFacts(
        questions=tuple(message.seq for message, _ in asked),
        open_questions=tuple(message.seq for message, is_open in asked if is_open and not thread.resolved),
        is_question=thread.question,
        wait_seconds=max((replied - thread.started_at).total_seconds(), 0) if replied else None,
        answer=next((message.seq for message in messages if message.id == thread.answer_id), None),
    )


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
