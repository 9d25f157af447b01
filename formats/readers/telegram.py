"""Telegram Desktop's export of one chat or a whole account, as `result.json` or as `messages.html`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from html.parser import HTMLParser

from ..dates.moments import Dates, edit_time, timed_records
from ..dates.stamps import parse_stamp
from ..errors import LimitError
from ..input.documents import JsonDocument, Object, as_list, as_object, as_objects, as_text, first_text
from ..input.limits import JSON_DEPTH, RECORD_CHARACTERS
from ..input.source import Source
from ..record import NOBODY, Draft, Origin, as_attachments
from ..timeline import Part, Timeline

CHATS = ("chats.list.messages", "left_chats.list.messages")

_RICH_PARTS = ("title", "text", "source", "formula", "block", "blocks", "items", "rows", "cells", "articles", "caption")
_RICH_MEDIA = ("photo", "video", "audio", "file", "map", "embed", "inline_image")
_MEDIA_TITLES = ("title", "place_name", "game_title")
_MEDIA_KINDS = {
    "photo": "photo",
    "location_information": "location",
    "contact_information": "contact",
    "giveaway_information": "giveaway",
    "giveaway_results": "giveaway results",
    "file": "file",
}


def is_message(record: Object) -> bool:
    return "type" in record and not {"date_unixtime", "from", "from_id", "actor", "text_entities"}.isdisjoint(record)


def _rich(node: object) -> str:
    """A rich message is a tree of blocks, whose text is a tree of spans."""
    if not isinstance(node, dict):
        return "\n".join(filter(None, map(_rich, node))) if isinstance(node, list) else as_text(node)
    kind = first_text(node, "type")
    if kind == "concat":
        return "".join(map(_rich, as_list(node.get("text"))))
    if "cells" in node:
        return " | ".join(map(_rich, as_list(node["cells"])))
    words = _rich([node.get(key) for key in _RICH_PARTS])
    return words or (as_attachments([first_text(node, "file_name") or kind]) if kind in _RICH_MEDIA else "")


def _text(record: Object) -> str:
    text = record.get("text")
    if isinstance(text, list):
        return "".join(as_text(part.get("text") if isinstance(part, dict) else part) for part in text)
    return as_text(text) or _rich(record.get("rich_message"))


def _media(record: Object) -> str:
    for key in ("poll", "todo_list", "invoice_information"):
        if title := first_text(as_object(record.get(key)), "question", "title"):
            return title
    if emoji := first_text(record, "sticker_emoji"):
        return f"[sticker {emoji}]"
    # In place of a file that was not downloaded stands a note in brackets.
    saved = next((path for key in ("file", "photo") if (path := first_text(record, key)) and path[-1] != ")"), "")
    kind = first_text(record, "media_type").replace("_", " ") or next(
        (v for k, v in _MEDIA_KINDS.items() if k in record), ""
    )
    return as_attachments([first_text(record, "file_name", *_MEDIA_TITLES) or saved or kind])


def _event(record: Object) -> str:
    subject = first_text(record, "title") or ", ".join(filter(None, map(as_text, as_list(record.get("members")))))
    return _text(record) or ": ".join(filter(None, (first_text(record, "action", "type").replace("_", " "), subject)))


def _user(number: str) -> str:
    return f"user{number}" if number.isdigit() else number


def _draft(where: str, record: Object) -> Draft:
    service = first_text(record, "type").lower() in ("service", "unsupported")
    fields = {
        "id": first_text(record, "id"),
        "author": first_text(record, "from", "actor") or (NOBODY if service else "Deleted Account"),
        "author_id": _user(first_text(record, "from_id", "actor_id")),
        "text": _event(record) if service else _text(record) or _media(record),
        "kind": "system" if service else "message",
        "mentions": [_user(first_text(part, "user_id")) for part in as_objects(record.get("text"))],
        "reply_to": None if service or record.get("reply_to_peer_id") else first_text(record, "reply_to_message_id"),
    }
    return Draft(where, fields, edited_at=edit_time(record, "edited_unixtime", "edited"))


def _finish(link: str, topics: set[str], draft: Draft) -> None:
    """In a forum, a message that replies to nothing names its topic instead."""
    if draft.fields.get("reply_to") in topics:
        draft.fields["reply_to"] = None
    if link and draft.fields["id"]:
        draft.fields["url"] = f"{link}/{draft.fields['id']}"


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    chats: list[tuple[Object, Part, set[str]]] = []
    lists = CHATS if path in CHATS else [path]
    for where, record, head, timestamp in timed_records(
        document, lists, lambda r: first_text(r, "date_unixtime", "date")
    ):
        if not chats or chats[-1][0] is not head:
            chats.append((head, timeline.part(document.source, Origin("telegram")), set()))
        _, part, topics = chats[-1]
        draft = _draft(where, record)
        draft.fields["timestamp"] = timestamp
        part.add(draft)
        if record.get("action") == "topic_created":
            topics.add(draft.fields["id"])
    for head, part, topics in chats:
        chat_id, kind = first_text(head, "id"), first_text(head, "type")
        link = f"https://t.me/c/{chat_id}" if chat_id and kind.endswith(("supergroup", "channel")) else ""
        part.name, part.origin = first_text(head, "name", "type"), Origin("telegram", "", chat_id)
        part.finish = partial(_finish, link, topics)


def is_page(head: str) -> bool:
    return head.lstrip()[:1] == "<" and "page_body" in head and bool(re.search(r"""class=["']?history""", head))


@dataclass
class _PageMessage:
    where: str
    id: str
    service: bool
    stamp: str = ""
    reply_to: str = ""
    link: str = ""
    texts: dict[str, list[str]] = field(default_factory=dict)

    def text(self, role: str) -> str:
        return "".join(self.texts.get(role, ())).strip()


class _PageParser(HTMLParser):
    """Collects the text of each `div` under the role that its classes give it. An inner `div` inherits the role."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._roles = [""]
        self._message = self.header = _PageMessage("", "", True)
        self._size = 0
        self.messages: list[_PageMessage] = []
        """The last may be unfinished."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        role = self._roles[-1]
        if tag == "div":
            if len(self._roles) > JSON_DEPTH:
                raise LimitError(f"{self._name}: a page may be nested {JSON_DEPTH} levels deep, and this is deeper")
            self._roles.append(self._role({key: value or "" for key, value in attrs}, role))
        elif tag in ("br", "p", "li", "tr", "h1", "h2", "h3", "h4") and role == "text":
            self._add("\n")
        elif tag == "a" and role in ("reply_to", "media"):
            link = dict(attrs).get("href") or ""
            if role == "media":
                self._message.link = link
            elif found := re.search(r"#go_to_message(-?\d+)", link):
                self._message.reply_to = found[1]

    def _role(self, attributes: dict[str, str], outer: str) -> str:
        classes = attributes.get("class", "").split()
        if "message" in classes and attributes.get("id", "").startswith("message"):
            self._message = _PageMessage(f"line {self.getpos()[0]}", attributes["id"][7:], "service" in classes)
            self.messages.append(self._message)
            self._size = 0
            return "text" if self._message.service else ""
        if "date" in classes and not self._message.stamp:
            self._message.stamp = attributes.get("title", "")
        if "from_name" in classes:
            return "" if outer == "forwarded" else "from_name"
        if outer == "media":
            return "title" if "title" in classes or "question" in classes else outer
        if "text" in classes or "rich_message" in classes:
            return "text"
        if "userpic_wrap" in classes:
            return ""
        return (
            "media" if "media_wrap" in classes else next((c for c in classes if c in ("reply_to", "forwarded")), outer)
        )

    def handle_endtag(self, tag: str) -> None:
        if tag == "div" and len(self._roles) > 1:
            self._roles.pop()
        elif tag in ("blockquote", "pre") and self._roles[-1] == "text":
            self._add(" ")

    def handle_data(self, data: str) -> None:
        if self._roles[-1] in ("text", "from_name", "title"):
            self._add(re.sub(r"[\r\n]\s*", " ", data))

    def _add(self, text: str) -> None:
        self._size += len(text)
        if self._size > RECORD_CHARACTERS:
            raise LimitError(
                f"{self._name}: the message at {self._message.where} is over {RECORD_CHARACTERS:,} characters"
            )
        self._message.texts.setdefault(self._roles[-1], []).append(text)


def _page_messages(source: Source, parser: _PageParser) -> Iterator[_PageMessage]:
    for block in source.blocks():
        parser.feed(block)
        if len(parser.rawdata) > RECORD_CHARACTERS:
            raise LimitError(f"{source.name}: a tag in it is over {RECORD_CHARACTERS:,} characters long")
        yield from parser.messages[:-1]
        del parser.messages[:-1]
    yield from parser.messages


def read_page(source: Source, timeline: Timeline) -> None:
    """A message that follows one by the same person has no name. A notice has no time, and gets the next one's."""
    folder = source.path.parent.name
    part = timeline.part(source, Origin("telegram", folder if re.fullmatch(r"chat_\d+", folder) else ""))
    parser, dates = _PageParser(source.name), Dates(source.name, "dmy")
    author, timestamp = NOBODY, None
    topics: set[str] = set()
    waiting: list[Draft] = []

    def release() -> None:
        for draft in waiting:
            draft.fields["timestamp"] = timestamp
            part.add(draft)
        waiting.clear()

    for message in _page_messages(source, parser):
        text = message.text("text")
        if not message.service:
            author = re.sub(r"\s+via @\w+$", "", message.text("from_name")[:300]) or author
            title = message.text("title")
            text = text or (f"[{title}]" if title else as_attachments([message.link]))
            fields = {"id": message.id, "author": author, "text": text, "kind": "message", "reply_to": message.reply_to}
            waiting.append(Draft(message.where, fields))
            timestamp = dates.of_record(source, message.stamp, message.where)
            release()
        elif not (message.id.startswith("-") and parse_stamp(text)):  # which is a day's heading
            waiting.append(Draft(message.where, {"id": message.id, "author": NOBODY, "text": text, "kind": "system"}))
            if " created topic " in text:
                topics.add(message.id)
    release()
    part.name, part.finish = parser.header.text("text"), partial(_finish, "", topics)
