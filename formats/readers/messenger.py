"""Facebook Messenger and Instagram: "Download your information" as JSON, and Messenger's encrypted chats."""

import re
from contextlib import suppress

from ..dates.moments import timed_records
from ..input.documents import JsonDocument, Object, as_object, as_objects, as_text, first_text, joined
from ..record import Draft, Origin, as_attachments
from ..timeline import Timeline

_MEDIA = ("photos", "videos", "audio_files", "files", "gifs", "media")
_EVENTS = ("Call", "Subscribe", "Unsubscribe")
_REACTION = re.compile(r"Liked a message|(.{1,100} r|R)eacted \S{1,10} to your message ?")


def is_message(record: Object) -> bool:
    return {"sender_name", "timestamp_ms"} <= record.keys() or {"senderName", "timestamp", "isUnsent"} <= record.keys()


def _readable(text: str) -> str:
    """Meta writes each byte of UTF-8 as a character of its own."""
    if not text.isascii():
        with suppress(UnicodeError):
            return text.encode("latin-1").decode()
    return text


def _text(record: Object) -> str:
    text, share = as_text(record.get("content") or record.get("text")), as_object(record.get("share"))
    if not text or text.endswith("sent an attachment."):
        files = [file for key in _MEDIA for file in as_objects(record.get(key))] + [as_object(record.get("sticker"))]
        shared = joined(first_text(share, "share_text"), first_text(share, "link"))
        text = shared or as_attachments(first_text(file, "uri") for file in files) or text
    return _readable(text)


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    part = timeline.part(document.source, Origin("messenger"), in_order=False)
    seen: dict[str, int] = {}
    for where, record, _, timestamp in timed_records(document, [path], stamp_of=_stamp):
        text, unsent = _text(record), record.get("is_unsent") is True or record.get("isUnsent") is True
        event = unsent or "call_duration" in record or record.get("type") in _EVENTS or _REACTION.fullmatch(text)
        # There are no ids. The millisecond serves, as it is the same in every export.
        count = seen[_stamp(record)] = seen.get(_stamp(record), 0) + 1
        fields = {
            "id": _stamp(record) if count == 1 else f"{_stamp(record)}-{count}",
            "author": _readable(first_text(record, "sender_name", "senderName")) or "Deleted Account",
            "text": text or ("a deleted message" if unsent else ""),
            "timestamp": timestamp,
            "kind": "system" if event else "message",
        }
        part.add(Draft(where, fields))
    for person in document.objects("participants"):
        document.source.note_person("", _readable(first_text(person, "name")))
    head = document.head
    part.name = _readable(first_text(head, "title")) or re.sub(r"_\d+$", "", first_text(head, "threadName"))
    # The path is `inbox/name_id`. Its folder and its name can change.
    part.origin = Origin("messenger", "", re.split("[/_]", first_text(head, "thread_path"))[-1])


def _stamp(record: Object) -> str:
    return first_text(record, "timestamp_ms", "timestamp")
