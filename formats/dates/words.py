"""The words around the numbers of a date, in Babel's languages: months, weekdays and parts of the day."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal

from ...schema.unicode import normalize

Meaning = dict[Literal["month", "weekday", "noon", "utc"], int]
"""`noon` is the first hour of a 12-hour clock that lies after noon: 0 for PM, 12 for AM, 6 at night."""

_LANGUAGES = (
    "en es pt de fr it ru zh zh_Hant ja ko nl pl tr uk id vi th ar hi he fa el sv da nb fi cs sk hu ro bg ca ms lt lv "
    "et sl hr sr sr_Latn de_AT en_GB es_MX pt_PT fr_CA ar_LB bn ta te mr ur fil sw af az be hy is ka kk mk sq"
)
_NOON = {"am": 12, "morning": 12, "midnight": 12, "pm": 0, "noon": 0, "afternoon": 0, "evening": 0, "night": 6}
_FILLERS = (
    "t at of st nd rd th um uhr om à às alle ore alas ala ales la o ob u v kl klo kell plkst pukul saat lúc г r ч h s "
    "в о น เวลา ที่ คศ พศ be στις في בשעה को पर 分 秒 분 초 วินาที"
)
_UNLISTED: dict[str, Meaning] = {
    **{word: {} for word in _FILLERS.split()},
    **{word: {"noon": 12} for word in ("am", "vorm", "पूर्वाह्न")},
    **{word: {"noon": 0} for word in ("pm", "nachm", "अपराह्न")},
    "mrz": {"month": 3},
}
"""What programs write in any language, and what Babel's data has dropped or never had."""


def squeeze(text: str) -> str:
    """In lower case, without spaces and punctuation."""
    return re.sub("[\\s.,،()\\[\\]\"'’״׳/\u200b-\u200f\u0307-]", "", normalize("NFKC", text).lower())


@cache
def _vocabulary(language: str) -> tuple[dict[str, Meaning], re.Pattern[str]]:
    from babel import Locale

    locale = Locale.parse(language)
    patterns = (*locale.date_formats.values(), *locale.time_formats.values())
    literals = [re.split(r"%\(\w+\)s", pattern.format) for pattern in patterns]
    literals += [re.split(r"\{\d\}", str(pattern)) for pattern in locale.datetime_formats.values()]
    entries: list[tuple[str, Meaning]] = [(word, {}) for words in literals for word in words]
    entries += [
        (names["standard"], {"utc": 1})
        for names in locale.time_zones.get("Etc/UTC", {}).values()
        if "standard" in names
    ]
    widths = [(context, width) for context in ("stand-alone", "format") for width in ("wide", "abbreviated")]
    entries += [(name[:3], {"month": number}) for number, name in locale.months["format"]["wide"].items()]
    entries += [(name, {"weekday": day}) for day, name in locale.days["format"]["short"].items() if language == "th"]
    for context, width in widths:
        entries += [(name, {"weekday": day}) for day, name in locale.days[context][width].items()]
        periods = locale.day_periods[context][width].items()
        entries += [(name, {"noon": _NOON[period.rstrip("12")]}) for period, name in periods]
    for context, width in widths:  # last, as "mar" is a month rather than a Tuesday
        entries += [(name, {"month": number}) for number, name in locale.months[context][width].items()]
    words = _UNLISTED | {squeeze(word): meaning for word, meaning in entries if squeeze(word)}
    return words, re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))))


def _meanings(runs: tuple[str, ...]) -> Iterator[Meaning]:
    """What the words mean in each language that has them all."""
    for words, pattern in map(_vocabulary, _LANGUAGES.split()):
        found = [word for run in runs for word in pattern.findall(run)]
        if "".join(found) == "".join(runs):
            yield {key: value for word in found for key, value in words[word].items()}


@lru_cache(maxsize=4096)
def meaning_of(runs: tuple[str, ...], wanted: Literal["month", "noon", None]) -> Meaning | None:
    """Of the squeezed runs of words between a date's numbers. A language in which they give what is `wanted` wins."""
    if all(run in _UNLISTED for run in runs):
        return {key: value for run in runs for key, value in _UNLISTED[run].items()}
    first = None
    for meaning in _meanings(runs):
        if wanted is None or wanted in meaning:
            return meaning
        first = meaning if first is None else first
    return first
