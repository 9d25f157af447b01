"""Discord: DiscordChatExporter's JSON and HTML, the API's own lists, and what its CSV and plain text need besides."""

import re
from functools import partial
from typing import Any

from ..dates.moments import Dates, edit_time, timed_records
from ..errors import FormatError
from ..input.documents import JsonDocument, Object, as_object, as_objects, as_text, dig, first_text, joined
from ..input.html import Fragment, fragments, words_of
from ..input.source import Source
from ..record import NOBODY, Draft, Origin, as_attachments
from ..timeline import Timeline

PACKAGE_FILE = re.compile(r".*/c?\d{15,20}/channel\.json")
ORIGIN = Origin("discord")

# The exporter writes the number of a type that it has no name for.
_REPLIES = ("Reply", "19")
_SPEECH = (*_REPLIES, "", "Default", "0", "ChatInputCommand", "20", "ContextMenuCommand", "23")
_THREADS = ("GuildNewsThread", "GuildPublicThread", "GuildPrivateThread", "10", "11", "12")
_NAMES = ("nickname", "name", "global_name", "username")
_EVENTS = {"6": "Pinned a message.", "7": "Joined the server.", "21": "Started a thread."}
_EVENT_TEXT = re.compile(
    r"Pinned a message\.|Joined the server\.|Left the group\.|Started a thread\."
    r"|Changed the channel (icon\.|name[.:].*)"
    r"|Started a call( that lasted [\d,. ]+ minutes)?\.|(Added|Removed) (a recipient|.+ (to|from) the group)\."
)
_SECTION = re.compile(r"^\{(Forwarded Message|Attachments|Embed|Stickers|Reactions)\}$", re.M)
_FOOTER = re.compile(r"={20,80}\n{1,9}Exported .{1,20} message\(s\)\n{1,9}={20,80}\s*\Z")
_MARKUP = re.compile(r"<@!?(\d+)>|<a?(:\w+:)\d+>|<([@#])&?(\d+)>")
_MESSAGE_TAG = re.compile(r"<div\s[^<>]{0,300}?(?:data-message-id=|chatlog__message-group)")
_FIRST_MILLISECOND = 1_420_070_400_000


def is_message(record: Object) -> bool:
    return "isBot" in as_object(record.get("author")) and "timestampEdited" in record


def is_api_message(record: Object) -> bool:
    own_keys = record.keys() & {"channel_id", "edited_timestamp", "mention_everyone", "message_reference"}
    return "username" in dig(record, "author") and {"id", "content", "timestamp"} <= record.keys() and bool(own_keys)


def package_refusal(name: str) -> FormatError:
    return FormatError(
        f"{name} is from Discord's data package, which holds only your own messages, and so no conversation; "
        "export the channel with DiscordChatExporter, or run `unbraid bot discord` in it",
        "own_messages_only",
    )


def matches_columns(keys: set[str]) -> bool:
    return {"author", "date", "content", "attachments"} <= keys


def mend_row(fields: dict[str, Any]) -> None:
    """The CSV and the plain text have no types, so events are told by the exporter's fixed words."""
    if "#" in fields["author"]:
        fields["author"] = re.sub(r"(?<=.)#\d{4}$", "", fields["author"])
    if _EVENT_TEXT.fullmatch(fields["text"]):
        fields["kind"] = "system"


def finish_text(fields: dict[str, Any], _: object) -> None:
    """The plain text has a section for each thing that a message holds besides its words."""
    body = fields["text"]
    text, *rest = _SECTION.split(_FOOTER.sub("", body) if "Exported " in body else body)
    sections: dict[str, list[str]] = {}
    for name, content in zip(rest[::2], rest[1::2], strict=True):
        sections.setdefault(name, []).extend(filter(None, content.split("\n")))
    forwarded = [line for line in sections.get("Forwarded Message", ()) if not line.startswith("Originally sent: ")]
    files = as_attachments([*sections.get("Attachments", ()), *sections.get("Stickers", ())])
    text = "\n".join([text.strip("\n"), *forwarded]).strip("\n")
    fields["text"] = text or "\n".join(sections.get("Embed", ())) or files
    mend_row(fields)


def _name(source: Source, user: Object) -> str:
    """The name that the chat shows. The others are noted."""
    names = [first_text(dig(user, "member"), "nick"), *(first_text(user, key) for key in _NAMES)]
    if not (user.get("isBot") or user.get("bot")):
        source.note_person(first_text(user, "id"), *names)
    return next(filter(None, names), first_text(user, "id"))


def _embed(embed: Object) -> str:
    fields = (f"{first_text(field, 'name')}: {first_text(field, 'value')}" for field in as_objects(embed.get("fields")))
    words = joined(first_text(embed, "title"), first_text(embed, "description"), *fields)
    author, image = as_object(embed.get("author")), as_object(embed.get("image") or embed.get("thumbnail"))
    return words or first_text(author, "name") or first_text(embed, "url") or as_attachments([first_text(image, "url")])


def _text(record: Object) -> str:
    text = as_text(record.get("content")) or "\n".join(filter(None, map(_embed, as_objects(record.get("embeds")))))
    snapshot = next(iter(as_objects(record.get("message_snapshots"))), None)
    if forwarded := dig(record, "forwardedMessage") or dig(snapshot, "message"):
        text = joined(text, _text(forwarded))
    files = (item for key in ("attachments", "stickers", "sticker_items") for item in as_objects(record.get(key)))
    text = text or first_text(dig(record, "poll", "question"), "text")
    return text or as_attachments(first_text(file, "fileName", "filename", "name", "url") for file in files)


def _draft(source: Source, where: str, record: Object) -> Draft:
    author, text, kind = dig(record, "author"), _text(record), first_text(record, "type")
    mentioned = {first_text(user, "id"): _name(source, user) for user in as_objects(record.get("mentions"))}
    reactors = (user for each in as_objects(record.get("reactions")) for user in as_objects(each.get("users")))
    for user in filter(
        None, (*reactors, dig(record, "interaction", "user"), dig(record, "referenced_message", "author"))
    ):
        _name(source, user)
    if "<" in text:  # the API leaves mentions and emoji as markup, and so may the exporter
        text = _MARKUP.sub(lambda m: f"@{mentioned.get(m[1], m[1])}" if m[1] else m[2] or m[3] + m[4], text)
    fields = {
        "id": first_text(record, "id"),
        "author": _name(source, {"member": record.get("member"), **author}),
        "author_id": first_text(author, "id"),
        "text": text or ("" if kind in _SPEECH else _EVENTS.get(kind, "a notice")),
        "kind": "message" if kind in _SPEECH else "system",
        "bot": True in (author.get("isBot"), author.get("bot")),
        "mentions": list(mentioned),
    }
    draft = Draft(where, fields, edited_at=edit_time(record, "timestampEdited", "edited_timestamp"))
    # Pins, forwards and announcements from other servers have a reference too.
    reference = dig(record, "reference") or dig(record, "message_reference")
    if kind in _REPLIES and (parent := first_text(reference, "messageId", "message_id")):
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
    for where, record, _, timestamp in timed_records(document, [path], "timestamp"):
        draft = _draft(document.source, where, record)
        draft.fields["timestamp"] = timestamp
        part.add(draft)
    head = partial(first_text, document.head)
    guild, channel, part.name = head("guild.id"), head("channel.id"), head("channel.name")
    link = f"https://discord.com/channels/{guild if guild.strip('0') else '@me'}/{channel}" if channel else ""
    if head("channel.type") in ("DirectTextChat", "1"):
        document.source.note_person("", part.name)
    # A thread has the id of the message that started it, and its channel stands where a channel's category would.
    if head("channel.type") in _THREADS and channel and head("channel.categoryId").strip("0"):
        part.thread = channel, part.name
        channel, part.name = head("channel.categoryId"), head("channel.category")
    part.origin, part.finish = Origin("discord", guild, channel), partial(_finish, link, part.thread)


def read_api(document: JsonDocument, path: str, timeline: Timeline) -> None:
    for where, record, _, timestamp in timed_records(document, [path], "timestamp"):
        draft = _draft(document.source, where, record)
        draft.fields["timestamp"] = timestamp
        timeline.part_of(document.source, Origin("discord", "", first_text(record, "channel_id"))).add(draft)


def is_page(head: str) -> bool:
    return bool(re.match(r"\s*<", head) and re.search(r"""(\.|class=["']?)chatlog__""", head))


def _page_text(page: Fragment) -> str:
    for mark in page.all("chatlog__edited-timestamp"):
        mark.text = ""
    holders = page.all("chatlog__attachment", "chatlog__forwarded-attachments")
    holders += page.all("chatlog__embed-generic-image", "chatlog__embed-generic-video", "chatlog__embed-generic-gifv")
    files = (file.get("href") or file.get("src", "") for each in holders for file in each.iter("a", "img", "source"))
    return (
        page.text("chatlog__content", "chatlog__forwarded-content", "chatlog__system-notification-content")
        or page.text("chatlog__embed-title", "chatlog__embed-description", "chatlog__embed-field")
        or as_attachments([*dict.fromkeys(files), page.attribute("title", "chatlog__sticker")])
    )


def read_page(source: Source, timeline: Timeline) -> None:
    """Dates follow the exporter's locale, but an id holds its own millisecond. Only a group's first has a header."""
    channel = re.findall(r"\[(\d{15,20})\]", source.path.name)
    part = timeline.part(source, Origin("discord", "", channel[-1] if channel else ""))
    dates, sender, parent = Dates(source), {"author": NOBODY, "author_id": "", "bot": False}, None
    for page in fragments(source, _MESSAGE_TAG):
        if len(titles := page.all("preamble__entry")) > 1:
            part.name = words_of(titles[1]).rpartition(" / ")[2]
        for name in page.all("chatlog__author", "chatlog__author-name", "chatlog__system-notification-author"):
            is_bot = bool(page.all("chatlog__author-tag", "chatlog__bot-tag"))
            user = {"id": name.get("data-user-id", ""), "nickname": words_of(name), "name": name.get("title")}
            sender = {"author": _name(source, user | {"bot": is_bot}), "author_id": user["id"], "bot": is_bot}
        mentions = [each for each in page.all("chatlog__markdown-mention") if each.get("title")]
        for each in mentions + page.all("chatlog__reply-author", "chatlog__reference-name"):
            _name(source, {"nickname": words_of(each).removeprefix("@"), "name": each.get("title")})
        if target := re.search(r"\d+", page.attribute("onclick", "chatlog__reply-link", "chatlog__reference-link")):
            parent = target[0]
        if key := page.attribute("data-message-id", "chatlog__message-container", "chatlog__message"):
            stamp = page.attribute("title", "chatlog__timestamp", "chatlog__short-timestamp")
            stamp = str((int(key) >> 22) + _FIRST_MILLISECOND) if re.fullmatch(r"[0-9]{15,20}", key) else stamp
            fields = {
                "id": key,
                "text": (text := _page_text(page)),
                "timestamp": dates.of_record(stamp, page.where),
                "kind": "system" if page.all("chatlog__system-notification-content") else "message",
                "reply_to": parent,
                "mentions": [name[1:] for name in map(words_of, mentions) if name in text],
            }
            part.add(Draft(page.where, fields | sender))
            parent = None
