"""The API's only way to Redis. Any method may raise `UnavailableError`, and any write `StoreFullError`."""

from typing import Any

from ...schema import MarkChange, MarkSource, NoQuestion, Question, StoredMessage
from ...threads.questions.listing import describe
from ..settings import StoreSettings
from . import scripts
from .changes import Change, ChangeQueue
from .commits import CommitListener
from .compaction import Compactor
from .context import ContextReader
from .database import NEWS, Database
from .errors import no_message
from .feed import Feeds
from .layout import ROOT, Table
from .posting import Posting
from .questions import QuestionReader, StoredQuestions
from .reading import PageReader
from .results import Health, WorkerReport
from .retrieval import StoredRetrieval
from .rows import public_part
from .transport.script import Call

_SETTLE_SECONDS = 5
"""How long a read of threads waits for a worker that gets no further with their questions."""


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        """Connects on first use, so that it can be made while Redis is away. Use it from one event loop."""
        self.database = Database(settings, wait_replicas=settings.wait_replicas)
        self._news = CommitListener(self.database)
        self._posting = Posting(self.database, self._news)
        self.post, self.message = self._posting.post, self._posting.message
        self._pages = PageReader(self.database)
        self.channels, self.messages = self._pages.channels, self._pages.messages
        self._changes = ChangeQueue(self.database, self._news)
        self.compactor = Compactor(self.database)
        self._feeds = Feeds(self.database, self._news)
        self.feed, self.feed_many = self._feeds.of_channel, self._feeds.of_prefix
        self.questions = QuestionReader(self.database, self._news)
        self.retrieval = StoredRetrieval(self.database, self.questions, settings.index_file)
        self.context = ContextReader(self._posting, self._pages, self.questions, self.retrieval).read

    async def close(self) -> None:
        await self._feeds.close()
        await self.retrieval.close()
        await self._news.close()
        await self.database.close()

    async def health(self) -> Health:
        await self.database.open()
        calls = [Call(scripts.WORKERS, ROOT), *(Call(scripts.BACKLOG, place) for place in self.database.places)]
        ((model, refusal), reports), *partitions = await self.database.router.run_all(calls)
        workers = sorted(map(WorkerReport.model_validate_json, reports), key=lambda report: report.id)
        ready = any(report.partitions for report in workers) and any(leased for leased, _ in partitions)
        backlog = sum(waiting for _, waiting in partitions)
        return Health(model and model.decode(), workers, backlog, ready, (refusal or b"").decode())

    async def threads(self, channel: str, *, unanswered: bool = False, **filters: Any) -> bytes:
        """As `PageReader.threads`, once their questions are judged."""
        async with self.questions.consistent():
            await self.questions.settle(channel, "questions" if unanswered else "threads", _SETTLE_SECONDS)
            return await self._pages.threads(channel, unanswered=unanswered, **filters)

    async def thread(
        self, channel: str, thread_id: str, *, after: str | None = None, limit: int = 100, descending: bool = False
    ) -> bytes:
        """A `ThreadDetail`."""
        async with self.questions.consistent():
            await self.questions.settle(channel, "threads", _SETTLE_SECONDS)
            return await self._pages.thread(channel, thread_id, after, limit, descending)

    async def update_thread(
        self, channel: str, thread_id: str, *, resolved: bool | None = None, title: str | None = None, wait: float = 30
    ) -> bytes:
        """The `Thread`. `None` leaves a field alone, and an empty title restores the derived one."""
        await self._changes.apply(channel, Change(kind="thread", target=thread_id, resolved=resolved, text=title), wait)
        await self.questions.settle(channel, "threads", _SETTLE_SECONDS)
        _, _, row = await self._pages.members(channel, thread_id, 0, 0, descending=False)
        return public_part(row)

    async def correct(
        self,
        channel: str,
        message_id: str,
        parent_id: str | None,
        *,
        source: MarkSource = "correction",
        wait: float = 30,
    ) -> bytes:
        """The `StoredMessage` under its new parent. A review may move only a guess, and only once: `ConflictError`."""
        change = Change(kind="correct", target=message_id, parent_id=parent_id, source=source)
        return await self._change(channel, change, wait)

    async def edit(self, channel: str, message_id: str, text: str, *, wait: float = 30) -> bytes:
        """The edited `StoredMessage`."""
        return await self._change(channel, Change(kind="edit", target=message_id, text=text), wait)

    async def mark(self, channel: str, message_id: str, mark: MarkChange, *, wait: float = 30) -> Question | NoQuestion:
        """A review may not mark what a person has: `ConflictError`."""
        return await self._mark(channel, Change(kind="mark", target=message_id, mark=mark), wait)

    async def unmark(
        self, channel: str, message_id: str, source: MarkSource = "correction", *, wait: float = 30
    ) -> Question | NoQuestion:
        return await self._mark(channel, Change(kind="unmark", target=message_id, source=source), wait)

    async def delete_message(self, channel: str, message_id: str, *, wait: float = 30) -> bytes:
        """The tombstone, a `StoredMessage`."""
        tombstone = await self._change(channel, Change(kind="delete", target=message_id), wait)
        await self.questions.settle(channel, "changes", wait)  # a title may hold its words
        return tombstone

    async def erase_author(self, channel: str, author: str, *, wait: float = 30) -> int:
        """Deletes every message whose `author` or `author_id` this is, and says how many."""
        result, _ = await self._changes.apply(channel, Change(kind="erase", target=author), wait)
        await self.questions.settle(channel, "changes", wait)
        return result.erased

    async def delete_channel(self, channel: str) -> bool:
        """Whether there was such a channel."""
        await self.database.open()
        topic = self.database.topic(self.database.place(channel), NEWS)
        return bool(await self.database.run(scripts.DELETE_CHANNEL, channel, topic, *(each.value for each in Table)))

    async def _mark(self, channel: str, change: Change, wait: float) -> Question | NoQuestion:
        message = StoredMessage.model_validate_json(await self._change(channel, change, wait))
        await self.questions.settle(channel, "changes", wait)
        source = StoredQuestions(self.database, channel)
        return next(iter(await describe(source, await source.records_at([message.seq]))), NoQuestion(**vars(message)))

    async def _change(self, channel: str, change: Change, wait: float) -> bytes:
        _, row = await self._changes.apply(channel, change, wait)
        if row is None:
            raise no_message()
        return row.json(channel)
