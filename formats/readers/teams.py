"""Microsoft Teams: the messages of a channel or a chat, as Microsoft Graph lists them."""

import re

from ..dates.moments import Dates, edit_time
from ..input.documents import JsonDocument, Object, as_objects, as_text, dig, first_text, joined
from ..input.html import parse_html, words_of
from ..record import NOBODY, Draft, Origin, as_attachments
from ..timeline import Timeline

_MENTION = re.compile(r"</at>(?:&nbsp;|\s)<at id=\"(\d+)\">|<at\b[^<>]{0,40}>")


def is_message(record: Object) -> bool:
    return "createdDateTime" in record and "content" in dig(record, "body")


def _text(record: Object, mentioned: dict[str, str]) -> str:
    def mention(found: re.Match[str]) -> str:
        """Each word of a name may be a mention of its own."""
        if not found[1]:
            return "@"
        return " " if mentioned.get(found[1], "") == mentioned.get(str(int(found[1][:9]) - 1)) else " @"

    text = as_text(dig(record, "body").get("content"))
    if dig(record, "body").get("contentType") == "html":
        text = words_of(parse_html(_MENTION.sub(mention, text)))
    files = as_attachments(first_text(file, "name") for file in as_objects(record.get("attachments")))
    return joined(first_text(record, "subject"), text or files)


def _draft(where: str, record: Object, document: JsonDocument) -> Draft:
    sender = dig(record, "from", "user") or dig(record, "from", "application")
    users = {first_text(each, "id"): dig(each, "mentioned", "user") for each in as_objects(record.get("mentions"))}
    mentioned = {number: first_text(user, "id") for number, user in users.items()}
    reactors = (dig(each, "user", "user") for each in as_objects(record.get("reactions")))
    for user in (*users.values(), *reactors, *as_objects(dig(record, "eventDetail").get("members"))):
        document.source.note_person(first_text(user, "id"), first_text(user, "displayName"))
    quoted = (file for file in as_objects(record.get("attachments")) if file.get("contentType") == "messageReference")
    event = first_text(dig(record, "eventDetail"), "@odata.type").rpartition(".")[2].removesuffix("EventMessageDetail")
    event = "a deleted message" if record.get("deletedDateTime") else re.sub("(?=[A-Z])", " ", event).lower()
    speech = bool(sender) and not event and first_text(record, "messageType") in ("", "message")
    fields = {
        "id": first_text(record, "id"),
        "author": first_text(sender, "displayName", "id") or NOBODY,
        "author_id": first_text(sender, "id"),
        "text": event or _text(record, mentioned),
        "kind": "message" if speech else "system",
        "bot": bool(dig(record, "from", "application")),
        "mentions": list(mentioned.values()),
        "in_thread": first_text(record, "replyToId"),
        "reply_to": first_text(next(quoted, {}), "id"),
        "url": first_text(record, "webUrl"),
    }
    return Draft(where, fields, edited_at=edit_time(record, "lastEditedDateTime"))


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    dates = Dates(document.source, lambda: (first_text(post, "createdDateTime") for post in document.objects(path)))
    for where, post, _ in document.records(path):
        chat = first_text(dig(post, "channelIdentity"), "channelId") or first_text(post, "chatId")
        part = timeline.part_of(document.source, Origin("teams", "", chat))
        for record in (post, *as_objects(post.get("replies"))):
            draft = _draft(where, record if record is post else {"replyToId": post.get("id"), **record}, document)
            draft.fields["timestamp"] = dates.of_record(first_text(record, "createdDateTime"), where)
            part.add(draft)
