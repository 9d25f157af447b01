"""Reading the stored questions. A read first has the worker judge what is outstanding, so that it is never stale."""

import asyncio
import math
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from heapq import nlargest
from time import monotonic
from typing import Literal, NamedTuple

import orjson

from ...schema import Outcome, Period, StoredMessage, Thread
from ...schema.period import last_spoken
from ...threads.questions.records import QuestionRecord
from ...threads.questions.source import Position
from ...threads.summary import WORDS_READ
from . import layout, scripts
from .commits import CommitListener, Waiter
from .database import WORK, Database, command
from .errors import NotFoundError, StoreError, UnavailableError, no_channel
from .layout import END, MAX_SEQ, Table
from .reading import PageReader
from .rows import MessageRow, dump, public_part

_AT_ONCE, _LAST_PAGE, _CHANNELS_AT_ONCE = 500, 100, 32
_SOON_JUDGED = 5000
"""A read of threads waits for a new model to judge this many messages again, but no more."""
_generations = ContextVar[dict[str, bytes]]("generations")
"""Those of the channels that the current request has waited for."""

Need = Literal["changes", "threads", "questions"]
"""What a caller waits for: that changed messages are judged; new ones too; or all, whatever it takes."""


def encode_record(record: QuestionRecord) -> bytes:
    return dump(tuple(record))


def decode_record(stored: bytes) -> QuestionRecord:
    fields = dict(zip(QuestionRecord._fields, orjson.loads(stored), strict=True))
    for name in ("timestamp", "replied_at"):
        fields[name] = fields[name] and datetime.fromisoformat(fields[name])
    return QuestionRecord(**fields)


def outcome_entry(outcome: str, moment: datetime, seq: int) -> bytes:
    return outcome.encode() + END + layout.rank(layout.microseconds(moment), seq)


def thread_prefix(thread_id: str, waiting: bool) -> bytes:
    """A thread's questions are indexed once, and those that wait a second time."""
    return thread_id.encode() + END + (b"w" if waiting else b"q")


class StoredQuestions:
    """A `QuestionSource`, as far as the channel has been judged."""

    def __init__(self, database: Database, channel: str) -> None:
        self.channel = channel
        self._database, self._pages = database, PageReader(database)

    async def records(
        self, outcomes: Collection[Outcome], period: Period, start: Position | None, limit: int
    ) -> list[QuestionRecord]:
        ends = [end for end in (start, period.until and (period.until, MAX_SEQ)) if end]
        reads = []
        for outcome in outcomes:
            low, high = layout.starting_with(outcome.encode() + END)
            low = b"[" + outcome_entry(outcome, period.since, 0) if period.since else low
            high = b"[" + outcome_entry(outcome, *min(ends)) if ends else high
            reads.append(command("ZREVRANGEBYLEX", Table.OUTCOMES, high, low, "LIMIT", 0, limit))
        lists = await self._database.read(self.channel, *reads)
        ranks = nlargest(limit, (entry.partition(END)[2] for entries in lists for entry in entries))
        return [each for each in await self.records_at(list(map(layout.seq_in, ranks))) if each.outcome in outcomes]

    async def records_at(self, seqs: Sequence[int]) -> list[QuestionRecord]:
        return list(map(decode_record, filter(None, await self.fields(Table.QUESTIONS, seqs))))

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]:
        found: list[StoredMessage] = []
        for start in range(0, len(seqs), _AT_ONCE):
            rows = await self._database.run(scripts.ROWS, self.channel, *seqs[start : start + _AT_ONCE])
            found += (MessageRow(*row).parse(self.channel) for row in rows)
        return found

    async def threads(self, ids: Sequence[str]) -> list[Thread]:
        return [Thread.model_validate_json(public_part(row)) for row in await self.fields(Table.THREADS, ids) if row]

    async def opening(self, thread_id: str) -> list[StoredMessage]:
        with suppress(NotFoundError):
            rows, _, _ = await self._pages.members(self.channel, thread_id, 0, WORDS_READ, descending=False)
            return [each.parse(self.channel) for each in rows]
        return []

    async def scan(self, period: Period) -> AsyncIterator[list[StoredMessage]]:
        """Up to the moment of the call, however fast more is posted."""
        (assigned,) = await self.fields(Table.META, ["assigned"])
        after: int | None = 0
        while after is not None and after < int(assigned or 0):
            rows, after = await self._pages.scan(self.channel, after, _AT_ONCE, False, 4 * _AT_ONCE, period)
            yield [row.parse(self.channel) for row in rows if row.assignment]

    async def last_spoken(self) -> datetime | None:
        last, before, more = None, MAX_SEQ, True
        while more and not last:
            rows, more = await self._pages.rows(self.channel, before, _LAST_PAGE, descending=True)
            last, before = last_spoken(row.parse(self.channel) for row in rows), rows[-1].seq if rows else 0
        return last

    async def seqs_in(self, thread_id: str, limit: int = -1) -> list[int]:
        bounds = layout.starting_with(thread_prefix(thread_id, waiting=False))
        read = command("ZRANGEBYLEX", Table.THREAD_QUESTIONS, *bounds, "LIMIT", 0, limit)
        return list(map(layout.seq_in, (await self._database.read(self.channel, read))[0]))

    async def fields(self, table: Table, names: Sequence[str] | Sequence[int]) -> list[bytes | None]:
        reads = [command("HMGET", table, *names[start : start + _AT_ONCE]) for start in range(0, len(names), _AT_ONCE)]
        return (
            [value for values in await self._database.read(self.channel, *reads) for value in values] if reads else []
        )


class _Progress(NamedTuple):
    generation: bytes
    last: int
    assigned: int
    judged: int
    stale: int
    """The messages up to this seq were judged by another model, or by none."""
    oldest_change: int
    newest_change: int
    """When the messages that wait to be judged again were changed. 0 where none waits."""
    ever_judged: bool
    queued: bool
    has_worker: bool
    reordered: int
    """An import has the messages up to this seq threaded again. Until then, any list would lack a part."""

    def reaches(self, goal: "_Progress", need: Need) -> bool:
        """With no worker, pending messages are not waited for, and another model's judgements stand."""
        changes = not self.oldest_change or self.oldest_change > goal.newest_change
        bearable = goal.stale > _SOON_JUDGED if need == "threads" else self.ever_judged and not self.has_worker
        last = goal.last if need == "questions" and self.has_worker else max(goal.assigned, goal.reordered)
        return changes and (need == "changes" or (self.judged >= last and (not self.stale or bearable)))


class QuestionReader:
    def __init__(self, database: Database, news: CommitListener) -> None:
        self._database, self._news = database, news

    async def of(self, channel: str, wait: float = 30) -> StoredQuestions:
        """With all that was posted or changed before the call judged. It waits while that gets on."""
        await self._settle(channel, "questions", wait)
        return StoredQuestions(self._database, channel)

    async def as_they_are(self, channel: str | None, prefix: str) -> list[StoredQuestions]:
        """One channel, or those with the prefix, for a caller that reads only messages."""
        names = [channel] if channel else [name for name, _ in await self._database.channels(prefix)]
        return [StoredQuestions(self._database, name) for name in names]

    async def under(self, prefix: str, wait: float = 30) -> list[StoredQuestions]:
        """The same for each channel with this prefix."""
        names, found = [name for name, _ in await self._database.channels(prefix)], list[StoredQuestions]()
        for start in range(0, len(names), _CHANNELS_AT_ONCE):
            some = (self.of(name, wait) for name in names[start : start + _CHANNELS_AT_ONCE])
            for result in await asyncio.gather(*some, return_exceptions=True):
                if isinstance(result, StoredQuestions):
                    found.append(result)
                elif not isinstance(result, NotFoundError):
                    raise result
        return found

    @asynccontextmanager
    async def consistent(self) -> AsyncIterator[None]:
        """Refuses what was read within it, if an import has put a channel in order since that was waited for."""
        _generations.set(seen := dict[str, bytes]())
        try:
            yield
        except NotFoundError:
            await self._confirm(seen)
            raise
        await self._confirm(seen)

    async def _confirm(self, seen: dict[str, bytes]) -> None:
        calls = [self._database.reading(channel, [command("HGET", Table.META, "generation")]) for channel in seen]
        replies = await self._database.router.run_all(calls) if calls else []
        if any(now not in (None, then) for then, (now,) in zip(seen.values(), replies, strict=True)):
            raise UnavailableError("an import has just put the channel in order; retry", "worker_unavailable")

    async def settle(self, channel: str, need: Need, wait: float) -> None:
        with suppress(NotFoundError):
            await self._settle(channel, need, wait)

    async def _settle(self, channel: str, need: Need, wait: float) -> None:
        """A list that would lack a part is refused, unless no worker can write to Redis.

        `wait` is how long it bears with a worker that gets no further.
        """
        goal = await self._progress(channel)
        if goal.reaches(goal, need):
            return
        await self._news.open()
        waiter, topic = Waiter(math.inf), self._database.topic(self._database.place(channel), WORK)
        deadline, done = monotonic() + wait, None
        with self._news.watch(channel, waiter.hear):
            while True:
                now = await self._progress(channel)
                goal = goal if now.generation == goal.generation else now  # an import threads it anew
                incomplete = need == "questions" or (need == "threads" and now.assigned < now.reordered)
                if now.reaches(goal, need) or not (now.has_worker or incomplete):
                    return
                if done != (done := (now.assigned, now.judged, now.stale)):
                    deadline = monotonic() + wait
                if not now.queued and not await self._ask(channel, topic) and now.ever_judged:
                    return  # a Redis that takes no writes can still be read
                try:
                    async with asyncio.timeout(deadline - monotonic()):
                        await waiter.again()
                except TimeoutError:
                    if incomplete:
                        detail = "no worker has got through all of this channel's messages yet; retry"
                        raise UnavailableError(detail, "worker_unavailable") from None
                    return

    async def _ask(self, channel: str, topic: bytes) -> bool:
        (reply,) = await self._database.router.try_all([self._database.call(scripts.ASK_JUDGING, channel, "", topic)])
        return not isinstance(reply, StoreError)

    async def _progress(self, channel: str) -> _Progress:
        if (reply := await self._database.run(scripts.JUDGING, channel, "")) is None:
            raise no_channel()
        _generations.get({})[channel] = reply[0]
        return _Progress(*reply)
