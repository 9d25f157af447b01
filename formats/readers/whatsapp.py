"""WhatsApp's "Export chat", from iOS (`[date, time] Name: text`) and Android (`date, time - Name: text`)."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..dates.moments import Dates
from ..dates.stamps import parse_stamp, visible
from ..errors import LimitError
from ..input.limits import RECORD_CHARACTERS
from ..input.source import Source
from ..record import NOBODY, Draft, Origin

CHAT_FILE = re.compile(r"_chat\.txt|.*WhatsApp.*\.txt", re.I)
"""In a zip, the other files are what people sent."""

_ORIGIN = Origin("whatsapp")
_MARK = "\u200e"
_LEAD = r"[\s\u200e\u200f\u202a-\u202e\ufeff]*+"
_IOS = re.compile(_LEAD + r"\[(?P<stamp>[^\]]{8,60})\]\s(?P<body>.*)", re.S)
_ANDROID = re.compile(_LEAD + r"(?P<stamp>\d.{7,60}?)\s[-–]\s(?P<body>.*)", re.S)
_OLD_IOS = re.compile(_LEAD + r"(?P<stamp>\d.{7,40}?): (?P<body>.*)", re.S)
_SAID = re.compile(r"(?P<name>[^\n]{1,100}?):(?:[ \xa0]|(?=\n)|$)(?P<text>.*)", re.S)
_QUOTING = re.compile(r'[^"“”„«»「]*\s["“„«「][^"“”«»」]*')
_NEARLY_A_STAMP = re.compile(r"\W*\d+[./-]\d+[./-]\d+\D.{0,12}\d[:.]\d\d.{0,20}")
_INVISIBLE = re.compile("[\u200e\u2068\u2069]")
_MENTION = re.compile("@\u2068~?\\s?([^\u2068\u2069]{1,100})\u2069")
_SENT_THING = re.compile(r"https?://|^<.*>|omitted$|\n")


class _MessageLines(NamedTuple):
    where: str
    header: re.Match[str]
    lines: list[str]


def _header(line: str, style: re.Pattern[str]) -> re.Match[str] | None:
    found = style.match(line)
    stamp = found and parse_stamp(found["stamp"])
    return found if stamp and stamp.day and stamp.time is not None else None


def _style(line: str) -> re.Pattern[str] | None:
    return next((style for style in (_IOS, _ANDROID, _OLD_IOS) if _header(line, style)), None)


def matches(line: str) -> bool:
    style = _style(line)
    found = style and style.match(line)
    return bool(found and not re.match(r"<[^<>]+>|#\w+ \w+: |\*+ |@\S+=", found["body"]))


def _entries(source: Source) -> Iterator[_MessageLines]:
    """Only the file's own style of header starts a message: people paste other chats into theirs."""
    style, entry, size = None, None, 0
    for number, line in source.lines():
        style = style or _style(line)
        if style and (header := _header(line, style)):
            if entry:
                yield entry
            entry, size = _MessageLines(f"line {number}", header, [header["body"]]), 0
        elif entry and style:
            if (found := style.match(line)) and _NEARLY_A_STAMP.fullmatch(found["stamp"]):
                source.report(
                    "unreadable_record", f"line {number} has no readable date; it continues the message above"
                )
            entry.lines.append(line)
            if (size := size + len(line) + 1) > RECORD_CHARACTERS:
                raise LimitError(
                    f"{source.name}: the message at {entry.where} is over {RECORD_CHARACTERS:,} characters"
                )
        elif line.strip():
            source.skip(f"line {number}", "it has no date, and follows no message")
    if entry:
        yield entry


def _fields(entry: _MessageLines) -> dict[str, Any]:
    """Notices are in the phone's language, so they are told by their shape."""
    body = "\n".join(map(str.rstrip, entry.lines)).rstrip()
    said = _SAID.match(body)
    if not said or _QUOTING.fullmatch(said["name"]):  # Ana changed the subject to "to do: this"
        return {"author": NOBODY, "text": visible(body), "kind": "system"}
    # iOS marks the text of whatever it wrote itself, and also the start of the line if that stands for an attachment.
    marked = entry.header.re is not _ANDROID and said["text"].startswith(_MARK)
    notice = marked and _MARK not in entry.header[0][: entry.header.start("stamp")]
    return {
        "author": " ".join(visible(said["name"]).split()).removeprefix("~ ") or NOBODY,
        "text": _INVISIBLE.sub("", said["text"]),
        "kind": "system" if notice and not _SENT_THING.search(visible(said["text"])) else "message",
        "mentions": _MENTION.findall(said["text"]),
    }


def read(source: Source) -> Iterator[Draft]:
    dates = Dates(
        source.name, source.options.date_order, lambda: (entry.header["stamp"] for entry in _entries(source.quiet()))
    )
    for entry in _entries(source):
        try:
            timestamp = dates.parse(entry.header["stamp"], entry.where)
        except ValueError as error:
            source.skip(entry.where, error)
            continue
        yield Draft(entry.where, {**_fields(entry), "timestamp": timestamp}, None, _ORIGIN)
