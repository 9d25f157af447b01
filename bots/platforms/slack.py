"""Slack, through Bolt in Socket Mode, which needs no public address."""

import asyncio
import logging
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import aiohttp
from cachetools import LRUCache
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import (
    AsyncConnectionErrorRetryHandler,
    AsyncRateLimitErrorRetryHandler,
)
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from ...client.process import describe
from ...formats.input.documents import joined
from ...formats.readers.slack_text import MENTION, as_shown, markup_of
from ...schema import StoredMessage, UnbraidError
from .. import commands
from ..adapter import ALWAYS, Adapter, CommandRequest, EventT, PlatformRefusal, RateLimiter, RoomListener
from ..events import (
    LONGEST_NAME,
    ChatCommand,
    MessageDeleted,
    MessageEdited,
    MessagePosted,
    RoomEvent,
    file_marker,
    posted,
    quoted,
    storable,
)
from ..lines import BREAK, Line

log = logging.getLogger(__name__)

Json = dict[str, Any]

SCOPES = ("channels:history", "channels:read", "chat:write", "users:read")
BREAKS = (aiohttp.ClientError, OSError)
THREAD_AGE = timedelta(days=14)
"""History lists a reply only under its root. A quick read takes roots from this long before its start."""
FREE_PLAN_AGE = timedelta(days=89)
"""On the free plan, older messages are hidden as if they were deleted."""
PAGE = 999
SEND_SECONDS = 1.0
RETRY_SECONDS = 300
"""Slack sends an event that was not acknowledged again, for the last time after this long."""
CLOCK_SECONDS = 30
"""How far our clock may be from Slack's."""
_PASSING = ("ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout")
_CURES = {
    "not_in_channel": "invite the bot to the channel",
    "channel_not_found": "give the channel's id, and invite the bot to it",
    "invalid_auth": "check the token",
    "not_allowed_token_type": "it needs another kind of token",
}
_UNNAMED = re.compile(r"<@([UW][A-Z0-9]+)>")
_TS = re.compile(r"[0-9]+\.[0-9]+")
_OUTSIDERS = ("is_restricted", "is_ultra_restricted", "is_stranger")
_SPEECH = (None, "bot_message", "file_share", "me_message", "thread_broadcast", "reply_broadcast")


@dataclass(frozen=True, kw_only=True)
class SlackApp:
    api_url: str
    bot_token: str = field(repr=False)
    app_token: str = field(repr=False)
    user_token: str | None = field(default=None, repr=False)


class Slack(Adapter):
    prefix = "slack/"

    def __init__(self, workspace: SlackApp, rooms: Sequence[str] = (), helpers: str | None = None) -> None:
        self.workspace, self.wanted, self.helpers = workspace, rooms, helpers
        self.web = SlackApi(workspace.bot_token, workspace.api_url, workspace.user_token)
        self.only: set[str] = set()
        self.titles: dict[str, str] = {}
        self.seen: LRUCache[str, None] = LRUCache(10_000)
        self.user = self.url = self.team = ""
        self.kinds = "public_channel"
        self.heard = 0.0
        """When the socket was last known to work."""

    def names(self, room: str) -> Sequence[str]:
        return [self.web.names.get(self.user, self.user), self.user]

    def title(self, room: str) -> str:
        return f"#{self.titles[room]}" if room in self.titles else room

    async def run(self, listener: RoomListener) -> None:
        self.listener = listener
        try:
            await self._log_in()
            # Bolt would try a bad app token for ever, and in silence.
            address = await self._with("SLACK_APP_TOKEN", "apps.connections.open", app_token=self.workspace.app_token)
        except BREAKS as error:
            raise UnbraidError(f"could not reach Slack: {describe(error)}") from None
        app = AsyncApp(name="unbraid", client=self.web.client, request_verification_enabled=False)
        app.command("/unbraid")(self._slash)
        for kind in ("message", "user_change"):
            app.event(kind)(_acknowledge)
        handler = AsyncSocketModeHandler(app, self.workspace.app_token)
        handler.client.wss_uri = address["url"]
        # Bolt's listeners run concurrently and after its middleware's requests. These run first, and in order.
        handler.client.message_listeners.append(self._see)
        try:
            await handler.connect_async()  # type: ignore[no-untyped-call]
            while True:
                # A pong counts one round late, so that a new socket's cannot hide the break from its `hello`.
                pong = handler.client.last_ping_pong_time or 0.0
                await asyncio.sleep(handler.client.ping_interval)
                self.heard = max(self.heard, pong)
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def _with(self, variable: str, method: str, **arguments: Any) -> Any:
        try:
            return await self.web.call(method, **arguments)
        except PlatformRefusal as error:
            raise PlatformRefusal(f"{variable}: {error}") from None

    async def _log_in(self) -> None:
        me = await self._with("SLACK_BOT_TOKEN", "auth.test")
        self.user, self.url, self.team = me["user_id"], me["url"], me["team_id"]
        header = next((value for name, value in me.headers.items() if name.lower() == "x-oauth-scopes"), None)
        granted = SCOPES if header is None else header.replace(",", " ").split()
        if missing := [scope for scope in SCOPES if scope not in granted]:
            raise PlatformRefusal(f"the Slack app lacks the scopes {', '.join(missing)}; add them and reinstall it")
        self.kinds = "public_channel,private_channel" if "groups:read" in granted else "public_channel"
        self.titles = await self.web.channels(self.kinds)
        self.only = {self._find(room) for room in self.wanted}
        self.helpers = self.helpers and self._find(self.helpers)
        await self.web.name(self.user)

    def _find(self, written: str) -> str:
        for room, name in self.titles.items():
            if written.removeprefix("#") in (room, name):
                return room
        raise PlatformRefusal(
            f"the bot is not in {written}; invite it there (a private channel needs the scope groups:read)"
        )

    def _resume(self) -> None:
        """Slack replaces the socket every few hours, which is no reason to hold up live messages."""
        brief = time.time() - self.heard < RETRY_SECONDS
        self.listener.missed(brief_since=datetime.fromtimestamp(self.heard - CLOCK_SECONDS, UTC) if brief else None)
        for room in self.only or self.titles:
            self.listener.watch(room)

    async def _see(self, _client: object, envelope: Json, _raw: str | None) -> None:
        if envelope.get("type") == "hello":
            self._resume()
        self.heard = time.time()
        if envelope.get("type") != "events_api" or envelope["payload"].get("event_id") in self.seen:
            return
        event = envelope["payload"].get("event", {})
        if event_id := envelope["payload"].get("event_id"):
            self.seen[event_id] = None  # or the retry of an old edit would undo a newer one
        if event.get("type") == "user_change":
            self.web.names[event["user"]["id"]] = name_of(event["user"])
        if event.get("type") != "message" or event.get("channel_type") in ("im", "mpim", "app_home"):
            return
        room = event["channel"]
        if not self.only or room in self.only:
            self.listener.watch(room)
            if change := self._read(room, event):
                self.listener.receive(room, change)

    def _read(self, room: str, event: Json) -> RoomEvent | None:
        return None if event.get("user") == self.user else read(room, event, self.url)

    async def _slash(self, ack: AsyncAck, command: Json) -> None:
        room, user = command["channel_id"], command["user_id"]
        if not self.listener.watches(room):
            await ack("I do not read this channel. Invite me to it, and ask again.")
            return
        await ack()
        asked = commands.parse(text_of(command)) or ChatCommand("help")
        self.listener.ask(CommandRequest(room, user, asked, posted(user, author=user, text="").message))

    async def history(self, room: str, since: datetime, thorough: bool) -> Sequence[RoomEvent]:
        messages = await self.web.history(room, since.timestamp(), 0 if thorough else (since - THREAD_AGE).timestamp())
        return [event for message in messages if (event := self._read(room, message))]

    async def is_deleted(self, room: str, message: StoredMessage) -> bool:
        is_ours = (message.url or "").startswith(f"{self.url}archives/{room}/") and _TS.fullmatch(message.id)
        if not is_ours or datetime.now(UTC) - message.timestamp > FREE_PLAN_AGE:
            return False
        return await self.web.lacks(room, message.id, message.in_thread)

    async def complete(self, change: EventT) -> EventT:
        return await self.web.with_names(change)

    async def readable(self, request: CommandRequest, rooms: Collection[str]) -> dict[str, datetime]:
        """Whoever can write in a channel sees all of its history, and a full member sees every public channel."""
        shown = {request.room}
        if not shown.issuperset(rooms):
            with suppress(PlatformRefusal):
                shown.update(await self.web.channels(self.kinds, user=request.sender))
                if self._is_full_member(await self.web.user(request.sender)):
                    shown.update(await self.web.channels("public_channel"))
        return dict.fromkeys(shown.intersection(rooms), ALWAYS)

    async def readable_by_all(self, room: str, audience: str) -> datetime | None:
        public = await self.web.channels("public_channel")
        if audience in public and room not in public:
            return None
        for outsider in await self.web.members(audience) - await self.web.members(room):
            user = await self.web.user(outsider)
            if not (user.get("is_bot") or user.get("deleted") or (room in public and self._is_full_member(user))):
                return None
        return ALWAYS

    def _is_full_member(self, user: Json) -> bool:
        """Not a guest, and not from another workspace."""
        return user.get("team_id") == self.team and not any(map(user.get, _OUTSIDERS))

    async def say(self, room: str, lines: Sequence[Line], in_thread: str | None = None) -> None:
        options = {"thread_ts": in_thread, "unfurl_links": False, "unfurl_media": False}
        await self.web.send("chat.postMessage", room, **options, **_content(lines))

    async def tell(self, request: CommandRequest, lines: Sequence[Line]) -> None:
        place = {"user": request.sender, "thread_ts": request.message.in_thread}
        await self.web.send("chat.postEphemeral", request.room, **place, **_content(lines))


def _content(lines: Sequence[Line]) -> Json:
    """`text` is what a notification shows. Slack parses it, so it quotes nobody."""
    return {"text": "From unbraid", "blocks": blocks(lines)}


async def _acknowledge() -> None:
    """Bolt acknowledges an event only if it has a listener."""


class SlackApi:
    """The Web API: what the bot reads, and how Slack says no."""

    def __init__(self, token: str, api_url: str, user_token: str | None) -> None:
        retries = [AsyncConnectionErrorRetryHandler(), AsyncRateLimitErrorRetryHandler(max_retry_count=10)]
        self.client = AsyncWebClient(token, base_url=api_url.rstrip("/") + "/", retry_handlers=retries)
        self.user_token = user_token
        self.names: LRUCache[str, str] = LRUCache(100_000)
        self.paces: defaultdict[str, RateLimiter] = defaultdict(lambda: RateLimiter(SEND_SECONDS))

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        try:
            response: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            answer = getattr(error.response, "data", None)
            code = answer.get("error") if isinstance(answer, dict) else None
            if not isinstance(answer, dict) or code is None or code in _PASSING:
                raise ConnectionError(f"Slack failed at {method}: {code or 'no proper answer'}") from None
            scope = f"add the scope {answer.get('needed')} and reinstall the app" if code == "missing_scope" else None
            cure = scope or _CURES.get(code)
            raise PlatformRefusal(f"Slack refused {method} ({code})" + (f"; {cure}" if cure else "")) from None
        return response

    async def send(self, method: str, channel: str, **arguments: Any) -> None:
        await self.paces[channel].wait()
        await self.call(method, channel=channel, **arguments)

    async def items(self, method: str, key: str, **arguments: Any) -> AsyncIterator[Any]:
        cursor = None
        while True:
            page = await self.call(method, cursor=cursor, limit=PAGE, **arguments)
            for item in page[key]:
                yield item
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    async def channels(self, kinds: str, user: str | None = None) -> dict[str, str]:
        """The names by id of those that the bot is in, or that this user is in."""
        joined = self.items("users.conversations", "channels", types=kinds, user=user, exclude_archived=True)
        return {channel["id"]: channel["name"] async for channel in joined}

    async def members(self, room: str) -> set[str]:
        return {user async for user in self.items("conversations.members", "members", channel=room)}

    async def user(self, user: str) -> Json:
        return dict((await self.call("users.info", user=user))["user"])

    async def history(self, room: str, since: float, oldest_root: float) -> list[Json]:
        found, until = {}, time.time() + CLOCK_SECONDS
        async for root in self._messages(room, oldest_root, until):
            found[root["ts"]] = root
            if float(root.get("latest_reply", -1)) >= since:
                try:
                    found |= {each["ts"]: each async for each in self._messages(room, since - 1, until, root["ts"])}
                except PlatformRefusal as error:
                    log.warning("%s: a thread's replies are left out: %s. SLACK_USER_TOKEN may read them", room, error)
        return [found[ts] for ts in sorted(found, key=float) if float(ts) >= since]

    async def lacks(self, room: str, ts: str, root: str | None) -> bool:
        try:
            return ts not in [each["ts"] async for each in self._messages(room, float(ts) - 1, float(ts) + 1, root)]
        except PlatformRefusal as error:
            return "(thread_not_found)" in str(error)

    def _messages(self, room: str, oldest: float, latest: float, root: str | None = None) -> AsyncIterator[Json]:
        """With `oldest` alone, Slack would page from that end. With both it pages back from `latest`."""
        query = {"channel": room, "oldest": f"{max(0.0, oldest):.6f}", "latest": f"{latest:.6f}"}
        if root is None:
            return self.items("conversations.history", "messages", **query)
        query |= {"token": self.user_token} if self.user_token else {}
        return self.items("conversations.replies", "messages", ts=root, **query)

    async def name(self, user: str) -> str:
        if user not in self.names:
            try:
                self.names[user] = name_of(await self.user(user))
            except PlatformRefusal:
                self.names[user] = user
            except BREAKS as error:
                log.warning("a message goes on with an id in place of a name: %s", describe(error))
                return user
        return self.names[user]

    async def with_names(self, change: EventT) -> EventT:
        if isinstance(change, MessageEdited):
            return replace(change, text=await self._named(change.text))
        if not isinstance(change, MessagePosted):
            return change
        message = change.message
        author = await self.name(change.sender) if message.author == change.sender else message.author
        fields = {"author": storable(author, LONGEST_NAME), "text": storable(await self._named(message.text))}
        return replace(change, message=message.model_copy(update=fields))

    async def _named(self, text: str) -> str:
        names = {user: await self.name(user) for user in list(dict.fromkeys(_UNNAMED.findall(text)))[:50]}
        return _UNNAMED.sub(lambda tag: "@" + names.get(tag[1], tag[1]), text)


def _is_shared(card: Json) -> bool:
    return bool(card.get("is_share") or card.get("is_msg_unfurl"))


def _own_words(message: Json) -> str:
    """In Slack's markup."""
    cards = [card for card in message.get("attachments") or () if not _is_shared(card)]
    return markup_of({"text": message.get("text"), "blocks": message.get("blocks"), "attachments": cards})


def _files(message: Json) -> str:
    return "\n".join(file_marker(file.get("title") or file.get("name")) for file in message.get("files") or ())


def text_of(message: Json) -> str:
    """With the messages that it shares. A mention stays `<@id>`, as its name takes a request to learn."""
    parts = [own := _own_words(message)]
    for card in message.get("attachments") or ():
        if _is_shared(card) and (card.get("is_share") or not own):
            words = markup_of({"attachments": [card]}) or _files(card)
            parts.append(quoted(joined(card.get("author_name") or "", words, by=": ")))
    return as_shown(joined(*parts) or _files(message), None, {})


def read(room: str, event: Json, workspace_url: str) -> RoomEvent | None:
    subtype = event.get("subtype")
    if subtype == "message_deleted":
        return MessageDeleted(event["deleted_ts"])
    if subtype == "message_changed":
        message = event["message"]
        # A deleted message that has replies is changed into a tombstone.
        gone = message.get("subtype") == "tombstone"
        return MessageDeleted(message["ts"]) if gone else MessageEdited(message["ts"], text_of(message))
    if subtype == "tombstone":
        return MessageDeleted(event["ts"])
    sender = event.get("user") or event.get("bot_id")
    if event.get("hidden") or not sender:
        return None
    ts, root = event["ts"], event.get("thread_ts")
    in_thread = root if root != ts else None
    return posted(
        sender,
        id=ts,
        author=event.get("username") or (event.get("bot_profile") or {}).get("name") or sender,
        text=text_of(event),
        timestamp=ts,
        kind="action" if subtype == "me_message" else "message" if subtype in _SPEECH else "system",
        mentions=MENTION.findall(_own_words(event)),
        in_thread=in_thread,
        new_thread=root == ts,
        bot=bool(event.get("bot_id")) or sender == "USLACKBOT",
        url=f"{workspace_url}archives/{room}/p{ts.replace('.', '')}" + (f"?thread_ts={root}" if in_thread else ""),
        edited="edited" in event,
    )


def name_of(user: Json) -> str:
    profile = user.get("profile") or {}
    return str(profile.get("display_name") or profile.get("real_name") or user.get("name") or user["id"])


def blocks(lines: Sequence[Line]) -> list[Json]:
    """Rich text, whose text elements are literal: `text` and `mrkdwn` fields are parsed for markup and mentions."""
    sections = []
    for line in lines:
        elements = [{"type": "text", "text": re.sub("<(?=[!@#])", "<" + BREAK, line.text) + " "}]
        if line.url:
            elements.append({"type": "link", "url": line.url, "text": "open"})
        sections.append({"type": "rich_text_section", "elements": elements})
    return [{"type": "rich_text", "elements": sections}]
