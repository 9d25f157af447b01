"""Zulip: an organisation's export, a reply of the messages API, or zulip-archive's file for each topic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from ..dates.moments import edit_time, timed_records
from ..input.documents import JsonDocument, Object, as_object, as_objects, as_text, first_text
from ..input.html import parse_html, words_of
from ..input.source import Source
from ..record import NOBODY, Draft, Origin
from ..timeline import Timeline

MESSAGES = "zerver_message"

_USERS = ("zerver_userprofile", "zerver_userprofile_crossrealm", "zerver_userprofile_mirrordummy")
_MESSAGE_FILE = re.compile(r"messages-\d+\.json")
_MENTION = re.compile(r"@(_?)\*\*([^*|\n]{0,100})(?:\|(\d+))?\*\*")
_HTML_MENTION = re.compile(r'class="user-mention"[^<>]{0,200}data-user-id="(\d+)"')
_HTML = re.compile(r"\s*<(?:p|blockquote|div|[uo]l|pre|h[1-6r]|table)\b")
_NO_TOPIC = ("", "(no topic)", "general chat", "\x07")
_PERSON, _STREAM = "1", "2"  # a recipient's type


def is_message(record: Object) -> bool:
    return "sender_full_name" in record or {"sender", "recipient", "date_sent", "subject"} <= record.keys()


def is_export(sources: Sequence[Source]) -> bool:
    names = [source.path.name for source in sources]
    return "realm.json" in names and any(map(_MESSAGE_FILE.fullmatch, names))


@dataclass
class _Realm:
    """The tables of `realm.json` that messages refer to."""

    name: str = ""
    users: dict[str, tuple[str, bool]] = field(default_factory=dict)
    streams: dict[str, str] = field(default_factory=dict)
    recipients: dict[str, tuple[str, str]] = field(default_factory=dict)
    members: dict[str, list[str]] = field(default_factory=dict)

    def load(self, source: Source) -> None:
        tables = (*_USERS, "zerver_realm", "zerver_stream", "zerver_recipient", "zerver_subscription")
        for table, item, _ in JsonDocument(source).entries(*tables):
            row = as_object(item)
            key = first_text(row, "id")
            if table in _USERS:
                is_bot = row.get("is_bot") is True or table.endswith("crossrealm")
                self.users[key] = first_text(row, "full_name") or first_text(row, "email").partition("@")[0], is_bot
                if not is_bot:
                    source.note_person(key, self.users[key][0])
            elif table == "zerver_realm":
                self.name = first_text(row, "string_id", "name")
            elif table == "zerver_stream":
                self.streams[key] = first_text(row, "name")
            elif table == "zerver_recipient":
                self.recipients[key] = first_text(row, "type"), first_text(row, "type_id")
            elif table == "zerver_subscription":
                self.members.setdefault(first_text(row, "recipient"), []).append(first_text(row, "user_profile"))

    def user(self, key: str) -> tuple[str, bool]:
        return self.users.get(key) or (f"user {key}" if key else NOBODY, False)

    def channel(self, record: Object) -> str:
        """A stream's name, or those of the people in a direct chat."""
        if people := as_objects(record.get("display_recipient")):
            return ", ".join(sorted(first_text(person, "full_name") for person in people))
        if not (recipient := first_text(record, "recipient")):
            return first_text(record, "display_recipient")
        kind, target = self.recipients.get(recipient, ("", ""))
        keys = {target, first_text(record, "sender")} if kind == _PERSON else self.members.get(recipient, ())
        name = self.streams.get(target) if kind == _STREAM else ", ".join(sorted(self.user(key)[0] for key in keys))
        return name or first_text(record, "recipient_name") or f"channel {recipient}"


def _decoded(name: str) -> str:
    """zulip-archive writes a byte as `.2E`."""
    return unquote(name.replace(".", "%")) if re.fullmatch(r"(?:[\w~-]|\.[0-9A-F]{2})+", name) else name


def _draft(where: str, record: Object, realm: _Realm) -> Draft:
    sender, text = first_text(record, "sender_id", "sender"), as_text(record.get("content"))
    name, is_bot = realm.user(sender)
    if first_text(record, "content_type") == "text/html" or ("sender" not in record and _HTML.match(text)):
        mentions, text = _HTML_MENTION.findall(text), words_of(parse_html(text))
    else:
        mentions = [key or written for silent, written, key in _MENTION.findall(text) if not silent]
        text = _MENTION.sub(lambda found: f"@{found[2] or realm.user(found[3] or '')[0]}", text)
    fields = {
        "id": first_text(record, "id"),
        "author": first_text(record, "sender_full_name") or name,
        "author_id": sender,
        "text": text.removeprefix("/me "),
        "kind": "action" if text.startswith("/me ") else "message",
        "bot": is_bot or record.get("sender_full_name") in ("Notification Bot", "Welcome Bot", "Email Gateway"),
        "mentions": mentions,
    }
    return Draft(where, fields, edited_at=edit_time(record, "last_edit_time", "last_edit_timestamp"))


def read(document: JsonDocument, path: str, timeline: Timeline, realm: _Realm | None = None) -> None:
    """A topic is a native thread. zulip-archive gives the stream and the topic only as a folder's and a file's name."""
    source, realm = document.source, realm or _Realm()
    stream = _decoded(re.sub(r"^\d+-", "", source.path.parent.name))
    for where, record, _, timestamp in timed_records(document, [path], "date_sent", "timestamp", "pub_date"):
        draft, name = _draft(where, record, realm), realm.channel(record)
        topic = (
            first_text(record, "subject")
            if name or "subject" in record
            else _decoded(source.path.name.removesuffix(".json"))
        )
        topic = topic.removeprefix("✔ ")  # the mark of a resolved topic
        draft.fields["timestamp"] = timestamp
        if topic not in _NO_TOPIC:
            draft.topic = topic.casefold()
            draft.fields.update(new_thread=True, metadata={"topic": topic})
        timeline.part_of(source, Origin("zulip", realm.name), name or stream).add(draft)


def read_export(sources: Sequence[Source], timeline: Timeline) -> None:
    realms = {source.path.parent: _Realm() for source in sources if source.path.name == "realm.json"}
    for source in sources:
        if source.path.name == "realm.json":
            realms[source.path.parent].load(source)
    for source in sources:
        if _MESSAGE_FILE.fullmatch(source.path.name):
            read(JsonDocument(source), MESSAGES, timeline, realms.get(source.path.parent))
