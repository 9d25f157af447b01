"""Telegram Desktop's export of one chat or a whole account, as `result.json` or as `messages.html`."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

from ..dates.moments import Dates, edit_time, find_zone, timed_records
from ..dates.stamps import parse_stamp
from ..input.documents import JsonDocument, Object, as_list, as_object, as_objects, as_text, dig, first_text, joined
from ..input.html import Fragment, fragments, words_of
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
_NAMING = {"contact_information", "forwarded_from", "members", "inviter", "saved_from", "author", "reactions"}
_MESSAGE_TAG = re.compile(r"""<div\s[^<>]{0,200}?\bid=["']?message-?\d""")
_SUMMER_ZONES: dict[float, str] = {
    0: "Europe/London", 1: "Europe/Berlin", 2: "Europe/Kyiv", 10: "Australia/Sydney", 12: "Pacific/Auckland",
    -5: "America/New_York", -6: "America/Chicago", -7: "America/Denver", -8: "America/Los_Angeles",
}  # fmt: skip
"""The offsets at which most places have summer time."""
_HOUR = timedelta(hours=1)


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
    return _text(record) or joined(first_text(record, "action", "type").replace("_", " "), subject, by=": ")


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


def _note_people(source: Source, record: Object) -> None:
    contact = dig(record, "contact_information")
    card = f"{first_text(contact, 'first_name')} {first_text(contact, 'last_name')}" if contact else ""
    names = [first_text(record, key) for key in ("forwarded_from", "inviter", "saved_from", "author")]
    names += (
        first_text(each, "from")
        for kind in as_objects(record.get("reactions"))
        for each in as_objects(kind.get("recent"))
    )
    for name in filter(None, (card, *names, *as_list(record.get("members")))):
        source.note_person("", as_text(name))
    for part in as_objects(record.get("text")):
        if part.get("type") == "mention_name":
            source.note_person(_user(first_text(part, "user_id")), first_text(part, "text"))


class _Topics:
    """In a forum, a message that replies to nothing names its topic instead."""

    def __init__(self) -> None:
        self._created, self._spoken, self._replies = set[str](), set[str](), Counter[str]()
        self.may_be_forum = True

    def note(self, fields: Object, *, creates: bool) -> None:
        if fields["kind"] != "system":
            self._spoken.add(fields["id"])
            self._replies[fields["reply_to"] or ""] += 1
        elif creates:
            self._created.add(fields["id"])

    def finish(self, link: str, draft: Draft) -> None:
        """The export may begin after a topic was created. What many reply to, and nobody was seen to say, is one."""
        fields, many = draft.fields, 3 if "" in self._replies else 2  # only in a forum does every message reply
        unseen = (
            self.may_be_forum and (parent := fields["reply_to"]) not in self._spoken and self._replies[parent] >= many
        )
        if unseen or fields["reply_to"] in self._created:
            fields["reply_to"] = None
        if link and fields["id"]:
            fields["url"] = f"{link}/{fields['id']}"


def read(document: JsonDocument, path: str, timeline: Timeline) -> None:
    chats: list[tuple[Object, Part, _Topics]] = []
    lists = CHATS if path in CHATS else [path]
    for where, record, head, timestamp in timed_records(document, lists, "date_unixtime", "date"):
        if not chats or chats[-1][0] is not head:
            chats.append((head, timeline.part(document.source, Origin("telegram")), _Topics()))
        _, part, topics = chats[-1]
        draft = _draft(where, record)
        draft.fields["timestamp"] = timestamp
        part.add(draft)
        topics.note(draft.fields, creates=record.get("action") == "topic_created")
        if not _NAMING.isdisjoint(record) or draft.fields["mentions"]:
            _note_people(document.source, record)
    for head, part, topics in chats:
        chat_id, kind = first_text(head, "id"), first_text(head, "type")
        link = f"https://t.me/c/{chat_id}" if chat_id and kind.endswith(("supergroup", "channel")) else ""
        part.name, part.origin = first_text(head, "name", "type"), Origin("telegram", "", chat_id)
        part.finish, topics.may_be_forum = partial(topics.finish, link), kind.endswith("supergroup")
        if kind == "personal_chat":
            document.source.note_person(_user(chat_id), part.name)


def is_page(head: str) -> bool:
    return head.lstrip()[:1] == "<" and "page_body" in head and bool(re.search(r"""class=["']?history""", head))


def _page_time(source: Source, dates: Dates, text: str, where: str) -> datetime | None:
    """A page shows the time on the wall, but names the winter's offset all year."""
    moment, stamp = dates.of_record(text, where), parse_stamp(text)
    if not (moment and stamp and stamp.offset is not None and 1970 < moment.year < 9999):
        return moment
    zone = find_zone(source.options.timezone or _SUMMER_ZONES.get(stamp.offset / _HOUR))
    placed = (moment + stamp.offset).replace(tzinfo=zone).astimezone(UTC) if zone else moment
    if moment - placed != _HOUR:
        return moment
    if not source.options.timezone:
        source.report_once("ambiguous_zone", f"summer time was taken to be as in {zone}; if not, pass --timezone")
    return placed


def _page_text(source: Source, page: Fragment) -> str:
    titles = "".join(map(words_of, page.all("title", "question")[:1]))
    if page.all("media_contact"):
        source.note_person("", titles)
        titles = "contact"
    links = [link.get("href", "") for media in page.all("media_wrap") for link in media.iter("a")]
    text = page.text("rich_message") or page.text("text")
    return text or (f"[{titles}]" if titles else as_attachments(links[-1:]))


def read_page(source: Source, timeline: Timeline) -> None:
    """A message that follows one by the same person has no name. A notice has no time, and gets the next one's."""
    folder = source.path.parent
    part = timeline.part(source, Origin("telegram", folder.name if re.fullmatch(r"chat_\d+", folder.name) else ""))
    dates = Dates(source, lambda: (page.attribute("title", "date") for page in fragments(source, _MESSAGE_TAG)))
    topics, timestamp = timeline.notes.get(("telegram", folder), (_Topics(), None))
    author, waiting = NOBODY, list[Draft]()

    def release() -> None:
        for draft in waiting:
            draft.fields["timestamp"] = timestamp
            part.add(draft)
            topics.note(draft.fields, creates=" created topic " in draft.fields["text"])
        waiting.clear()

    for page in fragments(source, _MESSAGE_TAG):
        if not (key := page.attribute("id", "message")[7:]):
            part.name = page.text("text")
        elif not page.all("service"):
            names = [(name.text or "").strip()[:300] for name in page.all("from_name")]
            if page.all("forwarded") and names:
                source.note_person("", names.pop())
            author = re.sub(r"\s+via @\w+$", "", names[0]) if names else author
            links = " ".join(link.get("href", "") for each in page.all("reply_to") for link in each.iter("a"))
            parent = "".join(re.findall(r"#go_to_message(-?\d+)", links)[:1])
            fields = {"id": key, "author": author, "text": _page_text(source, page), "kind": "message"}
            waiting.append(Draft(page.where, fields | {"reply_to": parent}))
            timestamp = _page_time(source, dates, page.attribute("title", "date"), page.where)
            release()
        elif parse_stamp(text := page.text("service")) and key.startswith("-"):  # a day's heading
            timestamp = timestamp or dates.parse(text, page.where)
        else:
            fields = {"id": key, "author": NOBODY, "text": text, "kind": "system", "reply_to": ""}
            waiting.append(Draft(page.where, fields))
    release()
    timeline.notes["telegram", folder], part.finish = (topics, timestamp), partial(topics.finish, "")
