"""Threaded messages in this process, with their questions. Their text may lie in a file, so any amount fits."""

import asyncio
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from io import SEEK_END, BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import IO, Self

from ..formats.writers.conversations import Conversation
from ..schema import Outcome, Period, StoredMessage, Thread
from ..schema.period import last_spoken
from .questions.model import REACH, QuestionModel
from .questions.records import QuestionRecord, records_of, with_neighbours
from .questions.source import Position
from .summary import WORDS_READ, ThreadSummary

Judge = QuestionModel | str | Path
"""A question model, or the checkpoint whose own is loaded if anything is asked."""

_STRETCH, _THREADS_A_STRETCH, _SCAN = 1500, 150, 500
_HELD_BYTES, _BYTES_A_MESSAGE = 64 * 2**20, 4000
_load = lru_cache(maxsize=1)(QuestionModel.load)
_dump, _parse = StoredMessage.__pydantic_serializer__.to_json, StoredMessage.__pydantic_validator__.validate_json


class _MessageFile:
    """The first stay in memory, so that the messages of most chats are never written and parsed."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file, self._held, self._size = file or BytesIO(), list[StoredMessage](), 0

    def write(self, message: StoredMessage) -> int:
        """Gives its place."""
        if self._size < _HELD_BYTES:
            self._size += _BYTES_A_MESSAGE + len(message.text) + len(str(message.metadata))
            self._held.append(message)
            return -len(self._held)
        offset = self._file.seek(0, SEEK_END)
        self._file.write(_dump(message) + b"\n")
        return offset

    def read(self, place: int) -> StoredMessage:
        if place < 0:
            return self._held[~place]
        self._file.seek(place)
        message: StoredMessage = _parse(self._file.readline())
        return message


class LocalChannel:
    """A `QuestionSource`. It is judged when that is first needed."""

    def __init__(self, channel: str, model: Judge = "default", file: _MessageFile | None = None) -> None:
        self.channel = channel
        self.resolved: dict[str, int] = {}
        """The seq through which a person resolved each thread. Set it before anything is asked."""
        self._model, self._file = model, file or _MessageFile()
        self._offsets: dict[int, int] = {}
        self._seqs: dict[str, int] = {}
        self._members = defaultdict[str, list[int]](list)
        self._judged: _Judged | None = None

    @classmethod
    def of(cls, messages: Iterable[StoredMessage], model: Judge = "default") -> Self:
        """One channel's messages, in order."""
        channel = cls("", model)
        for message in messages:
            channel.channel = message.channel
            channel.add(message)
        return channel

    def add(self, message: StoredMessage) -> None:
        if message.thread_id is not None:
            self._offsets[message.seq], self._judged = self._file.write(message), None
            self._seqs[message.id] = message.seq
            self._members[message.thread_id].append(message.seq)

    def read(self, seq: int) -> StoredMessage:
        return self._file.read(self._offsets[seq])

    def message(self, message_id: str) -> StoredMessage | None:
        return self.read(self._seqs[message_id]) if message_id in self._seqs else None

    def __iter__(self) -> Iterator[StoredMessage]:
        return map(self.read, self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)

    def members(self, thread_id: str, limit: int | None = None) -> list[StoredMessage]:
        return list(map(self.read, self._members.get(thread_id, [])[:limit]))

    def thread(self, thread_id: str) -> Thread | None:
        """`None` for one that holds only system lines."""
        members = map(self.read, self._members.get(thread_id, ()))
        return self._thread(thread_id, members, self._questions().by_thread.get(thread_id, []))

    def conversations(self, period: Period) -> Iterator[Conversation]:
        """In the order in which they began. Each is judged whole, whatever part of it lies in the period."""
        pending = iter(self._members.items())
        while threads := dict(islice(pending, _THREADS_A_STRETCH)):
            # Judged here, a stretch at a time, so that each message is parsed once.
            read = {seq: self.read(seq) for seq in sorted(chain.from_iterable(threads.values()))}
            judged = _Judged(self._judge(read))
            for thread_id, seqs in threads.items():
                members, records = [read[seq] for seq in seqs], judged.by_thread.get(thread_id, [])
                if shown := [message for message in members if message.timestamp in period]:
                    waiting = [read[each.seq] for each in records if each.waiting and each.timestamp in period]
                    yield Conversation(self._thread(thread_id, members, records), shown, waiting)

    async def records(
        self, outcomes: Collection[Outcome], period: Period, start: Position | None, limit: int
    ) -> list[QuestionRecord]:
        ordered = self._questions().by_time
        stop = len(ordered) if start is None else bisect_right(ordered, start, key=_position)
        newest = (ordered[index] for index in reversed(range(stop)))
        return list(islice((each for each in newest if each.outcome in outcomes and each.timestamp in period), limit))

    async def records_at(self, seqs: Sequence[int]) -> list[QuestionRecord]:
        return list(filter(None, map(self._questions().by_seq.get, seqs)))

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]:
        return [self.read(seq) for seq in seqs if seq in self._offsets]

    async def threads(self, ids: Sequence[str]) -> list[Thread]:
        return list(filter(None, map(self.thread, ids)))

    async def opening(self, thread_id: str) -> list[StoredMessage]:
        return self.members(thread_id, WORDS_READ)

    async def seqs_in(self, thread_id: str, limit: int = -1) -> list[int]:
        return [each.seq for each in self._questions().by_thread.get(thread_id, [])[: None if limit < 0 else limit]]

    async def last_spoken(self) -> datetime | None:
        return last_spoken(map(self.read, reversed(self._offsets)))

    async def scan(self, period: Period) -> AsyncIterator[list[StoredMessage]]:
        messages = iter(self)
        while batch := list(islice(messages, _SCAN)):
            yield [message for message in batch if message.timestamp in period]
            await asyncio.sleep(0)

    def _thread(self, thread_id: str, members: Iterable[StoredMessage], records: list[QuestionRecord]) -> Thread | None:
        summary = None
        for message in members:
            summary = summary or ThreadSummary.start(thread_id, message)
            summary.add(message)
        if summary is None or not summary.listed:
            return None
        summary.resolved_seq = self.resolved.get(thread_id, 0)
        first, waiting = next(iter(records), None), next((each for each in records if each.waiting), None)
        summary.follow(first, self.read(first.seq).person if first else None, waiting)
        return Thread(**summary.public())

    def _questions(self) -> "_Judged":
        if self._judged is None:
            # Whole threads at a time: a cut through one would have the messages on both sides of it judged twice.
            seqs = list(chain.from_iterable(self._members.values()))
            stretches = (sorted(seqs[start : start + _STRETCH]) for start in range(0, len(seqs), _STRETCH))
            read = ({seq: self.read(seq) for seq in stretch} for stretch in stretches)
            self._judged = _Judged([record for messages in read for record in self._judge(messages)])
        return self._judged

    def _judge(self, messages: dict[int, StoredMessage]) -> list[QuestionRecord]:
        """The questions among these, which are in order."""
        model = _load(self._model) if isinstance(self._model, str | Path) else self._model
        spans: dict[str, list[int]] = {}
        for seq, message in messages.items():
            spans.setdefault(str(message.thread_id), [seq, seq])[1] = seq
        needed = []
        for thread_id, (first, last) in spans.items():
            members = self._members[thread_id]
            needed += members[max(bisect_left(members, first) - REACH, 0) : bisect_right(members, last) + REACH]
        stretch = [messages.get(seq) or self.read(seq) for seq in with_neighbours(needed) if seq in self._offsets]
        cited = (key for message in messages.values() for mark in message.marks for key in mark.cited_ids)
        found = {key: self.read(self._seqs[key]) for key in cited if key in self._seqs}
        return records_of(model.judge(stretch), stretch, messages, self.resolved, found)


class _Judged:
    def __init__(self, records: list[QuestionRecord]) -> None:
        self.by_seq = {record.seq: record for record in records}
        self.by_time = sorted(records, key=_position)
        self.by_thread: dict[str, list[QuestionRecord]] = {}
        for record in records:
            self.by_thread.setdefault(record.thread_id, []).append(record)


class LocalChat:
    """Any number of channels, which share one file."""

    def __init__(self, model: Judge = "default", file: IO[bytes] | None = None) -> None:
        self.channels: dict[str, LocalChannel] = {}
        self._model, self._file = model, _MessageFile(file)

    def add(self, message: StoredMessage) -> StoredMessage:
        if message.channel not in self.channels:
            self.channels[message.channel] = LocalChannel(message.channel, self._model, self._file)
        self.channels[message.channel].add(message)
        return message

    def conversations(self, period: Period) -> Iterator[Conversation]:
        for channel in self.channels.values():
            yield from channel.conversations(period)


def _position(record: QuestionRecord) -> Position:
    return record.timestamp, record.seq
