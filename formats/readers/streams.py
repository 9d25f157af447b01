"""The chat of live streams: raw IRC lines with tags, TwitchDownloader's JSON and chat-downloader's text."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from ...schema.text import strip_irc_formatting
from ..dates.clock import UNDATED, midnight
from ..dates.moments import Dates, timed_records
from ..dates.stamps import parse_stamp
from ..input.documents import JsonDocument, Object, as_object, as_text, first_text, joined
from ..input.source import Source
from ..record import NOBODY, Draft, Origin
from ..timeline import Timeline

_LINE = re.compile(
    r"(?:[<>] |\[(?P<logged>[^\]]{4,40})\] |(?P<iso>\d[\d:.TZ+ -]{8,34}) )?"
    r"(?:@(?P<tags>\S+) +)?(?::(?P<nick>[^\s!@]++)\S* +)?(?P<command>[A-Z]{3,20}|\d{3})"
    r"(?: +(?P<target>[^\s:]\S*))?(?: +(?:[^\s:]\S* +)*+:?(?P<text>.*))?",
    re.S,
)
_TWITCH, _IRC = Origin("twitch"), Origin("irc")
_ESCAPES = {"s": " ", ":": ";", "r": "\r", "n": "\n"}
_PLUMBING = re.compile(r"PING|PONG|CAP|PASS|RECONNECT|(GLOBALUSER|USER|ROOM)STATE|\d{3}")
_EVENTS = {"JOIN": "joined", "PART": "left", "CLEARCHAT": "cleared messages", "CLEARMSG": "deleted a message"}
_TEXT_LINE = re.compile(r"\s*(-?\d[\d:. APM-]{3,30}?)\s+\|\s*(.*)", re.S)
_TEXT_SPEECH = re.compile(r"(?:\((?:[^()]|\([^()]*\))*\) )?(?:\*([^*]{1,30})\* )?([^:|]{1,100}?)(?:: (.*)|:?$)", re.S)
_ELAPSED = re.compile(r"(-?)(?:(\d{1,3}):)?(\d{1,4}):(\d\d)")


def hide_reply_name(draft: Draft) -> None:
    """Twitch puts `@name` before a reply."""
    if draft.fields["text"].startswith("@"):
        draft.unaided["text"] = draft.fields["text"].partition(" ")[2]


def _tags(text: str) -> dict[str, str]:
    pairs = (tag.partition("=") for tag in text.split(";"))
    return {key: _unescaped(value) if "\\" in value else value for key, _, value in pairs}


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.?)", lambda found: _ESCAPES.get(found[1], found[1]), value)


def matches_raw(line: str) -> bool:
    found = _LINE.fullmatch(line.strip())
    return bool(found and (found["tags"] or found["nick"]))


def _said(command: str, text: str, tags: dict[str, str]) -> dict[str, Any]:
    if command != "PRIVMSG":
        event = tags.get("system-msg") or _EVENTS.get(command, "")
        return {"kind": "system", "text": joined(event, text, by=": ") or command.lower()}
    acts = text.startswith("\x01ACTION ")
    return {
        "kind": "action" if acts else "message",
        "text": strip_irc_formatting(text.removeprefix("\x01ACTION ").removesuffix("\x01")).strip(),
        "reply_to": tags.get("reply-parent-msg-id") or tags.get("+reply") or tags.get("+draft/reply"),
    }


def _draft(source: Source, found: re.Match[str], where: str, dates: Dates) -> Draft:
    tags = _tags(found["tags"] or "")
    sent = tags.get("tmi-sent-ts") or tags.get("time") or found["logged"] or found["iso"]
    fields = {
        "id": tags.get("id") or tags.get("msgid"),
        "author": tags.get("display-name") or tags.get("login") or found["nick"] or NOBODY,
        "author_id": tags.get("user-id") or tags.get("account"),
        "timestamp": dates.parse(sent, where) if sent else None,
        **_said(found["command"], found["text"] or "", tags),
    }
    if tags.get("display-name", "").lower() not in ("", login := tags.get("login") or found["nick"] or ""):
        source.note_person(tags.get("user-id", ""), tags["display-name"], login)
    draft = Draft(where, fields, found["target"] if (found["target"] or "").startswith("#") else None)
    draft.origin = _TWITCH if "tmi-sent-ts" in tags else _IRC
    if tags.get("reply-parent-msg-id"):
        hide_reply_name(draft)
    return draft


def read_raw(source: Source) -> Iterator[Draft]:
    dates = Dates(source)
    channel = None
    for number, line in source.lines():
        where, found = f"line {number}", _LINE.fullmatch(line.strip())
        if not line.strip() or (found and _PLUMBING.fullmatch(found["command"])):
            continue
        try:
            if not found or not (found["tags"] or found["nick"]):
                raise ValueError("it is not an IRC message")
            draft = _draft(source, found, where, dates)
        except ValueError as error:
            source.skip(where, error)
            continue
        draft.channel = channel = draft.channel or channel
        yield draft


def is_comment(record: Object) -> bool:
    return "commenter" in record and isinstance(record.get("message"), dict)


def read_comments(document: JsonDocument, path: str, timeline: Timeline) -> None:
    part = timeline.part(document.source, _TWITCH)
    for where, record, _, timestamp in timed_records(document, [path], "created_at"):
        commenter, message = as_object(record.get("commenter")), as_object(record.get("message"))
        fields = {
            "id": first_text(record, "_id"),
            "author": first_text(commenter, "display_name", "name"),
            "author_id": first_text(commenter, "_id"),
            "text": as_text(message.get("body")),
            "timestamp": timestamp,
            "kind": "action" if message.get("is_action") is True else "message",
        }
        part.add(Draft(where, fields))
        document.source.note_person(*(first_text(commenter, key) for key in ("_id", "display_name", "name")))
    part.name = first_text(document.head, "streamer.name")
    part.origin = Origin("twitch", "", first_text(document.head, "streamer.id"))


def matches_text(line: str) -> bool:
    found = _TEXT_LINE.fullmatch(line)
    timed = found and (_ELAPSED.fullmatch(found[1]) or parse_stamp(found[1]))
    return bool(found and timed and (said := _TEXT_SPEECH.fullmatch(found[2])) and said[3])


def read_text(source: Source) -> Iterator[Draft]:
    """`time | (badges) *money* Name: text`. A replay gives the time since the stream began, as `1:02:03` or `-0:05`."""
    dates, start = Dates(source), None
    for number, line in source.lines():
        where, found = f"line {number}", _TEXT_LINE.fullmatch(line.rstrip())
        if not found:
            if line.strip():
                source.skip(where, "it is not a line of chat")
            continue
        if elapsed := _ELAPSED.fullmatch(found[1]):
            since = timedelta(hours=int(elapsed[2] or 0), minutes=int(elapsed[3]), seconds=int(elapsed[4]))
            since = -since if elapsed[1] else since
            start = start or midnight(UNDATED) - min(since, timedelta())
            fields: dict[str, Any] = {"timestamp": start + since}
        else:
            fields = {"timestamp": dates.of_record(found[1], where)}
        if (said := _TEXT_SPEECH.fullmatch(found[2])) and (said[3] or said[1]):
            fields.update(author=said[2], text=said[3] or f"[{said[1]}]")
        else:
            fields.update(author=NOBODY, text=found[2], kind="system")
        yield Draft(where, fields)
