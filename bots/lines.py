"""The lines that a bot says. They quote other people, so each is escaped here and then by its adapter."""

import re
import unicodedata
from datetime import UTC, datetime

from ..schema.text import duration

BREAK = "\u200b"
"""A zero-width space. Inside a name or a tag, it stops the match and leaves the look."""
LONGEST_LINE = 320

_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_MENTION = re.compile(r"(?<!\w)@(?=\S)")
_LINK = re.compile(r"https?://[A-Za-z0-9._~:/?#@!$&+,;=%-]{1,300}")


def plain(text: str, limit: int = LONGEST_LINE) -> str:
    """One line of at most `limit` characters, with no control characters."""
    start = _DIRECTION_MARKS.sub("", text[: limit * 20])
    line = " ".join("".join(" " if unicodedata.category(char) in ("Cc", "Cs") else char for char in start).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


class Line:
    __slots__ = ("text", "url")

    def __init__(self, text: str, url: str | None = None) -> None:
        self.text = _MENTION.sub("@" + BREAK, plain(text))
        self.url = url if url and _LINK.fullmatch(url) else None

    def __str__(self) -> str:
        return f"{self.text} {self.url}" if self.url else self.text


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    if seconds < 90:
        return "just now"
    return f"{duration(seconds)} ago" if seconds < 60 * 86400 else f"on {moment:%Y-%m-%d}"
