"""Matrix events: Element's JSON export, a reply of the `/messages` API, or a bare list."""

import re
import sys
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote

from ..dates.moments import edit_time, timed_records
from ..input.documents import JsonDocument, Object, as_list, as_object, as_text, dig, first_text, joined
from ..input.source import Source
from ..record import Draft, Origin
from ..timeline import Part, Timeline

_FALLBACK = re.compile(r"\A> (?:\* )?<@[^\n]*(?:\n>[^\n]*)*\n{0,2}")
_PILL = re.compile(r"https://matrix\.to/#/((?:@|%40)[^\"'?<>\s]{1,250})")
_MEMBERSHIPS = {"join": "joined", "leave": "left", "invite": "was invited", "ban": "was banned", "knock": "knocked"}


def is_event(record: Object) -> bool:
    return "sender" in record and ("origin_server_ts" in record or "event_id" in record)


def _content(event: Object) -> Object:
    return as_object(event.get("content"))


def _relation(event: Object) -> Object:
    return as_object(_content(event).get("m.relates_to"))


def _thread(event: Object) -> str:
    relation = _relation(event)
    return first_text(relation, "event_id") if relation.get("rel_type") in ("m.thread", "io.element.thread") else ""


def _is_edit(event: Object) -> bool:
    return _relation(event).get("rel_type") == "m.replace"


class _MatrixRoom:
    """What other events say about a message: who its sender is, and how it was edited."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.names: dict[str, str] = {}
        self.edits: dict[tuple[str, str], tuple[datetime | None, Object]] = {}
        self.senders: dict[str, str] = {}

    def note(self, event: Object) -> None:
        sender = self.senders[first_text(event, "event_id")] = sys.intern(first_text(event, "sender"))
        if event.get("type") == "m.room.member":
            user, name = first_text(event, "state_key"), first_text(_content(event), "displayname")
            self.names.setdefault(user, name)
            earlier = dig(event, "unsigned", "prev_content") or dig(event, "prev_content")
            self._source.note_person(user, name, first_text(earlier, "displayname"))
        if _is_edit(event) and (content := as_object(_content(event).get("m.new_content"))):
            key = first_text(_relation(event), "event_id"), sender  # only its sender may edit a message
            edited, (before, _) = edit_time(event, "origin_server_ts"), self.edits.get(key, (None, None))
            if not (before and edited and edited < before):
                self.edits[key] = edited, content

    def finish(self, draft: Draft) -> None:
        fields = draft.fields
        event, sender = fields.pop("event"), fields["author_id"]
        if fields["kind"] == "system":
            fields["text"] = self.event(event)
        else:
            draft.edited_at, content = self.edits.get((fields["id"], sender), (None, _content(event)))
            said, draft.unaided["mentions"] = self.speech(event, content)
            fields.update(said)
        fields["author"] = self.name(sender)

    def name(self, user: str) -> str:
        return self.names.get(user) or user.removeprefix("@").partition(":")[0]

    def event(self, event: Object) -> str:
        kind, content = first_text(event, "type"), _content(event)
        if kind == "m.room.member":
            user, membership = first_text(event, "state_key", "sender"), first_text(content, "membership")
            self.names[user] = first_text(content, "displayname") or self.name(user)
            return f"{self.name(user)} {_MEMBERSHIPS.get(membership, membership)}"
        if _is_edit(event):
            return "edited a message"
        if kind in ("m.room.message", "m.room.encrypted"):
            return "a deleted message"
        detail = first_text(content, "name", "topic") or first_text(_relation(event), "key")
        return joined(kind.removeprefix("m.").removeprefix("room."), detail, by=": ")

    def speech(self, event: Object, content: Object) -> tuple[dict[str, Any], list[str]]:
        """The message's fields, and those of its mentions that the sender wrote."""
        relation, text = _relation(event), as_text(content.get("body"))
        target = first_text(as_object(relation.get("m.in_reply_to")), "event_id")
        pills = _PILL.findall(as_text(content.get("formatted_body")).rpartition("</mx-reply>")[2])
        listed = list(map(as_text, as_list(as_object(content.get("m.mentions")).get("user_ids"))))
        written = [*map(unquote, pills), *(user for user in listed if user != self.senders.get(target))]
        fields = {
            "text": _FALLBACK.sub("", text) if target else text,
            "kind": "action" if content.get("msgtype") == "m.emote" else "message",
            "bot": content.get("msgtype") == "m.notice",
            "mentions": [*listed, *written],
            "reply_to": None if _thread(event) and relation.get("is_falling_back") else target,
        }
        return fields, list(dict.fromkeys(filter(None, written)))


def _is_speech(event: Object) -> bool:
    kind, content = first_text(event, "type"), _content(event)
    said = "ciphertext" in content or (kind in ("m.room.message", "m.sticker", "") and "body" in content)
    return said and not _is_edit(event)


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    source, room, room_id = document.source, _MatrixRoom(document.source), ""
    parts: dict[str, Part] = {}
    for event in document.objects("state") if path == "chunk" else ():
        room.note(event)
    for where, event, _, timestamp in timed_records(document, [path], "origin_server_ts"):
        room.note(event)
        sender, event_id, speech = first_text(event, "sender"), first_text(event, "event_id"), _is_speech(event)
        if (room_id := first_text(event, "room_id") or room_id) not in parts:
            # Events that came before the first to name a room are that room's.
            part = parts[room_id] = parts.pop("") if "" in parts else timeline.part(source, Origin("matrix"))
            part.name, part.origin, part.finish = room_id, Origin("matrix", "", room_id), room.finish
        fields = {
            "id": event_id,
            "author": sender,
            "author_id": sender,
            "text": first_text(_content(event), "body"),
            "timestamp": timestamp,
            "kind": "message" if speech else "system",
            "in_thread": _thread(event) if speech else None,
            "url": f"https://matrix.to/#/{quote(room_id, '!:')}/{quote(event_id, '$:')}"
            if room_id and event_id
            else None,
            "event": event,
        }
        parts[room_id].add(Draft(where, fields))
    for key in ("room_creator", "exported_by"):
        source.note_person("", first_text(document.head, key))
    for part in parts.values():
        part.name = first_text(document.head, "room_name") or part.name
