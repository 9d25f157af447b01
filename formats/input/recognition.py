"""Which reader a file needs, by its content."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from tempfile import SpooledTemporaryFile

from ..errors import FormatError, LimitError
from ..readers import (
    discord,
    google_chat,
    irc,
    matrix,
    mattermost,
    messenger,
    rows,
    slack,
    streams,
    table,
    telegram,
    whatsapp,
    zulip,
)
from ..record import Draft
from ..timeline import Timeline
from .documents import JsonDocument, Object, as_list, as_object, as_objects, parse
from .limits import MIB
from .source import Source

_LOGS = (
    (streams.matches_raw, streams.read_raw),
    (streams.matches_text, streams.read_text),
    (whatsapp.matches, whatsapp.read),
    (irc.matches, irc.read),
)
_LISTS = ("", "messages", "chunk", "events", "data", "items", "records", "comments", zulip.MESSAGES, *telegram.CHATS)
"""Where a document may keep its messages, the likeliest first."""
_PLATFORMS = (
    (("messages",), discord.is_message, discord.read),
    (_LISTS, matrix.is_event, matrix.read),
    (_LISTS, slack.is_message, slack.read),
    (("messages", *telegram.CHATS), telegram.is_message, telegram.read),
    (("messages",), messenger.is_message, messenger.read),
    (_LISTS, google_chat.is_message, google_chat.read),
    (_LISTS, streams.is_comment, streams.read_comments),
    (_LISTS, zulip.is_message, zulip.read),
)
"""The lists in which a platform's messages stand, how one is told, and their reader."""
_JSON_START = re.compile(r'\s*+(?:(?:```|//).*+\s*+)?(?:\{\s*(?:["}]|$)|\[\s*(?:[{\[\]]|$))')
_PAGE = re.compile(r"\s*<(!doctype |html[ >]|\?xml )", re.I)
_LINES, _WIDTH = 200, 2000  # how much of a file is looked at
_KNOWN = "a known platform's export, an IRC or stream log, JSON Lines, CSV or an xlsx workbook"

_MEDIA = re.compile(r"\.(jpe?g|png|gif|webp|heic|tgs|mp[34]|m4a|mov|webm|ogg|opus|aac|wav|pdf)$", re.I)
_ATTACHMENTS = {
    "result.json": re.compile(
        r"(chats/chat_\d+/)?(\w+_(files|messages)/|files/|messages\d*\.html)|(css|js|lists)/|export_results"
    ),
    "messages.html": re.compile(r"(\w+_(files|messages)|files|css|js)/"),
    "export_results.html": re.compile(r"(css|js|lists)/"),
    "message_1.json": re.compile(r"files/"),
    "group_info.json": re.compile(r"(?!messages\.json$)"),
    "import.jsonl": re.compile(r"data/"),
}
"""A file that marks an export's folder, and what that folder holds besides the chat."""


def _unrecognised(source: Source) -> FormatError:
    if source.start.startswith((b"\xd0\xcf\x11\xe0", b"PK\x03\x04")):  # as .xls and .ods begin
        return FormatError(f"{source.name} is not an xlsx workbook; save it as xlsx or CSV", "unknown_format")
    if not source.head.strip():
        return FormatError(f"{source.name} is empty", "unknown_format")
    hint = "; export it as JSON instead" if _PAGE.match(source.head) else ""
    return FormatError(f"{source.name} is not {_KNOWN}{hint}", "unknown_format")


def _object_in(source: Source, line: str) -> Object:
    with suppress(ValueError):
        return as_object(parse(line.strip().removesuffix(","), source.name))
    return {}


def _read_document(source: Source, timeline: Timeline) -> Iterator[Draft]:
    document = JsonDocument(source)
    first: dict[str, list[object]] = {}
    for path, item, _ in islice(document.entries(*_LISTS, searching=True), None if document.small else 100):
        first.setdefault(path, []).append(item)
    if not first:
        if document.head.keys() & {"", "messages", "comments"}:
            return iter(())
        if not document.small:
            raise _unrecognised(source)
        return rows.read_objects(source, lambda _: [("record 1", as_object(document.value))])
    path = min(first, key=_LISTS.index)
    sample = as_objects(first[path][:20])
    has_guild = any(key.startswith("guild.") for key in document.head)
    for lists, is_message, reader in () if source.options.columns else _PLATFORMS:
        if path in lists and (any(map(is_message, sample)) or (has_guild and reader is discord.read)):
            reader(document, path, timeline)
            return iter(())
    return rows.read_objects(source, lambda s: (entry[:2] for entry in document.records(path, source=s)))


def _first_lines(source: Source) -> list[str]:
    lines: list[str] = []
    with suppress(LimitError):  # a whole document may be one line
        lines.extend(islice((line for _, line in source.quiet().lines() if line.strip()), 10))
    return lines


def _is_json_lines(source: Source) -> bool:
    """A document may be on one line, or have a record on each, but then its first line is no whole record."""
    first, *rest = _first_lines(source) or [" "]
    if record := _object_in(source, first):
        return bool(rest) or not (
            any(as_list(record.get(key)) for key in _LISTS) or record.keys() & {"chats", "messages"}
        )
    opens_document = _JSON_START.match(first) and (first.lstrip()[0] == "[" or first.rstrip()[-1] in "{[,")
    return not opens_document and any(line[0] == "{" and _object_in(source, line) for line in rest)


def _read_json_lines(source: Source, timeline: Timeline) -> Iterator[Draft]:
    _, first = next(rows.json_lines(source.quiet()), ("", {}))
    if source.options.columns or not (matrix.is_event(first) or mattermost.is_line(first)):
        return rows.read_objects(source, rows.json_lines)
    if matrix.is_event(first):
        matrix.read_lines(source, timeline)
    else:
        mattermost.read(source, timeline)
    return iter(())


def _read_log(source: Source, lines: list[str]) -> Iterator[Draft] | None:
    """A stray line that looks like chat does not make prose a log. WhatsApp's messages may run to many lines."""
    filled = [line[:_WIDTH] for line in lines if line.strip()]
    votes = {reader: sum(map(matches, filled)) for matches, reader in _LOGS}
    best = max(votes, key=votes.__getitem__)
    return best(source) if best is whatsapp.read or votes[best] >= len(filled) / 5 else None


def _read_lines(source: Source, lines: list[str]) -> Iterator[Draft]:
    """Whichever comes first decides: a table's header, or a line of chat."""
    mapping = source.options.columns
    may_be_log = not mapping
    if may_be_log and discord.matches_text(lines):
        return discord.read_text(source)
    for number, line in enumerate(lines, 1):
        if may_be_log and any(matches(line[:_WIDTH]) for matches, _ in _LOGS):
            if drafts := _read_log(source, lines):
                return drafts
            may_be_log = False
        for header in table.headers(number, line, mapping):
            if header.columns.complete:
                return table.read(source, header)
    raise table.refusal(source, lines) or _unrecognised(source)


def _read_file(source: Source, timeline: Timeline) -> Iterator[Draft]:
    """Logs and tables are read in their own order, and come back. A platform's export goes into `timeline`."""
    if source.is_workbook:
        return table.read_workbook(source)
    head = source.head
    if telegram.is_page(head):
        telegram.read_page(source, timeline)
        return iter(())
    if source.binary or not head.strip() or _PAGE.match(head):
        raise _unrecognised(source)
    if _is_json_lines(source):
        return _read_json_lines(source, timeline)
    if _JSON_START.match(head):
        return _read_document(source, timeline)
    return _read_lines(source, source.head_lines()[:_LINES])


def _pass_over(source: Source, reason: str) -> None:
    """Photos and the like need no warning."""
    if not source.binary:
        source.report("unreadable_file", f"{reason}, and was left out")


def _is_attachment(name: str, folders: dict[str, set[str]]) -> bool:
    for slash in re.finditer("/", name):
        files, below = folders.get(name[: slash.start()], ()), name[slash.end() :]
        if any(mark in files and pattern.match(below) for mark, pattern in _ATTACHMENTS.items()):
            return True
    return bool(_MEDIA.search(name))


def _read_each(sources: Sequence[Source], timeline: Timeline) -> Iterator[tuple[Source, Draft]]:
    folders: dict[str, set[str]] = {}
    for source in sources:
        folders.setdefault(str(source.path.parent), set()).add(source.path.name)
    from_whatsapp = {source.path.parent for source in sources if whatsapp.CHAT_FILE.fullmatch(source.path.name)}
    for source in sources:
        if len(sources) > 1 and _is_attachment(source.name, folders):
            continue
        if source.path.parent in from_whatsapp and not whatsapp.CHAT_FILE.fullmatch(source.path.name):
            _pass_over(source, "it was taken for an attachment of the WhatsApp chat")
            continue
        try:
            for draft in _read_file(source, timeline):
                yield source, draft
        except FormatError as error:
            if len(sources) == 1 or error.code not in ("unknown_format", "unknown_columns"):
                raise
            _pass_over(source, "it is not chat in a known format")


def read_files(sources: Sequence[Source]) -> Iterator[tuple[Source, Draft]]:
    with SpooledTemporaryFile(8 * MIB) as spool:
        timeline = Timeline(spool)
        if slack.is_export(sources):
            slack.read_export(sources, timeline)
        elif zulip.is_export(sources):
            zulip.read_export(sources, timeline)
        else:
            yield from _read_each(sources, timeline)
        google_chat.name_spaces(sources, timeline)
        yield from timeline.drafts()
