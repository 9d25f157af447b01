"""A channel's stored messages as `threads.insights` reads them, and the indexes that an API process keeps of them.

Nothing is written: an index is built from the messages, and then follows the feed.
"""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime

import orjson

from ...schema import ChannelPage, StoredMessage, Thread
from ...threads.index import ChannelIndex, is_said
from ...threads.insights import Insights
from .commits import Commit, CommitListener
from .database import Database, command
from .errors import NotFoundError, StoreError, no_channel
from .layout import Table
from .rows import MessageRow, public_part

LARGE = 10_000
"""A channel with this many messages is indexed before anyone asks. A smaller one is quick to index on demand."""

_STEP = 250
_PAUSE_SECONDS = 1.0
_log = logging.getLogger(__name__)


class StoredHistory:
    def __init__(self, database: Database, channel: str) -> None:
        self._database, self._channel = database, channel
        self._generation = self._cursor = b""
        """The index has every change up to this event of the feed."""
        self._loaded = 0
        """And the messages up to this seq."""

    async def update(self, index: ChannelIndex) -> None:
        """Up to the moment of the call, however fast more is posted."""
        goal = None
        while True:
            (generation, first, assigned, head, floor), events = await self._database.read(
                self._channel,
                command("HMGET", Table.META, "generation", "first", "assigned", "head", "floor"),
                command("XRANGE", Table.FEED, self._cursor or b"+", "+", "COUNT", _STEP),
            )
            if generation is None:
                index.clear()
                self._generation = b""
                raise no_channel()
            at_cursor = bool(events) and events[0][0] == self._cursor
            if generation != self._generation or not (at_cursor or self._cursor == (floor or b"0-0")):
                # It is new, or events have expired unread, or Redis has lost some.
                index.clear()
                self._generation, self._cursor, self._loaded, events = generation, head, 0, []
            index.trim(int(first))
            await self._replay(index, [fields for _, fields in events[at_cursor:]])
            self._cursor = events[-1][0] if events else self._cursor
            for start in range(max(self._loaded + 1, int(first)), int(assigned) + 1, _STEP):
                seqs = range(start, min(start + _STEP, int(assigned) + 1))
                await self._load(index, seqs)
                self._loaded = seqs[-1]
                index.trim(int(first))
            goal = goal or head
            if len(events) < _STEP or any(event_id == goal for event_id, _ in events):
                return

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]:
        rows = await self._rows(seqs)
        return [MessageRow(seq, body, assignment).parse(self._channel) for seq, body, assignment in rows if body]

    async def threads(self, ids: Sequence[str]) -> list[Thread]:
        (rows,) = await self._database.read(self._channel, command("HMGET", Table.THREADS, *ids)) if ids else [[]]
        return [Thread.model_validate_json(public_part(row)) for row in rows if row]

    async def _rows(self, seqs: Sequence[int]) -> Iterable[tuple[int, bytes | None, bytes | None]]:
        reads = (command("HMGET", table, *seqs) for table in (Table.BODIES, Table.ASSIGNMENTS))
        bodies, assignments = await self._database.read(self._channel, *reads)
        return zip(seqs, bodies, assignments, strict=True)

    async def _replay(self, index: ChannelIndex, events: list[list[bytes]]) -> None:
        changed: set[int] = set()
        left: set[str] = set()
        for _, kind, _, seq, _, thread_id, _, source, *_ in events:
            if kind != b"message":
                index.touch(thread_id.decode())
                changed.add(int(seq))
                left.add(source.decode())
        changed.update(seq for key in left if key in index.threads for seq in index.threads[key].seqs)
        seqs = sorted(seq for seq in changed if 0 < seq <= self._loaded)
        for start in range(0, len(seqs), _STEP):
            await self._load(index, seqs[start : start + _STEP])

    async def _load(self, index: ChannelIndex, seqs: Sequence[int]) -> None:
        """Making a `StoredMessage` of each would take several times as long."""
        for seq, body, assignment in await self._rows(seqs):
            fields = orjson.loads(body or "{}")
            if not (body and assignment and is_said(fields["kind"], "deleted" in fields, fields["metadata"])):
                index.remove(seq)
                continue
            moment, thread_id = datetime.fromisoformat(fields["timestamp"]), orjson.loads(assignment)["thread_id"]
            index.put(seq, fields["text"], moment, fields["author"], fields["author_id"], fields["bot"], thread_id)


class InsightCache:
    """The indexes of the channels that were asked about last, within `search_memory_mb`."""

    def __init__(self, database: Database, news: CommitListener, channels: Callable[..., Awaitable[bytes]]) -> None:
        self._database, self._news, self._list_channels = database, news, channels
        self._max_bytes = database.settings.search_memory_mb * (1 << 20)
        self._kept: OrderedDict[str, Insights] = OrderedDict()
        self._crowded_out: set[str] = set()
        self._behind: set[str] = set()
        self._missed_news = True

    def of(self, channel: str) -> Insights:
        """Its queries raise `NotFoundError` where there is no such channel."""
        if channel not in self._kept:
            self._kept[channel] = Insights(StoredHistory(self._database, channel), self._max_bytes)
            self._crowded_out.discard(channel)
        self._kept.move_to_end(channel)
        self._behind.add(channel)
        return self._kept[channel]

    async def keep_up(self) -> None:
        """Runs until it is cancelled, so that a query finds little to catch up on, and erased text soon leaves."""
        with self._news.watch_prefix("", self._hear):
            while True:
                try:
                    await self._catch_up()
                except StoreError as error:
                    _log.debug("search indexes wait for Redis: %s", error)
                    self._missed_news = True
                except Exception:
                    _log.exception("a search index could not be brought up to date")
                await asyncio.sleep(_PAUSE_SECONDS)

    def _hear(self, commit: Commit | None) -> None:
        if commit is None:
            self._missed_news = True
        elif commit.channel in self._kept or commit.assigned >= LARGE:
            self._behind.add(commit.channel)

    async def _catch_up(self) -> None:
        if self._missed_news:
            await self._news.open()
            self._missed_news = False
            self._behind |= await self._large_channels() | self._kept.keys()
        behind, self._behind = self._behind, set()
        size = self._make_room()
        for channel in behind:
            if channel not in self._kept and channel not in self._crowded_out and size < self._max_bytes / 2:
                self.of(channel)
                self._kept.move_to_end(channel, last=False)
            if insights := self._kept.get(channel):
                size -= insights.index.size
                try:
                    await insights.prepare()
                except NotFoundError:
                    self._kept.pop(channel, None)
                size += insights.index.size
        self._make_room()

    async def _large_channels(self) -> set[str]:
        large: set[str] = set()
        after = None
        while True:
            page = ChannelPage.model_validate_json(await self._list_channels(after=after, limit=200))
            large.update(channel.name for channel in page.channels if channel.size >= LARGE)
            if (after := page.next) is None:
                return large

    def _make_room(self) -> int:
        """Gives the bytes in use."""
        size = sum(insights.index.size for insights in self._kept.values())
        while size > self._max_bytes and len(self._kept) > 1:
            channel, insights = self._kept.popitem(last=False)
            size -= insights.index.size
            if insights.index.last >= LARGE:
                self._crowded_out.add(channel)
        return size
