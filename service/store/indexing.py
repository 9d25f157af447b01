"""Brings the search index up to date with a channel: new messages by their seqs, and changes from the feed."""

import asyncio
from collections.abc import Collection
from typing import NamedTuple, Self
from weakref import WeakValueDictionary

import orjson

from ...threads.retrieval.index import IndexUpdate, SearchIndex
from ...threads.retrieval.queries import Need, indexed_questions
from .database import Database, command
from .errors import NotFoundError
from .layout import Table
from .questions import StoredQuestions
from .reading import PageReader

_EVENTS_A_STEP, _MESSAGES_A_STEP = 500, 500


class ChannelState(NamedTuple):
    generation: str
    head: str
    """The feed's last event."""
    judge: str
    first: int
    assigned: int
    pending: bool = False
    unjudged: bool = False


class Progress(NamedTuple):
    """How much of a channel the index has."""

    generation: str
    cursor: str
    """Every change up to this event of the feed."""
    judge: str
    first: int = 1
    messages: int = 0
    questions: int = 0
    """The messages, and the questions, up to these seqs."""

    @classmethod
    def parse(cls, stored: str) -> Self:
        return cls(*orjson.loads(stored)) if stored else cls("", "0-0", "")

    def reaches(self, goal: ChannelState, needs: Collection[Need]) -> bool:
        return (
            self.generation == goal.generation
            and _event_order(self.cursor) >= _event_order(goal.head)
            and self.first >= goal.first
            and ("messages" not in needs or self.messages >= goal.assigned)
            and ("questions" not in needs or (self.questions >= goal.assigned and self.judge == goal.judge))
        )

    def matches(self, state: ChannelState, needs: Collection[Need]) -> bool:
        """Exactly: one that is ahead may hold what Redis has lost."""
        return self.cursor == state.head and self.reaches(state, needs)


class Indexer:
    def __init__(self, database: Database, index: SearchIndex) -> None:
        self._database, self._index = database, index
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    async def states(self, prefix: str, channels: Collection[str] | None = None) -> dict[str, ChannelState]:
        found, fields = {}, ("generation", "head", "judge", "first", "assigned", "last")
        for name, unjudged, *values in await self._database.channels(prefix, *fields, names=channels):
            generation, head, judge, *numbers = ((value or b"").decode() for value in values)
            first, assigned, last = map(int, numbers)
            found[name] = ChannelState(generation, head, judge, first, assigned, last > assigned, bool(unjudged))
        return found

    async def catch_up(self, channel: str, needs: Collection[Need], steps: int = -1) -> bool:
        """Up to the moment of the call, however fast more is posted, or for so many `steps`. Says if that was all.

        With no `needs`, it only applies what has changed in the part that is indexed.
        """
        goal, turn = None, self._turns.setdefault(channel, asyncio.Lock())
        while steps:
            steps -= 1
            async with turn:
                stored = (await asyncio.to_thread(self._index.progress, [channel])).get(channel, "")
                progress = Progress.parse(stored)
                now, events = await self._read(channel, progress)
                if events is None and stored:
                    await asyncio.to_thread(self._index.drop, channel, stored)
                if now is None or (events is None and not needs):
                    return True
                if events is None:
                    stored, progress, events = "", Progress(now.generation, now.head, now.judge), []
                    goal = now
                goal = goal._replace(judge=now.judge) if goal and goal.generation == now.generation else now
                if stored and progress.reaches(goal, needs):
                    return True
                try:
                    update, progress = await self._step(channel, progress, now, events, needs)
                except NotFoundError:
                    continue
                await asyncio.to_thread(
                    self._index.update, channel, update, stored, orjson.dumps(list(progress)).decode()
                )
        return False

    async def _read(self, channel: str, progress: Progress) -> tuple[ChannelState | None, list[list[bytes]] | None]:
        """With the next events, each as its id and its fields. `None` if the index cannot go on from where it is."""
        meta, events = await self._database.read(
            channel,
            command("HMGET", Table.META, "generation", "head", "judge", "floor", "first", "assigned"),
            command("XRANGE", Table.FEED, progress.cursor, "+", "COUNT", _EVENTS_A_STEP),
        )
        generation, head, judge, floor, first, assigned = ((field or b"").decode() for field in meta)
        if not generation:
            return None, None
        now = ChannelState(generation, head, judge, int(first), int(assigned))
        at_cursor = bool(events) and events[0][0].decode() == progress.cursor
        if generation != progress.generation or not (at_cursor or progress.cursor == (floor or "0-0")):
            return now, None  # it is new, or events have expired unread, or Redis has lost some
        return now, [[event_id, *fields[1::2]] for event_id, fields in events[at_cursor:]]

    async def _step(
        self, channel: str, progress: Progress, now: ChannelState, events: list[list[bytes]], needs: Collection[Need]
    ) -> tuple[IndexUpdate, Progress]:
        source = StoredQuestions(self._database, channel)
        indexed = max(progress.messages, now.first - 1)
        asked = max(progress.questions if progress.judge == now.judge or "questions" not in needs else 0, now.first - 1)
        reworded = sorted({int(seq) for _, kind, seq, *_ in events if kind in (b"edited", b"deleted")})
        messages = await source.messages([seq for seq in reworded if seq <= indexed])
        judged = {int(seq) for _, kind, seq, *_ in events if kind != b"message" and 0 < int(seq) <= asked}
        if reworded or now.first > progress.first:
            judged.update(await asyncio.to_thread(self._index.citing, channel, reworded, now.first))
        if "messages" in needs and indexed < now.assigned:
            count = min(now.assigned - indexed, _MESSAGES_A_STEP)
            rows, _ = await PageReader(self._database).rows(channel, indexed, count, descending=False)
            messages += await asyncio.to_thread(lambda: [row.parse(channel) for row in rows if row.seq <= now.assigned])
            indexed = min(rows[-1].seq, now.assigned) if rows else indexed
        if "questions" in needs:
            judged.update(new := range(asked + 1, min(asked + _MESSAGES_A_STEP, now.assigned) + 1))
            asked, progress = max(asked, new.stop - 1), progress._replace(judge=now.judge)
        questions = await indexed_questions(source, sorted(judged))
        cursor = events[-1][0].decode() if events else progress.cursor
        progress = progress._replace(cursor=cursor, first=now.first, messages=indexed, questions=asked)
        return IndexUpdate(messages, questions, sorted(judged), now.first), progress


def _event_order(event_id: str) -> list[int]:
    return list(map(int, event_id.split("-")))
