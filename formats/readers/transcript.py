"""Text exports in which a message is a header and the lines after it. `layouts.py` has each program's patterns."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, pairwise, takewhile
from operator import eq
from typing import Any, NamedTuple

from ..dates.clock import UNDATED, midnight
from ..dates.moments import Dates
from ..dates.stamps import date_in_name, parse_stamp, visible
from ..errors import FormatError, LimitError
from ..input.limits import RECORD_CHARACTERS
from ..input.source import Source
from ..record import NOBODY, Draft, Origin
from .layouts import Layout

_NEARLY_A_STAMP = re.compile(r"\W*\d+[./-]\d+[./-]\d+\D.{0,12}\d[:.]\d\d.{0,20}")
_DOTTED_TIME = re.compile(r"^(\d\d?)\.(?=\d\d$)")  # which would pass for a number


class _Entry(NamedTuple):
    where: str
    parts: dict[str, Any]
    """The groups of the pattern that its first line matched."""
    lines: list[str]


def _parts(layout: Layout, patterns: tuple[re.Pattern[str], ...], line: str) -> dict[str, Any] | None:
    for pattern in patterns:
        if found := pattern.fullmatch(line):
            parts = found.groupdict()
            if "stamp" in parts:
                stamp = parse_stamp(parts["stamp"])
                if not stamp or stamp.time is None or (layout.dated and not stamp.day):
                    continue
            if "day" not in parts or ((stamp := parse_stamp(parts["day"])) and stamp.day):
                return parts
    return None


def header(layout: Layout, line: str) -> dict[str, Any] | None:
    """The parts of a line that starts a message or a notice."""
    parts = _parts(layout, layout.lines + layout.after_gap, line)
    return parts if parts and "stamp" in parts else None


def _entries(source: Source, layout: Layout) -> Iterator[_Entry]:
    entry, size, preamble = _Entry("line 1", {}, []), 0, layout.preamble
    for (number, line), (_, below) in pairwise(chain(source.lines(), [(0, "")])):
        gap = preamble or not entry.lines or not entry.lines[-1]
        parts = _parts(layout, layout.lines + (layout.after_gap if gap else ()) + preamble, line)
        # A date that stands alone, with no message below it, is a line of the message above.
        in_text = parts and line.startswith(parts.get("day", "\n")) and below.strip() and not header(layout, below)
        if parts is not None and not in_text:
            yield entry
            entry, size = _Entry(f"line {number}", parts, [(parts.get("text") or "").rstrip()]), 0
            preamble = () if "stamp" in parts else preamble
            continue
        if (size := size + len(line) + 1) > RECORD_CHARACTERS:
            raise LimitError(f"{source.name}: the message at {entry.where} is over {RECORD_CHARACTERS:,} characters")
        if entry.lines:
            entry.lines.append(line.rstrip())
            found = layout.lines and layout.lines[0].fullmatch(line)
            if found and _NEARLY_A_STAMP.fullmatch(found["stamp"]):
                source.report(
                    "unreadable_record", f"line {number} has no readable date; it continues the message above"
                )
        elif line.strip() and not layout.preamble:
            source.skip(f"line {number}", "it has no date, and follows no message")
    yield entry


def _later_words(source: Source, layout: Layout) -> dict[str, str]:
    """What follows a name's first word in each of its two or more messages, and so belongs to it."""
    source.report("guessed_names", "it does not mark where a name ends, so one of several words may be cut short")
    starts: dict[str, list[str]] = {}
    shared = {}
    for _, parts, lines in _entries(source.quiet(), layout):
        first, words = parts.get("author", ""), "".join(lines[:1]).split(" ", 3)[:-1]
        if first in starts:
            words = [word for word, _ in takewhile(lambda pair: eq(*pair), zip(starts[first], words, strict=False))]
            shared[first] = "".join(f"{word} " for word in words)
        starts[first] = words
    return shared


def read(layout: Layout, source: Source) -> Iterator[Draft]:
    def survey() -> Iterator[str]:
        return (entry.parts.get("day") or entry.parts.get("stamp", "") for entry in _entries(source.quiet(), layout))

    dates, channel, origin = Dates(source, survey), None, Origin(layout.platform)
    dates.clock.turn_to(date_in_name(source.name))
    now: datetime | None = None
    later_words = {} if layout.marks_names else _later_words(source, layout)
    for where, parts, lines in _entries(source, layout):
        channel = parts.get("channel") or channel
        if server := parts.get("server"):
            origin = Origin(layout.platform, f"{origin.server} / {server}" if origin.server else server)
        if day := parts.get("day"):
            if named := dates.of_record(day, where):
                dates.clock.turn_to(named.date())
                now = midnight(named.date())
        elif stamp := parts.get("stamp"):
            now = dates.of_record(stamp if layout.dated else _DOTTED_TIME.sub(r"\1:", stamp), where)
            if layout.names_days and dates.clock.day == UNDATED:
                raise FormatError(f"{source.name}: no line above {where} has a readable date", "unreadable_dates")
        text = "\n".join(lines).rstrip()
        if "stamp" in parts or (text and now and (day or "text" in parts)):
            if (author := parts.get("author") or "") and (rest := later_words.get(author)):
                author, text = f"{author} {rest}", text.removeprefix(rest)
            author = " ".join(visible(author).split())
            kind, key = "message" if author else "system", parts.get("author_id") or ""
            fields: dict[str, Any] = {"author": author or NOBODY, "author_id": key, "text": text, "kind": kind}
            layout.finish(fields, parts)
            fields["text"], fields["timestamp"] = fields["text"].strip("\n"), now
            yield Draft(where, fields, channel, origin)
