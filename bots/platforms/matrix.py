"""Matrix, through matrix-nio."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from itertools import dropwhile
from typing import Any, TypeVar
from urllib.parse import quote, unquote
from uuid import uuid4

import aiohttp
import nio
from cachetools import LRUCache

from ...client.process import describe
from ...client.retries import backoff
from ...schema import UnbraidError
from ..adapter import ALWAYS, Adapter, CommandRequest, PlatformRefusal, RoomListener
from ..events import MessageDeleted, MessageEdited, RoomEvent, file_marker, posted
from ..lines import BREAK, Line, plain

log = logging.getLogger(__name__)

T = TypeVar("T")
Json = dict[str, Any]


TIMELINE = 100
SYNC_MILLISECONDS = 30_000
_BREAKS = (aiohttp.ClientError, OSError)
_BAD_TOKEN = ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n?")
_PILL = re.compile(r"https://matrix\.to/#/((?:@|%40)[^\"'?/\s<>]{1,300})")
_EVENT_ID = re.compile(r"\$[!-~]{1,255}")
_MEDIA = ("m.image", "m.file", "m.audio", "m.video")
_POLL, _POLL_TEXT = "org.matrix.msc3381.poll.start", "org.matrix.msc1767.text"
_MEMBER, _VISIBILITY, _JOIN_RULES = "m.room.member", "m.room.history_visibility", "m.room.join_rules"
_SHARED = ("shared", "world_readable")
_MEMBERSHIP = {"join": "has joined", "leave": "has left", "ban": "was banned"}


async def _checked(request: Awaitable[Any], cure: str = "") -> Any:
    """nio returns its errors. A refusal is raised with its cure, and anything else as a passing fault."""
    response = await request
    if not isinstance(response, nio.ErrorResponse):
        return response
    if response.status_code in _BAD_TOKEN:
        raise PlatformRefusal("the homeserver does not accept MATRIX_ACCESS_TOKEN; log the bot in again for a new one")
    reason = f"{plain(response.message)} ({response.status_code or response.transport_response.status})"
    if cure and 400 <= response.transport_response.status < 500:
        raise PlatformRefusal(f"{cure}: {reason}")
    raise ConnectionError(reason)


class Matrix(Adapter):
    prefix = "matrix/"

    def __init__(self, homeserver: str, token: str, rooms: Sequence[str], helpers: str | None = None) -> None:
        if not homeserver.startswith(("https://", "http://")):
            raise UnbraidError("the homeserver must be a URL, such as https://matrix.example.org")
        for room in [*rooms, *([helpers] if helpers else [])]:
            if not room.startswith(("#", "!")):
                raise UnbraidError(f"\"{room}\" is not a room; write '#alias:server' or '!id:server', in quotes")
        # nio waits out M_LIMIT_EXCEEDED by itself.
        self.client = nio.AsyncClient(homeserver.rstrip("/"), config=nio.AsyncClientConfig(max_timeouts=2))
        self.client.access_token = token
        self.wanted, self.helpers = rooms, helpers
        self.rooms: list[str] = []
        self.shut_out: set[str] = set()
        self.direct_rooms: LRUCache[str, str] = LRUCache(10_000)
        """By user. A room that we have just made is in no sync yet."""
        self.state: dict[str, dict[tuple[str, str], Json]] = {}
        """Each room's state events, by type and state key."""

    def names(self, room: str) -> Sequence[str]:
        user: str = self.client.user_id
        return [self._name(room, user), user, user[1:].partition(":")[0]]

    def title(self, room: str) -> str:
        known = self.client.rooms.get(room)
        return plain((known and (known.canonical_alias or known.name)) or room, 60)

    def _name(self, room: str, user: str) -> str:
        member = self.client.rooms[room].users.get(user) if room in self.client.rooms else None
        return str((member and member.display_name) or user[1:].partition(":")[0])

    async def run(self, listener: RoomListener) -> None:
        try:
            try:
                await self._start(listener)
            except _BREAKS as error:
                raise UnbraidError(f"could not use {self.client.homeserver}: {describe(error)}") from None
            await self._listen(listener)
        finally:
            await self.client.close()

    async def _start(self, listener: RoomListener) -> None:
        self.client.user_id = (await _checked(self.client.whoami())).user_id
        self.rooms = [await self._join(room) for room in self.wanted]
        self.helpers = self.helpers and await self._join(self.helpers)
        # The first sync replays old messages. They are left to `history`, which knows how far back to go.
        # Its filter is unique, or after a quick restart Synapse would repeat its last answer, and old news seem live.
        await self._sync(0, {"limit": 1, "not_types": [uuid4().hex]})
        for room in filter(None, [*self.rooms, self.helpers]):
            if room in self.client.rooms and self.client.rooms[room].encrypted:
                raise UnbraidError(f"{self.title(room)} is encrypted, and the bot reads only unencrypted rooms")
        for room in self.rooms:
            listener.watch(room)

    async def _join(self, room: str) -> str:
        cure = f"could not join {room}; check the name, and invite {self.client.user_id}"
        return str((await _checked(self.client.join(room), cure)).room_id)

    async def _sync(self, milliseconds: int, timeline: Json) -> Any:
        sync = await _checked(self.client.sync(milliseconds, {"room": {"timeline": timeline}}))
        for room in sync.rooms.leave:
            self.state.pop(room, None)
        for room, news in sync.rooms.join.items():
            events = (event.source for event in (*news.state, *news.timeline.events) if "state_key" in event.source)
            self.state.setdefault(room, {}).update({(event["type"], event["state_key"]): event for event in events})
        return sync

    async def _listen(self, listener: RoomListener) -> None:
        failures = 0
        while True:
            try:
                await self._follow_upgrades(listener)
                sync = await self._sync(SYNC_MILLISECONDS, {"limit": TIMELINE})
            except _BREAKS as error:
                if not failures:
                    log.warning("lost the homeserver (%s); reconnecting", describe(error))
                failures += 1
                await asyncio.sleep(backoff(failures))
                continue
            failures = 0
            for room in self.rooms:
                if room in sync.rooms.leave:
                    log.warning("%s: the bot was removed; invite it and restart it", self.title(room))
                if room in sync.rooms.join:
                    self._pass_on(listener, room, sync.rooms.join[room].timeline)

    async def _follow_upgrades(self, listener: RoomListener) -> None:
        """An upgrade closes a room, and names the one where its people go on."""
        for room in dict.fromkeys(filter(None, [*self.rooms, self.helpers])):
            new = self._value(room, "m.room.tombstone", "replacement_room")
            if not new or new in self.rooms:
                continue
            try:
                await self._join(new)
            except PlatformRefusal as error:  # an invitation wakes the sync, and it is tried again
                if room not in self.shut_out:
                    log.warning("%s was upgraded: %s", self.title(room), describe(error))
                self.shut_out.add(room)
                continue
            self.helpers = new if room == self.helpers else self.helpers
            if room in self.rooms:
                self.rooms.append(new)
                listener.watch(new)

    def _pass_on(self, listener: RoomListener, room: str, timeline: Any) -> None:
        if timeline.limited:
            listener.missed(room)
        if any(isinstance(event, nio.RoomEncryptionEvent) for event in timeline.events):
            log.warning("%s was encrypted, and the bot can no longer read it", self.title(room))
        for change in self._changes(room, (event.source for event in timeline.events)):
            listener.receive(room, change)

    def _changes(self, room: str, events: Iterable[Json]) -> list[RoomEvent]:
        others = (event for event in events if event.get("sender") != self.client.user_id)
        return [change for event in others if (change := read(room, event, lambda user: self._name(room, user)))]

    async def history(self, room: str, since: datetime, thorough: bool) -> Sequence[RoomEvent]:
        events: list[Json] = []
        token = self.client.next_batch
        while token and not (events and time_of(events[-1]) < since):
            page = await _checked(self.client.room_messages(room, token, limit=500), "the bot may not read the room")
            events += [event.source for event in page.chunk]
            token = page.end
        return self._changes(room, dropwhile(lambda event: time_of(event) < since, reversed(events)))

    async def readable(self, request: CommandRequest, rooms: Collection[str]) -> dict[str, datetime]:
        return {room: since for room in rooms if (since := await self._shown_since(room, request.sender))}

    async def readable_by_all(self, room: str, audience: str) -> datetime | None:
        if self._is_open(room) and (shared := await self._held_since(room, _VISIBILITY, "history_visibility", _SHARED)):
            return shared
        if self._value(audience, _JOIN_RULES, "join_rule") not in ("invite", "knock") or self._is_open(audience):
            return None
        users = [user for kind, user in self.state[audience] if kind == _MEMBER]
        present = [user for user in users if self._value(audience, _MEMBER, "membership", user) in ("join", "invite")]
        times = [await self._shown_since(room, user) for user in present]
        return max(filter(None, times)) if times and all(times) else None

    def _is_open(self, room: str) -> bool:
        anyone_reads = self._value(room, _VISIBILITY, "history_visibility") == "world_readable"
        return anyone_reads or self._value(room, _JOIN_RULES, "join_rule") == "public"

    async def _shown_since(self, room: str, user: str) -> datetime | None:
        """A message is shown by the visibility that the room had when it was sent."""
        if self._value(room, _MEMBER, "membership", user) != "join":
            return await self._held_since(room, _VISIBILITY, "history_visibility", ["world_readable"])
        shared = await self._held_since(room, _VISIBILITY, "history_visibility", _SHARED)
        if shared == ALWAYS:
            return shared
        joined = await self._held_since(room, _MEMBER, "membership", ["join"], user)
        return min(filter(None, (shared, joined)), default=None)

    def _value(self, room: str, kind: str, field: str, key: str = "") -> str:
        return dig(str, self.state.get(room, {}).get((kind, key)), "content", field)

    async def _held_since(
        self, room: str, kind: str, field: str, values: Sequence[str], key: str = ""
    ) -> datetime | None:
        """Since when a field of the room's state has had one of these values, if it has one now."""
        event, since = self.state.get(room, {}).get((kind, key), {}), None
        while dig(str, event, "content", field) in values:
            since, earlier = time_of(event), _event_id(event, "unsigned", "replaces_state")
            if not earlier:  # before a room's first setting, its history is shared
                return ALWAYS if "shared" in values else since
            if dig(str, event, "unsigned", "prev_content", field) not in values:
                break
            found = await self.client.room_get_event(room, earlier)
            event = found.event.source if isinstance(found, nio.RoomGetEventResponse) else {}
        return since

    async def say(self, room: str, lines: Sequence[Line], in_thread: str | None = None) -> None:
        # An empty `m.mentions` tells servers that nobody is meant; older ones still look for `@room`.
        body = "\n".join(map(str, lines)).replace("@room", f"@{BREAK}room")
        content = {"msgtype": "m.notice", "body": body, "m.mentions": {}}
        if in_thread:
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": in_thread}
        cure = f"the bot's power level does not let it send messages in {self.title(room)}"
        await _checked(self.client.room_send(room, "m.room.message", content), cure)

    async def tell(self, request: CommandRequest, lines: Sequence[Line]) -> None:
        await self.say(await self._direct_room(request.sender), lines)

    async def _direct_room(self, user: str) -> str:
        pair = {user, self.client.user_id}
        synced = [room for room, known in self.client.rooms.items() if known.users.keys() == pair]
        for room in dict.fromkeys(filter(None, [self.direct_rooms.pop(user, None), *synced])):
            if room in (*self.rooms, self.helpers):
                continue
            members = await self._private_members(room)
            if members == pair:
                break
            if members == {self.client.user_id}:
                await self.client.room_leave(room)
        else:
            creation = self.client.room_create(is_direct=True, invite=[user], preset=nio.RoomPreset.private_chat)
            room = (await _checked(creation, "the homeserver does not let the bot create rooms")).room_id
        self.direct_rooms[user] = room
        return str(room)

    async def _private_members(self, room: str) -> set[str]:
        """Who is in an invite-only room or invited to it. The server is asked, since the last sync may be behind."""
        try:
            state = (await _checked(self.client.room_get_state(room), "the bot is no longer in the room")).events
        except PlatformRefusal:
            return set()
        if not any(dig(str, event, "content", "join_rule") == "invite" for event in state):
            return set()
        members = (event for event in state if event["type"] == _MEMBER)
        return {event["state_key"] for event in members if event["content"]["membership"] in ("join", "invite")}


def dig(kind: type[T], value: object, *keys: str) -> T:
    """The value under these keys if it has that type, and else an empty one: a sender may put anything in an event."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def time_of(event: Json) -> datetime:
    seconds = max(0, dig(int, event, "origin_server_ts")) / 1000
    return datetime.fromtimestamp(min(seconds, datetime.now(UTC).timestamp() + 3600), UTC)


def _event_id(value: object, *keys: str) -> str | None:
    found = dig(str, value, *keys)
    return found if _EVENT_ID.fullmatch(found) else None


def _text(content: Json) -> str:
    body = dig(str, content, "body")
    if content.get("msgtype") in _MEDIA and content.get("filename", body) == body:
        return file_marker(body, content["msgtype"].removeprefix("m."))  # a caption differs from the file's name
    if poll := dig(dict, content, _POLL):
        answers = (f"- {dig(str, answer, _POLL_TEXT)}" for answer in dig(list, poll, "answers"))
        return "\n".join([dig(str, poll, "question", _POLL_TEXT), *answers])
    return _REPLY_FALLBACK.sub("", body) if dig(dict, content, "m.relates_to", "m.in_reply_to") else body


def _mentions(content: Json) -> list[str]:
    if "m.mentions" in content:
        return [user for user in dig(list, content, "m.mentions", "user_ids") if isinstance(user, str)]
    return [unquote(user) for user in _PILL.findall(dig(str, content, "formatted_body").rpartition("</mx-reply>")[2])]


def _links(relation: Json) -> dict[str, str | None]:
    threaded = relation.get("rel_type") == "m.thread"
    # In a thread, clients add a reply to its last message for the sake of those that know no threads.
    pretended = threaded and relation.get("is_falling_back")
    return {
        "in_thread": _event_id(relation, "event_id") if threaded else None,
        "reply_to": None if pretended else _event_id(relation, "m.in_reply_to", "event_id"),
    }


def read(room: str, event: Json, name_of: Callable[[str], str]) -> RoomEvent | None:
    event_id, sender, content = _event_id(event, "event_id"), dig(str, event, "sender"), dig(dict, event, "content")
    kind, relation = event.get("type"), dig(dict, content, "m.relates_to")
    if not event_id or not sender:
        return None
    if dig(dict, event, "unsigned", "redacted_because"):
        return MessageDeleted(event_id)
    if kind == "m.room.redaction":
        target = _event_id(content, "redacts") or _event_id(event, "redacts")
        return MessageDeleted(target) if target else None
    if kind == "m.room.message" and relation.get("rel_type") == "m.replace":
        target, new = _event_id(relation, "event_id"), dig(dict, content, "m.new_content")
        return MessageEdited(target, _text(new), sender) if target and new else None
    url = f"https://matrix.to/#/{quote(room)}/{quote(event_id, safe='')}"
    common: dict[str, Any] = {"id": event_id, "timestamp": time_of(event), "url": url, "author": name_of(sender)}
    if kind == _MEMBER:
        text = _membership(event, name_of)
        return posted(sender, text=text, kind="system", **common) if text else None
    if kind not in ("m.room.message", "m.sticker", _POLL):
        return None
    common |= _links(relation)
    return posted(
        sender,
        text=_text(content),
        kind="action" if content.get("msgtype") == "m.emote" else "message",
        bot=content.get("msgtype") == "m.notice",
        mentions=_mentions(content),
        **common,
    )


def _membership(event: Json, name_of: Callable[[str], str]) -> str | None:
    now, before = dig(dict, event, "content"), dig(dict, event, "unsigned", "prev_content")
    state, user = dig(str, now, "membership"), dig(str, event, "state_key")
    old, new = dig(str, before, "displayname"), dig(str, now, "displayname")
    if state != before.get("membership"):
        return f"{new or old or name_of(user)} {_MEMBERSHIP[state]}" if state in _MEMBERSHIP else None
    return f"{old} is now known as {new}" if old and new and old != new else None
