"""A channel whose questions have been judged, whether a file or the service holds it."""

from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from ...schema import Outcome, Period, StoredMessage, Thread
from .records import QuestionRecord

Position = tuple[datetime, int]
"""A question's time and `seq`, by which lists are ordered."""


class ThreadOpening(NamedTuple):
    thread: Thread
    messages: list[StoredMessage]
    """Its first `WORDS_READ`."""
    question: QuestionRecord | None
    """Its first."""


class QuestionSource(Protocol):
    """What is asked for comes in the order given, without whatever is gone."""

    channel: str

    async def records(
        self, outcomes: Collection[Outcome], period: Period, start: Position | None, limit: int
    ) -> list[QuestionRecord]:
        """Newest first, from `start` itself."""

    async def records_at(self, seqs: Sequence[int]) -> list[QuestionRecord]: ...

    async def messages(self, seqs: Sequence[int]) -> list[StoredMessage]: ...

    async def threads(self, ids: Sequence[str]) -> list[Thread]: ...

    async def opening(self, thread_id: str) -> ThreadOpening | None: ...

    async def last_spoken(self) -> datetime | None:
        """By `schema.period.last_spoken`."""

    def scan(self, period: Period) -> AsyncIterator[list[StoredMessage]]:
        """The period's assigned messages, in batches between which an event loop can serve others."""
