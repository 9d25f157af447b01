"""`since`, `until` and spans such as `7d`, as routes, commands and bots all read them."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Self

from pydantic import BaseModel, Field

from .errors import UnbraidError
from .fields import parse_timestamp
from .message import Message, StoredMessage

When = datetime | date | timedelta | str | float
"""A moment, a day, or a span that counts back. As text: RFC 3339, Unix seconds, `2024-03-05` or `7d`."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_AMOUNT}) ?([smhdw]) ?")
_SPAN = re.compile(rf"(?:{_PART.pattern}){{1,5}}")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ZONE_WITHOUT_PLUS = re.compile(r"(:[0-9]{2}(?:\.[0-9]+)?) ([0-9]{2}:?[0-9]{2})$")
_EARLIEST = datetime(1000, 1, 1, tzinfo=UTC)
_MOST_AHEAD = timedelta(days=1)
_FLAGS = "--since {} --until {}"
_LAST_LOOKED_AT = 20
"""The last message to arrive need not be the latest."""
_LONGEST_SECONDS = 1000 * 365 * _SECONDS["d"]


class TimeError(UnbraidError, ValueError):
    """A `ValueError` too, so that a pydantic validator may raise it."""


def parse_span(span: str | float | timedelta) -> timedelta:
    """`90s`, `15m`, `1h30m`, `7d`, `2w`, or a number of seconds."""
    if isinstance(span, timedelta):
        seconds = span.total_seconds()
    elif not isinstance(span, str) or _NUMBER.fullmatch(span.strip()):
        seconds = float(span)
    elif _SPAN.fullmatch(span.strip()):
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in _PART.findall(span))
    else:
        seconds = -1
    if not seconds >= 0:
        raise TimeError(f"{_quoted(span)} is not a span of time; write one such as 90s, 15m, 12h, 7d or 2w")
    return timedelta(seconds=min(seconds, _LONGEST_SECONDS))


def parse_time(when: When, now: datetime | None = None, *, end_of_day: bool = False) -> datetime:
    """In UTC. A span counts back from `now`, and a date is its first moment, or with `end_of_day` its last."""
    if isinstance(when, str):
        # An unescaped `+` in a URL's query arrives as a space.
        when = _ZONE_WITHOUT_PLUS.sub(r"\1+\2", when.strip())
    if isinstance(when, timedelta) or (isinstance(when, str) and _SPAN.fullmatch(when)):
        now = now or datetime.now(UTC)
        return now - min(parse_span(when), max(now - _EARLIEST, timedelta()))
    with suppress(ValueError):
        day = date.fromisoformat(when) if isinstance(when, str) and _DATE.fullmatch(when) else when
        if isinstance(day, date) and not isinstance(day, datetime):
            return datetime.combine(day, time.max if end_of_day else time.min, UTC)
        return parse_timestamp(when)
    forms = "RFC 3339, Unix seconds (not milliseconds), a date such as 2024-03-05, or a span such as 7d"
    raise TimeError(f"{_quoted(when)} is not a time; write {forms}")


@dataclass(frozen=True, slots=True)
class Period:
    """Both ends are inside it, and `None` leaves an end open."""

    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def parse(cls, since: When | None = None, until: When | None = None, now: datetime | None = None) -> Self:
        """Spans count back from `now`. A date as `until` includes that whole day."""
        now = now or datetime.now(UTC)
        return cls(_end("since", since, now), _end("until", until, now))

    def __contains__(self, moment: datetime) -> bool:
        return (self.since is None or self.since <= moment) and (self.until is None or moment <= self.until)


class ResolvedPeriod(BaseModel):
    """A period whose spans have been counted back from the last message."""

    since: datetime | None
    until: datetime | None
    last_message_at: datetime | None = Field(description="System lines and deleted messages do not count.")
    empty: bool = Field(description="Nothing was said in it.")

    @property
    def period(self) -> Period:
        return Period(self.since, self.until)

    def notice(self, form: str = _FLAGS) -> str | None:
        return empty_notice(self.last_message_at, form) if self.empty else None


def last_spoken(newest_first: Iterable[Message | StoredMessage]) -> datetime | None:
    """From this a span counts back, in files, commands, MCP and the page, so that an old chat has a last week too.

    Joins, tombstones and commands to a bot do not count, and nor does a time that lies ahead.
    """
    ahead = datetime.now(UTC) + _MOST_AHEAD
    times = (each.timestamp for each in newest_first if each.is_speech and each.timestamp and each.timestamp < ahead)
    return max(islice(times, _LAST_LOOKED_AT), default=None)


def empty_notice(last: datetime | None, form: str = _FLAGS) -> str:
    """What to say of a period without messages. `form` is how the caller's user names a period."""
    if last is None:
        return "nothing has been said yet"
    week = form.format((last - timedelta(days=6)).date(), last.date())
    return f"no message lies in that period; the last is of {last.date()}, and {week} gives its week"


def _end(name: str, when: When | None, now: datetime) -> datetime | None:
    try:
        return None if when is None or when == "" else parse_time(when, now, end_of_day=name == "until")
    except TimeError as error:
        raise TimeError(f"{name}: {error}") from None


def _quoted(value: object) -> str:
    return json.dumps(str(value)[:40])
