"""Feeds. Each follows its own cursor through the stored events, so replay and live are one path, and a slow reader
holds no buffer and nobody up. Readers at the same cursor share one read."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from itertools import islice
from typing import Any, NamedTuple

import orjson

from ...threads.questions.listing import describe
from . import scripts
from .commits import Commit, CommitListener
from .database import Database
from .errors import TooSlowError, UnavailableError, bad_cursor
from .questions import QuestionReader, StoredQuestions
from .rows import MessageRow, as_of, public_part

_EVENTS, _BYTES = 256, 256 << 10
"""The most in one page. A reader holds one page for each of the channels that it reads at once."""
_CHANNELS_AT_ONCE = 16
_RETRY_SECONDS = 0.25
_SETTLE_SECONDS = 2
_CURSOR = re.compile(r"([0-9a-f]{16})\.((?:0|[1-9][0-9]{0,14})-(?:0|[1-9][0-9]{0,14}))")


class Cursor(NamedTuple):
    generation: str
    event: str

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if text == "0":
            return BEGINNING
        if match := _CURSOR.fullmatch(text):
            return cls(*match.groups())
        raise bad_cursor()

    def __str__(self) -> str:
        return f"{self.generation}.{self.event}" if self.generation else "0"


BEGINNING, NOW = Cursor("", "0-0"), Cursor("", "+")


class FeedFilter(NamedTuple):
    thread: str = ""
    questions: bool = False
    """The model's judgements too. They come at no set place among the other events, so a reader must ask for them."""

    @property
    def question_kinds(self) -> tuple[bytes, ...]:
        return (b"marked", b"question") if self.questions else (b"marked",)


class FeedPage(NamedTuple):
    frames: list[str]
    start: Cursor
    end: Cursor
    more: bool
    marks: int
    """How many of its events are marks."""


class Feeds:
    def __init__(self, database: Database, news: CommitListener) -> None:
        self.news = news
        self.allowance = database.settings.feed_buffer_mb * (1 << 20)
        self._database = database
        self._reads: dict[tuple[str, Cursor, FeedFilter], asyncio.Task[tuple[int, FeedPage | None]]] = {}

    @asynccontextmanager
    async def of_channel(
        self, channel: str, *, after: str | None = None, thread: str | None = None, questions: bool = False
    ) -> AsyncIterator[AsyncIterator[str]]:
        """JSON frames, `hello` first. Entering may raise `InvalidError`, and iterating `TooSlowError`."""
        cursor, only = NOW if after is None else Cursor.parse(after), FeedFilter(thread or "", questions)
        await self.news.open()
        if cursor == NOW:
            cursor = (await read_page(self._database, channel, NOW, only)).start
        reader = _FeedReader(self, only, {channel: cursor})
        hello = frame("hello", cursor=str(cursor), channel=channel)
        with self.news.watch(channel, reader.hear):
            async with aclosing(reader.frames(hello)) as frames:
                yield frames

    @asynccontextmanager
    async def of_prefix(self, prefix: str = "", *, questions: bool = False) -> AsyncIterator[AsyncIterator[str]]:
        """The live frames of every channel whose name starts with `prefix`."""
        await self.news.subscribed()
        reader = _FeedReader(self, FeedFilter(questions=questions), {})
        with self.news.watch_prefix(prefix, reader.hear):
            async with aclosing(reader.frames(frame("hello", cursor=None))) as frames:
                yield frames

    def read(self, channel: str, cursor: Cursor, only: FeedFilter) -> asyncio.Future[tuple[int, FeedPage | None]]:
        """The count of news that the read has seen, and its page, or `None` while Redis is away."""
        key = (channel, cursor, only)
        if key not in self._reads:
            self._reads[key] = asyncio.create_task(self._read(*key))
        return asyncio.shield(self._reads[key])

    async def close(self) -> None:
        reads = list(self._reads.values())
        for read in reads:
            read.cancel()
        await asyncio.gather(*reads, return_exceptions=True)

    async def _read(self, channel: str, cursor: Cursor, only: FeedFilter) -> tuple[int, FeedPage | None]:
        try:
            seen, page = self.news.count, await read_page(self._database, channel, cursor, only)
            settled = 0
            while page.marks > settled:  # their frames show what the marks come to
                await QuestionReader(self._database, self.news).settle(channel, "changes", _SETTLE_SECONDS)
                settled, page = page.marks, await read_page(self._database, channel, cursor, only)
            return seen, page
        except UnavailableError:
            await asyncio.sleep(_RETRY_SECONDS)
            return 0, None
        finally:
            del self._reads[channel, cursor, only]


class _FeedReader:
    def __init__(self, feeds: Feeds, only: FeedFilter, cursors: dict[str, Cursor]) -> None:
        self._feeds, self._only, self._cursors = feeds, only, cursors
        self._any_channel = not cursors
        self._missed_some = False
        # Each channel that may have unread events, with the count of news when that was last heard.
        self._behind = dict.fromkeys(cursors, feeds.news.count)
        self._unread_bytes = 0
        self._woken = asyncio.Event()

    def hear(self, commit: Commit | None) -> None:
        if commit is None:
            self._behind |= dict.fromkeys(self._cursors, self._feeds.news.count)
            self._missed_some = self._any_channel
        else:
            self._cursors.setdefault(commit.channel, Cursor(commit.generation, commit.previous))
            self._behind[commit.channel] = self._feeds.news.count
            self._unread_bytes += commit.size
        self._woken.set()

    async def frames(self, hello: str) -> AsyncGenerator[str]:
        yield hello
        while True:
            self._woken.clear()
            if self._missed_some:
                self._missed_some = False
                yield frame("gap", cursor=None, reason="disconnected")
            elif not self._behind:
                self._unread_bytes = 0
                await self._woken.wait()
            for text in await self._next_frames():
                self._unread_bytes = max(self._unread_bytes - len(text), 0)
                yield text
                if self._unread_bytes > self._feeds.allowance:
                    raise TooSlowError("the feed is too far ahead of this client; resume from the last cursor")

    async def _next_frames(self) -> list[str]:
        channels = list(islice(self._behind, _CHANNELS_AT_ONCE))
        reads = [self._feeds.read(channel, self._cursors[channel], self._only) for channel in channels]
        frames = []
        for channel, read in zip(channels, reads, strict=True):
            seen, page = await read
            heard = self._behind.pop(channel)
            if page is None or page.more or heard > seen:
                self._behind[channel] = heard
            if page is not None:
                self._cursors[channel] = page.end
                frames += page.frames
        return frames


def frame(kind: str, **fields: object) -> str:
    return orjson.dumps({"type": kind, **fields}).decode()


async def read_page(database: Database, channel: str, after: Cursor, only: FeedFilter) -> FeedPage:
    reply = await database.run(scripts.EVENTS, channel, *after, only.thread, _EVENTS, _BYTES)
    generation, gap, start, end = [(part or b"").decode() for part in reply[:4]]
    more, events, rows = reply[4:]
    threads = {each["id"]: each for each in map(orjson.loads, map(public_part, rows))}
    questions = await _questions(database, channel, [seq for _, kind, seq, *_ in events if kind in only.question_kinds])
    marks = sum(kind == b"marked" for _, kind, *_ in events)
    frames = [frame("gap", cursor=str(Cursor(generation, start)), channel=channel, reason=gap)] if gap else []
    for event_id, kind, seq, thread_id, source, details, left, body, assignment, first_assignment in events:
        if kind == b"question" and not only.questions:
            continue
        snapshot, *moved = orjson.loads(details)
        row = MessageRow(seq, body, assignment) if body else None
        if moved and not row:
            moved, row = await _still_stored(database, channel, moved)
        if row is None and (seq or thread_id.decode() not in threads):
            continue  # retention has dropped what it is about
        if row and first_assignment:
            row = row._replace(assignment=orjson.dumps(orjson.loads(assignment) | orjson.loads(first_assignment)))
        fields: dict[str, Any] = {
            "type": kind.decode(),
            "cursor": f"{generation}.{event_id.decode()}",
            "channel": channel,
        }
        if kind in only.question_kinds:
            fields |= {"type": "question", "question": questions.get(seq)}
        if now := threads.get(thread_id.decode()):
            fields["thread"] = now if kind == b"marked" else as_of(now, snapshot)
        if moved:
            fields |= {"message_ids": moved, "from_thread_id": source.decode(), "to_thread_id": thread_id.decode()}
            if now := threads.get(source.decode()):
                fields["from_thread"] = as_of(now, orjson.loads(left)) if left else now
        text = orjson.dumps(fields)
        frames.append((b'%s,"message":%s}' % (text[:-1], row.json(channel)) if row else text).decode())
    return FeedPage(frames, Cursor(generation, start), Cursor(generation, end), bool(more), marks)


async def _questions(database: Database, channel: str, seqs: list[int]) -> dict[int, orjson.Fragment]:
    """As they now are, like a message's text."""
    source = StoredQuestions(database, channel)
    questions = await describe(source, await source.records_at(seqs))
    return {question.seq: orjson.Fragment(question.model_dump_json()) for question in questions}


async def _still_stored(database: Database, channel: str, moved: list[str]) -> tuple[list[str], MessageRow | None]:
    """What retention has left of a move, and the first of that. An id that was posted again has a later seq."""
    _, rows = await database.run(scripts.FIND, channel, *moved)
    kept: list[tuple[str, Any]] = []
    for message_id, row in zip(reversed(moved), reversed(rows), strict=True):
        if not row or not row[2] or (kept and row[0] > kept[-1][1][0]):
            break
        kept.append((message_id, row))
    return [message_id for message_id, _ in reversed(kept)], MessageRow(*kept[-1][1]) if kept else None
