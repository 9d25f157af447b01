"""Digests as text, Markdown, HTML or JSON. What people wrote stays text in each."""

import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from ..formats.dates.clock import UNDATED
from ..formats.writers.controls import escaped, one_line
from ..formats.writers.markdown import literal
from ..formats.writers.wording import count
from ..schema import Digest, DigestThread, StoredMessage
from .text import excerpt, title_of

_TEMPLATES = {"text": "digest.txt", "markdown": "digest.md", "html": "digest.html"}
_BLOCKS = " ▁▂▃▄▅▆▇█"
_LONGEST_HEADING = 150
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3600), ("minute", 60))

FORMATS = (*_TEMPLATES, "json")


def render(digests: Mapping[str, Digest], form: str) -> str:
    """`digests` is by channel, and `form` one of `FORMATS`."""
    if form == "json":
        channels = {name: digest.model_dump(mode="json") for name, digest in digests.items()}
        return escaped(json.dumps({"channels": channels}, ensure_ascii=False, indent=2)) + "\n"
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (_dates, _figures, _link, _moment, _quoted, _sparkline, _state, _step, _wait, _heading, _opening)
    templates.filters |= {helper.__name__[1:]: helper for helper in helpers} | {
        "line": one_line,
        "of": count,
        "literal": literal,
    }
    # A workspace's export holds many channels in which nothing was said that week.
    lively = {name: digest for name, digest in digests.items() if digest.messages}
    shown = sorted((lively or digests).items(), key=lambda item: -item[1].messages)
    return templates.get_template(_TEMPLATES[form]).render(channels=shown)


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}" if moment.year > UNDATED.year else ""


def _moment(moment: datetime) -> str:
    return f"{_day(moment)}, {moment:%H:%M}".lstrip(", ")


def _dates(digest: Digest) -> str:
    first, last = digest.since, digest.until
    if first is None or last is None or not _day(last):
        return ""
    if first.date() == last.date():
        return f"{_day(last)} {last.year}"
    return f"{_day(first)}{f' {first.year}' * (first.year != last.year)} to {_day(last)} {last.year}"


def _figures(digest: Digest) -> list[tuple[str, str]]:
    wait = digest.median_wait_seconds
    return [
        (f"{digest.messages:,}", "message" if digest.messages == 1 else "messages"),
        (f"{digest.people:,}", "person" if digest.people == 1 else "people"),
        (f"{digest.thread_count:,}", "thread" if digest.thread_count == 1 else "threads"),
        (f"{digest.open_question_count:,}", "open question" if digest.open_question_count == 1 else "open questions"),
        *([] if wait is None else [(_wait(wait), "median wait for a reply")]),
    ]


def _wait(seconds: float) -> str:
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    name, length = next((unit for unit in units if seconds >= 1.5 * unit[1]), ("s", 1))
    return f"{seconds / length:.0f} {name}"


def _step(seconds: int) -> str:
    name, length = next(unit for unit in _UNITS if seconds % unit[1] == 0)
    return name if seconds == length else count(seconds // length, name)


def _sparkline(digest: Digest) -> str:
    most = max(bucket.messages for bucket in digest.activity)
    return "".join(_BLOCKS[-(-8 * bucket.messages // most)] for bucket in digest.activity)


def _state(thread: DigestThread) -> str:
    if thread.resolved:
        return "resolved"
    if not thread.question:
        return ""
    return "answered" if thread.answered else "possibly answered" if thread.possibly_answered else "unanswered"


def _quoted(message: StoredMessage, length: int = 280) -> str:
    return one_line(excerpt(message.text, length)) or "(no text)"


def _heading(thread: DigestThread) -> str:
    """A title that was cut from a short opening is given whole, and not twice."""
    text = _quoted(thread.opening)
    return text if len(text) <= _LONGEST_HEADING and title_of(text) == thread.title else thread.title


def _opening(thread: DigestThread) -> str:
    """Empty where the heading says it all."""
    text = _quoted(thread.opening)
    return "" if _heading(thread) == text else text


def _link(url: str | None) -> str:
    return quote(url, safe=":/?#@!$&+,;=%") if url and url.startswith(("https://", "http://")) else ""
