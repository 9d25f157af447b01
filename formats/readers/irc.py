"""IRC logs: plain `[12:01] <nick> text`, irssi, WeeChat, ZNC, HexChat, Twitch's text logs and the Ubuntu corpus."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date
from typing import Any, NamedTuple

from ...schema import Kind, Message
from ...schema.text import strip_irc_formatting
from ..dates.clock import UNDATED, LogClock
from ..dates.moments import Dates
from ..dates.stamps import DATE_IN_NAME, Stamp, date_in_name, parse_stamp
from ..errors import FormatError
from ..input.source import Source, stem_of
from ..record import NOBODY, Draft, Origin

_LINE = re.compile(
    r"(?:(?:(?P<channel>[^\s\[<]{1,100}) )?(?P<day>\d{4}-\d\d-\d\d) (?=\[|===))?"
    r"(?:\[(?P<framed>[^\]]{4,60})\]"
    r"|(?P<bare>\w[\w \xa0,./-]{0,30}?\d?:\d\d(?::\d\d(?:\.\d+)?)?"
    r"(?: ?[AaPp][Mm]\b)?(?:Z|[+-]\d\d:?\d\d| UTC)?)(?=[\s<]))?"
    r"(?P<body>.*)",
    re.S,
)
_TURN = re.compile(
    r"(?:--- (?:Log opened|Day changed(?: to)?)|# Start logging at|Session Start:"
    r"|\*{4} \D{1,60}?(?= \w{3} \w{3} [ \d]\d )) (.*?)(?: [A-Z]{2,5})?"
)
_CLOSE = re.compile(r"--- Log closed |# Stop logging at |Session (?:Close|Ident|Time): |```\w*$")
_YEARLESS = re.compile(r"([^\W\d]{3,10}\.? +\d\d?) (\d\d?:\d\d.*)")
_DATE_FOLDER = re.compile(r"[\d\W_]+|.*(?<!\d)(19|20)\d\d(?!\d).*|moddata|log")
_MARKUP = re.compile(r"<[!?/]|<\d+:\d|<\w+ \w+=|<(\w+)>.*</\1>|<(?:html|head|body)>", re.I)

# Ubuntu's logger puts a space after every "]", in nicks too.
_NICK = r"(?:\] (?=[\w\[|`^-]{1,3}\b)|\S){1,64}"
_MODES = " ~&@%+!"
_SAID = re.compile(r"(?:<([^<>]{1,100})>|\((\S{1,64})/#\S+\))(.*)", re.S)
_NOTICE = re.compile(r"-(?!!-)([^\s:(]{1,64}?)(?:[:/][@+]?[#&]\S*|\(\S*\))?-(?:\s(.*)|$)", re.S)
_MARKED = re.compile(r"(===|\*\*\*|\*|-!-|-->|<--|---|--|<->|=!=|[→←⇐—])\s(.*)", re.S)
_COLON = re.compile(r"(?:(#\w+) )?(?:[^\s\x00-\x7f]+ )?([\w.|`^-]{1,64}):(?: (.*)|$)", re.S)
_EVENT_MARKS = ("", "-->", "<--", "--", "-!-", "***", "=!=", "<->", "---", "→", "←")
_ACTOR = re.compile(rf"({_NICK})(.*)", re.S)
_HOST = r"(?:[\[(][^@]{0,100}@[^\])]{0,200}[\])]\s{0,4})?"
_COMINGS_AND_GOINGS = re.compile(
    rf"(.{{1,64}}?)\s{{1,4}}{_HOST}(?:has (?:joined|left) [#&]|has (?:joined|quit|left)(?: IRC)?\s*(?:[\[(]|$)"
    r"|is now known as \S|(?:entered|left) the room(?:\.| \(|$)|was kicked (?:off|from|by) |sets mode:? "
    r"|(?:has )?change[sd] (?:the )?topic (?:of|for|to))"
)
_NAMED_LATER = (
    re.compile(r"(?:Server)?[Mm]ode[/ ][#&]\S* \[.*\]\s+by (\S+)"),
    re.compile(r"\.\.\[topic/[^:\s]+:(.{1,64}?)\] ?:"),
    re.compile(r"(?:Joins|Parts|Quits): (\S+)"),
    re.compile(  # IRCCloud
        r"(\S+) (?:→ \S+$|(?:joined|left|quit) \(\S+@|set (?:[+-]\w|channel mode|the topic to\W)"
        r"|(?:de-?)?(?:opped|voiced) \S+$|(?:un-?)?banned \S+@)"
    ),
)
_UNMARKED_EVENT = re.compile(r"\S+ \(\S+@\S+\) (?:joined|left|quit)")
_ANONYMOUS = re.compile(
    r"Topic (?:for|set|is)\b|Netsplit\b|Irssi:|Now talking\b|Channel [#&]|Mode [#&]|You(?:'re| are) "
    r"|Channel (?:mode|timestamp)\b|(?:Joined|Left) channel\b|Socket closed"
)
_HEXCHAT_EVENT = re.compile(
    r"\S+ (?:(?:gives|removes) .{1,30} (?:to|from) \S|sets (?:ban|quiet|exempt|modes?|channel) |has kicked \S)"
    r"|Disconnected \(|Loaded log from "
)


class Speech(NamedTuple):
    author: str
    text: str
    kind: Kind = "message"
    bot: bool = False
    channel: str | None = None


def bare(nick: str) -> str:
    """Without the sign of an operator or a voice."""
    return nick.lstrip(_MODES).strip()[:256] or NOBODY


def _event_author(text: str) -> str | None:
    for pattern in (*_NAMED_LATER, _COMINGS_AND_GOINGS):
        if (found := pattern.match(text)) and re.fullmatch(r"(?:\] |\S)+", found[1]):
            return bare(found[1])
    return NOBODY if _ANONYMOUS.match(text) else None


def event(text: str) -> Speech:
    return Speech(_event_author(text) or NOBODY, text, "system")


def action(text: str) -> Speech:
    """Some clients mark events as they mark actions."""
    if author := _event_author(text):
        return Speech(author, text, "system")
    found = _ACTOR.match(text)
    return Speech(bare(found[1]), found[2].strip(), "action") if found else event(text)


def _columns(prefix: str, text: str) -> Speech:
    """WeeChat puts the nick, or a mark, in a column of its own."""
    if prefix == "*":
        return action(text)
    return event(text) if prefix in _EVENT_MARKS else Speech(bare(prefix.strip("<>")), text)


def parse_speech(body: str, *, timed: bool) -> Speech | None:
    """Without a time before it, `word: text` may be any prose."""
    if timed and body.startswith("\t") and body.count("\t") > 1:
        _, prefix, text = body.split("\t", 2)
        return _columns(prefix.strip(), text.strip())
    body = body.strip()
    if body.startswith("*\t") and _HEXCHAT_EVENT.match(body, 2):
        return event(body[2:])
    if found := _MARKED.match(body):
        return (action if found[1] in ("*", "===", "—") else event)(found[2].strip())
    if found := _SAID.match(body):
        return Speech(bare(found[1] or found[2]), found[3].strip())
    if found := _NOTICE.match(body):
        return Speech(bare(found[1]), (found[2] or "").strip(), bot=True)
    if timed and (found := _COLON.match(body)):
        return Speech(found[2], (found[3] or "").strip(), channel=found[1])
    return event(body) if timed and _UNMARKED_EVENT.match(body) else None


class _LogLine(NamedTuple):
    channel: str | None
    day: str | None
    stamp: str
    body: str


def _split(raw: str) -> _LogLine:
    found = _LINE.match(strip_irc_formatting(raw).lstrip())
    assert found, "every part is optional"
    return _LogLine(found["channel"], found["day"], found["framed"] or found["bare"] or "", found["body"])


class _LogReader:
    """Reads one line after another."""

    def __init__(self, dates: Dates, day: date = UNDATED) -> None:
        self._dates = dates
        self._clock = LogClock(day)
        self._zoned = False
        self.lacks_year = False

    @property
    def undated(self) -> bool:
        return self._clock.day == UNDATED

    def fields(self, speech: Speech) -> dict[str, Any]:
        author, text, kind, bot, _ = speech
        now = self._clock.now.replace(tzinfo=UTC) if self._zoned else self._clock.now
        return {"author": author, "text": text, "kind": kind, "bot": bot, "timestamp": now}

    def read(self, raw: str, where: str) -> Speech | None:
        """`None` for a line that only keeps the books. Raises `ValueError` for one that is not chat."""
        text = raw.strip()
        try:
            if found := _TURN.fullmatch(text):
                self._turn(found[1], where)
                return None
            if not text or _CLOSE.match(text):
                return None
            line = _split(raw)
            if not (speech := parse_speech(line.body, timed=bool(line.stamp))):
                raise ValueError("it is not a line of an IRC log")
            if line.day:
                self._turn(line.day, where)
            if line.stamp:
                self._tick(line.stamp, where)
        except OverflowError:
            raise ValueError("its date is out of range") from None
        return speech._replace(channel=line.channel) if line.channel else speech

    def _turn(self, text: str, where: str) -> None:
        if not (stamp := parse_stamp(text)) or not stamp.day:
            raise ValueError(f'"{text[:40]}" is not a date')
        self._clock.turn_to(self._dates.day(stamp.day, where))

    def _tick(self, text: str, where: str) -> None:
        if not (stamp := parse_stamp(text) or self._in_this_year(text)) or stamp.time is None:
            raise ValueError(f'"{text[:40]}" is not a time')
        if stamp.day:
            moment = self._dates.moment(stamp, where)
            self._zoned = moment.tzinfo is not None
            self._clock.set(moment.replace(tzinfo=None) if self._zoned else moment)
        else:
            self._clock.tick(stamp.time, whole_day=stamp.half_named)

    def _in_this_year(self, text: str) -> Stamp | None:
        """HexChat names the year only where a session begins."""
        now = self._clock.day
        stamp = _with_year(text, now.year)
        self.lacks_year |= stamp is not None and now.year == UNDATED.year
        if stamp is None or (isinstance(stamp.day, date) and stamp.day.month < now.month - 1):
            return _with_year(text, now.year + 1)
        return stamp


def _with_year(text: str, year: int) -> Stamp | None:
    found = _YEARLESS.fullmatch(text)
    return parse_stamp(f"{found[1]} {year} {found[2]}") if found else None


def parse_lines(lines: Iterable[str]) -> Iterator[Message]:
    """Exactly one message for each line, with the ids "0", "1", ... A line that is not chat is a `system` line."""
    log = _LogReader(Dates())
    for number, line in enumerate(lines):
        speech = None
        with suppress(ValueError):
            speech = log.read(line, f"line {number + 1}")
        yield Message(id=str(number), **log.fields(speech or event(line.strip())))


def matches(raw: str) -> bool:
    line = _split(raw)
    stamp = parse_stamp(line.stamp) or _with_year(line.stamp, 2000)
    if not (speech := parse_speech(line.body, timed=bool(stamp))):
        return bool(_TURN.fullmatch(raw.strip()))
    if stamp:
        return stamp.time is not None
    said = line.body.startswith("<") and " " not in speech.author and bool(speech.text) and not _MARKUP.match(line.body)
    return said or (speech.kind == "system" and speech.author != NOBODY)


def _network(source: Source) -> str:
    """Clients keep `network/#channel.log`, and ZNC `network/#channel/date.log`, perhaps with `moddata/log` between."""
    folders = source.path.parts[:-1]
    if not DATE_IN_NAME.sub("", stem_of(source.name)).strip("-_. "):
        folders = folders[:-1]
    return stem_of(next((name for name in reversed(folders) if not _DATE_FOLDER.fullmatch(name)), ""))


def read(source: Source) -> Iterator[Draft]:
    dates = Dates(source, lambda: (_split(raw).stamp for _, raw in source.quiet().lines()))
    log = _LogReader(dates, date_in_name(source.name))
    channel, origin = None, Origin("irc", _network(source))
    for number, raw in source.lines():
        where = f"line {number}"
        try:
            speech = log.read(raw, where)
        except ValueError as error:
            if log.undated and _TURN.fullmatch(raw.strip()):
                raise FormatError(
                    f"{source.name}: {where}: {error}; delete that line, and put the date in the file's name",
                    "unreadable_dates",
                ) from None
            source.skip(where, error)
            continue
        if speech:
            channel = speech.channel or channel
            yield Draft(where, log.fields(speech), channel, origin)
    if log.lacks_year:
        source.report("missing_time", "its lines name no year, and were dated from 1970")
