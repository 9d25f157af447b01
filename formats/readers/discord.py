"""DiscordChatExporter's JSON and plain text, and what its CSV needs beyond the usual columns."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from typing import Any

from ..dates.moments import Dates, edit_time, timed_records
from ..dates.stamps import parse_stamp
from ..errors import LimitError
from ..input.documents import JsonDocument, Object, as_object, as_objects, as_text, first_text
from ..input.limits import RECORD_CHARACTERS
from ..input.source import Source
from ..record import Draft, Origin, as_attachments
from ..timeline import Timeline

ORIGIN = Origin("discord")

# The exporter writes the number of a type that it has no name for.
_REPLIES = ("Reply", "19")
_SPEECH = (*_REPLIES, "", "Default", "0", "ChatInputCommand", "20", "ContextMenuCommand", "23")
_THREADS = ("GuildNewsThread", "GuildPublicThread", "GuildPrivateThread", "10", "11", "12")
_EVENT_TEXT = re.compile(
    r"Pinned a message\.|Joined the server\.|Left the group\.|Started a thread\."
    r"|Changed the channel (icon\.|name[.:].*)"
    r"|Started a call( that lasted [\d,. ]+ minutes)?\.|(Added|Removed) (a recipient|.+ (to|from) the group)\."
)
_RULE = re.compile(r"={20,}\s*")
_HEADER = re.compile(r"\s*\[([^\]]{8,60})\] (\S.{0,100}?)(?: \(pinned\))?\s*")
_SECTION = re.compile(r"^\{(Forwarded Message|Attachments|Embed|Stickers|Reactions)\}$", re.M)
_FOOTER = re.compile(r"={20,80}\n{1,9}Exported .{1,20} message\(s\)\n{1,9}={20,80}\s*\Z")


def is_message(record: Object) -> bool:
    return "isBot" in as_object(record.get("author")) and "timestampEdited" in record


def matches_columns(keys: set[str]) -> bool:
    return {"author", "date", "content", "attachments"} <= keys


def mend_row(fields: dict[str, Any]) -> None:
    """The CSV and the plain text have no types, so events are told by the exporter's fixed words."""
    if "#" in fields["author"]:
        fields["author"] = re.sub(r"(?<=.)#\d{4}$", "", fields["author"])
    if _EVENT_TEXT.fullmatch(fields["text"]):
        fields["kind"] = "system"


def _name(user: Object) -> str:
    return first_text(user, "nickname", "name", "id")


def _embed(embed: Object) -> str:
    fields = (f"{first_text(field, 'name')}: {first_text(field, 'value')}" for field in as_objects(embed.get("fields")))
    words = "\n".join(filter(None, (first_text(embed, "title"), first_text(embed, "description"), *fields)))
    author, image = as_object(embed.get("author")), as_object(embed.get("image") or embed.get("thumbnail"))
    return words or first_text(author, "name") or first_text(embed, "url") or as_attachments([first_text(image, "url")])


def _text(record: Object) -> str:
    text = as_text(record.get("content")) or "\n".join(filter(None, map(_embed, as_objects(record.get("embeds")))))
    if forwarded := as_object(record.get("forwardedMessage")):
        text = "\n".join(filter(None, (text, _text(forwarded))))
    if text:
        return text
    files = (item for key in ("attachments", "stickers") for item in as_objects(record.get(key)))
    return as_attachments(first_text(file, "fileName", "name", "url") for file in files)


def _draft(where: str, record: Object) -> Draft:
    author, text, kind = as_object(record.get("author")), _text(record), first_text(record, "type")
    mentioned = {first_text(user, "id"): _name(user) for user in as_objects(record.get("mentions"))}
    fields = {
        "id": first_text(record, "id"),
        "author": _name(author),
        "author_id": first_text(author, "id"),
        "text": text,
        "kind": "message" if kind in _SPEECH else "system",
        "bot": author.get("isBot") is True,
        "mentions": list(mentioned),
    }
    draft = Draft(where, fields, edited_at=edit_time(record, "timestampEdited"))
    # Pins, forwards and announcements from other servers have a `reference` too.
    if kind in _REPLIES and (parent := first_text(as_object(record.get("reference")), "messageId")):
        fields["reply_to"] = parent
        written = (key for key, name in mentioned.items() if key and (f"@{name}" in text or f"{key}>" in text))
        draft.unaided["mentions"] = list(written)
    return draft


def _finish(link: str, thread: tuple[str, str] | None, draft: Draft) -> None:
    fields = draft.fields
    fields["url"] = f"{link}/{fields['id']}" if link and fields["id"] else None
    if thread and fields["id"] != thread[0]:
        fields["in_thread"] = thread[0]
    elif thread and thread[1].rstrip(".…").casefold() not in fields["text"].casefold():
        fields["text"] = f"{thread[1]}\n{fields['text']}".rstrip()  # a forum post's title is often its question


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    part = timeline.part(document.source, ORIGIN)
    for where, record, _, timestamp in timed_records(document, [path], lambda r: first_text(r, "timestamp")):
        draft = _draft(where, record)
        draft.fields["timestamp"] = timestamp
        part.add(draft)
    head = partial(first_text, document.head)
    guild, channel, part.name = head("guild.id"), head("channel.id"), head("channel.name")
    link = f"https://discord.com/channels/{guild if guild.strip('0') else '@me'}/{channel}" if channel else ""
    # A thread has the id of the message that started it, and its channel stands where a channel's category would.
    if head("channel.type") in _THREADS and channel and head("channel.categoryId").strip("0"):
        part.thread = channel, part.name
        channel, part.name = head("channel.categoryId"), head("channel.category")
    part.origin, part.finish = Origin("discord", guild, channel), partial(_finish, link, part.thread)


def _header(line: str) -> re.Match[str] | None:
    found = _HEADER.fullmatch(line) if "] " in line else None
    stamp = found and parse_stamp(found[1])
    return found if stamp and stamp.day and stamp.time is not None else None


def matches_text(lines: list[str]) -> bool:
    """By its preamble or, where that was cut off, by headers that hold a name and no words."""
    filled = [line for line in lines if line.strip()]
    if any(_RULE.fullmatch(a) and b.lstrip().startswith("Guild:") for a, b in pairwise(filled[:6])):
        return True
    names = [found[2] for line in filled if (found := _header(line[:300]))]
    bare = all(re.fullmatch(r"[\w.]{2,32}|[^:<>]{2,32}#\d{4}", name) for name in names)
    return bool(names) and bare and len(filled) > len(names) and _header(filled[0][:300]) is not None


def _entries(source: Source) -> Iterator[tuple[str, re.Match[str] | None, str]]:
    """Each header with what follows it. The preamble comes first, with none. A header follows an empty line."""
    where, header, size = "", None, 0
    lines: list[str] = []
    for number, line in chain(source.lines(), [(0, "")]):
        found = _header(line) if not (header and lines and lines[-1]) else None
        if found or not number:
            yield where, header, "\n".join(lines)
            where, header, lines, size = f"line {number}", found, [], 0
        elif (size := size + len(line) + 1) > RECORD_CHARACTERS:
            raise LimitError(
                f"{source.name}: the message at {where or 'line 1'} is over {RECORD_CHARACTERS:,} characters"
            )
        else:
            lines.append(line.rstrip())


def _words(body: str) -> str:
    text, *rest = _SECTION.split(_FOOTER.sub("", body) if "Exported " in body else body)
    sections: dict[str, list[str]] = {}
    for name, content in zip(rest[::2], rest[1::2], strict=True):
        sections.setdefault(name, []).extend(filter(None, content.split("\n")))
    forwarded = [line for line in sections.get("Forwarded Message", ()) if not line.startswith("Originally sent: ")]
    files = as_attachments([*sections.get("Attachments", ()), *sections.get("Stickers", ())])
    return "\n".join([text.strip("\n"), *forwarded]).strip("\n") or "\n".join(sections.get("Embed", ())) or files


def read_text(source: Source) -> Iterator[Draft]:
    dates = Dates(source.name, source.options.date_order, lambda: (h[1] for _, h, _ in _entries(source.quiet()) if h))
    channel, origin = None, ORIGIN
    for where, header, body in _entries(source):
        if header:
            fields = {"author": header[2], "text": _words(body), "timestamp": dates.of_record(source, header[1], where)}
            mend_row(fields)
            yield Draft(where, fields, channel, origin)
        elif found := re.search(r"Guild: (.*)\s+Channel: (?:(.*) / )?(.*)", body[:1000]):
            channel, origin = found[3], Origin("discord", " / ".join(filter(None, found.groups()[:2])))
