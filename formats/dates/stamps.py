"""The ways in which people and programs spell a date and a time."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from ...schema.unicode import normalize
from ..options import DateOrder
from .clock import UNDATED
from .words import meaning_of, squeeze

DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?([01]\d)[-_./]?([0-3]\d)(?!\d)")

_DATE_FOLDERS = re.compile(r"/(19|20)\d\d([-_/]\d\d?){0,2}(?=/|$)")
_ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SGT": 8,
    "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EDT": -4, "EST": -5,
    "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "MEZ": 1, "MESZ": 2, "МСК": 3,
}  # fmt: skip
"""Those that stand for one offset. CST, IST and BST each stand for several."""
_OTHER_ZONES = (
    r"(?!OCT|SEPT|SAT)[A-Z]{1,4}T|WI(?:B|TA)|ChST|[cib]st|[A-Z][a-z]+(?:/[A-Z]\w+)+|(?:[A-Z][a-z]+ ){1,3}Time"
)
_ZONE = re.compile(rf"(?<![^\W\d])(?:(?i:{'|'.join(_ZONES)})|{_OTHER_ZONES})(?![^\W\d])")
_OFFSET = re.compile(r"(?<=:\d\d)([\d.]*\D{0,12}?)([+−-])(\d\d?):?(\d\d)?(?![\d/.-])(?: \(\D*\)$| [A-Z]{3,5}$)?")
_COMMON = re.compile(
    r"(?:(\d{1,4}([./-])\d\d?\2\d{2,4}),? )?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?(?:[ \u202f]([AP])M)?", re.A
)
_NUMERIC = re.compile(r"(?<![\d:.])(\d{1,4}) ?([./年년-]) ?(\d\d?) ?(?:\2|[月월]) ?(\d{4}|\d\d?)(?![\d:])[.日일]?")
_VIETNAMESE = re.compile(r"(?:ngày )?(\d\d?) (?:tháng|thg) (\d\d?),? (?:năm )?(\d{4})")
_TIME = re.compile(
    r"(?<!\d)(\d\d?)(?:[:.](?=\d\d)| ?(?:h|[時时시]|น.{3,4}กา) ?)(\d\d?)"
    r"(?:(?:[:.]| ?(?:min|[分분]|นาที) ?)(\d\d?(?:[.,]\d{1,9})?))?(?!\d)"
)
_DIGITS = re.compile(r"\d+")
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff\u061c]")


class Numerals(NamedTuple):
    """A date such as 01/02/24, whose order only the whole file can tell."""

    first: int
    second: int
    third: int
    dotted: bool
    weekday: int | None = None

    def __str__(self) -> str:
        return f"{self.first:02}/{self.second:02}/{self.third:02}"

    @lru_cache(maxsize=64)  # noqa: B019
    def read(self, order: DateOrder) -> date:
        part = dict(zip(order, self[:3], strict=True))
        return _date(part["y"], part["m"], part["d"])


class Stamp(NamedTuple):
    day: date | Numerals | None
    time: timedelta | None
    offset: timedelta | None = None
    half_named: bool = False
    """It says AM or PM."""
    unclear_zone: str = ""


def visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def date_in_name(name: str) -> date:
    """The last that a file's path holds."""
    for found in reversed(DATE_IN_NAME.findall(name)):
        with suppress(ValueError):
            return date(*map(int, found))
    return UNDATED


def undated_folder(name: str) -> str:
    """The folder of a file's path without its dates, which is the same for every day of a log."""
    return _DATE_FOLDERS.sub("", DATE_IN_NAME.sub("", name.rpartition("/")[0]))


def _date(year: int, month: int, day: int) -> date:
    if year < 100:
        year += 2000 if year < 69 else 1900
    elif 2500 < year < 2700:  # the Buddhist era, on Thai phones
        year -= 543
    return date(year, month, day)


@lru_cache(maxsize=1024)
def _numeric(text: str) -> date | Numerals:
    if not (found := _NUMERIC.fullmatch(text)):
        raise ValueError(text)
    first, second, third = int(found[1]), int(found[3]), int(found[4])
    if len(found[1]) == 4 or found[2] in "年년":
        return _date(first, second, third)
    return Numerals(first, second, third, found[2] == ".")


def _cut(pattern: re.Pattern[str], text: str) -> tuple[re.Match[str] | None, str]:
    found = pattern.search(text)
    return found, f"{text[: found.start()]}|{text[found.end() :]}" if found else text


def _read(text: str, day: date | Numerals | None) -> Stamp:
    """`text` holds all but the zone and a numeric date. Every word and number of it must have its place."""
    clock, rest = _cut(_TIME, text)
    numbers = sorted(_DIGITS.findall(rest), key=len)
    if len(numbers) not in (0, 0 if day else 2) or not (day or numbers or clock):
        raise ValueError(text)
    runs = tuple(filter(None, map(squeeze, re.split(r"[\d|]+", rest))))
    # "SA" is a German Saturday before the date, and a Vietnamese morning after it.
    meaning = meaning_of(runs, "month" if numbers else "noon" if clock and rest[0] == "|" else None)
    if (
        meaning is None
        or ("month" in meaning) < bool(numbers)
        or (not day and not numbers and meaning.keys() - {"noon"})
    ):
        raise ValueError(text)
    if numbers:
        day = _date(int(numbers[1]), meaning["month"], int(numbers[0]))
    elif isinstance(day, Numerals):
        day = day._replace(weekday=meaning.get("weekday"))
    if not clock:
        return Stamp(day, None)
    hour, minute, second = int(clock[1]), int(clock[2]), float((clock[3] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second >= 61:
        raise ValueError(text)
    if "noon" in meaning and hour <= 12:
        hour = hour % 12 + 12 * (hour % 12 >= meaning["noon"])
    time = timedelta(hours=hour, minutes=minute, seconds=second)
    return Stamp(day, time, timedelta() if "utc" in meaning else None, "noon" in meaning)


def _parse(text: str) -> Stamp:
    text = _VIETNAMESE.sub(r"\3-\2-\1", " ".join(normalize("NFKC", visible(text)).split()))
    if offset := _OFFSET.search(text):
        text = text[: offset.end(1)] + text[offset.end() :]
    zone, text = _cut(_ZONE, text)
    numeric, rest = _cut(_NUMERIC, text)
    try:
        stamp = _read(rest, numeric and _numeric(numeric[0]))
    except ValueError:  # in "14. mar. 2024 21.15.07", the time looks like a date
        stamp = _read(text, None)
    if offset:
        size = timedelta(hours=int(offset[3]), minutes=int(offset[4] or 0))
        return stamp._replace(offset=size if offset[2] == "+" else -size)
    if zone and (hours := _ZONES.get(zone[0].upper())) is not None:
        return stamp._replace(offset=timedelta(hours=hours))
    return stamp._replace(unclear_zone=zone[0]) if zone else stamp


@lru_cache(maxsize=4096)
def parse_stamp(text: str) -> Stamp | None:
    """A date, a time or both, with nothing else around them."""
    try:
        if found := _COMMON.fullmatch(text):  # several times as fast as the general way
            written, _, hours, minutes, seconds, half = found.groups()
            hour = int(hours) % 12 + 12 * (half == "P") if half and int(hours) <= 12 else int(hours)
            time = timedelta(0, 3600 * hour + 60 * int(minutes) + int(seconds or 0))
            return Stamp(_numeric(written) if written else None, time, None, bool(half))
        return _parse(text) if len(text) <= 100 else None
    except (ValueError, OverflowError):
        return None
