"""The ways in which people and programs spell a date and a time."""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from ...schema.unicode import normalize
from ..options import DateOrder

_MONTHS = (
    "jan ene gen jän", "feb fév fev", "mar mär mrt mrz", "apr avr abr", "may mai mei mag", "jun juin giu",
    "jul juil lug", "aug aoû ago", "sep set", "oct okt out ott", "nov", "dec déc dez dic",
)  # fmt: skip
_MORNING = (
    "am vorm morgens vormittags fm öö sa pg ap dop de πμ дп ص قظ 上午 凌晨 清晨 早上 午前 오전 पूर्वाह्न सुबह לפנהצ "
    "inthemorning damanhã damadrugada delamañana delamadrugada"
)
_AFTERNOON = (
    "pm nachm mittags nachmittags abends em ös ch ptg ip odp du μμ пп م بظ 下午 中午 傍晚 晚上 午後 오후 अपराह्न दोपहर "
    "शाम אחהצ intheafternoon intheevening datarde delatarde"
)
_NIGHT = "nachts atnight danoite delanoche रात"
_HALVES = {word: words for words in (_MORNING, _AFTERNOON, _NIGHT) for word in words.split()}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "pst": -8, "pdt": -7}
_FILLERS = {"", "t", "at", "um", "om", "à", "às", "alle", "ore", "kl", "klo", "uhr", "г", "r", "ч", "h", "น"}

DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?([01]\d)[-_./]?([0-3]\d)(?!\d)")

_COMMON = re.compile(
    r"(?:(\d{1,4}([./-])\d\d?\2\d{2,4}),? )?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?(?:[ \u202f]([AP])M)?", re.A
)
_NUMERIC = re.compile(r"(?<![\d:.])(\d{1,4}) ?([./年년-]) ?(\d\d?) ?(?:\2|[月월]) ?(\d{4}|\d\d?)(?![\d:])[.日일]?")
_WEEKDAY = r"^(?:[^\W\d]{2,11}(?:-feira)?[.,]{0,2} )?"
_NAMED = (
    re.compile(
        _WEEKDAY + r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[ -](?:de )?(?P<m>[^\W\d]{3,10})\.?,?[ -](?:de )?"
        r"(?P<y>\d{4}|\d\d)(?![\d:])"
    ),
    re.compile(_WEEKDAY + r"(?P<m>[^\W\d]{3,10})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,?(?P<t> [\d:]{8})? (?P<y>\d{4})"),
)
_TIME = re.compile(
    r"(?P<before>\D*)(?P<h>\d\d?)(?:[:.]| ?h ?)(?P<m>\d\d)(?:[:.](?P<s>\d\d(?:[.,]\d{1,9})?))?"
    r"(?P<after>\D*?)(?:(?P<sign>[+-])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?[ ,]*"
)
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff\u061c]")


class Numerals(NamedTuple):
    """A date such as 01/02/24, whose order only the whole file can tell."""

    first: int
    second: int
    third: int
    dotted: bool

    def read(self, order: DateOrder) -> date:
        part = dict(zip(order, self[:3], strict=True))
        return _date(part["y"], part["m"], part["d"])


class Stamp(NamedTuple):
    day: date | Numerals | None
    time: timedelta | None
    offset: timedelta | None = None
    half_named: bool = False
    """It says AM or PM."""


def visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def _date(year: int, month: int, day: int) -> date:
    if year < 100:
        year += 2000 if year < 69 else 1900
    elif 2500 < year < 2700:  # the Buddhist era, on Thai phones
        year -= 543
    return date(year, month, day)


def _month(name: str) -> int:
    for number, prefixes in enumerate(_MONTHS, 1):
        if name.startswith(tuple(prefixes.split())):
            return number
    raise ValueError(name)


def _split_date(text: str) -> tuple[date | Numerals | None, str]:
    for pattern in _NAMED:
        if found := pattern.match(text):
            rest = (found.groupdict().get("t") or "") + text[found.end() :]
            return _date(int(found["y"]), _month(found["m"]), int(found["d"])), rest
    if not (found := _NUMERIC.search(text)):
        return None, text
    first, second, third = int(found[1]), int(found[3]), int(found[4])
    rest = f"{text[: found.start()]} {text[found.end() :]}"
    if len(found[1]) == 4 or found[2] in "年년":
        return _date(first, second, third), rest
    return Numerals(first, second, third, found[2] == "."), rest


def _words(text: str) -> tuple[str | None, int | None]:
    """The half of the day and the zone's hours, from what stands around a time."""
    words = [word for word in re.split(r"[ ,،]+", re.sub(r'[.()"״-]', "", text)) if word]
    zone = _ZONES[words.pop()] if words and words[-1] in _ZONES else None
    if half := _HALVES.get("".join(words)):
        return half, zone
    if rest := "".join(word for word in words if word not in _FILLERS):
        return _HALVES[rest], zone
    return None, zone


def _with_time(day: date | Numerals | None, found: re.Match[str]) -> Stamp:
    half, zone = _words(f"{found['before']} {found['after']}")
    hour, minute, second = int(found["h"]), int(found["m"]), float((found["s"] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second >= 61:
        raise ValueError(found[0])
    if half and hour <= 12:
        late = half is _AFTERNOON or (half is _NIGHT and 6 <= hour < 12)
        hour = hour % 12 + 12 * late
    time = timedelta(hours=hour, minutes=minute, seconds=second)
    if zone is None and not found["zh"]:
        return Stamp(day, time, None, bool(half))
    offset = timedelta(hours=int(found["zh"] or zone or 0), minutes=int(found["zm"] or 0))
    return Stamp(day, time, -offset if found["sign"] == "-" else offset, bool(half))


@lru_cache(maxsize=1024)
def _day(text: str) -> date | Numerals | None:
    day, rest = _split_date(text)
    if not day or rest.strip():
        raise ValueError(text)
    return day


@lru_cache(maxsize=4096)
def parse_stamp(text: str) -> Stamp | None:
    """A date, a time or both, with nothing else around them."""
    if len(text) > 80:
        return None
    try:
        if found := _COMMON.fullmatch(text):  # several times as fast as the general way
            written, _, hours, minutes, seconds, half = found.groups()
            hour = int(hours) % 12 + 12 * (half == "P") if half and int(hours) <= 12 else int(hours)
            time = timedelta(0, 3600 * hour + 60 * int(minutes) + int(seconds or 0))
            return Stamp(_day(written) if written else None, time, None, bool(half))
        day, rest = _split_date(" ".join(normalize("NFKC", visible(text)).lower().split()))
        if found := _TIME.fullmatch(rest):
            return _with_time(day, found)
    except (ValueError, KeyError):
        return None
    return Stamp(day, None) if day and not rest.strip(" ,") else None
