"""A channel whose questions have been judged, whether a file or the service holds it."""

from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime
from typing import Protocol

from ...schema import Outcome, Period, StoredMessage, Thread
from .records import QuestionRecord

Position = tuple[datetime, int]
"""A question's time and `seq`, by which lists are ordered."""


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

    async def opening(self, thread_id: str) -> list[StoredMessage]:
        """A thread's first `WORDS_READ`."""

    async def seqs_in(self, thread_id: str, limit: int = -1) -> list[int]:
        """Those of a thread's questions."""

    async def last_spoken(self) -> datetime | None:
        """By `schema.period.last_spoken`."""

    def scan(self, period: Period) -> AsyncIterator[list[StoredMessage]]:
        """The period's assigned messages, in batches between which an event loop can serve others."""
