"""Reads what may go into a message's context."""

import asyncio
from collections.abc import Collection
from heapq import nlargest
from operator import attrgetter

from ...schema import ContextPart, Period, SimilarThread, StoredMessage
from ...threads.questions.listing import questions_at
from ...threads.retrieval.context import LAST_LINES, Surroundings, choose, transcript
from ...threads.retrieval.queries import Retrieval
from .posting import Posting
from .questions import QuestionReader
from .reading import PageReader
from .rows import MessageRow, ThreadRow

_PAGE, _RECENT_SCAN, _MOST_RELATED = 200, 2000, 3
_TOMBSTONES_IN_A_CHAIN = 1000


class ContextReader:
    def __init__(self, posting: Posting, pages: PageReader, questions: QuestionReader, retrieval: Retrieval) -> None:
        self._posting, self._pages, self._questions, self._retrieval = posting, pages, questions, retrieval

    async def read(
        self,
        channel: str,
        message_id: str,
        *,
        limit: int = 20,
        max_chars: int | None = None,
        follow_parents: bool = False,
        include: Collection[ContextPart] = (),
        prefix: str | None = None,
        as_text: bool = False,
        wait: float = 30,
    ) -> bytes:
        """A `Context`, or its transcript. A message that is still pending after `wait` seconds has no thread in it.

        Earlier answers come from the channels with this `prefix`, or else from the message's own.
        """
        message = StoredMessage.model_validate_json((await self._posting.message(channel, message_id, wait=wait)).json)
        steps = limit + _TOMBSTONES_IN_A_CHAIN if follow_parents else 1
        found = Surroundings(
            message,
            await self._pages.parents(message, limit, steps) if message.parent_id else [],
            await self._earlier(message, limit),
            await self._recent(message, min(limit, LAST_LINES)) if "recent" in include else [],
            await self._related(message, prefix) if "related" in include else [],
        )
        context = await asyncio.to_thread(choose, found, limit, max_chars, follow_parents, as_text)
        return (transcript(context)[:max_chars] if as_text else context.model_dump_json()).encode()

    async def _earlier(self, message: StoredMessage, limit: int) -> list[StoredMessage]:
        """In order and without tombstones: the thread's first, and enough of its latest to overfill the limit."""
        pages, channel, thread_id = self._pages, message.channel, message.thread_id
        if thread_id is None:
            return []
        found: dict[int, MessageRow] = {}
        before, count, more = message.seq, min(limit + 1, _PAGE), True
        while more and len(found) <= limit:
            rows, more, thread = await pages.members(channel, thread_id, before, count, descending=True)
            found |= {row.seq: row for row in rows if not row.deleted}
            before, count = rows[-1].seq if rows else 0, _PAGE
            if more and rows[-1].deleted:
                before = next((start for start, end in ThreadRow.decode(thread).gaps if start <= before <= end), before)
        if more:
            rows, _, _ = await pages.members(channel, thread_id, 0, 1, descending=False)
            found |= {row.seq: row for row in rows if not row.deleted}
        return [found[seq].parse(channel) for seq in sorted(found)]

    async def _recent(self, message: StoredMessage, limit: int) -> list[StoredMessage]:
        found: list[StoredMessage] = []
        before, more = message.seq, True
        while more and len(found) < limit and message.seq - before < limit + _RECENT_SCAN:
            rows, more = await self._pages.rows(message.channel, before, min(3 * limit, _PAGE), descending=True)
            lines = (row.parse(message.channel) for row in rows)
            found += (each for each in lines if each.is_speech and (each.thread_id or "") != message.thread_id)
            before = rows[-1].seq if rows else 0
        return found[:limit]

    async def _related(self, message: StoredMessage, prefix: str | None) -> list[SimilarThread]:
        """For the message, and for its thread's latest question: "any ideas?" says nothing by itself."""
        source = await self._questions.of(message.channel)
        asked = [seq for seq in await source.seqs_in(message.thread_id or "") if seq < message.seq]
        texts = [message.text, *(each.full_text for each in await questions_at(source, asked[-1:]))]
        found: list[SimilarThread] = []
        for text in texts:
            similar = await self._retrieval.similar(
                text,
                prefix=prefix or "",
                channels=[message.channel] if prefix is None else None,
                period=Period(until=message.timestamp),
                limit=_MOST_RELATED,
                answered=True,
                exclude=message.thread_id,
                exclude_in=message.channel,
            )
            found += (each for each in similar.threads if each.answer)
        best = {(each.channel, each.id): each for each in sorted(found, key=attrgetter("score"))}
        return nlargest(_MOST_RELATED, best.values(), key=attrgetter("score"))
