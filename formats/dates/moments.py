"""One file's dates as moments. A time that names no zone is given none."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from io import BytesIO
from itertools import groupby
from typing import get_args

from ..errors import FormatError
from ..input.documents import JsonDocument, Object, first_text
from ..input.source import Source
from ..options import DateOrder, ReadOptions
from .clock import LogClock, midnight
from .stamps import Numerals, Stamp, parse_stamp

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
_SETTLING_DATES = 10
"""After so many with a number over 12, the rest of a file need not be read for its order."""
_NUMBER = re.compile(r"-?\d{1,20}([.,]\d+)?([eE]\+?\d\d?)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+-]*|(19|20)\d{6}T?\d{6}Z?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_OFFSET = re.compile(r"(?:UTC|GMT)?([+ -])([01]?\d)(?::?([0-5]\d))?", re.I)


def find_zone(name: str | None) -> tzinfo | None:
    if not name:
        return None
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if found := _OFFSET.fullmatch(name):  # in a URL's query, a plus arrives as a space
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError, ImportError, TypeError):
        raise FormatError(f'"{name[:60]}" is not a time zone; try Europe/Berlin or +05:30', "bad_option") from None


def _days(dates: list[Numerals], order: DateOrder) -> list[date]:
    """Those that are possible in this order, and fall on the weekday that they name."""
    days = []
    for numerals in dates:
        with suppress(ValueError):
            day = numerals.read(order)
            days += [day] if numerals.weekday in (None, day.weekday()) else []
    return days


def infer_order(written: Iterable[Numerals]) -> DateOrder | None:
    """The order that makes the dates possible and, failing that, chronological. `None` if two do."""
    dates, telling = [], 0
    for numerals, _ in groupby(written):
        dates.append(numerals)
        if (telling := telling + (max(numerals.first, numerals.second) > 12)) == _SETTLING_DATES:
            break
    days = {order: _days(dates, order) for order in get_args(DateOrder)}
    # Nearly any two-digit date can be read with the year first, and few are meant so.
    most = max(map(len, days.values()))
    likely: list[DateOrder] = [order for order in ("dmy", "mdy") if len(days[order]) == most] or ["ymd"]
    if len(likely) == 1 or days["dmy"] == days["mdy"] or dates[-1].dotted:
        return likely[0]
    forwards = [order for order in likely if days[order] == sorted(days[order])]
    likely = forwards or [order for order in likely if days[order] == sorted(days[order], reverse=True)]
    return likely[0] if len(likely) == 1 else None


class Dates:
    """`survey` gives every stamp of the file again. It is called only where one stamp is not enough."""

    def __init__(
        self, source: Source | None = None, survey: Callable[[], Iterable[str]] = tuple, *, spreadsheet: bool = False
    ) -> None:
        self._source = source or Source("", 0, BytesIO, ReadOptions())
        self._survey = survey
        self._serial: bool | None = None if spreadsheet else False
        self._started = False
        self.clock = LogClock()

    @cached_property
    def _order(self) -> DateOrder | None:
        if given := self._source.options.date_order:
            return given
        stamps = filter(None, map(parse_stamp, self._survey()))
        return infer_order(stamp.day for stamp in stamps if isinstance(stamp.day, Numerals))

    def day(self, day: date | Numerals, where: str) -> date:
        if isinstance(day, date):
            return day
        if self._order is None:
            raise FormatError(
                f"{self._source.name}: {where}: {day} may have the day or the month first, "
                "and no other date settles it; pass --date-order dmy or --date-order mdy",
                "ambiguous_dates",
            )
        try:
            return day.read(self._order)
        except ValueError:
            raise ValueError(f"{day} is not a date in the order {self._order}") from None

    def moment(self, stamp: Stamp, where: str) -> datetime:
        if stamp.unclear_zone and not self._source.options.timezone:
            detail = f'the zone "{stamp.unclear_zone}" is ambiguous or unknown, and was taken as UTC; pass --timezone'
            self._source.report_once("ambiguous_zone", f"{where}: {detail}")
        if stamp.day is None:
            return self.clock.tick(stamp.time or timedelta(), whole_day=stamp.half_named)
        try:
            moment = midnight(self.day(stamp.day, where)) + (stamp.time or timedelta())
            return moment if stamp.offset is None else (moment - stamp.offset).replace(tzinfo=UTC)
        except OverflowError:
            raise ValueError("its date is out of range") from None

    def parse(self, text: str, where: str) -> datetime:
        """Raises `ValueError` for what is no time at all."""
        text = text.strip()
        try:
            if _ISO.fullmatch(text):
                moment = datetime.fromisoformat(f"{text[:8]}T{text[8:]}" if text.isdigit() else text)
                return moment.astimezone(UTC) if moment.tzinfo else moment
            if len(text) == 8 and _COMPACT_DATE.fullmatch(text):
                return datetime.fromisoformat(text)
            if _NUMBER.fullmatch(text):
                return self._from_number(float(text.replace(",", ".")))
        except (ValueError, OverflowError):
            pass
        if stamp := parse_stamp(text):
            return self.moment(stamp, where)
        raise ValueError(f'"{text[:40]}" is not a date or a time')

    def of_record(self, text: str, where: str) -> datetime | None:
        """A record whose time cannot be read is kept and reported. It gets `None`, or the next time if it is first."""
        try:
            moment = self.parse(text, where)
        except ValueError as error:
            reason = str(error) if text else "it has no time"
        else:
            self._started = True
            return moment
        if text and not (self._started or self._first) and self._mostly_timed:
            detail = f"{self._source.name}: {where}: {reason}, and no other record has one; use ISO 8601 if you can"
            raise FormatError(detail, "unreadable_dates")
        self._source.fault("missing_time", f"{where} was given its neighbour's time: {reason}")
        return None if self._started else self._first

    @cached_property
    def _first(self) -> datetime | None:
        for text in self._survey():
            with suppress(ValueError):
                return self.parse(text, "its first date")
        return None

    @cached_property
    def _mostly_timed(self) -> bool:
        """Otherwise it is a file without times, and a stray value is no reason to refuse it."""
        return sum(1 if text else -1 for text in self._survey()) >= 0

    def _from_number(self, number: float) -> datetime:
        if self._serial is None:
            self._serial = _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]
        if self._serial:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        while number >= 1e11:  # milliseconds, or finer
            number /= 1000
        return _EPOCH + timedelta(0, number)


def timed_records(
    document: JsonDocument, lists: Iterable[str], *keys: str, stamp_of: Callable[..., str] = first_text
) -> Iterator[tuple[str, Object, Object, datetime | None]]:
    """As `JsonDocument.records`, with each one's time, which the first of `keys` that it has holds."""
    dates = Dates(document.source, lambda: (stamp_of(record, *keys) for record in document.objects(*lists)))
    for where, record, head in document.records(*lists):
        yield where, record, head, dates.of_record(stamp_of(record, *keys), where)


def edit_time(record: Object, *keys: str) -> datetime | None:
    if not record.keys().isdisjoint(keys) and (text := first_text(record, *keys)) and text != "0":
        with suppress(ValueError, FormatError):
            moment = Dates().parse(text, "")
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
