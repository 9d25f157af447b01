"""How the writers for people say a time, a count and a thread."""

from datetime import datetime
from urllib.parse import quote

from ...schema import StoredMessage, Thread
from ...schema.text import count
from ..dates.clock import UNDATED
from .controls import one_line

NO_TEXT = "(no text)"

_NAMED = 5


def day(moment: datetime) -> str:
    """Empty for a log that names no date."""
    return "" if moment.year <= UNDATED.year else moment.date().isoformat()


def clock(moment: datetime) -> str:
    return f"{moment.hour:02}:{moment.minute:02}"


def when(moment: datetime) -> str:
    return f"{day(moment)} {clock(moment)}".lstrip()


def link(url: str | None) -> str:
    """Empty unless it leads to a web page."""
    return quote(url, safe=":/?#@!$&+,;=%") if url and url.startswith(("https://", "http://")) else ""


def possibly_answered(thread: Thread, question: StoredMessage) -> bool:
    return thread.possibly_answered and question.id == thread.id


def status(thread: Thread) -> str:
    if not thread.unanswered:
        return ""
    return "possibly answered" if thread.possibly_answered else "unanswered"


def facts(thread: Thread) -> list[str]:
    others = len(thread.participants) - _NAMED
    people = ", ".join(map(one_line, thread.participants[:_NAMED])) + (f" and {others} more" if others > 0 else "")
    return [fact for fact in (day(thread.started_at), count(thread.size, "message"), people, status(thread)) if fact]
