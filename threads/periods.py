"""The period that a user means, in channels that a file or the service holds."""

from collections.abc import Sequence
from datetime import datetime

from ..schema import Period, ResolvedPeriod, When
from .questions.source import QuestionSource


async def resolve(sources: Sequence[QuestionSource], since: When | None, until: When | None) -> ResolvedPeriod:
    last = await last_spoken_in(sources)
    period = Period.parse(since, until, last)
    empty = last is None or not (last in period or await _has_speech(sources, period))
    return ResolvedPeriod(since=period.since, until=period.until, last_message_at=last, empty=empty)


async def last_spoken_in(sources: Sequence[QuestionSource]) -> datetime | None:
    return max(filter(None, [await source.last_spoken() for source in sources]), default=None)


async def _has_speech(sources: Sequence[QuestionSource], period: Period) -> bool:
    for source in sources:
        async for messages in source.scan(period):
            if any(message.is_speech for message in messages):
                return True
    return False
