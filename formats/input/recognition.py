"""Which reader a file needs, by its content."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from tempfile import TemporaryFile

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
    teams,
    telegram,
    transcript,
    youtube,
    zulip,
)
from ..readers.layouts import LAYOUTS
from ..record import Draft
from ..timeline import Timeline
from .documents import JsonDocument, JsonLines, Object, as_list, as_object, parse
from .limits import MIB
from .source import Source

_Reader = Callable[[Source], Iterator[Draft]]

_LOGS = ((streams.matches_raw, streams.read_raw), (streams.matches_text, streams.read_text), (irc.matches, irc.read))
_LISTS = (
    *("", "messages", "chunk", "events", "data", "items", "records", "comments", "value"),
    *(zulip.MESSAGES, *telegram.CHATS),
)
"""Where a document may keep its messages, the likeliest first."""
_AS_LINES = "one to a line"
_PLATFORMS = (
    (("messages",), discord.is_message, discord.read),
    ((*_LISTS, _AS_LINES), discord.is_api_message, discord.read_api),
    ((*_LISTS, _AS_LINES), matrix.is_event, matrix.read),
    ((*_LISTS, _AS_LINES), teams.is_message, teams.read),
    ((*_LISTS, _AS_LINES), youtube.is_action, youtube.read),
    ((_AS_LINES,), mattermost.is_line, mattermost.read),
    (_LISTS, slack.is_message, slack.read),
    (("messages", *telegram.CHATS), telegram.is_message, telegram.read),
    (("messages",), messenger.is_message, messenger.read),
    (_LISTS, google_chat.is_message, google_chat.read),
    (_LISTS, streams.is_comment, streams.read_comments),
    (_LISTS, zulip.is_message, zulip.read),
)
"""The lists in which a platform's messages stand, how one is told, and their reader."""
_PAGES = ((telegram.is_page, telegram.read_page), (discord.is_page, discord.read_page))
_WHATSAPP_FILE = re.compile(r"(_chat|.*WhatsApp).*\.txt", re.I)
_NOT_CHAT = re.compile(r"[\W\dTZ]{8,40}(?:\w+(?:\.| - ))?(?:INFO|DEBUG|WARN(?:ING)?|ERROR|TRACE)\b|[\d:.,]+ --> \d")
"""A line of a program's log, or of subtitles."""
_JSON_START = re.compile(r'\s*+(?:(?:```|//).*+\s*+)?(?:\{\s*(?:["}]|$)|\[\s*(?:[{\[\]]|$))')
_PAGE = re.compile(r"\s*<(!doctype |html[ >]|\?xml )", re.I)
_LINES, _CHAT_LINES, _WIDTH = 200, 50, 2000
"""How much of a file is searched for a table's header, and at first for chat."""
_KNOWN = "a known program's export, an IRC or stream log, JSON Lines, CSV or an xlsx workbook"

_MEDIA = re.compile(r"\.(jpe?g|png|gif|webp|heic|tgs|mp[34]|m4a|mov|webm|ogg|opus|aac|wav|pdf)$|\.html_Files/", re.I)
_ATTACHMENTS = {
    "result.json": re.compile(
        r"(chats/chat_\d+/)?(\w+_(files|messages)/|files/|messages\d*\.html)|(css|js|lists)/|export_results"
    ),
    "messages.html": re.compile(r"(\w+_(files|messages)|files|css|js)/"),
    "export_results.html": re.compile(r"(css|js|lists)/"),
    "message_1.json": re.compile(r"files/"),
    "group_info.json": re.compile(r"(?!messages\.json$)"),
    "chat.md": re.compile(r"index\.html|media/"),
    "data.json": re.compile(r"chat\.md"),
    "stream_index.json": re.compile(r"stream_index"),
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


def _read_json(document: JsonDocument, path: str, sample: list[Object], timeline: Timeline) -> Iterator[Draft]:
    source, has_guild = document.source, any(key.startswith("guild.") for key in document.head)
    for lists, is_message, reader in () if source.options.columns else _PLATFORMS:
        if path in lists and (any(map(is_message, sample)) or (has_guild and reader is discord.read)):
            reader(document, path, timeline)
            return iter(())
    return rows.read_objects(source, lambda again: (entry[:2] for entry in type(document)(again).records(path)))


def _read_document(source: Source, timeline: Timeline) -> Iterator[Draft]:
    document, first = JsonDocument(source), dict[str, list[Object]]()
    for path, item, _ in islice(document.entries(*_LISTS, searching=True), 100 if source.size > MIB else None):
        if len(first.setdefault(path, [])) < 20:
            first[path].append(as_object(item))
    if first:
        path = min(first, key=_LISTS.index)
        return _read_json(document, path, first[path], timeline)
    if document.head.keys() & {"", "messages", "comments", "value"}:
        return iter(())
    if source.size > MIB:
        raise _unrecognised(source)
    return rows.read_objects(source, lambda _: [("record 1", as_object(parse("".join(source.blocks()), source.name)))])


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


def _chat_reader(source: Source, lines: list[str]) -> tuple[int | None, _Reader | None]:
    """How many lines come before the chat, and the reader with the best evidence.

    A layout needs someone to speak in it, and a log a fifth of the lines. Of those, the one that starts first wins.
    """
    filled = [(number, line[:_WIDTH]) for number, line in enumerate(lines) if line.strip()]
    timed, head = [pair for pair in filled if not _NOT_CHAT.match(pair[1])], "\n".join(lines)
    claims: list[tuple[int, int, _Reader]] = []
    for layout in LAYOUTS:
        if not layout.sign or layout.sign.search(head):
            found = [(number, parts) for number, line in timed if (parts := transcript.header(layout, line))]
            spoken = any(parts.get("author") for _, parts in found)
            plausible = found and (layout.sign or found[0][0] <= 10 or len(found) >= len(filled) / 5)
            if plausible and (spoken or layout.sign or _WHATSAPP_FILE.fullmatch(source.path.name)):
                claims.append((found[0][0], -2 * len(found), partial(transcript.read, layout)))
    for matches, reader in _LOGS:
        if (numbers := [number for number, line in timed if matches(line)]) and len(numbers) >= len(filled) / 5:
            claims.append((numbers[0], -len(numbers), reader))
    return min(claims, key=lambda claim: claim[:2])[::2] if claims else (None, None)


def _read_lines(source: Source, lines: list[str]) -> Iterator[Draft]:
    """Whichever comes first decides: a table's header, or a line of chat."""
    mapping = source.options.columns
    start, reader = (None, None) if mapping else _chat_reader(source, lines[:_CHAT_LINES])
    for number, line in enumerate(lines[:start][:_LINES], 1):
        for header in table.headers(number, line, mapping):
            if header.columns.complete:
                return table.read(source, header)
    if reader := reader or (None if mapping else _chat_reader(source, lines)[1]):  # a chat may open with many joins
        return reader(source)
    raise table.refusal(source, lines) or _unrecognised(source)


def _read_file(source: Source, timeline: Timeline) -> Iterator[Draft]:
    """Logs and tables are read in their own order, and come back. A platform's export goes into `timeline`."""
    if source.is_workbook:
        return table.read_workbook(source)
    head = source.head
    for is_page, read_page in _PAGES:
        if is_page(head):
            read_page(source, timeline)
            return iter(())
    if source.binary or not head.strip() or _PAGE.match(head):
        raise _unrecognised(source)
    if _is_json_lines(source):
        return _read_json(JsonLines(source), _AS_LINES, list(islice(JsonLines(source).objects(), 1)), timeline)
    if _JSON_START.match(head):
        return _read_document(source, timeline)
    return _read_lines(source, source.head_lines())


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
    from_whatsapp = {source.path.parent for source in sources if _WHATSAPP_FILE.fullmatch(source.path.name)}
    for source in sources:
        if len(sources) > 1 and _is_attachment(source.name, folders):
            continue
        if source.path.parent in from_whatsapp and not _WHATSAPP_FILE.fullmatch(source.path.name):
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
    with TemporaryFile() as spool:
        timeline = Timeline(spool)
        if any(discord.PACKAGE_FILE.fullmatch(source.name) for source in sources):
            raise discord.package_refusal(sources[0].path.parts[0])
        if slack.is_export(sources):
            slack.read_export(sources, timeline)
        elif zulip.is_export(sources):
            zulip.read_export(sources, timeline)
        else:
            yield from _read_each(sources, timeline)
        google_chat.name_spaces(sources, timeline)
        yield from timeline.drafts()
